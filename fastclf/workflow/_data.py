"""Read the rows and labels that a command works on."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits, load_svmlight_file


def read_data(path: Path | None) -> tuple[Any, np.ndarray]:
    """Return the features and class labels of a LIBSVM-format file, or of the digits set."""
    if path is None:
        return load_digits(return_X_y=True)
    try:
        X, y = load_svmlight_file(path)
    except OSError as error:
        raise OSError(f"cannot read {path}: {error.strerror or error}") from error
    except (EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{path} is not in LIBSVM format (label index:value ...): {error!s:.100}"
        ) from error
    _check(path, X, y)
    return _without_empty_columns(X), y


def _check(path: Path, X: Any, y: np.ndarray) -> None:
    if len(y) == 0:
        raise ValueError(f"{path} has no rows.")
    if X.nnz == 0:
        raise ValueError(f"{path} has labels but no features.")
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError(f"{path} contains NaN or infinity.")
    if (fractions := y[y != np.round(y)]).size:
        raise ValueError(f"{path} has continuous labels, such as {fractions[0]:g}, not classes.")
    if (y == y[0]).all():
        raise ValueError(f"{path} has only one class; a classifier needs two or more.")


def _without_empty_columns(X: Any) -> Any:
    # Hashed features number in the billions, and a scaler keeps several values for each column.
    used, columns = np.unique(X.indices, return_inverse=True)
    return sparse.csr_matrix((X.data, columns, X.indptr), shape=(X.shape[0], len(used)))
