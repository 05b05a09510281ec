"""Tune one family on all the rows, and fit the model to keep."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastclf._tables.classifier import TableClassifier
from fastclf._tables.encoders import Encoder
from fastclf._tables.messages import counted
from fastclf.io._atomic import FilePath
from fastclf.workflow._compare.families import BASELINE, ModelSpec, make_specs
from fastclf.workflow._compare.scores import choose_metric
from fastclf.workflow._compare.tuning import approximation_notes, dense_if_needed, sample_rows, tune
from fastclf.workflow._data.column_roles import checksums
from fastclf.workflow._data.dataset import Dataset, take
from fastclf.workflow._notices import log, log_notes
from fastclf.workflow._read_data import as_dataset
from fastclf.workflow._report.text import settings_text


def unfitted_model(data: Dataset, encoder: Encoder, classifier: BaseEstimator) -> TableClassifier:
    """Return an unfitted model that knows the layout of this data's file."""
    names = ("columns", "target", "has_header", "grouped", "positive")
    layout, settled = {name: getattr(data, name) for name in names}, dict(data.settled or {})
    # The encoder keeps only the frequent categories, and may see only a sample of the rows.
    settled["categories"] = {
        name: np.unique(checksums(encoder._fold(name, data.X[name].unique())))
        for name in data.categorical
    }
    return TableClassifier(encoder, classifier, **layout, settled=settled)


def tune_and_fit(data: Dataset, spec: ModelSpec, metric: str, scale: bool) -> TableClassifier:
    """Tune and fit one family, with probabilities."""
    _, codes, positive = data._encode_labels()
    encoder = data._make_encoder(scale)
    if spec.family.needs_dense and sparse.issparse(data.X):
        encoder.set_params(dense=True)
    matrix = dense_if_needed(spec, data._make_encoder(scale).fit_transform(data.X))
    tuned = tune(spec, matrix, codes, metric, positive)
    rows = sample_rows(codes, spec.family.fitting_rows, spec.seed)
    classifier = spec.build(codes[rows], tuned)
    if spec.family.has("probability") and "probability" not in spec.fixed:
        classifier.set_params(probability=True)
    settings = settings_text(tuned | spec.fixed)
    log.info("fitting %s on %s, with %s", spec.name, counted(len(rows), "row"), settings)
    return unfitted_model(data, encoder, classifier).fit(take(data.X, rows), data.y[rows])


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
    (spec,) = make_specs([model], params, balanced, seed)
    metric, data = choose_metric(metric, balanced), as_dataset(data)
    log_notes(approximation_notes([spec], len(data.y)))
    return tune_and_fit(data, spec, metric, scale)
