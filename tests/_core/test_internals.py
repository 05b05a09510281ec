"""Other libraries' private names are imported in `_core/internals` alone."""

import ast
import re
from numbers import Integral
from pathlib import Path
from typing import ClassVar

import pytest
from sklearn.base import BaseEstimator

import fastclf
from fastclf._core.internals.sklearn import Interval, check_parameters

PRIVATE = re.compile(
    r"(numba|sklearn|joblib|dask|distributed)(\.\w+)*\._[a-z]"
    r"|numba\.(core|np|misc)\b|joblib\.(parallel|externals)\b"
)


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def test_private_imports_stay_in_one_folder():
    package = Path(fastclf.__file__).parent
    users = {
        path.parent.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if any(map(PRIVATE.match, imported_names(path)))
    }
    assert users == {"_core/internals"}


@pytest.mark.parametrize("default", [1, -1])
def test_a_bad_parameter_is_refused_even_if_it_is_the_default(default):
    class Model(BaseEstimator):
        _parameter_constraints: ClassVar = {"size": [Interval(Integral, 0, None, closed="left")]}

        def __init__(self, size=default):
            self.size = size

    check_parameters(Model(2))
    with pytest.raises(ValueError, match="'size' parameter of Model"):
        check_parameters(Model(-1))
