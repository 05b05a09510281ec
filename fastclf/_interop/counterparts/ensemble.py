"""Bagging. Our members know the labels, and scikit-learn's only their positions in `classes_`."""

import copy
import itertools
from typing import Any

import numpy as np
from sklearn import get_config

from fastclf._core.arrays import Array
from fastclf._core.protocols.trust import is_ours
from fastclf._interop.counterparts.base import Counterpart, State, refuse


def _has_labels_in_classes_alone(model: Any) -> bool:
    """Say whether a new `classes_` changes what a classifier calls the classes, and no more."""
    state = vars(model)
    if "classes_" not in state or not type(model).__module__.startswith(("sklearn.", "fastclf.")):
        return False
    if hasattr(type(model), "estimators_samples_"):  # The members of a forest know only positions.
        return True
    parts = itertools.chain(*(v if isinstance(v, list) else [v] for v in state.values()))
    return state.get("outlier_label_") is None and not any(hasattr(p, "classes_") for p in parts)


def _relabelled(model: Any, classes: Array) -> Any:
    """Return a shallow copy of a classifier that has other names for its classes, or None."""
    if np.array_equal(model.classes_, classes) and model.classes_.dtype == classes.dtype:
        return model
    model = copy.copy(model)
    if hasattr(model, "steps"):
        *first, (name, last) = model.steps
        model.steps = [*first, (name, inner := _relabelled(last, classes))]
    elif hasattr(model, "best_estimator_"):
        model.best_estimator_ = inner = _relabelled(model.best_estimator_, classes)
    elif _has_labels_in_classes_alone(inner := model):
        model.classes_ = classes
    else:
        return None
    return None if inner is None else model


def _recoded(member: Any, old: Array, new: Array) -> Any:
    """Give a member the `new` names of the ensemble's classes, if its vote depends on them."""
    complete = len(member.classes_) == len(new)
    result = _relabelled(member, new if complete else new[old.searchsorted(member.classes_)])
    by_position = complete and hasattr(member, "predict_proba")
    refuse(result is None and not by_position, f"its {type(member).__name__} cannot be relabelled")
    return member if result is None else result


def _tree(stored: Any) -> Any:
    """Rebuild a tree from a saved file, which keeps only what it predicts with."""
    from sklearn.tree import DecisionTreeClassifier

    # The fields of a tree vary by release, so start from one that this release has fitted.
    leaves, n_classes = stored.left < 0, len(stored.classes_)
    rows = np.zeros((2 * n_classes, stored.n_features_in_), np.float32)
    rows[:2, 0] = 1
    model = DecisionTreeClassifier(random_state=0).fit(rows, np.arange(n_classes).repeat(2))
    make_tree, arguments, template = model.tree_.__reduce__()
    nodes = template["nodes"][leaves.astype(int)]  # Its root, or its first leaf.
    values = np.zeros((len(leaves), 1, n_classes))
    nodes["left_child"], nodes["right_child"], nodes["impurity"] = stored.left, stored.right, 0
    nodes["feature"] = np.where(leaves, nodes["feature"], stored.feature)
    nodes["threshold"], nodes["missing_go_to_left"] = stored.threshold, stored.missing_left
    nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = 1
    values[leaves, 0], depth, level = stored.probabilities, 0, np.zeros(1, int)
    while len(level := level[~leaves[level]]):
        depth, level = depth + 1, np.unique([stored.left[level], stored.right[level]])
    model.classes_, model.random_state = stored.classes_, None
    state = {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    model.tree_ = make_tree(*arguments)  # A tree that has nodes would not make room for more.
    model.tree_.__setstate__(state)
    return model


def _their_member(member: Any, classes: Array) -> Any:
    from sklearn.dummy import DummyClassifier

    from fastclf._interop.convert import with_sklearn_models

    if len(member.classes_) == 1:
        return DummyClassifier().fit([[0]], classes.searchsorted(member.classes_))
    if type(member).__name__ == "StoredTree":
        member = _tree(member)
    return _recoded(with_sklearn_models(member), classes, np.arange(len(classes)))


class Bagging(Counterpart):
    shared = ("classes_", "n_classes_", "oob_score_", "oob_decision_function_")
    deferred = ("estimator_", "estimators_", "estimators_features_")
    methods = ("predict_proba",)

    def parameters(self, ours: Any, theirs: Any) -> State:
        return {"n_estimators": len(ours)} if ours.__sklearn_is_fitted__() else {}

    def state(self, ours: Any) -> State:
        state, samplers = super().state(ours), {id(s): s for s, _ in ours._draws}
        if len(ours._draws) < len(ours) or len(samplers) > 1 or ours.balanced:
            return state
        (sampler,) = samplers.values()
        if (stratum := sampler.strata[0]).chances is not None:
            return state
        # With these, scikit-learn draws the same `estimators_samples_` again.
        sizes = {"_max_samples": sampler.n_draws, "_max_features": sampler.n_chosen}
        seeds = np.array([seed for _, seed in ours._draws])
        return (
            state
            | sizes
            | {"_n_samples": len(stratum.rows), "_seeds": seeds, "_sample_weight": None}
        )

    def deferred_state(self, ours: Any, theirs: Any, float32: bool) -> State:
        from fastclf._interop.convert import with_sklearn_models

        return {
            "estimator_": with_sklearn_models(ours.estimator_),
            "estimators_": [_their_member(member, ours.classes_) for member in ours.estimators_],
            "estimators_features_": list(ours.estimators_features_),
        }

    def restore(self, theirs: Any, ours: Any) -> None:
        from fastclf.ensemble._bags.members import Committee

        super().restore(theirs, ours)
        classes = theirs.classes_
        members = [_recoded(m, np.arange(len(classes)), classes) for m in theirs.estimators_]
        ours._ensemble = Committee(members, list(theirs.estimators_features_), classes)
        ours.estimator_, ours._draws = theirs.estimator_, []

    def prepare(self, theirs: Any, ours: Any) -> None:
        """Take the members that we fit as scikit-learn does, and gain by: trees, and neighbours."""
        from fastclf._core.protocols.bagging import shares_bags
        from fastclf.ensemble._bags.members import _takes_counts, is_tree

        refuse(get_config()["enable_metadata_routing"], "metadata routing is enabled")
        refuse(theirs.warm_start, "warm_start")
        member = ours._template()
        if is_tree(member):
            refuse(
                not _takes_counts(member) or member.class_weight, "its trees weigh rows otherwise"
            )
            return
        if is_ours(member) and hasattr(member, "_replaced"):
            ours.estimator = member._replaced.unfitted(member)
        refuse(not shares_bags(ours.estimator), "its members are fitted one by one")

    def check_rows(self, theirs: Any, X: Any) -> None:
        if hasattr(member := theirs.estimator, "_replaced"):
            member._replaced.counterpart.check_rows(member, X)

    def fit(self, ours: Any, method: str, /, X: Any, y: Any, sample_weight: Any = None) -> Any:
        refuse(sample_weight is not None, "sample_weight")
        ours.fit(X, y)
        if ours.oob_score:  # A row that every member drew has NaN, and votes for the first class.
            votes = ours.classes_[ours.oob_decision_function_.argmax(axis=1)]
            ours.oob_score_ = float(np.mean(votes == np.ravel(y)))
        return ours


COUNTERPARTS = {"BaggingClassifier": Bagging()}
