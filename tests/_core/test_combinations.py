import itertools
import math

import pytest
from numpy.testing import assert_array_equal

from fastclf._core.combinations import combinations


@pytest.mark.parametrize(("n", "p"), [(2, 1), (9, 1), (5, 2), (7, 6), (40, 3), (17, 9), (120, 118)])
def test_any_range_equals_itertools(n, p):
    expected = list(itertools.combinations(range(n), p))
    total = len(expected)
    for first, stop in [(0, total), (total // 3, total - 1), (total - 1, total)]:
        assert_array_equal(combinations(n, p, first, stop), expected[first:stop])


def test_ranks_past_32_bits():
    total = math.comb(100, 10)
    last = combinations(100, 10, total - 2, total)
    assert_array_equal(last, [[89, *range(91, 100)], range(90, 100)])


def test_a_count_that_would_overflow_is_refused():
    with pytest.raises(ValueError, match="Cannot list"):
        combinations(100, 30, 0, 1)
