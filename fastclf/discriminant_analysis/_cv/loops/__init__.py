"""Compiled loops over many small splits.

`downdate` works on the hat matrix, and `refactorise` on the scatter. `held_out` is what they share.
"""
