"""Compiled copies of a part of the rows, by row or by column."""

from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import by_class, jit, subroutine
from fastclf._core.simd.instruction import Call, instruction
from fastclf._linear.rows import DenseMatrix, RowMatrix

_STRIP = 16  # Rows that are transposed together, so that whole cache lines are written.


@instruction(lambda array: array.copy(readonly=True))
def read_only(call: Call) -> Any:
    """``read_only(array)``: the array, typed as by `frozen`, so that no code compiles twice."""
    call.context.nrt.incref(call.builder, call.kinds[0], call.values[0])
    return call.values[0]


@subroutine
def _dense_restrict(X: DenseMatrix, rows: Array, features: Array) -> DenseMatrix:
    values, d = np.empty((len(rows), len(features))), X.values.shape[1]
    for i in range(len(rows)):
        for j in range(len(features)):
            values[i, j] = simd.item(X.values, rows[i] * d + features[j])
    return DenseMatrix(read_only(values))


@subroutine
def _sparse_restrict(X: Csr, rows: Array, features: Array) -> Csr:
    places, room = np.zeros(X.n_features, np.int32), 1
    for j in range(len(features)):
        places[features[j]] = j + 1
    for row in rows:
        room += min(X.indptr[row + 1] - X.indptr[row], len(features))
    data, indices = np.empty(room), np.empty(room, np.int32)
    indptr, count = np.zeros(len(rows) + 1, np.int64), 0
    for i in range(len(rows)):
        for at in range(X.indptr[rows[i]], X.indptr[rows[i] + 1]):
            # Write every value, and keep it or not: a branch here would often be mispredicted.
            place = simd.item(places, simd.item(X.indices, at))
            data[np.uint64(count)], indices[np.uint64(count)] = simd.item(X.data, at), place - 1
            count += place > 0
        indptr[i + 1] = count
    return Csr(
        read_only(data[:count]), read_only(indices[:count]), read_only(indptr), len(features)
    )


#: ``restrict(X, rows, features)``: some rows, with some features in ascending order.
restrict = by_class({DenseMatrix: _dense_restrict, Csr: _sparse_restrict})


@jit
def copy_part(X: RowMatrix, rows: Array, features: Array) -> RowMatrix:
    """Call `restrict` from Python."""
    return restrict(X, rows, features)


@subroutine
def _dense_transpose(X: DenseMatrix, rows: Array) -> DenseMatrix:
    d = X.values.shape[1]
    values = np.empty((d, len(rows)))
    for first in range(0, len(rows), _STRIP):
        for j in range(d):
            for i in range(first, min(first + _STRIP, len(rows))):
                values[j, np.uint64(i)] = simd.item(X.values, simd.item(rows, i) * d + j)
    return DenseMatrix(read_only(values))


@subroutine
def _sparse_transpose(X: Csr, rows: Array) -> Csr:
    ends = np.zeros(X.n_features + 2, np.int64)
    for row in rows:
        for at in range(X.indptr[row], X.indptr[row + 1]):
            ends[np.uint64(simd.item(X.indices, at) + 2)] += 1
    for j in range(X.n_features):
        ends[j + 2] += ends[j + 1]
    data, indices = np.empty(ends[-1]), np.empty(ends[-1], np.int32)
    for i in range(len(rows)):
        for at in range(X.indptr[rows[i]], X.indptr[rows[i] + 1]):
            column = np.uint64(simd.item(X.indices, at) + 1)
            place, ends[column] = np.uint64(ends[column]), ends[column] + 1
            data[place], indices[place] = simd.item(X.data, at), i
    return Csr(read_only(data), read_only(indices), read_only(ends[:-1]), len(rows))


#: ``transpose(X, rows)``: the matrix whose rows are the columns of ``X[rows]``.
transpose = by_class({DenseMatrix: _dense_transpose, Csr: _sparse_transpose})
