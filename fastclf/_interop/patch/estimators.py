"""The stand-ins of scikit-learn's estimators."""

import contextlib
import copyreg
import functools
import inspect
import pkgutil
import sys
import types
import weakref
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

from sklearn.utils.metaestimators import available_if

from fastclf._interop.counterparts.base import refuse
from fastclf._interop.names import original
from fastclf._interop.pair import Pair
from fastclf._interop.patch import delegates, shortcuts
from fastclf._interop.patch.fallback import check_configuration, dispatch

#: A subclass may override these. scikit-learn's code may call any other, which ours would skip.
_OVERRIDABLE = {
    *("__init__", "__repr__", "__str__", "__sklearn_tags__", "__sklearn_clone__"),
    *("__eq__", "__hash__", "__init_subclass__", "__subclasshook__"),
    *("fit", "partial_fit", "predict", "score", "get_params", "set_params"),
}
_overrides: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


class StandInType(type(Protocol)):  # type: ignore[misc]
    """Makes a stand-in pass for scikit-learn's class: in `isinstance`, and as a key of a dict.

    It derives from the type of protocols so that a subclass may inherit from one, or from an ABC.
    """

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: Any, **options: Any) -> Any:
        if namespace.get("__module__", "").startswith("fastclf."):  # Our searches, for example.
            return type(name, tuple(map(original, bases)), namespace, **options)
        return super().__new__(cls, name, bases, namespace, **options)

    def __subclasscheck__(cls, other: type) -> bool:
        if original(cls) is cls:
            return bool(super().__subclasscheck__(other))
        return type.__subclasscheck__(original(cls), other)

    def __instancecheck__(cls, value: Any) -> bool:
        return cls.__subclasscheck__(type(value)) or cls.__subclasscheck__(value.__class__)

    def __eq__(cls, other: object) -> bool:
        return original(cls) is original(other) if isinstance(other, type) else NotImplemented

    def __hash__(cls) -> int:
        return type.__hash__(original(cls))


class StandIn(delegates.Delegating):
    """What a stand-in adds to scikit-learn's class, besides the methods that run on fastclf."""

    _replaced: ClassVar[Pair]
    _namespace: ClassVar[dict[str, Any]]  #: The class's own attributes, when it was made.

    def _runs_on_fastclf(self) -> bool:
        """Say whether the parameters allow it. The data may still make a fit fall back."""
        try:
            check_configuration()
            refuse(_assigned(type(self)), "the script has changed the class")
            delegates.delegate_of(self._replaced, self)
        except Exception:  # noqa: BLE001 (As in `dispatch`.)
            return False
        return True

    def __getattr__(self, name: str) -> Any:
        pair = self._replaced
        if name in pair.counterpart.deferred:
            delegates.complete(self)
        elif name in shortcuts.METHODS and hasattr(pair.ours, name):
            return types.MethodType(shortcuts.METHODS[name], self)
        elif name in shortcuts.ATTRIBUTES and hasattr(pair.ours, name):
            return getattr(pair.ours, name)
        elif name[-1:] == "_" != name[0] and not hasattr(pair.original, name):
            delegate = delegates.last_delegate(self)  # It has more to tell, such as `converged_`.
            if delegate and name in vars(delegate.model) and name not in delegate.seen:
                return vars(delegate.model)[name]
        later = getattr(super(), "__getattr__", None)
        return later(name) if later else object.__getattribute__(self, name)

    def __dir__(self) -> Iterable[str]:
        delegates.complete(self)
        return super().__dir__()

    def __getstate__(self) -> Any:
        delegates.complete(self)
        return super().__getstate__()


def _assigned(stand_in: Any) -> set[str]:
    """Name the methods that a script has set on the class itself, as a mock or a logger does."""
    made = stand_in._namespace
    changed = (item for item in vars(stand_in).items() if made.get(item[0]) is not item[1])
    return {name for name, value in changed if callable(value) or hasattr(value, "__get__")}


def _overridden(cls: type, stand_in: type) -> str:
    """Name a method of scikit-learn's that a subclass has changed, and on which it may rely."""
    for name in (*dir(original(stand_in)), "__getattr__"):
        own = inspect.getattr_static(cls, name)
        changed = own is not inspect.getattr_static(stand_in, name)
        is_code = hasattr(own, "__get__") and not inspect.isgetsetdescriptor(own)
        generated = name.startswith("set_") and name.endswith("_request")
        if changed and is_code and not generated and name not in _OVERRIDABLE:
            return name
    return ""


def _check_class(cls: type, stand_in: type) -> None:
    for name in _assigned(stand_in) - _OVERRIDABLE:
        refuse(hasattr(original(stand_in), name), f"the script has replaced {name}")
    if cls is stand_in:
        return
    if cls not in _overrides:
        _overrides[cls] = _overridden(cls, stand_in)
    refuse(_overrides[cls], f"{cls.__name__} overrides {_overrides[cls]}")


def _make_method(pair: Pair, name: str, made: list[type]) -> Any:
    fits = name.startswith("fit")

    @functools.wraps(getattr(pair.original, name))
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self, StandIn):  # As in ``SVC.fit(model)``, for a model made earlier.
            return getattr(pair.original, name)(self, *args, **kwargs)

        def ours() -> Any:
            _check_class(type(self), made[0])
            return (delegates.fit if fits else delegates.query)(pair, self, name, args, kwargs)

        def theirs() -> Any:
            with delegates.handed_over(self) if fits else contextlib.nullcontext():
                return getattr(pair.original, name)(self, *args, **kwargs)

        return dispatch(f"{pair.name}.{name}", ours, theirs)

    condition = getattr(inspect.getattr_static(pair.original, name), "check", None)
    return available_if(condition)(method) if condition else method


def _public_class(pair: Pair, stand_in: type) -> Any:
    current = vars(sys.modules[pair.home]).get(pair.name)
    return stand_in if current is stand_in else pair.original


def _reduce_model(pair: Pair, stand_in: type, model: Any) -> Any:
    """Pickle either class under the name that the loading process resolves for itself."""
    if type(model) is (public := _public_class(pair, stand_in)):
        return model.__reduce_ex__(2)
    return object.__new__, (public,), model.__getstate__()


def _reduce_class(cls: Any) -> Any:
    if original(cls) is cls or _public_class(cls._replaced, cls) is cls:
        return cls.__qualname__
    return pkgutil.resolve_name, (f"{cls.__module__}:{cls.__name__}",)


copyreg.pickle(StandInType, _reduce_class)


def make_stand_in(pair: Pair) -> Any:
    made: list[Any] = []
    names = [name for name in ("fit", *pair.counterpart.methods) if hasattr(pair.original, name)]
    namespace = {name: _make_method(pair, name, made) for name in names}
    namespace |= {"__module__": pair.home, "__doc__": pair.original.__doc__}
    made.append(StandInType(pair.name, (StandIn, pair.original), namespace | {"_replaced": pair}))
    made[0]._namespace = dict(vars(made[0]))
    copyreg.pickle(pair.original, functools.partial(_reduce_model, pair, made[0]))
    return made[0]
