"""Fits one member of an ensemble on its sample, and adds up what the members say."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from fastclf._core.arrays import Array, Matrix
from fastclf._core.protocols.bagging import weight_equals_copy

MAX_SEED = np.iinfo(np.int32).max


class Member(Protocol):
    """A fitted classifier. It may have `predict_proba` and `decision_function` too."""

    classes_: Array

    def predict(self, X: Matrix) -> Array: ...


class OneClass:
    """The member for a sample with a single class, which most classifiers would refuse."""

    def __init__(self, classes: Array) -> None:
        self.classes_ = classes

    def predict(self, X: Matrix) -> Array:
        """Give every row the one class."""
        return self.classes_.repeat(X.shape[0])


def default_tree() -> BaseEstimator:
    """Return scikit-learn's tree, which is slow to import and is often not needed."""
    from sklearn.tree import DecisionTreeClassifier  # noqa: TID251

    return DecisionTreeClassifier()


def is_tree(estimator: object) -> bool:
    """Say whether this is one of scikit-learn's trees."""
    return type(estimator).__module__.startswith("sklearn.tree.")


def _takes_counts(estimator: BaseEstimator) -> bool:
    if not is_tree(estimator):
        return weight_equals_copy(estimator)
    # These settings count rows, whatever their weight.
    counting = estimator.min_samples_leaf != 1 or estimator.min_samples_split != 2
    return not counting and estimator.class_weight != "balanced"


def _spawn(template: BaseEstimator, seed: int, missing: set[Any]) -> BaseEstimator:
    """Clone and seed the template, and drop class weights of classes that the sample lacks."""
    member, random = clone(template), np.random.RandomState(seed)
    changes: dict[str, Any] = {}
    for path, value in sorted(member.get_params().items()):
        name = path.rpartition("__")[2]
        if name == "random_state":
            changes[path] = random.randint(MAX_SEED)
        elif name == "class_weight" and isinstance(value, dict) and missing:
            changes[path] = {label: w for label, w in value.items() if label not in missing}
    return member.set_params(**changes)


def columns_of(X: Matrix, features: Array) -> Matrix:
    """Select a member's features, without a copy if it has them all."""
    if len(features) == X.shape[1] and (features == np.arange(len(features))).all():
        return X
    return X.take(features, axis=1) if isinstance(X, np.ndarray) else X[:, features]


@dataclasses.dataclass(eq=False)
class MemberTrainer:
    """What all members are fitted from. `codes` are the rows' positions in `classes`."""

    template: BaseEstimator
    X: Matrix
    classes: Array
    codes: Array

    def fit_member(self, seed: int, counts: Array, features: Array) -> tuple[Member, Array]:
        """Fit on `counts[i]` copies of each row i. Return the member, and the columns it reads."""
        rows = np.flatnonzero(counts)
        seen = np.bincount(self.codes[rows], minlength=len(self.classes)) > 0
        if np.count_nonzero(seen) == 1 and not is_tree(self.template):
            return OneClass(self.classes[seen]), features
        member = _spawn(self.template, seed, set(self.classes[~seen].tolist()))
        options = {"sample_weight": counts[rows]} if _takes_counts(member) else {}
        if not options:
            rows = rows.repeat(counts[rows])
        if is_pairwise(member):  # The columns stand for the training rows.
            features = rows
        member.fit(columns_of(self.X[rows], features), self.classes[self.codes[rows]], **options)
        return member, features


def is_pairwise(estimator: object) -> bool:
    """Say whether the estimator takes a precomputed kernel or distance matrix."""
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise


@dataclasses.dataclass(eq=False)
class Committee:
    """Fitted members, and the columns that each reads. Sums run in the members' order."""

    members: list[Member]
    features: list[Array]
    classes: Array

    def __len__(self) -> int:
        return len(self.members)

    def _vote(self, member: Member, X: Matrix) -> Array:
        votes = np.zeros((X.shape[0], len(self.classes)))
        if not hasattr(member, "predict_proba"):
            votes[np.arange(len(votes)), self.classes.searchsorted(member.predict(X))] = 1
        elif len(member.classes_) == len(self.classes):
            return member.predict_proba(X)
        else:
            votes[:, self.classes.searchsorted(member.classes_)] = member.predict_proba(X)
        return votes

    def votes(self, X: Matrix) -> Array:
        """Sum the probabilities. A member that has none gives 1 to the class it predicts."""
        total = np.zeros((X.shape[0], len(self.classes)))
        for member, features in zip(self.members, self.features, strict=True):
            total += self._vote(member, columns_of(X, features))
        return total

    def votes_out_of_bag(self, X: Matrix, samples: Iterable[Array]) -> Array:
        """Sum, for each training row, the votes of the members whose sample lacks it."""
        total = np.zeros((X.shape[0], len(self.classes)))
        for member, features, sample in zip(self.members, self.features, samples, strict=True):
            left_out = np.flatnonzero(np.bincount(sample, minlength=len(total)) == 0)
            if len(left_out):
                total[left_out] += self._vote(member, columns_of(X[left_out], features))
        return total

    def decisions(self, X: Matrix) -> Array:
        """Average the decision values of the members that saw every class."""
        pairs = zip(self.members, self.features, strict=True)
        complete: list[Any] = [pair for pair in pairs if len(pair[0].classes_) == len(self.classes)]
        if not complete:
            raise ValueError(
                "No member's sample has every class, so their decision values cannot be averaged. "
                "Use predict_proba, or balanced=True."
            )
        values = (member.decision_function(columns_of(X, chosen)) for member, chosen in complete)
        return np.asarray(sum(values) / len(complete))
