"""Lets validation reach the shortcuts of a stand-in's delegate.

A candidate that would fall back is left out, so validation refits it, and its `fit` falls back.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastclf._interop.patch.delegates import delegate_of, draw_seeds


def _delegate_for(theirs: Any, n_rows: int, data: Any, scaled: bool = False) -> Any:
    """Return the unfitted model that a fit on this many of the rows would run, or None."""
    pair, rows = theirs._replaced, np.broadcast_to(0.0, (n_rows, data.X.shape[1]))
    try:
        pair.counterpart.check_data(theirs, rows, data.classes)
        pair.counterpart.check_rows(theirs, data.X)
        pair.counterpart.check_shortcut(theirs, data, scaled)
        return delegate_of(pair, theirs).model
    except ValueError:
        return None


def predict_splits(_: Any, fits: Any) -> Iterator[Any]:
    fewest, scaled = int(fits.splits.train_sizes.min()), fits.scaling is not None
    models = [_delegate_for(theirs, fewest, fits.data, scaled) for theirs in fits.candidates]
    if not (kept := [place for place, model in enumerate(models) if model is not None]):
        return
    by_id = dict(zip(fits.candidate_ids, fits.candidates, strict=True))
    fits = dataclasses.replace(fits, candidates=models).for_candidates(kept)
    for predicted in fits.candidates[0]._predict_splits(fits):
        theirs = by_id[predicted.candidate_id]
        draw_seeds(theirs._replaced, theirs, len(predicted.split_ids))
        yield predicted


def leave_p_out_confusion(theirs: Any, data: Any, p: int) -> Any:
    model = _delegate_for(theirs, data.X.shape[0] - p, data)
    return None if model is None else model._leave_p_out_confusion(data, p)


def postprocessor(theirs: Any, params: Any) -> Any:
    return delegate_of(theirs._replaced, theirs).model._postprocessor(params)


#: The methods of the protocol, which take the stand-in first.
METHODS: dict[str, Any] = {
    "_predict_splits": predict_splits,
    "_leave_p_out_confusion": leave_p_out_confusion,
    "_postprocessor": postprocessor,
}
#: What else validation reads of our estimators, and scikit-learn's lack.
ATTRIBUTES = ("_shared_parameters", "max_splits")
