"""The k-d partition holds every row once, within its boxes, and sets clumps apart."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastclf._core.arrays import frozen
from fastclf._pairwise.boxes import MAX_DEPTH, build_tree, separate_nodes
from fastclf._pairwise.nearby import Roots, squared_reach, target_boxes

COLUMNS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.2,
    "constant": lambda rng, shape: np.ones(shape),
    "skewed": lambda rng, shape: 2.0 ** rng.integers(-1000, 1000, shape),
}


@given(n=st.integers(2, 900), d=st.integers(1, 40), kind=st.sampled_from(list(COLUMNS)))
def test_each_box_is_the_tightest_round_its_rows(n, d, kind):
    rng = np.random.default_rng([n, d])
    X, rows = frozen(COLUMNS[kind](rng, (n, d))), rng.integers(n, size=n)
    tree, order = build_tree(X, rows, np.array([0, n // 2, n]), 0.5)
    assert_array_equal(np.sort(order[: n // 2]), np.arange(n // 2))
    assert_array_equal(np.sort(order), np.arange(n))
    depths = np.zeros(len(tree.child), int)
    for node, (begin, end, child, _, low, high) in enumerate(zip(*tree, strict=True)):
        inside = X[rows[order[begin:end]]]
        assert_array_equal([low, high], [inside.min(axis=0), inside.max(axis=0)])
        if child:
            assert tree.begin[child] == begin < tree.end[child] == tree.begin[child + 1] < end
            depths[child : child + 2] = depths[node] + 1
    assert depths.max() < MAX_DEPTH

    positions = np.flatnonzero(rng.random(n) < 0.7)
    boxes = target_boxes(tree, Roots(np.arange(3), np.zeros(2, np.int64)), positions)
    assert_array_equal([i for *_, a, b in boxes for i in range(a, b)], range(len(positions)))
    for *_, node, a, b in boxes:
        assert tree.begin[node] <= positions[a] <= positions[b - 1] < tree.end[node]


def test_the_cells_of_one_hot_columns_are_separate(rng):
    cells = rng.integers(7, size=2000)
    X = frozen(np.hstack([rng.random((2000, 3)), np.eye(7)[cells]]))
    tree, order = build_tree(X, np.arange(2000), np.array([0, 2000]), 0.5)
    found = [set(cells[order[tree.begin[i] : tree.end[i]]]) for i in separate_nodes(tree, 1, 0.5)]
    assert sorted(map(list, found)) == [[cell] for cell in range(7)]
    assert len(separate_nodes(tree, 1, 2.5)) == 1


def test_weights_at_the_reach_add_the_allowance():
    assert np.isclose(300 * np.exp(-4 * squared_reach(4, 300, 1e-9)), 1e-9, atol=0)
    assert squared_reach(4, 300, 0) == np.inf
    assert squared_reach(4, 0, 1e-9) == 0
