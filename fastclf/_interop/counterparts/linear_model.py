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


class LogisticPath(Logistic):
    shared = (*Logistic.shared, "scores_", "coefs_paths_", "l1_ratio_", "l1_ratios_")

    def parameters(self, ours: Any, theirs: Any) -> State:
        """Spell the path as the installed scikit-learn does, with a solver that takes it."""
        (Cs, alphas), ratios = ours._strengths(), ours._ratios()
        spelled: State = {"penalty": "deprecated"}
        if hasattr(theirs, "alphas"):
            spelled |= {"alphas": alphas, "Cs": "deprecated", "l1_ratios": ratios}
            legacy = isinstance(getattr(ours, "scores_", None), dict)
            spelled["use_legacy_attributes"] = legacy or "deprecated"
        elif ours._by_alpha() or ours.penalty != "deprecated":
            spelled |= {"Cs": Cs, "l1_ratios": ratios}
        if not _solves_all(ours.solver, ratios, False) or ours.solver == "auto":
            spelled["solver"] = "saga" if ratios.any() else "lbfgs"
        return {name: spelled[name] for name in spelled if name in defaults(type(theirs))}

    def state(self, ours: Any) -> State:
        from sklearn.linear_model import LogisticRegressionCV

        if hasattr(LogisticRegressionCV, "C_"):  # From 1.10, properties that warn.
            strengths = {"alphas_": ours.alphas_, "alpha_": ours.alpha_}
            return super().state(ours) | strengths | {"_Cs_": ours.Cs_, "_C_": ours.C_}
        return super().state(ours) | {"Cs_": ours.Cs_, "C_": ours.C_}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        state = vars(theirs)
        ours.Cs_, ours.C_ = (state.get(name, state.get(f"_{name}")) for name in ("Cs_", "C_"))
        ours.alphas_, ours.alpha_ = 1 / np.asarray(ours.Cs_, float), 1 / ours.C_

    def prepare(self, theirs: Any, ours: Any) -> None:
        check_iterations(theirs)
        ours.__class__ = _penalising(ours.__class__)
        solves = _solves_all(theirs.solver, ours._ratios(), theirs.dual is True)
        refuse(not solves, f"the solver {theirs.solver!r} does not take these settings")
        ignored = ours.penalty in ("l1", "l2") and ours._has_ratios()
        refuse(ignored, "l1_ratios is given beside a penalty that does not use it")
        weighted = hasattr(theirs, "alphas") and theirs.class_weight is not None  # From 1.10.
        refuse(weighted, "scikit-learn weighs the scores by class_weight")
        scaled = ours._intercept().constant not in (0, 1)
        refuse(scaled, "scikit-learn's refit ignores intercept_scaling")

    def float32_state(self, theirs: Any, X: Any, y: Any) -> tuple[str, ...]:
        keeps = hasattr(theirs, "alphas")  # From 1.10.
        path = ("alphas_", "_Cs_", "l1_ratios_", "coefs_paths_", "scores_") * is_float32(X)
        return (*super().float32_state(theirs, X, y), *path) if keeps else ()

    def draws_seed(self, theirs: Any) -> bool:
        return False


def _solves_all(solver: str, ratios: Any, dual: bool) -> bool:
    return _solves(solver, (1 - ratios.min(), ratios.max()), dual)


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


COUNTERPARTS = {
    "LogisticRegression": Logistic(),
    "LogisticRegressionCV": LogisticPath(),
    "Perceptron": Perceptron(),
}
