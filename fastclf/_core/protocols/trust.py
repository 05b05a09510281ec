"""Whether an estimator's hooks describe it: a subclass from elsewhere may override anything."""

from typing import Any


def is_ours(estimator: Any) -> bool:
    """Say whether this is one of fastclf's own classes, or a patched one that will run as such."""
    if "_replaced" in vars(type(estimator)):
        return bool(estimator._runs_on_fastclf())
    return type(estimator).__module__.startswith("fastclf.")


def vouches_for(estimator: object, hook: str) -> bool:
    """Say whether the class is one of ours, or defines the hook in its own body."""
    return is_ours(estimator) or hook in vars(type(estimator))


def has_shortcuts(estimator: object) -> bool:
    """Say whether an estimator follows `validation.Shortcuts`, and can be trusted to."""
    return vouches_for(estimator, "_predict_splits") and hasattr(estimator, "_shared_parameters")
