import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastclf._core.csr_check import is_canonical

SMALL = st.integers(-1, 5)


def by_definition(indices, indptr, d):
    rows = [indices[a:b] for a, b in itertools.pairwise(indptr)]
    whole = indptr == sorted(indptr) and indptr[0] == 0 < indptr[-1] == len(indices)
    return whole and all(row == sorted(set(row) & set(range(d))) for row in rows)


@given(st.lists(st.sets(st.integers(0, 4)), min_size=1, max_size=20), st.data())
def test_one_changed_number_is_judged_as_the_definition_does(rows, data):
    indices = [j for row in rows for j in sorted(row)]
    indptr = np.cumsum([0, *map(len, rows)]).tolist()
    X = sparse.csr_array((len(rows), 5))
    for changed in ([], indices, indptr):
        if changed:
            changed[data.draw(st.integers(0, len(changed) - 1))] = data.draw(SMALL)
        X.data = np.ones(len(indices))
        X.indices, X.indptr = np.array(indices, np.int32), np.array(indptr, np.int32)
        assert is_canonical(X) == by_definition(indices, indptr, 5)
