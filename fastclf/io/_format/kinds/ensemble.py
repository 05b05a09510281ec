"""Bagging, and the members that exist only inside it."""

from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.protocols.bagging import shares_bags
from fastclf.ensemble._bags.members import Committee, MemberTrainer, is_tree
from fastclf.ensemble._bags.single_model import SingleModelEnsemble
from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind, is_fitted
from fastclf.io._format.stored_tree import StoredTree
from fastclf.io._format.stored_tree_loop import LEAF

# An ensemble has either its members, or the rows from which one model answers for them all.
_SEPARATE = {
    "members": fields.each(fields.instance(object), "members"),
    "columns": fields.each(fields.integers(None, below="features"), "members"),
}
_SHARED = {
    "rows": fields.table("rows", "features"),
    "codes": fields.integers("rows", below="classes"),
    "seeds": fields.integers("members", dtype=np.int32),
    "counts": fields.integers("rows", "members", dtype=np.uint8),
}


def _export(model: Any) -> dict[str, Any]:
    ensemble = model._ensemble
    if isinstance(ensemble, Committee):
        members = [StoredTree.of(m) if is_tree(m) else m for m in ensemble.members]
        return {"members": members, "columns": ensemble.features}
    rows, codes = ensemble.training.X.astype(np.float64, copy=False), ensemble.training.codes
    return {"rows": rows, "codes": codes, "seeds": ensemble.seeds, "counts": ensemble.counts}


def _committee(model: Any, members: list[Any], columns: list[Any]) -> Committee:
    classes = set(model.classes_.tolist())
    for member in members:
        own = getattr(member, "classes_", None) if is_fitted(member) else None
        require(isinstance(own, np.ndarray), "a member is not a fitted classifier")
        require(set(member.classes_.tolist()) <= classes, "a member has a class of its own")
        decides = len(member.classes_) < len(classes) or hasattr(member, "decision_function")
        require(decides or not hasattr(model, "decision_function"), "a member is of another kind")
    return Committee(members, columns, model.classes_)


def _shared_model(
    model: Any, rows: Any, codes: Any, seeds: Any, counts: Any
) -> SingleModelEnsemble:
    require(shares_bags(model.estimator_), "the estimator cannot answer for all the members")
    require(len(np.unique(codes)) == model.n_classes_, "a class has no rows")
    return SingleModelEnsemble(
        MemberTrainer(model.estimator_, rows, model.classes_, codes), seeds, counts
    )


def _finish(model: Any, sizes: Sizes) -> None:
    parts = {name: vars(model).pop(name) for name in _SEPARATE | _SHARED if name in vars(model)}
    require(parts.keys() in (_SEPARATE.keys(), _SHARED.keys()), "the members are incomplete")
    require(sizes["members"] > 0, "there are no members")
    model.estimator_, model.n_classes_ = clone(model._template()), sizes["classes"]
    model._ensemble = (_committee if "members" in parts else _shared_model)(model, **parts)
    model._draws = []


def _finish_tree(tree: Any, sizes: Sizes) -> None:
    leaves, nodes = tree.left == LEAF, np.arange(sizes["nodes"])
    require(0 < sizes["leaves"] == np.count_nonzero(leaves), "a tree's leaves do not add up")
    # Children come after their parents, so every walk ends.
    onward = (tree.left > nodes) & (tree.right > nodes)
    require((leaves | onward).all(), "a tree has a loop")


KINDS = [
    Kind(
        "fastclf.ensemble.BaggingClassifier",
        {
            **fields.FEATURES,
            "classes_": fields.labels(),
            "oob_score_": fields.optional(fields.instance(float)),
            "oob_decision_function_": fields.optional(fields.floats(None, "classes", finite=False)),
            **{name: fields.optional(field) for name, field in (_SEPARATE | _SHARED).items()},
        },
        _finish,
        _export,
    ),
    Kind(
        "fastclf.ensemble._bags.members.OneClass",
        {"classes_": fields.labels(least=1)},
        lambda _, sizes: require(sizes["classes"] == 1, "a member of one class has several"),
        parameters=(),
    ),
    Kind(
        "fastclf.io._format.stored_tree.StoredTree",
        {
            "n_features_in_": fields.count("features", least=1),
            "classes_": fields.labels(least=1),
            "threshold": fields.floats("nodes", finite=False),
            "feature": fields.integers("nodes", below="features", dtype=np.int32),
            "left": fields.integers("nodes", below="nodes", least=LEAF, dtype=np.int32),
            "right": fields.integers("nodes", below="nodes", least=LEAF, dtype=np.int32),
            "missing_left": fields.integers("nodes", dtype=np.uint8),
            "probabilities": fields.floats("leaves", "classes"),
        },
        _finish_tree,
        parameters=(),
    ),
]
