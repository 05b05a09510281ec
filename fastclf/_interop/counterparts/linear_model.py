"""Linear models."""

import functools
import math
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._interop.counterparts.base import (
    Counterpart,
    State,
    check_iterations,
    defaults,
    is_float32,
    refuse,
)


@functools.cache
def _penalising(cls: Any) -> type:
    """Derive the class that solves LIBLINEAR's problem. An attribute would not outlast `clone`."""
    return type(cls.__name__, (cls,), {"_penalises_intercept": True, "__module__": __name__})


class Linear(Counterpart):
    shared: tuple[str, ...] = ("classes_", "coef_", "intercept_", "n_iter_")
    methods: tuple[str, ...] = ()

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        coef = theirs.coef_
        ours.coef_ = (coef.tocsr() if sparse.issparse(coef) else np.asarray(coef)).astype(float)
        ours.intercept_ = np.zeros(ours.coef_.shape[:-1] or 1) + theirs.intercept_
        vars(ours).setdefault("n_features_in_", ours.coef_.shape[-1])
        ours.converged_ = bool(np.max(getattr(theirs, "n_iter_", 0)) < theirs.max_iter)


class Liblinear(Linear):
    """The models that scikit-learn fits with LIBLINEAR, which penalises the intercept."""

    def state(self, ours: Any) -> State:
        return super().state(ours) | ({} if ours.fit_intercept else {"intercept_": 0.0})

    def prepare(self, theirs: Any, ours: Any) -> None:
        check_iterations(theirs)
        ours.__class__ = _penalising(ours.__class__)

    def draws_seed(self, theirs: Any) -> bool:
        return True


class Logistic(Linear):
    shared = (*Linear.shared, "solver_")

    def parameters(self, ours: Any, theirs: Any) -> State:
        """Spell the penalty as the installed scikit-learn does, with a solver that takes it."""
        l2, l1 = ours._penalty()
        own_spelling = ours.alpha == 1 and ours.penalty is not None and ours.C != "deprecated"
        C = ours.C if own_spelling else 1 / (l1 + l2) if l1 + l2 else math.inf
        strength = {"alpha": l1 + l2, "C": "deprecated"} if hasattr(theirs, "alpha") else {"C": C}
        ratio = {"l1": 1.0, "l2": 0.0}.get(str(ours.penalty), ours.l1_ratio or 0.0) if l1 else 0.0
        spelled = strength | {"l1_ratio": ratio, "penalty": "deprecated", "n_jobs": None}
        if not _solves(ours.solver, ours._penalty(), False) or ours.solver == "auto":
            spelled["solver"] = "saga" if l1 else "lbfgs"
        return {name: spelled[name] for name in spelled if name in defaults(type(theirs))}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        # Releases before 1.8 could fit each class against the rest, which has other probabilities.
        scheme = getattr(theirs, "multi_class", "auto")
        binary = len(ours.classes_) == 2
        against_rest = scheme == "ovr" or (scheme != "multinomial" and theirs.solver == "liblinear")
        refuse(against_rest and not binary, "it fits each class against the rest")
        refuse(scheme == "multinomial" and binary, "it is a multinomial model of two classes")
        ours._std_error = "the model was fitted by scikit-learn."
        vars(ours).setdefault("solver_", theirs.solver)

    def prepare(self, theirs: Any, ours: Any) -> None:
        check_iterations(theirs)
        ours.__class__ = _penalising(ours.__class__)
        solves = _solves(theirs.solver, ours._penalty(), theirs.dual is True)
        refuse(not solves, f"the solver {theirs.solver!r} does not take these settings")

    def check_data(self, theirs: Any, X: Any, y: Any) -> None:
        several = theirs.solver == "liblinear" and len(np.unique(y)) > 2
        refuse(several, "the solver 'liblinear' does not take more than two classes")

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        return ("coef_", "intercept_") * (is_float32(X) and theirs.solver != "liblinear")

    def draws_seed(self, theirs: Any) -> bool:
        return theirs.solver in ("liblinear", "sag", "saga")


def _solves(solver: str, penalty: Any, dual: bool) -> bool:
    """Say whether a solver of scikit-learn's takes a penalty. In a grid, the others must fail."""
    l2, l1 = penalty
    if solver == "liblinear":
        return bool(l1) != bool(l2) and not (dual and l1)
    return not dual and (not l1 or solver in ("auto", "saga", "newton-cd", "newton-cd-gram"))


class Perceptron(Linear):
    shared = (*Linear.shared, "t_")

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        ours._current, ours.n_iter_, ours.mistakes_ = None, 0, np.zeros(0, np.int64)

    def prepare(self, theirs: Any, ours: Any) -> None:
        from fastclf._interop.conventions import linear_model

        refuse(theirs.penalty or theirs.early_stopping, "it would stop by another rule")
        ours.__class__ = linear_model.Perceptron

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        several = len(getattr(theirs, "classes_", ())) > 2
        return ("coef_", "intercept_")[: 1 + several] * is_float32(X)


COUNTERPARTS = {"LogisticRegression": Logistic(), "Perceptron": Perceptron()}
