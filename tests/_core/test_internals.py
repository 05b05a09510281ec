"""Other libraries' private names are imported in `_core/internals` alone."""

import ast
import re
from pathlib import Path

import fastclf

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
