"""The program of a process that compiles for another.

It reads a level from standard input, and then answers each variant with its entry for the cache.
"""

import gc
import importlib.util
import os
import pickle
import sys
from typing import Any

from fastclf._core.compile import cache, levels
from fastclf._core.compile.declared import Variant, package_of


def _import_lazily(package: str) -> None:
    """Run a package's ``__init__`` only if a name is wanted of it: it imports scikit-learn."""
    if package in sys.modules or not (spec := importlib.util.find_spec(package)):
        return
    module = sys.modules[package] = importlib.util.module_from_spec(spec)

    def find(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        del vars(module)["__getattr__"]
        spec.loader.exec_module(module)  # type: ignore[union-attr]
        return getattr(module, name)

    vars(module)["__getattr__"] = find


def _answer(variant: Variant) -> cache.Entry | None:
    _import_lazily(f"fastclf.{package_of(variant.name)}")
    key = variant.entry_point(), variant.signature
    if not (code := cache.find(*key)):  # Another process, or an earlier build, may have made it.
        from fastclf._core.compile.compiler import compile_entry_point

        code = compile_entry_point(*key)
    return cache.pack(*key, code)


def main() -> None:
    """Serve until the input ends."""
    # Anything that is printed must stay out of the answers.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.disable()
    levels.LEVEL = pickle.load(requests)
    while requests.peek(1):  # type: ignore[union-attr]
        answer: Any
        try:
            answer = _answer(pickle.load(requests))
        except Exception as error:  # noqa: BLE001 (The other process reports it.)
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()
        gc.collect(0)
        gc.freeze()  # What is left are the typed functions, which later variants share.


if __name__ == "__main__":
    main()
