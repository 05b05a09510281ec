"""A binary classifier whose decision threshold is chosen by cross-validation."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted
from fastclf._core.fitted_state import copy_features, forget
from fastclf._core.internals.sklearn import check_parameters, constraints_of
from fastclf._core.threads.limits import limit_threads
from fastclf.model_selection._engine.cv_splits import ListedSplits
from fastclf.model_selection._engine.held_out import HeldOutOutputs, by_split, first_method
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs, routing_enabled
from fastclf.model_selection._engine.results import SplitOutputs
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.model_selection._scoring.split_metrics import scores_for
from fastclf.model_selection._scoring.threshold_curves import apply_threshold, positive_code
from fastclf.model_selection._threshold_tuning import ThresholdTuning, response_methods


class TunedThresholdClassifierCV(model_selection.TunedThresholdClassifierCV):
    """Predict the positive class from the threshold that scores best on held-out rows.

    The parameters, attributes and results are scikit-learn's. The splits share work where the
    estimator has a shortcut, and the common metrics are computed at all thresholds at once.

    Parameters
    ----------
    estimator : classifier
        Any classifier of two classes that has `predict_proba` or `decision_function`.
    scoring : str or scorer, default "balanced_accuracy"
        A metric of predicted labels, by name or from `make_scorer`. Its `pos_label` names the
        positive class, which is otherwise the second.
    response_method : {"auto", "predict_proba", "decision_function"}, default "auto"
        What the threshold applies to. "auto" prefers probabilities.
    thresholds : int or array-like, default 100
        The thresholds to try, or how many to space evenly over the held-out scores.
    cv : int, float, splitter, iterable or "prefit", default 5
        A float holds out that share of the rows once, stratified. "prefit" takes `estimator` as
        fitted, and scores it on all the rows.
    refit : bool, default True
        Whether to fit the final model on all the rows. Otherwise `cv` must give one split, whose
        training rows are used, or be "prefit".
    n_jobs, verbose
        As in `cross_validate`.
    random_state : int, RandomState or None, default None
        The seed of the split, if `cv` is a float.
    store_cv_results : bool, default False
        Whether to keep `cv_results_`.

    Attributes
    ----------
    estimator_ : classifier
        The final model.
    best_threshold_, best_score_ : float
        The first of the thresholds with the best mean score, and that score.
    cv_results_ : dict
        The ``"thresholds"``, and their mean ``"scores"``.
    pos_label_ : label
        The class that is predicted at and above the threshold.
    method_, n_refits_
        How the splits were validated, as in `GridSearchCV`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **constraints_of(model_selection.TunedThresholdClassifierCV),
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        scoring: Any = "balanced_accuracy",
        response_method: str = "auto",
        thresholds: Any = 100,
        cv: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        store_cv_results: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            response_method=response_method,
            thresholds=thresholds,
            cv=cv,
            refit=refit,
            n_jobs=n_jobs,
            random_state=random_state,
            store_cv_results=store_cv_results,
        )
        self.verbose = verbose

    def _postprocessor(self, params: dict[str, Any]) -> ThresholdTuning:
        check_parameters(self)
        if np.ndim(self.thresholds):
            given = np.asarray(self.thresholds)
            if (
                given.ndim > 1
                or not given.size
                or given.dtype.kind not in "iuf"
                or np.isnan(given).any()
            ):
                raise ValueError(f"thresholds must be a list of numbers, but is {given}.")
        if not params:
            return ThresholdTuning(self, Metadata({}, {}, {}))
        if not routing_enabled():
            raise ValueError(
                f"This fit takes {sorted(params)} only with metadata routing: "
                "call sklearn.set_config(enable_metadata_routing=True)."
            )
        routed = process_routing(self, "fit", **params)
        fit, split, score = routed.estimator.fit, routed.splitter.split, routed.scorer.score
        return ThresholdTuning(self, Metadata(dict(fit), dict(split), {None: dict(score)}))

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit the final model, and choose its threshold.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels, of two classes.
        **params
            With metadata routing: arguments for the estimator, the splitter and the scorer.

        Returns
        -------
        self
        """
        forget(self, *(name for name in list(vars(self)) if name.endswith("_")))
        tuning = self._postprocessor(params)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported. Unknown label type: {kind}")
        y = y if np.asarray(y).ndim == 1 else column_or_1d(y, warn=True)
        inputs = ValidationInputs(self, X, y, tuning.metadata)
        with Validation(RunOptions(self.n_jobs, self.verbose)) as validation:
            if isinstance(self.cv, str):
                model, held_out = self._score_prefit(tuning, inputs)
            else:
                model, held_out = self._fit_splits(tuning, inputs, validation)
        curve = tuning.curve(inputs, held_out)
        self.pos_label_ = model.classes_[positive_code(tuning.pos_label, model.classes_)]
        self.estimator_, (self.best_threshold_, self.best_score_) = model, curve.best
        self.method_, self.n_refits_ = validation.method, validation.n_refits
        if self.store_cv_results:
            self.cv_results_ = curve._asdict()
        copy_features(model, self)
        return self

    def _score_prefit(
        self, tuning: ThresholdTuning, inputs: ValidationInputs
    ) -> tuple[Any, list[SplitOutputs]]:
        if self.refit:
            raise ValueError("When cv='prefit', refit cannot be True.")
        try:
            check_is_fitted(self.estimator, "classes_")
        except NotFittedError:
            raise NotFittedError("When cv='prefit', `estimator` must be fitted.") from None
        reader, rows = HeldOutOutputs((tuning.responses,)), np.arange(inputs.n_rows)
        return self.estimator, [reader.of_fitted(inputs, self.estimator, rows)]

    def _fit_splits(
        self, tuning: ThresholdTuning, inputs: ValidationInputs, validation: Validation
    ) -> tuple[Any, list[SplitOutputs]]:
        cv = model_selection.check_cv(tuning.cv, inputs.y, classifier=True)
        model, kept = clone(self.estimator), tuning.kept_rows(inputs, cv)
        X, y, params = inputs.X, inputs.y, inputs.metadata.fit
        if not self.refit:
            X, (y,), params = inputs.rows(kept), inputs.targets(kept), inputs.restrict(params, kept)
        with limit_threads(self.n_jobs):
            model.fit(X, y, **params)
        splits, reader = tuning.read(inputs, cv), HeldOutOutputs((tuning.responses,))
        if not self.refit and np.array_equal(kept, splits.train(0)):
            validation.add_refits(1)
            return model, [reader.of_fitted(inputs, model, splits.held_out(0))]
        results = validation.run(inputs, reader, self.estimator, ListedSplits(splits))
        return model, [result.value for result in by_split(results, 1, len(splits))[0]]

    def predict(self, X: Any) -> Array:
        """Predict `pos_label_` for the rows whose score is at least `best_threshold_`."""
        check_fitted(self, "estimator_")
        method = first_method(self.estimator_, response_methods(self.response_method))
        classes, values = self.classes_, getattr(self.estimator_, method)(X)
        scores = scores_for(self.pos_label_, classes, method, values)
        positive = positive_code(self.pos_label_, classes)
        return np.asarray(classes[apply_threshold(scores, self.best_threshold_, positive)])
