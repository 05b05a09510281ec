"""Choose a family's parameters by a grid search within the rows that it is given."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer

from fastclf._core.arrays import Array
from fastclf.metrics import f1_score
from fastclf.model_selection import GridSearchCV, StratifiedKFold
from fastclf.workflow._compare.families import LANDMARKS, ModelSpec
from fastclf.workflow._compare.scores import class_scores, mean_auc

_FOLDS = 3  # Every outer fold repeats the search, so it has few of its own.
# A scatter matrix is quadratic in the columns, and so many cells take 400 MB.
_MOST_DENSE_COLUMNS, _MOST_DENSE_CELLS = 1000, 50_000_000


def sample_rows(codes: Array, most: float, seed: int) -> Array:
    """Draw about `most` rows, in the classes' proportions but with a few of each."""
    if len(codes) <= most:
        return np.arange(len(codes))
    order = np.random.default_rng(seed).permutation(len(codes))
    groups = (order[codes[order] == code] for code in np.unique(codes))
    kept = [rows[: max(_FOLDS, round(len(rows) * most / len(codes)))] for rows in groups]
    return np.sort(np.concatenate(kept))


def dense_if_needed(spec: ModelSpec, X: Any) -> Any:
    """Return the matrix in a form that the family takes."""
    if not (spec.family.needs_dense and sparse.issparse(X)):
        return X
    if X.shape[1] > _MOST_DENSE_COLUMNS or X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
        raise ValueError("it needs dense rows, and these are too many or too wide to expand")
    return X.toarray()


def _auc(model: BaseEstimator, X: Any, codes: Array) -> float | None:
    return mean_auc(codes, class_scores(model, X, np.arange(model.classes_.max() + 1)))


def _scoring(metric: str, positive: int | None) -> Any:
    if metric == "auc":
        return _auc if positive is None else "roc_auc"
    if metric == "f1":
        return "f1_macro" if positive is None else make_scorer(f1_score, pos_label=positive)
    return metric


def search(
    spec: ModelSpec, X: Any, codes: Array, metric: str, positive: int | None, **options: Any
) -> GridSearchCV | None:
    """Run the family's grid. None if there is nothing to choose, or too few rows to do it."""
    rows = sample_rows(codes, spec.family.tuning_limit(len(codes)), spec.seed)
    rows = rows[np.bincount(codes[rows])[codes[rows]] >= _FOLDS]  # Each fold has every class.
    if len(np.unique(codes[rows])) < 2 or not (grid := spec.grid(X[rows])):
        return None
    return GridSearchCV(
        spec.build(codes[rows], {}),
        grid,
        scoring=_scoring(metric, positive),
        cv=StratifiedKFold(_FOLDS, shuffle=True, random_state=spec.seed),
        refit=False,
        error_score="raise",
        **options,
    ).fit(X[rows], codes[rows])


def tune(
    spec: ModelSpec, X: Any, codes: Array, metric: str, positive: int | None
) -> dict[str, Any]:
    """Return the best parameters, or the middle of the grid if the rows cannot tell."""
    if (result := search(spec, X, codes, metric, positive)) is not None:
        return dict(result.best_params_)
    return {name: values[len(values) // 2] for name, values in spec.grid(X).items()}


def _approximations(spec: ModelSpec, n_rows: int) -> Iterator[str]:
    family = spec.family
    if n_rows > (limit := family.tuning_limit(n_rows)) and spec.grid(np.ones((1, 1))):
        yield f"tuned on a sample of {limit:,} rows, to save time"
    if n_rows > family.fitting_rows:
        yield f"fitted on a sample of {family.fitting_rows:,} rows, to save time"
    if spec.uses_landmarks(n_rows):
        yield f"the kernel is approximated from {LANDMARKS} landmarks, to save time"
    if spec.balanced and family.has("n_neighbors"):
        yield "there are no class weights, so --balanced only steers the tuning"


def approximation_notes(specs: Sequence[ModelSpec], n_rows: int) -> list[str]:
    """Say which families do less than the full work on so many training rows."""
    names: dict[str, list[str]] = {}
    for spec in specs:
        for note in _approximations(spec, n_rows):
            names.setdefault(note, []).append(spec.name)
    return [f"{', '.join(alike)}: {note}" for note, alike in names.items()]
