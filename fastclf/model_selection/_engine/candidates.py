"""Works out what the candidates of a grid have in common."""

import copy
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastclf._core.internals.sklearn import check_parameters, check_steps, has_callbacks
from fastclf._core.protocols.trust import has_shortcuts
from fastclf.model_selection._engine.inputs import routing_enabled
from fastclf.model_selection._steps.known import runner_for

T = TypeVar("T")
_LIGHT_MODULES = (
    "sklearn.preprocessing",
    "sklearn.compose",
    "sklearn.pipeline",
    "sklearn.impute._base",
)


@dataclasses.dataclass(frozen=True)
class PipelineStep:
    """An unfitted estimator. Steps with equal keys, at the same place, can share work."""

    name: str | None  #: None if it is not part of a pipeline.
    estimator: Any
    key: Hashable

    def own(self, params: dict[str, Any]) -> dict[str, Any]:
        """Pick this step's entries from arguments that are addressed to the whole."""
        return params if self.name is None else params_under(self.name, params)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One setting of a grid, whole and in steps."""

    number: int
    whole: Any
    transformers: tuple[PipelineStep, ...]
    last: PipelineStep
    pairwise: bool
    #: The first of the steps that all run in groups of splits; None if not even the last can.
    grouped_from: int | None
    setting: dict[str, Any]

    @property
    def has_light_steps(self) -> bool:
        """Whether each step before the last is known to take about one pass over the rows."""
        steps = [step.estimator for step in self.transformers if not runner_for(step.estimator)]
        parts = [*steps, *(part for step in steps for part in step.get_params().values())]
        modules = [type(part).__module__ for part in parts if hasattr(part, "fit")]
        return all(module.startswith(_LIGHT_MODULES) for module in modules)

    def unshared(self) -> "Candidate":
        """Return the same candidate as a single step."""
        last = PipelineStep(None, self.whole, self.number)
        return Candidate(self.number, self.whole, (), last, self.pairwise, None, self.setting)


def params_under(name: str, params: dict[str, Any]) -> dict[str, Any]:
    """Pick the entries that are addressed to one part of an estimator."""
    prefix = f"{name}__"
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def _token(value: Any) -> Any:
    """Stand for a grid's value. Equality is not asked of objects: arrays have none to give."""
    return (type(value), value) if isinstance(value, str | int | float | np.number) else id(value)


def setting_key(setting: dict[str, Any]) -> Hashable:
    """Stand for a setting, while its values are alive."""
    return frozenset((key, _token(value)) for key, value in setting.items())


def _step(name: str | None, estimator: Any, setting: dict[str, Any], last: bool) -> PipelineStep:
    params = setting if name is None else params_under(name, setting)
    shared = estimator._shared_parameters if last and has_shortcuts(estimator) else ()
    tokens = setting_key({key: value for key, value in params.items() if key not in shared})
    replacement = id(setting.get(name)) if name else None
    return PipelineStep(name, estimator, (name, replacement, tokens))


def _transforms_arguments(pipeline: Pipeline, fit_params: dict[str, Any]) -> bool:
    """Say whether `transform_input` has an effect. Its default has one only if it is passed."""
    named = pipeline.transform_input or ()
    if named and named != Pipeline([]).transform_input:
        return True
    return any(key.rpartition("__")[2] in named for key in fit_params)


def _in_steps(whole: Any, setting: dict[str, Any], fit_params: dict[str, Any]) -> bool:
    """Say whether fitting the steps one by one is all that `whole.fit` would do."""
    if type(whole) is not Pipeline or "steps" in setting or whole.verbose or has_callbacks(whole):
        return False
    if _transforms_arguments(whole, fit_params):
        return False
    try:
        check_steps(whole)
    except (TypeError, ValueError):
        return False
    addressed = sum(len(params_under(name, fit_params)) for name, _ in whole.steps) == len(
        fit_params
    )
    routed = routing_enabled() and bool(fit_params)
    return addressed and not routed and hasattr(whole.steps[-1][1], "fit")


def _grouped_from(
    steps: Sequence[PipelineStep], last: PipelineStep, fit_params: dict[str, Any]
) -> int | None:
    if not has_shortcuts(last.estimator) or (
        steps and get_tags(last.estimator).input_tags.pairwise
    ):
        return None
    try:
        check_parameters(last.estimator)
    except ValueError:
        return None
    others = [i for i, s in enumerate(steps) if s.own(fit_params) or not runner_for(s.estimator)]
    return others[-1] + 1 if others else 0


def _with_setting(template: Any, setting: dict[str, Any]) -> Any:
    """Apply a setting to a copy. Nothing fits a candidate itself, so the rest of it is shared."""
    if not setting:
        return template
    if type(template) is Pipeline:
        steps = [(name, step, params_under(name, setting)) for name, step in template.steps]
        if sum(len(own) for _, step, own in steps if hasattr(step, "set_params")) == len(setting):
            whole = copy.copy(template)
            whole.steps = [(name, _with_setting(step, own)) for name, step, own in steps]
            return whole
    return clone(template).set_params(**clone(setting, safe=False))


def _make_candidate(
    number: int, template: Any, setting: dict[str, Any], fit_params: dict[str, Any]
) -> Candidate:
    whole = _with_setting(template, setting)
    *first, (name, model) = (
        whole.steps if _in_steps(whole, setting, fit_params) else [(None, whole)]
    )
    steps = tuple(_step(n, step, setting, False) for n, step in first if hasattr(step, "transform"))
    last, pairwise = _step(name, model, setting, last=True), get_tags(whole).input_tags.pairwise
    grouped_from = _grouped_from(steps, last, fit_params)
    return Candidate(number, whole, steps, last, pairwise, grouped_from, setting)


def make_candidates(
    estimator: Any, settings: Sequence[dict[str, Any]], fit_params: dict[str, Any]
) -> list[Candidate]:
    """Apply each setting to a copy of the estimator."""
    template = clone(estimator)
    return [_make_candidate(i, template, s, fit_params) for i, s in enumerate(settings)]


def group(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def by_step(candidates: Sequence[Candidate], depth: int) -> list[list[Candidate]]:
    """Group candidates by their step at this depth, given that they agree before it."""

    def key(candidate: Candidate) -> Hashable:
        step = (*candidate.transformers, candidate.last)[depth]
        return step.key, candidate.pairwise, depth == len(candidate.transformers)

    return group(candidates, key)
