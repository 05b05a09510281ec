"""Tune one family on all the rows, and fit the model to keep."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._tables.messages import counted
from fastclf.io._atomic import FilePath
from fastclf.io._table_model import TableClassifier
from fastclf.workflow._columns import checksums
from fastclf.workflow._dataset import Dataset, take
from fastclf.workflow._families import BASELINE, Recipe, make_recipes
from fastclf.workflow._layout import settings_text
from fastclf.workflow._notices import log, tell
from fastclf.workflow._reading import as_dataset
from fastclf.workflow._scores import choose_metric
from fastclf.workflow._tuning import economies, rows_for, sample_rows, tune


def blank_model(data: Dataset, encoder: Any, classifier: Any) -> TableClassifier:
    """Return an unfitted model that knows the layout of this data's file."""
    names = ("columns", "target", "has_header", "grouped", "positive")
    layout, settled = {name: getattr(data, name) for name in names}, dict(data.settled or {})
    # The encoder keeps only the frequent categories, and may see only a sample of the rows.
    settled["categories"] = {
        name: np.unique(checksums(encoder._fold(name, data.X[name].unique())))
        for name in data.categorical
    }
    return TableClassifier(encoder, classifier, **layout, settled=settled)


def fit_recipe(data: Dataset, recipe: Recipe, metric: str, scale: bool) -> TableClassifier:
    """Tune and fit one family, with probabilities."""
    _, codes, positive = data._numbered()
    encoder = data._make_encoder(scale)
    if recipe.family.needs_dense and sparse.issparse(data.X):
        encoder.set_params(dense=True)
    matrix = rows_for(recipe, data._make_encoder(scale).fit_transform(data.X))
    tuned = tune(recipe, matrix, codes, metric, positive)
    rows = sample_rows(codes, recipe.family.fitting_rows, recipe.seed)
    classifier = recipe.build(codes[rows], tuned)
    if recipe.family.has("probability") and "probability" not in recipe.fixed:
        classifier.set_params(probability=True)
    settings = settings_text(tuned | recipe.fixed)
    log.info("fitting %s on %s, with %s", recipe.name, counted(len(rows), "row"), settings)
    return blank_model(data, encoder, classifier).fit(take(data.X, rows), data.y[rows])


def train(
    data: Dataset | FilePath,
    model: str = "svm",
    *,
    metric: str | None = None,
    params: Mapping[str, Any] | None = None,
    balanced: bool = False,
    scale: bool = True,
    seed: int = 0,
) -> TableClassifier:
    """Tune one family of models by cross-validation, and fit it on all the rows.

    Parameters
    ----------
    data : Dataset, str or path-like
        What `read_data` returned, or a file for it to read.
    model : str, default="svm"
        The family, as named in `compare`.
    metric, params, balanced, scale, seed
        As in `compare`.

    Returns
    -------
    classifier
        Its `predict` and `predict_proba` take a data frame with the file's columns. Save it with
        `fastclf.io.save`.
    """
    if model == BASELINE:
        raise ValueError(f"{BASELINE} is only a baseline, and cannot be trained.")
    (recipe,) = make_recipes([model], params, balanced, seed)
    metric, data = choose_metric(metric, balanced), as_dataset(data)
    tell(economies([recipe], len(data.y)))
    return fit_recipe(data, recipe, metric, scale)
