"""Whether an estimator's hooks describe it: a subclass from elsewhere may override anything."""


def is_ours(estimator: object) -> bool:
    """Say whether this is one of fastclf's own classes."""
    return type(estimator).__module__.startswith("fastclf.")


def vouches_for(estimator: object, hook: str) -> bool:
    """Say whether the class is one of ours, or defines the hook in its own body."""
    return is_ours(estimator) or hook in vars(type(estimator))
