"""Say when code has to be compiled, and shorten the wait of a first comparison."""

import contextlib
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator

import joblib

from fastclf._core.compile.jit import on_first_compile
from fastclf.cli._output import notify

# These two take half of the compile time, and a comparison reaches them last.
_AHEAD = ("compare", "--models", "svm,kda", "--cv", "2")


@contextlib.contextmanager
def _compiling_ahead() -> Iterator[None]:
    """Let another process fill the cache meanwhile, since Numba compiles on one core."""
    command, nowhere = [sys.executable, "-P", "-m", "fastclf", *_AHEAD], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as process:
        try:
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def compiling_announced(args: Namespace) -> Iterator[None]:
    """Give one notice if the block needs code that is not in the cache."""
    every_model = args.command == "compare" and not (args.models or args.scheduler)

    def begin() -> None:
        notify("compiling for this machine; later runs skip this")
        if every_model and joblib.cpu_count() > 1:
            stack.enter_context(_compiling_ahead())

    with contextlib.ExitStack() as stack, on_first_compile(begin):
        yield
