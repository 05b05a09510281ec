"""How one class of model is taken apart for saving, and checked and put together on loading."""

import dataclasses
import importlib
import inspect
import numbers
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fastclf._core.internals.sklearn import check_parameters
from fastclf.io._format.container import FileError, require
from fastclf.io._format.fields import Field, Sizes, optional

_MOST_JOBS = 2**12


def is_fitted(model: Any) -> bool:
    """Say whether a model has been fitted. One that is no estimator exists only fitted."""
    try:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def unknown_to_this_release(what: str) -> FileError:
    """Make the error for a name that a later release may have brought in."""
    return FileError(f"comes from a newer fastclf, or is damaged: {what} is unknown to this one.")


@dataclasses.dataclass(frozen=True)
class Kind:
    """A class that may stand in a file. Nothing else is ever imported or built by `load`."""

    #: Where the class is imported from. The last part is its name in the file.
    path: str
    #: The fitted attributes, in the order of checking. A file names them without underscores at
    #: either end. None means that the class may appear only unfitted.
    fields: dict[str, Field] | None
    #: Once the fields are set: check what must hold between them, and derive other attributes.
    finish: Callable[[Any, Sizes], None] = lambda model, sizes: None
    #: Supply, by attribute name, the values that are not saved just as they stand in the model.
    export: Callable[[Any], dict[str, Any]] = lambda model: {}
    #: The parameters to keep, if not all of them.
    parameters: tuple[str, ...] | None = None
    #: Parameters that only `fit` reads, and that are left behind unless they are text or a number.
    only_if_plain: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The name of the class."""
        return self.path.rpartition(".")[2]

    @property
    def cls(self) -> Any:
        """The class, imported only now that it is needed."""
        return getattr(importlib.import_module(self.path.rpartition(".")[0]), self.name)

    def _parameter_names(self) -> tuple[str, ...]:
        if self.parameters is not None:
            return self.parameters
        return tuple(inspect.signature(self.cls).parameters)

    def take_apart(self, model: Any) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """Return a model's parameters, and its state if it is fitted."""
        parameters = {name: getattr(model, name) for name in self._parameter_names()}
        for name in self.only_if_plain:
            if not isinstance(parameters[name], str | numbers.Real | None):
                del parameters[name]
        if not is_fitted(model):
            return parameters, None
        only = "only within bagging, as a member by itself"
        require(self.fields is not None, f"a fitted {self.path} can be saved {only}")
        values = vars(model) | self.export(model)
        return parameters, {
            key.strip("_"): values[key] for key in self.fields or () if key in values
        }

    def build(self, parameters: dict[str, Any], state: dict[str, Any] | None) -> Any:
        """Make a model from values that cannot be trusted."""
        if unknown := set(parameters) - set(self._parameter_names()):
            raise unknown_to_this_release(f"the parameter {min(unknown)!r:.60} of {self.name}")
        cls = self.cls
        model = cls(**parameters) if issubclass(cls, BaseEstimator) else cls.__new__(cls)
        if isinstance(model, BaseEstimator) and self.path.startswith("fastclf."):
            check_parameters(model)
            require(abs(parameters.get("n_jobs") or 0) <= _MOST_JOBS, "n_jobs is out of range")
        if state is None:
            require(not is_fitted(model), f"a {self.name} lacks its state")
        else:
            self._restore(model, state)
        return model

    def _restore(self, model: Any, state: dict[str, Any]) -> None:
        require(self.fields is not None, f"a {self.name} cannot have a state")
        fields, sizes = self.fields or {}, Sizes()
        if unknown := set(state) - {attribute.strip("_") for attribute in fields}:
            raise unknown_to_this_release(f"the field {min(unknown)!r:.60} of {self.name}")
        for attribute, field in fields.items():
            if (key := attribute.strip("_")) not in state:
                require(isinstance(field, optional), f"{self.name} lacks its {key}")
                continue
            try:
                vars(model)[attribute] = field(state[key], sizes)
            except ValueError as error:
                raise ValueError(f"the {key} of {self.name} {error}") from None
        self.finish(model, sizes)
