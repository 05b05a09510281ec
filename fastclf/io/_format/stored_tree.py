"""A scikit-learn tree as it comes out of a saved ensemble.

scikit-learn can rebuild a tree only through its private, unchecked pickle state. This class holds
the tree's public arrays instead, and gives the same predictions from them.
"""

import functools
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from fastclf._core.arrays import Array, frozen
from fastclf.io._format.stored_tree_loop import CHUNK, LEAF, TreeNodes, descend

_BLOCK_ITEMS = 1 << 22


class StoredTree:
    """A fitted decision tree that can predict, but cannot be fitted again."""

    n_features_in_: int
    classes_: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    missing_left: Array
    probabilities: Array  #: A row for each leaf, in the order of the nodes.

    @classmethod
    def of(cls, classifier: Any) -> Self:
        """Copy a fitted `DecisionTreeClassifier`."""
        if getattr(classifier, "is_categorical_", None) is not None:  # From scikit-learn 1.10.
            raise ValueError("A tree with categorical_features cannot be saved. Use pickle for it.")
        self, tree = cls(), classifier.tree_
        self.n_features_in_, self.classes_ = classifier.n_features_in_, classifier.classes_
        self.feature, self.threshold = tree.feature.clip(min=0).astype(np.int32), tree.threshold
        self.left, self.right = np.array([tree.children_left, tree.children_right], np.int32)
        self.missing_left = tree.missing_go_to_left
        self.probabilities = tree.value[self.left == LEAF, 0]
        return self

    @functools.cached_property
    def _packed(self) -> tuple[Array, TreeNodes, Array]:
        """The columns that are tested, the nodes in terms of those, and each node's leaf number."""
        used, feature = np.unique(self.feature, return_inverse=True)
        links = frozen(self.left, np.int32), frozen(self.right, np.int32)
        missing_left = frozen(self.missing_left, np.uint8)
        nodes = TreeNodes(frozen(feature, np.int32), frozen(self.threshold), *links, missing_left)
        return used, nodes, np.cumsum(self.left == LEAF) - 1

    def predict_proba(self, X: Any) -> Array:
        """Return the class shares of each row's leaf."""
        # The thresholds lie between float32 values, to which scikit-learn rounds its input.
        X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but the tree has {self.n_features_in_}."
            )
        used, nodes, leaf_of = self._packed
        ends, step = np.empty(X.shape[0], np.int64), 1 + _BLOCK_ITEMS // len(used)
        for first in range(0, len(ends), step):
            rows = X[first : first + step]
            rows = rows[:, used].toarray() if sparse.issparse(X) else rows.take(used, axis=1)
            tasks, cost = -(-len(rows) // CHUNK), 100.0 * len(rows)
            descend(tasks, nodes, frozen(rows, np.float32), ends[first:], cost=cost)
        return np.asarray(self.probabilities[leaf_of[ends]])

    def predict(self, X: Any) -> Array:
        """Return the commonest class of each row's leaf."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
