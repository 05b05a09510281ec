"""How functions are compiled, and where their machine code is kept.

Code is first looked for and only then compiled, and nothing on the first path imports Numba.

======================  ===========================================================================
``jit``                 the decorators, and the call of an entry point
``deferred``            Numba's names and definitions, put off until something is compiled
``signatures``          the types of a call's arguments, as text
``declared``            the signatures that the package uses, which are kept in ``declarations/``
``levels``              the kinds of processor that code is compiled for
``source_stamp``        the hash of all the source text that a function can reach
``cache``               the files of machine code, in the package and in the user's folders
``loader``              from machine code to a function that Python can call
``first_call``          finds or compiles the code for a call that no loaded code accepts
``forecast``            guesses which variants come next; ``ahead`` has them compiled meanwhile
``workers``             other processes that compile; ``worker`` is their program
``clock``, ``notice``   the time spent waiting, and the line that explains it
``compiler``            from a function and a signature to machine code, with ``wrapper``,
                        which takes the arguments from Python, and the helpers in ``runtime``
======================  ===========================================================================
"""
