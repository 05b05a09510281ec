"""Each optional method of logistic regression, on and off, on data of the shape that it is for."""

import math
from functools import partial
from typing import Any

from sklearn.datasets import make_classification

from benchmarks._switch import Switch, switch_suite
from fastclf.linear_model import LogisticRegression


def _data(n: int, d: int, k: int = 2) -> Any:
    # Redundant columns make the Hessian ill conditioned, as that of real data is.
    counts = {"n_informative": d // 2, "n_redundant": d // 4, "n_classes": k}
    return make_classification(n, d, **counts, random_state=0)


def _fit(*shape: int) -> Any:
    return lambda: partial(LogisticRegression().fit, *_data(*shape))


_STEPS = "_linear.newton.smooth_steps"
_cholesky = partial(Switch, "_linear.newton.driver.hessian_is_small", lambda *_: False)

SWITCHES = {
    "cholesky-tiny": _cholesky(_fit(500, 20)),
    "cholesky": _cholesky(_fit(10_000, 300)),
    "sampled-hessian": Switch(f"{_STEPS}.sample_share", lambda *_: 1.0, _fit(100_000, 60)),
    "block-preconditioner": Switch(
        f"{_STEPS}._in_passes", lambda *_: math.inf, _fit(3000, 250, 10)
    ),
}

Methods = switch_suite(SWITCHES)
