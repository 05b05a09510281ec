"""The compiled passes behind scatter statistics."""

from llvmlite import ir
from numba import types
from numba.extending import get_cython_function_address

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit
from fastclf._core.internals.numba import cgutils
from fastclf._core.simd.instruction import Call, instruction
from fastclf._core.threads.parallel import parallel

#: The address of BLAS's `dsyrk`. It differs between processes, so cached code takes it as an
#: argument. Numba's own matrix product would compute both triangles, and a register tile is no
#: faster. `benchmarks.linalg.Scatter` times it beside the same blocks in NumPy.
SYRK = get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")


@parallel
def sum_offsets(part: int, X: Array, codes: Array, origins: Array, sums: Array) -> None:
    """Add each row's offset from its group's origin to ``sums[part, group]``, which is padded."""
    n, d = X.shape
    n_parts, n_groups, stride = sums.shape
    for i in range(part * n // n_parts, (part + 1) * n // n_parts):
        group = simd.item(codes, i)
        at = (part * n_groups + group) * stride
        for j in range(0, d, simd.width(X)):
            offset = simd.load(X, i * d + j, d - j) - simd.load(origins, group * d + j, d - j)
            simd.store(sums, at + j, simd.load(sums, at + j) + offset)


@instruction(lambda *_: types.none)
def _syrk(call: Call) -> None:
    """``_syrk(SYRK, rows, n, d, out)``: add ``rows[:n].T @ rows[:n]`` to an upper triangle."""
    builder, zero = call.builder, ir.IntType(64)(0)
    # Fortran takes scalars by reference, and sees each matrix transposed. The sizes have 64 bits,
    # which a BLAS with 32-bit integers reads alike on a little-endian processor.
    letters = (ir.IntType(8)(ord(letter)) for letter in "LN")
    scalars = *letters, call.scalar(2), call.scalar(3), ir.DoubleType()(1)
    lower, plain, n, d, one = (cgutils.alloca_once_value(builder, value) for value in scalars)
    rows, out = (call.address(position, zero, zero) for position in (1, 4))
    arguments = lower, plain, d, n, one, rows, d, one, out, d
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(call.scalar(0), kind.as_pointer()), arguments)


@parallel
def add_products(
    part: int, syrk: int, X: Array, codes: Array, means: Array, step: int, sums: Array
) -> None:
    """Centre a part's blocks of `step` rows, and add their products to its upper triangle."""
    n, d = X.shape
    block = simd.scratch(min(step, n) * d + simd.MAX_WIDTH, X)
    for first in range(part * step, n, len(sums) * step):
        count = min(step, n - first)
        for i in range(count):
            row, mean = (first + i) * d, simd.item(codes, first + i) * d
            for j in range(0, d, simd.width(X)):
                offset = simd.load(X, row + j, d - j) - simd.load(means, mean + j, d - j)
                simd.store(block, i * d + j, offset)
        _syrk(syrk, block, count, d, sums[part])


@jit
def gather_triangles(sums: Array, out: Array) -> None:
    """Add up the parts' upper triangles, in order, into a symmetric matrix."""
    for i in range(len(out)):
        for j in range(i, len(out)):
            total = 0.0
            for part in range(len(sums)):
                total += sums[part, i, j]
            out[i, j] = out[j, i] = total
