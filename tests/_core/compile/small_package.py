"""Small modules that stand in for the estimators, beside a copy of the core."""

import json

MODULES = {
    "__init__": "__version__ = '1'",
    "inner": """
from fastclf._core.compile.jit import inline

@inline
def constant():
    return 1
""",
    "middle": """
from fastclf import inner
from fastclf._core.compile.jit import subroutine

@subroutine
def tenfold():
    return 10 * inner.constant()
""",
    "outer": """
from fastclf._core.compile.jit import jit
from fastclf._core.threads.parallel import parallel
from fastclf.middle import tenfold

@jit
def serial():
    return tenfold()

@parallel
def loop(task, out):
    out[task] = tenfold()
""",
    "models/__init__": "",
    "models/_loops": """
from typing import Any, NamedTuple

from fastclf._core.compile.jit import jit

class Rows(NamedTuple):
    values: Any

@jit
def first(rows):
    return rows.values[0]

@jit
def last(rows):
    return rows.values[-1]
""",
    "models/_model": """
from fastclf.models._loops import Rows, first, last

class Model:
    def fit(self, values):
        return first(Rows(values))

    def predict(self, values):
        return last(Rows(values))
""",
    "workflow/__init__": "",
}


def declaration(loop, dtype="float64", const=""):
    rows = [".models._loops:Rows", f"{const}{dtype}[::1]"]
    return json.dumps([f"fastclf.models._loops.{loop}", [rows]]) + "\n"


#: It prints "compiled" if it has to wait for the compiler.
FIT_AND_PREDICT = """
    import numpy as np
    from fastclf._core.compile.jit import on_first_compile
    from fastclf.models._model import Model

    with on_first_compile(lambda: print("compiled", end=" ")):
        print(Model().fit(np.arange(3.0)), Model().predict(np.arange(3.0)))
"""
# Unlike permissions, this stops the superuser too.
WRITE_NOWHERE = """
    import os, sys

    def refuse(event, args):
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event == "os.mkdir":
            raise PermissionError(13, "Permission denied", args[0])

    sys.addaudithook(refuse)
"""
