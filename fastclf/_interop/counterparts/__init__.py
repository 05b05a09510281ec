"""How each of our classes and functions matches scikit-learn's, in one module for each package.

A module has a table `COUNTERPARTS`, by name. A name that is not in it gets the defaults of `base`,
and one that is listed as None is not patched. The patch imports a module along with
scikit-learn's package, so none may import fastclf's estimators until it is called.
"""

import functools
import importlib
import importlib.util
from typing import Any


@functools.cache
def table(package: str) -> dict[str, Any]:
    """Return a package's counterparts. That under ``"*"`` serves its other functions."""
    module = f"{__name__}.{package}"
    return importlib.import_module(module).COUNTERPARTS if importlib.util.find_spec(module) else {}
