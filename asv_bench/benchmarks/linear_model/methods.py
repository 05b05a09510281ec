"""Each optional method of logistic regression, on and off, on data of the shape that it is for."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks._switch import Switch, switch_suite
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import LeaveOneOut, cross_val_score


def _data(n: int, d: int, k: int = 2) -> Any:
    # Redundant columns make the Hessian ill conditioned, as that of real data is.
    counts = {"n_informative": d // 2, "n_redundant": d // 4, "n_classes": k}
    return make_classification(n, d, **counts, random_state=0)


def _fit(*shape: int) -> Any:
    return lambda: partial(LogisticRegression().fit, *_data(*shape))


def _fit_words() -> Any:
    rng, n, d = np.random.default_rng(0), 8000, 8000
    places = np.arange(n).repeat(40), rng.zipf(1.2, 40 * n) % d
    X = sparse.csr_array((np.ones(40 * n), places), shape=(n, d)).sign() / 6
    scores = X @ rng.normal(size=d)
    return partial(LogisticRegression(C=1e4).fit, X, scores > np.median(scores))


def _leave_one_out() -> Any:
    model = make_pipeline(StandardScaler(), LogisticRegression())
    return partial(cross_val_score, model, *_data(800, 20, 4), cv=LeaveOneOut())


_STEPS = "_linear.newton.smooth_steps"
_cholesky = partial(Switch, f"{_STEPS}.hessian_is_small", lambda *_: False)
_compiled = partial(Switch, "_linear.path.driver._run_compiled", lambda *_: None)

SWITCHES = {
    "compiled-tiny": _compiled(_fit(150, 8, 3)),
    "compiled-at-limit": _compiled(_fit(5000, 100)),
    "cholesky": _cholesky(_fit(100_000, 60)),
    "products-first": Switch(f"{_STEPS}._FEW_PASSES", math.inf, _fit(10_000, 300)),
    "lbfgs": Switch("_linear.path.driver.steps_allowed", lambda *_: 0, _fit(3000, 250, 10)),
    "levelled-diagonal": Switch("_linear.newton.inverses._levelled", lambda d, _: d, _fit_words),
    "shared-diagonal": Switch(
        "_linear.newton.losses._MAX_DIAGONALS", math.inf, _fit(2000, 400, 100)
    ),
    "row-space": Switch("_linear.reduction.row_space_pays", lambda *_: False, _fit(120, 5000)),
    "downdates": Switch("_linear.cv.shortcut.downdates_pay", lambda *_: False, _leave_one_out),
    "sampled-hessian": Switch(f"{_STEPS}.sample_share", lambda *_: 1.0, _fit(100_000, 60)),
    "block-preconditioner": Switch(
        f"{_STEPS}._in_passes", lambda *_: math.inf, _fit(3000, 250, 10)
    ),
}

Methods = switch_suite(SWITCHES)
