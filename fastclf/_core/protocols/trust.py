"""Whether an estimator's hooks describe it: a subclass from elsewhere may override anything."""

from typing import Any


def is_ours(estimator: Any) -> bool:
    """Say whether this is one of fastclf's own classes."""
    return type(estimator).__module__.startswith("fastclf.")


def vouches_for(estimator: Any, hook: str) -> bool:
    """Say whether the class is one of ours, or defines the hook in its own body."""
    return is_ours(estimator) or hook in vars(type(estimator))
