"""The forms in which rows, targets and predictions come and go."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.distributed import fit, predict
from fastclf.neighbors import KNeighborsClassifier
from tests.distributed.chunked import SIZES, chunk, make_rows

X, y = make_rows()


@pytest.mark.parametrize("estimator", [LinearDiscriminantAnalysis(), KNeighborsClassifier()])
def test_parquet_files_with_text_labels_and_an_empty_partition(client, estimator, tmp_path):
    table = pd.DataFrame(X, columns=list("wxyz")).assign(label=np.array(["no", "yes", "hm"])[y])
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    lazy, table = dd.read_parquet(tmp_path).query("label != 'no'"), table.query("label != 'no'")
    model = fit(estimator, lazy.drop(columns="label"), lazy["label"])
    expected = clone(estimator).fit(table.drop(columns="label"), table["label"])
    assert list(model.feature_names_in_) == list("wxyz")
    got = predict(model, lazy.drop(columns="label")).compute()
    assert_array_equal(got, expected.predict(table.drop(columns="label")))
    with pytest.raises(ValueError, match="feature names"):
        predict(model, lazy[list("zyxw")]).compute()


def test_columns_and_targets_in_other_chunks(local):
    expected = LinearDiscriminantAnalysis().fit(X, y).coef_
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    for rows, labels in [
        (chunk(X).rechunk({1: 3}), chunk(y, (300, 0, 300))),
        (frame, y),
        (frame, dd.from_pandas(pd.Series(y), npartitions=2)),
        (frame, dd.from_pandas(pd.Series(y), chunksize=250)),
        (frame.values, dd.from_pandas(pd.Series(y), chunksize=250).values),
    ]:
        assert_allclose(fit(LinearDiscriminantAnalysis(), rows, labels).coef_, expected)


def test_rows_and_targets_of_one_table_are_read_together(local):
    def read(rows, columns=None):
        reads.append(rows[0])
        rows = rng.permutation(rows)  # As after a shuffle on disk, the order is never the same.
        table = pd.DataFrame(X[rows], columns=list("wxyz")).assign(label=y[rows])
        return table if columns is None else table[columns]

    reads, rng = [], np.random.default_rng(0)
    table = dd.from_map(read, np.split(np.arange(600), 3), meta=read([0])[:0])
    reads.clear()
    model = fit(LinearDiscriminantAnalysis(), table[list("wxyz")], table["label"])
    assert_allclose(model.coef_, LinearDiscriminantAnalysis().fit(X, y).coef_)
    assert sorted(reads) == [0, 200, 400]


@pytest.mark.parametrize("kept", [None, ["x0", "x1"]])
def test_predictions_from_a_few_columns_can_join_their_table(local, tmp_path, kept):
    # Dask merges the partitions of files of which it reads only a small share.
    table = pd.DataFrame(np.tile(X, 8)).add_prefix("x")
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    lazy, model = dd.read_parquet(tmp_path), LinearDiscriminantAnalysis()
    model.fit(2 * table[["x0", "x1"]], y)
    labels = predict(model, 2 * lazy[["x0", "x1"]])
    joined = (lazy if kept is None else lazy[kept]).assign(label=labels).compute()
    assert_array_equal(joined["label"], model.predict(2 * joined[["x0", "x1"]]))


def test_predictions_are_lazy(local):
    def load(block, number):
        if number == 2:
            raise OSError("this chunk was read")
        return block

    model = LinearDiscriminantAnalysis().fit(X, y)
    expected, lazy = model.predict(X[:150]), predict(model, chunk(X, load=load))
    model.fit(X, 2 - y)
    assert lazy.chunks == (SIZES,)
    assert_array_equal(lazy[:150], expected)
    with pytest.raises(OSError, match="this chunk was read"):
        lazy.compute()
