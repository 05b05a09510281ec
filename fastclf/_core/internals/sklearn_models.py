"""The private parts of scikit-learn's estimators that a conversion needs, imported on first use."""

from typing import Any


def nearest_neighbors_class() -> Any:
    """Return scikit-learn's own class, also while the public name gives ours."""
    from sklearn.neighbors._unsupervised import NearestNeighbors

    return NearestNeighbors


def check_liblinear_solver(penalty: str, loss: str, dual: bool) -> None:
    """Raise scikit-learn's error if LIBLINEAR has no solver for this combination."""
    from sklearn.svm._base import _get_liblinear_solver_type

    _get_liblinear_solver_type("ovr", penalty, loss, dual)
