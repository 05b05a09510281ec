"""Small random problems, with all that validation must cope with, and models to validate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer

from tests.model_selection.toys import Centroids, blobs


class Problem(NamedTuple):
    model: Any
    prefix: str  #: Of the last step's parameters.
    X: Any
    y: Any
    cv: Any
    groups: Any
    params: dict

    @property
    def options(self):
        return {"cv": self.cv, "groups": self.groups, "params": self.params}


def _frame(X):
    return pd.DataFrame(X, columns=list("abc"), index=np.arange(len(X))[::-1])


@st.composite
def problems(draw, n_classes=(2, 3), plain=False):
    """Draw a problem. A plain one has no groups, weights or rare class."""
    seed, k = draw(st.integers(0, 2**16)), draw(st.sampled_from(n_classes))
    X, y = blobs(draw(st.integers(90, 130)), k, seed)
    rng, maybe = np.random.default_rng(seed), lambda: not plain and draw(st.booleans())
    if maybe():
        y[rng.integers(len(y))] = k
    y = draw(st.sampled_from([np.arange(4), np.array([1, -1, 7, 3]), np.array(list("dcba"))]))[y]
    X = draw(st.sampled_from([np.asarray, sparse.csr_array, _frame]))(X)
    first = draw(st.sampled_from([None, MaxAbsScaler(), Normalizer()]))
    model = Centroids() if first is None else make_pipeline(first, Centroids())
    prefix = "" if first is None else "centroids__"
    shuffled = KFold(4, shuffle=True, random_state=seed)
    cv, groups = draw(st.sampled_from([3, shuffled])), None
    if maybe():
        cv, groups = GroupKFold(3), rng.integers(9, size=len(y))
    elif len(set(y)) == k and draw(st.booleans()):
        cv = StratifiedShuffleSplit(3, test_size=0.3, train_size=0.6, random_state=seed)
    params = {f"{prefix}sample_weight": rng.uniform(0.2, 3, len(y))} if maybe() else {}
    return Problem(model, prefix, X, y, cv, groups, params)
