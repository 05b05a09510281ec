"""Saving and loading models, without pickle."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastclf.io._atomic import FilePath, replacing
from fastclf.io._format.container import FileError, read_contents, require, write_contents
from fastclf.io._format.kind import is_fitted
from fastclf.io._format.values import decode, encode

# What Python and NumPy raise when a value from a file has the wrong type or size.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_LONGEST_REASON = 300


@contextlib.contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Turn any fault in a file's contents into a ValueError, of one line, that names the file."""
    try:
        yield
    except FileError as error:
        raise ValueError(f"{os.fspath(path)} {error}") from None
    except _MALFORMED as error:
        reason = (str(error) if isinstance(error, ValueError) else repr(error))[:_LONGEST_REASON]
        reason = "".join(c if c.isprintable() else " " for c in reason)  # It may quote the file.
        raise ValueError(f"{os.fspath(path)} is damaged: {reason.rstrip('.')}.") from error


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a fitted model to a file that any later fastclf can load, on any processor.

    Parameters
    ----------
    model : fitted estimator
        One of fastclf's, or a `Pipeline` of them with `StandardScaler` or `MaxAbsScaler`. Of a
        search, only `best_estimator_` is saved.
    path : str or path-like
        The file. If the write fails, an earlier file of that name stays as it was.

    Raises
    ------
    ValueError
        If the model is not fitted, or has a callable parameter or a foreign estimator in it.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path.")
    name = type(model).__name__
    if not is_fitted(model):
        raise NotFittedError(f"This {name} is not fitted yet. Call 'fit' before saving it.")
    try:
        require(hasattr(model, "fit"), "it is not an estimator")
        contents = encode(model)
        decode(contents)  # A fault shows now, while the model is still at hand.
    except ValueError as error:
        raise ValueError(f"Cannot save this {name}: {str(error).rstrip('.')}.") from None
    with replacing(path) as file:
        write_contents(file, contents)


def load(path: FilePath) -> BaseEstimator:
    """Read a model that `save` wrote. No code in the file is run, and all of it is checked.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        Fitted, with the saved parameters.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, from a newer fastclf, or not a saved model.
    """
    with Path(path).open("rb") as file, blaming(path):
        model = decode(read_contents(file))
        require(isinstance(model, BaseEstimator) and is_fitted(model), "it holds no fitted model")
    return model
