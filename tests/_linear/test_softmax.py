import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from fastclf._linear.softmax import softmax


@given(st.integers(0, 900), st.integers(1, 70), st.sampled_from([1, 300]))
def test_softmax_equals_scipys(n, k, spread):
    scores = np.random.default_rng([n, k]).normal(-1e4, spread, (n, k))
    scores[::3, 1:2] = -np.inf
    expected = special.softmax(scores, axis=1)
    assert_allclose(softmax(scores), expected, rtol=1e-14, atol=1e-300)
