"""Input that skips scikit-learn's checks ends as it would have after them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastclf._core.checks import check_rows, check_training
from fastclf._core.plain_inputs import plain_column, plain_table

X = np.arange(12.0).reshape(4, 3) % 5
FRAME = pd.DataFrame(X, columns=list("abc"))
TABLES = {
    "integers": X.astype(np.int16),
    "fortran": np.asfortranarray(X, np.float32),
    "named": FRAME,
    "numbered": pd.DataFrame(X),
    "mixed": FRAME.astype({"a": bool, "b": np.int64, "c": np.float32}),
    "csr": sparse.csr_matrix(X.astype(np.float32)),
    "csc": sparse.csc_array(X.astype(int)),
    "empty": sparse.csr_array((4, 3)),
}
COLUMNS = {
    "text": np.array(list("abab")),
    "objects": np.array(list("abab"), object),
    "series": pd.Series([0.5, 1, 2, 3]),
    "text_series": pd.Series(list("abab")),
    "categories": pd.Series(list("abab"), dtype="category"),
}


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("table", TABLES)
def test_values_and_features_are_scikit_learns(table, column):
    rows, y = TABLES[table], COLUMNS[column]
    assert plain_table(rows) is not None
    assert plain_column(y, accept_text=True) is not None
    ours, theirs = BaseEstimator(), BaseEstimator()
    found = check_training(ours, rows, y)
    expected = validate_data(theirs, rows, y, accept_sparse="csr", dtype=np.float64)
    assert_array_equal(dense(found[0]), dense(expected[0]), strict=True)
    assert_array_equal(dense(check_rows(ours, rows)), dense(expected[0]), strict=True)
    assert_array_equal(found[1], expected[1], strict=True)
    np.testing.assert_equal(vars(ours), vars(theirs))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME[list("bac")], "same order"),
        (FRAME[list("ab")], "now missing"),
        (FRAME.replace(4, np.nan), "NaN"),
        (FRAME.assign(c="x"), "could not convert"),
        (FRAME.iloc[:0], "0 sample"),
    ],
)
def test_a_wrong_frame_is_refused(rows, message):
    check_rows(model := BaseEstimator(), FRAME, reset=True)
    with pytest.raises(ValueError, match=message):
        check_rows(model, rows)


@pytest.mark.parametrize(("first", "second"), [(FRAME, X), (X, FRAME)])
def test_names_on_one_side_only_give_a_warning(first, second):
    check_rows(model := BaseEstimator(), first, reset=True)
    with pytest.warns(UserWarning, match="feature names"):
        check_rows(model, second)


@pytest.mark.parametrize("y", [["a", None], [1.0, np.nan], pd.array([1, 2], "Int64")])
def test_missing_and_nullable_targets_are_left_to_scikit_learn(y):
    assert plain_column(pd.Series(y), accept_text=True) is None
