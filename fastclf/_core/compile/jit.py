"""The decorators that mark a function as compiled.

They only hold the function. Its machine code is found or made when Python first calls it with a
new signature, by `first_call`.
"""

import contextlib
import functools
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from fastclf._core.compile.source_stamp import source_stamp
from fastclf._core.internals.numba_settings import compiler_lock, is_on

F = TypeVar("F", bound=Callable[..., Any])

if is_on("DISABLE_JIT"):
    raise ImportError("fastclf cannot run with NUMBA_DISABLE_JIT=1: its loops must be compiled.")

#: The words that Python passes to a parallel loop before the arguments of its body.
SCHEDULE_WORDS = 6

#: Every entry point that has been imported, by name.
entry_points: dict[str, "EntryPoint"] = {}
#: Each is called whenever code has to be compiled.
compile_listeners: list[Callable[[], object]] = []
#: Held while code is loaded or compiled.
loading = threading.RLock()


def _hold_locks_over_forks() -> None:
    """Make a fork wait for a thread that compiles: the child would wait for it for ever."""
    held = []

    def acquire() -> None:
        loading.acquire()
        if numbas := compiler_lock():
            numbas.acquire()
        held.append(numbas)

    def release() -> None:
        if numbas := held.pop():
            numbas.release()
        loading.release()

    os.register_at_fork(before=acquire, after_in_parent=release, after_in_child=release)


if hasattr(os, "register_at_fork"):
    _hold_locks_over_forks()


class Compiled:
    """A function that compiled code can call."""

    def __init__(self, function: Callable[..., Any], inline: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.inline = function, inline

    def variant_for(self, types: tuple[Any, ...]) -> "Compiled | None":
        """Return the function that serves arguments of these Numba types."""
        return self

    @property
    def _numba_type_(self) -> Any:
        """Numba asks an object of an unknown class for this."""
        from fastclf._core.internals.numba_typing import Callee

        return Callee(self)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise TypeError("Only compiled code can call this function.")


class _ByClass(Compiled):
    def __init__(self, variants: dict[type, Compiled]) -> None:
        super().__init__(next(iter(variants.values())).py_func)
        self._variants = variants

    def variant_for(self, types: tuple[Any, ...]) -> Compiled | None:
        return self._variants.get(types[0].instance_class)


class EntryPoint(Compiled):
    """A function that Python calls, or the body of a parallel loop."""

    def __init__(self, function: Callable[..., Any], is_loop: bool = False) -> None:
        super().__init__(function)
        name = function.__name__ if "<" in function.__qualname__ else function.__qualname__
        self.name, self.is_loop = f"{function.__module__}.{name}", is_loop
        # Taken now: by the time of the first call, the files may no longer be what was imported.
        stamp = source_stamp(function.__module__)
        self.stamp = stamp and stamp + function.__code__.co_firstlineno.to_bytes(4)
        #: The code that calls have needed so far. Each returns NotImplemented for other types.
        self.variants: list[Callable[[tuple[Any, ...]], Any]] = []
        entry_points[self.name] = self

    def call_kind(self, signature: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return the kind of the whole tuple that Python passes to the code for a signature."""
        return "tuple", *["int64"] * SCHEDULE_WORDS * self.is_loop, *signature

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if not keywords:
            for variant in self.variants:
                if (result := variant(args)) is not NotImplemented:
                    return result
        if not self.is_loop and (keywords or len(args) != self.py_func.__code__.co_argcount):
            bound = inspect.signature(self.py_func).bind(*args, **keywords)
            bound.apply_defaults()
            return self(*bound.args)
        from fastclf._core.compile.first_call import variant_for

        return variant_for(self, args)(args)

    def inspect_asm(self) -> dict[tuple[Any, ...], str]:
        """Return the assembly text of each signature that has been called."""
        from fastclf._core.compile.first_call import assembly_of

        return assembly_of(self)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__


def jit(function: F) -> F:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL."""
    return cast(F, EntryPoint(function))


def subroutine(function: F) -> F:
    """Compile a function that only compiled code calls, and that may allocate arrays."""
    return cast(F, Compiled(function))


def inline(function: F) -> F:
    """Compile a function into its compiled callers. It cannot allocate or return an array."""
    return cast(F, Compiled(function, inline=True))


def by_class(variants: dict[type, Any]) -> Callable[..., Any]:
    """Join compiled functions into one, chosen by the named-tuple class of the first argument.

    The choice is made at compile time, so only the variants that are used are ever compiled.
    """
    return _ByClass(variants)


@contextlib.contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once, when the block first needs code that is not in the cache."""
    compile_listeners.append(once := functools.cache(callback))
    try:
        yield
    finally:
        compile_listeners.remove(once)
