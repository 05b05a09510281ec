"""Converts one model between two classes of the same name. What it holds is shared, not copied."""

from typing import Any, NamedTuple

from fastclf._interop import names
from fastclf._interop.counterparts import table
from fastclf._interop.counterparts.base import Counterpart, FunctionCounterpart, State, defaults

_UNSET = ("deprecated", "warn")  # scikit-learn's defaults for a parameter that is on its way out.
#: What `set_output` and the `set_*_request` methods leave on an estimator.
_CONFIGURATION = ("_sklearn_output_config", "_metadata_request")


def is_fitted(model: Any) -> bool:
    return any(name.endswith("_") and not name.startswith("__") for name in vars(model))


def _configure(source: Any, target: Any) -> None:
    vars(target).update(
        {name: vars(source)[name] for name in _CONFIGURATION if name in vars(source)}
    )


class Pair(NamedTuple):
    """A public name, scikit-learn's class or function, and how ours matches it."""

    package: str
    name: str
    original: Any
    counterpart: Any

    @classmethod
    def of(cls, package: str, name: str, original: Any) -> "Pair":
        listed = table(package)
        default = Counterpart() if isinstance(original, type) else FunctionCounterpart()
        if not isinstance(original, type):
            default = listed.get("*", default)
        return cls(package, name, original, listed.get(name, default))

    @property
    def ours(self) -> Any:
        """Our class or function, imported now."""
        return names.ours(self.package, self.name)

    @property
    def home(self) -> str:
        """The module by which a pickle names the stand-in, so that any process finds the name."""
        hidden = getattr(self.counterpart, "experimental", False)
        return str(self.original.__module__) if hidden else f"sklearn.{self.package}"

    def unfitted(self, theirs: Any) -> Any:
        """Make one of ours with the parameters of one of scikit-learn's."""
        # A model from an earlier release lacks the parameters that came later.
        given = {
            name: getattr(theirs, name, value) for name, value in defaults(self.original).items()
        }
        known = defaults(self.ours)
        for name in given.keys() - known.keys():
            if given[name] is not defaults(self.original)[name]:
                raise ValueError(f"fastclf's {self.name} has no parameter {name!r}.")
        parameters = {name: value for name, value in given.items() if name in known}
        return self.ours(**parameters | self.counterpart.own_parameters(theirs))

    def to_ours(self, theirs: Any) -> Any:
        """Convert one of scikit-learn's models, fitted or not."""
        ours = self.unfitted(theirs)
        ours._validate_params()
        if is_fitted(theirs):
            self.counterpart.restore(theirs, ours)
        _configure(theirs, ours)
        return ours

    def to_theirs(self, ours: Any) -> Any:
        """Convert one of our models, fitted or not."""
        theirs = self.original(**self._their_parameters(ours))
        vars(theirs).update(self.counterpart.parameters(ours, theirs))
        fitted = getattr(ours, "__sklearn_is_fitted__", lambda: is_fitted(ours))
        if fitted():
            vars(theirs).update(self.counterpart.state(ours))
            vars(theirs).update(self.counterpart.deferred_state(ours, theirs, False))
        _configure(ours, theirs)
        return theirs

    def _their_parameters(self, ours: Any) -> State:
        given, own = ours.get_params(deep=False), defaults(self.ours)
        return {
            name: given[name]
            for name, default in defaults(self.original).items()
            if name in given and not (default in _UNSET and given[name] == own[name])
        }
