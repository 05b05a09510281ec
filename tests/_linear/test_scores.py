"""Each way to score rows equals NumPy's product, and refuses what is not finite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf._core.arrays import frozen
from fastclf._linear.scores import linear_scores

pytestmark = [
    pytest.mark.parametrize("shape", [(5, 7), (3, 30_000), (700, 101)]),
    pytest.mark.parametrize("n_outputs", [1, 5, 17]),
    pytest.mark.parametrize("container", [np.asarray, sparse.csr_array]),
]


def test_scores_equal_numpys_in_either_precision(rng, shape, n_outputs, container):
    X, coef = rng.normal(size=shape).astype(np.float32), rng.normal(size=(n_outputs, shape[1]))
    scores = linear_scores(None, frozen(X), container(coef))
    assert_allclose(scores, X @ coef.T, atol=1e-10)
    assert_array_equal(linear_scores(None, frozen(X, np.float32), container(coef)), scores)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_refused_where_its_coefficient_is_zero(shape, n_outputs, container, value):
    X = np.ones(shape)
    X[-1, -1] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        linear_scores(None, frozen(X), container(np.zeros((n_outputs, shape[1]))))


def test_sparse_rows_score_as_dense_ones(rng, shape, n_outputs, container):
    X = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    coef = rng.normal(size=(n_outputs, shape[1]))
    scores = linear_scores(None, sparse.csr_array(X), container(coef))
    assert_allclose(scores, X @ coef.T, atol=1e-10)
