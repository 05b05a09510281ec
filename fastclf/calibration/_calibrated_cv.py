"""A classifier whose probabilities are fitted to its own held-out scores."""

import dataclasses
import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted
from fastclf._core.fitted_state import copy_features, forget
from fastclf._core.internals.sklearn import HasMethods, StrOptions, check_parameters
from fastclf._core.threads.limits import limit_threads
from fastclf.calibration._fitting import Calibration
from fastclf.calibration._member import CALIBRATORS, RESPONSES, CalibratedClassifier
from fastclf.model_selection._engine.cv_splits import ListedSplits
from fastclf.model_selection._engine.held_out import HeldOutOutputs, ModelsAndOutputs, by_split
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs, routing_enabled
from fastclf.model_selection._engine.run import RunOptions, Validation


def _with_model(member: CalibratedClassifier, model: Any) -> CalibratedClassifier:
    return dataclasses.replace(member, estimator=model)


def _calibrate_frozen(work: Calibration, inputs: ValidationInputs) -> list[CalibratedClassifier]:
    """Calibrate a model that has seen none of the rows, so that all can be held out at once."""
    check_is_fitted(model := work.estimator)
    reader, parts = HeldOutOutputs((work.responses,)), [np.arange(inputs.n_rows)]
    if work.ensemble:
        splits = work.plan(inputs, work.cv).splits
        parts = [splits.held_out(s) for s in range(len(splits))]
    held_out = (reader.of_fitted(inputs, model, rows) for rows in parts)
    return [_with_model(work.member(inputs, outputs), model) for outputs in held_out]


def _calibrate_each_split(
    work: Calibration, inputs: ValidationInputs, validation: Validation
) -> list[CalibratedClassifier]:
    if get_tags(work.estimator).input_tags.pairwise:
        raise ValueError("A precomputed kernel or distance matrix needs ensemble=False.")
    splits, reader = work.plan(inputs, work.cv).splits, ModelsAndOutputs((work.responses,))
    results = validation.run(inputs, reader, work.estimator, ListedSplits(splits))
    pairs = [result.value for result in by_split(results, 1, len(splits))[0]]
    return [_with_model(work.member(inputs, outputs), model) for model, outputs in pairs]


def _calibrate_one_model(
    work: Calibration, inputs: ValidationInputs, validation: Validation
) -> list[CalibratedClassifier]:
    splits, reader = work.plan(inputs, work.cv).splits, HeldOutOutputs((work.responses,))
    results = validation.run(inputs, reader, work.estimator, ListedSplits(splits))
    held_out = [result.value for result in by_split(results, 1, len(splits))[0]]
    model = clone(work.estimator)
    with limit_threads(validation.options.n_jobs):
        model.fit(inputs.X, inputs.y, **inputs.metadata.fit)
    known = np.asarray(getattr(model, "classes_", inputs.classes))
    return [_with_model(work.pooled(inputs, held_out, known), model)]


class CalibratedClassifierCV(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Turn a classifier's scores into probabilities, by a map that is fitted on held-out rows.

    The parameters, attributes and results are those of the installed scikit-learn.

    Parameters
    ----------
    estimator : classifier, default ``LinearSVC()``
        Any classifier with `predict_proba` or `decision_function`. If it has both, the first is
        calibrated from scikit-learn 1.10 on, and the second under 1.9. Wrap one that is already
        fitted in `sklearn.frozen.FrozenEstimator`.
    method : {"sigmoid", "isotonic", "temperature"}, default "sigmoid"
        For each class against the rest, Platt's sigmoid or any rising function; or else one
        factor on the logits of all the classes.
    cv : int, splitter or iterable of (train, test), default 5
        The splits. A number means that many stratified folds.
    ensemble : bool or "auto", default "auto"
        With True, keep each split's model and calibrators, and average their probabilities. With
        False, pool the held-out scores, and keep one model of all the rows: the splits can then
        share work. "auto" is True, unless the estimator is frozen.
    n_jobs, verbose
        As in `fastclf.model_selection.cross_validate`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    calibrated_classifiers_ : list
        For each model that is kept, its `estimator` and its `calibrators`.
    method_, n_refits_
        How the splits were fitted, as in `fastclf.model_selection.GridSearchCV`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [
            *(HasMethods(["fit", name]) for name in sorted(RESPONSES, reverse=True)),
            None,
        ],
        "method": [StrOptions(set(CALIBRATORS))],
        "cv": ["cv_object"],
        "n_jobs": [Integral, None],
        "ensemble": ["boolean", StrOptions({"auto"})],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "sigmoid",
        cv: Any = None,
        n_jobs: int | None = None,
        ensemble: bool | str = "auto",
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.n_jobs = n_jobs
        self.ensemble = ensemble
        self.verbose = verbose

    def _template(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        from fastclf.svm import LinearSVC  # Most callers bring a model, and need not import it.

        model = LinearSVC(random_state=0)
        return model.set_fit_request(sample_weight=True) if routing_enabled() else model

    def _metadata(self, estimator: Any, params: dict[str, Any]) -> Metadata:
        if routing_enabled():
            routed = process_routing(self, "fit", **{"sample_weight": None} | params)
            return Metadata(dict(routed.estimator.fit), dict(routed.splitter.split), {})
        others = {name: value for name, value in params.items() if name != "sample_weight"}
        if params.get("sample_weight") is None or isinstance(estimator, FrozenEstimator):
            return Metadata(others, {}, {})
        if has_fit_parameter(estimator, "sample_weight"):
            return Metadata(params, {}, {})
        warnings.warn(
            f"{type(estimator).__name__}.fit has no parameter sample_weight, so the weights apply "
            "only to the calibration itself. Metadata routing can pass them further in.",
            stacklevel=4,
        )
        return Metadata(others, {}, {})

    def _postprocessor(self, params: dict[str, Any]) -> Calibration:
        check_parameters(self)
        estimator, ensemble = self._template(), self.ensemble
        if ensemble == "auto":
            ensemble = not isinstance(estimator, FrozenEstimator)
        metadata, weights = self._metadata(estimator, params), params.get("sample_weight")
        return Calibration(estimator, self.method, self.cv, bool(ensemble), metadata, weights)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the models and their calibrators.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), optional
            What each row counts for, in the calibration and in the estimator's `fit`.
        **fit_params
            Further arguments of the estimator's `fit`.

        Returns
        -------
        self
        """
        forget(self, "calibrated_classifiers_", "classes_")
        work = self._postprocessor(fit_params | {"sample_weight": sample_weight})
        y = y if np.asarray(y).ndim == 1 else column_or_1d(y, warn=True)
        inputs = ValidationInputs(self, X, y, work.metadata)
        if len(inputs.classes) < 2:
            check_classification_targets(y)
            raise ValueError("A classifier needs more than one class, but y has 1 class.")
        work.weights(inputs)
        with Validation(RunOptions(self.n_jobs, self.verbose)) as validation:
            if isinstance(work.estimator, FrozenEstimator):
                members = _calibrate_frozen(work, inputs)
            elif work.ensemble:
                members = _calibrate_each_split(work, inputs, validation)
            else:
                members = _calibrate_one_model(work, inputs, validation)
        self.classes_, self.calibrated_classifiers_ = inputs.classes, members
        self.method_, self.n_refits_ = validation.method, validation.n_refits
        copy_features(members[0].estimator, self)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the calibrated probabilities, with a column for each of `classes_`."""
        check_fitted(self, "calibrated_classifiers_")
        members = self.calibrated_classifiers_
        return np.asarray(sum(member.predict_proba(X) for member in members) / len(members))

    def predict(self, X: Any) -> Array:
        """Return the most probable class, which may not be the one that the estimator predicts."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where metadata routing sends the arguments of `fit`."""
        to_fit, to_split = (MethodMapping().add(caller="fit", callee=c) for c in ("fit", "split"))
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(estimator=self._template(), method_mapping=to_fit)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def __sklearn_is_fitted__(self) -> bool:
        return "calibrated_classifiers_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self._template()).input_tags.sparse
        return tags
