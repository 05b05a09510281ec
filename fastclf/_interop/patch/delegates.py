"""The model of ours that works for each stand-in. It is never pickled."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastclf._interop.counterparts.base import (
    MAX_SEED,
    Counterpart,
    State,
    as_float32,
    defaults,
    is_float32,
    refuse,
)
from fastclf._interop.pair import Pair, is_fitted

_SMALL_ARRAY = 256


def _contents(state: State) -> State:
    """Record the lists and the small arrays, so that an edit in place shows at little cost."""
    return {
        name: [*map(id, value)] if isinstance(value, list) else value.tobytes()
        for name, value in state.items()
        if isinstance(value, list) or (isinstance(value, np.ndarray) and value.size <= _SMALL_ARRAY)
    }


@dataclasses.dataclass
class Delegate:
    """One of our models, and the attributes of the stand-in when the two were last in step."""

    model: Any
    seen: State
    float32: bool = False  #: Whether the training rows were.
    deferring: bool = False  #: Whether the stand-in still lacks its deferred attributes.

    def __post_init__(self) -> None:
        self._contents = _contents(self.seen)

    def remember(self, state: State) -> None:
        self.seen = self.seen | state
        self._contents = {name: old for name, old in self._contents.items() if name not in state}
        self._contents |= _contents(state)

    def changes(self, state: State) -> set[str]:
        """Name the attributes that have been set, deleted or edited since."""
        seen = self.seen
        replaced = {name for name, value in seen.items() if state.get(name, seen) is not value}
        now = _contents(seen)
        return replaced | {name for name, old in self._contents.items() if now.get(name) != old}


class Delegating:
    """Holds a delegate outside `vars`, where neither pickle nor scikit-learn looks.

    None marks a stand-in that scikit-learn has fitted, and so also predicts with.
    """

    __slots__ = ("_delegate",)


# scikit-learn refuses to pickle a class that declares slots. The slot itself remains.
Delegating.__slots__ = ()  # type: ignore[assignment]


def _prepare(pair: Pair, theirs: Any, ours: Any) -> Any:
    refuse(hasattr(theirs, "_skl_callbacks"), "the estimator has callbacks")
    pair.counterpart.prepare(theirs, ours)
    if hasattr(ours, "set_output"):  # The stand-in wraps the output as it was told to.
        ours.set_output(transform="default")
    return ours


def _catch_up(pair: Pair, theirs: Any, delegate: Delegate) -> bool:
    """Pass on changed parameters. Return False if anything else of the model has been changed."""
    changed = delegate.changes(vars(theirs))
    if not changed and is_fitted(delegate.model) == is_fitted(theirs):
        return True
    if not (changed <= defaults(pair.original).keys() and is_fitted(delegate.model)):
        return False
    parameters = pair.unfitted(theirs).get_params(deep=False)
    delegate.model.set_params(**{name: parameters[name] for name in changed})
    delegate.remember(vars(theirs))
    return True


def delegate_of(pair: Pair, theirs: Any) -> Delegate:
    """Return a stand-in's delegate, made again if it was unpickled or edited; or refuse."""
    delegate = last_delegate(theirs)
    refuse(delegate is None and hasattr(theirs, "_delegate"), "scikit-learn fitted this model")
    if delegate is not None and _catch_up(pair, theirs, delegate):
        return delegate
    complete(theirs)
    ours = _prepare(pair, theirs, pair.to_ours(theirs))
    float32 = is_float32(vars(theirs).get("_fit_X"))
    delegate = theirs._delegate = Delegate(ours, dict(vars(theirs)), float32)
    return delegate


def last_delegate(theirs: Any) -> Delegate | None:
    """Return the delegate that has been working for a stand-in, if any."""
    return getattr(theirs, "_delegate", None)


def complete(theirs: Any) -> None:
    """Give a stand-in its deferred attributes."""
    if (delegate := last_delegate(theirs)) and delegate.deferring:
        state = theirs._replaced.counterpart.deferred_state(
            delegate.model, theirs, delegate.float32
        )
        for name, value in state.items():
            vars(theirs).setdefault(name, value)
        delegate.remember(state)
        delegate.deferring = False


def draw_seeds(pair: Pair, theirs: Any, count: int) -> None:
    """Use up the random numbers that scikit-learn would, so that the script draws the same ones."""
    seed = getattr(theirs, "random_state", None)
    if pair.counterpart.draws_seed(theirs) and not isinstance(seed, int | np.integer):
        check_random_state(seed).randint(MAX_SEED, size=count)


def _check_classes(ours: Any, y: Any) -> None:
    if isinstance(classes := vars(ours).get("classes_"), np.ndarray):
        refuse(len(classes) < len(np.unique(y)), "a class has no weight")


def _keep_state(counterpart: Counterpart, theirs: Any, ours: Any, X: Any, y: Any) -> Delegate:
    state = counterpart.state(ours)
    for name in ("feature_names_in_", *counterpart.deferred):
        vars(theirs).pop(name, None)
    vars(theirs).update(state)
    narrowed = state.keys() & counterpart.float32_state(theirs, X, y)
    vars(theirs).update({name: as_float32(state[name]) for name in narrowed})
    return Delegate(ours, dict(vars(theirs)), is_float32(X), bool(counterpart.deferred))


def _output(pair: Pair, theirs: Any, method: str, X: Any, result: Any) -> Any:
    narrow = pair.counterpart.float32_output(theirs, method, X, theirs._delegate.float32)
    return as_float32(result) if narrow else result


def fit(pair: Pair, theirs: Any, method: str, args: tuple[Any, ...], kwargs: State) -> Any:
    """Fit one of ours, and give the stand-in its state. A failure leaves the stand-in as it was."""
    given = dict(zip(("X", "y", "more"), args, strict=False)) | kwargs
    X, y = given.pop("X"), given.pop("y", None)
    if isinstance(getattr(theirs, "cv", None), Iterator):  # A fall-back has to read it again.
        theirs.cv = list(theirs.cv)
    warm = getattr(theirs, "warm_start", False) and is_fitted(theirs)
    ours = _prepare(pair, theirs, pair.to_ours(theirs) if warm else pair.unfitted(theirs))
    pair.counterpart.check_rows(theirs, X)
    pair.counterpart.check_data(theirs, X, y)
    result = pair.counterpart.fit(ours, method, *args, **kwargs)
    if given or isinstance(getattr(theirs, "class_weight", None), dict):
        _check_classes(ours, y)
    theirs._delegate = _keep_state(pair.counterpart, theirs, ours, X, y)
    draw_seeds(pair, theirs, 1)
    return theirs if result is ours else _output(pair, theirs, method, X, result)


def query(pair: Pair, theirs: Any, method: str, args: tuple[Any, ...], kwargs: State) -> Any:
    """Call a method of the delegate of a fitted stand-in."""
    model, X = delegate_of(pair, theirs).model, args[0] if args else kwargs.get("X")
    pair.counterpart.check_rows(theirs, X)
    return _output(pair, theirs, method, X, getattr(model, method)(*args, **kwargs))


@contextlib.contextmanager
def handed_over(theirs: Any) -> Iterator[None]:
    """Leave a stand-in to scikit-learn's fit. If that fails, the earlier fit still answers."""
    if getattr(theirs, "warm_start", False):
        complete(theirs)
    earlier, theirs._delegate = last_delegate(theirs), None
    try:
        yield
    except BaseException:
        theirs._delegate = earlier
        raise
