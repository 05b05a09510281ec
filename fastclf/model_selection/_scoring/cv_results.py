"""A search's `cv_results_`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastclf._core.arrays import Array


def _parameter_column(settings: Sequence[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """List one parameter's values, masked for the candidates that do not set it."""
    values = {i: setting[name] for i, setting in enumerate(settings) if name in setting}
    numeric = all(isinstance(v, int | float | np.number | np.bool_) for v in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(settings), dtype)
    for i, value in values.items():
        column[i] = value
    return column


def _ranks(means: Array) -> Array:
    """Rank from the best down. Ties share the better rank, and NaN comes last."""
    return (np.searchsorted(np.sort(-means), -means) + 1).astype(np.int32)


def _summarise(key: str, values: Array) -> dict[str, Array]:
    means = values.mean(axis=1)
    summary = {f"mean_{key}": means, f"std_{key}": values.std(axis=1)}
    side = key.partition("_")[0]
    if side not in ("test", "train"):
        return summary
    if not np.isfinite(means).all():
        warnings.warn(f"One or more of the {side} scores are non-finite: {means}", stacklevel=2)
    splits = {f"split{i}_{key}": column for i, column in enumerate(values.T)}
    return splits | summary | ({f"rank_{key}": _ranks(means)} if side == "test" else {})


def format_results(table: dict[str, Array], settings: list[dict[str, Any]]) -> dict[str, Any]:
    """Summarise times and scores, which have a row for each setting and a column for each split."""
    fit_time, score_time, *scores = (_summarise(key, values) for key, values in table.items())
    names = dict.fromkeys(name for setting in settings for name in setting)
    results: dict[str, Any] = fit_time | score_time
    results |= {f"param_{name}": _parameter_column(settings, name) for name in names}
    results["params"] = settings
    for summary in scores:
        results |= summary
    return results
