"""Finds the candidates whose inner fits can be joined, and runs them."""

from collections.abc import Hashable, Sequence
from typing import Any

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import has_callbacks
from fastclf._core.protocols.splits import Splits
from fastclf._core.protocols.trust import is_ours
from fastclf.model_selection._engine.candidates import (
    Candidate,
    group,
    make_candidates,
    setting_key,
)
from fastclf.model_selection._engine.groups import Advance
from fastclf.model_selection._engine.inputs import ValidationInputs, routing_enabled
from fastclf.model_selection._engine.nested.fits import NestedFits, RunFits
from fastclf.model_selection._engine.nested.postprocessing import predict_postprocessed
from fastclf.model_selection._engine.nested.searches import predict_searches
from fastclf.model_selection._engine.results import Reduction, SplitResults


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "_run_search")


def _model_inside(estimator: Any) -> Any:
    """Return the model that one of our meta-estimators validates. Anything else has None."""
    if not is_ours(estimator) or has_callbacks(estimator) or routing_enabled():
        return None
    if _is_search(estimator):
        return estimator.estimator if estimator.refit else None
    try:
        return estimator._postprocessor({}).estimator
    except (AttributeError, ValueError):
        return None


def _is_joinable(candidate: Candidate) -> bool:
    """Say whether a candidate is a meta-estimator of ours, round a model that gains by groups."""
    if (model := _model_inside(candidate.whole)) is None:
        return False
    (inner,) = make_candidates(model, [{}], {})
    return inner.pairwise == candidate.pairwise and (
        inner.grouped_from is not None or _is_joinable(inner)
    )


def nested_groups(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """List the meta-estimators. Those that will make the same inner splits come together."""

    def key(candidate: Candidate) -> Hashable:
        if _is_search(candidate.whole):
            return candidate.number
        own = {k: v for k, v in candidate.setting.items() if not k.startswith("estimator__")}
        return setting_key(own)

    return group(filter(_is_joinable, candidates), key)


def predict_nested(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    run_fits: RunFits,
    n_jobs: int | None,
    splits: Splits,
    ids: Array,
    advance: Advance = lambda _: None,
) -> list[SplitResults]:
    """Validate one of `nested_groups`. What it leaves out is still to be done."""
    first = candidates[0].whole
    fits = NestedFits(inputs, splits, run_fits, first.n_jobs if n_jobs is None else n_jobs, advance)
    if _is_search(first):
        results = predict_searches(fits, reduction, candidates[0])
    else:
        results = list(predict_postprocessed(fits, reduction, candidates))
    return [result._replace(ids=ids[result.ids]) for result in results]
