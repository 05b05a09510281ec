"""The register tile on dense rows, in float32 or float64, and the packing of its panels."""

from collections.abc import Callable
from typing import Any

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.deferred import types
from fastclf._core.compile.jit import inline
from fastclf._core.simd.instruction import Call, Vector, instruction

#: Rows in a tile. Their 12 accumulators and 3 operands fit the 16 registers of AVX2.
HEIGHT = 6


@inline
def six(first: int, stop: int) -> Any:
    """Return the positions of one tile's rows. Those from `stop` on repeat the last."""
    last = stop - 1
    return (
        first,
        min(first + 1, last),
        min(first + 2, last),
        min(first + 3, last),
        min(first + 4, last),
        min(first + 5, last),
    )


@inline
def take(items: Array, at: Any) -> Any:
    """Return the items at 6 positions."""
    return (
        simd.item(items, at[0]),
        simd.item(items, at[1]),
        simd.item(items, at[2]),
        simd.item(items, at[3]),
        simd.item(items, at[4]),
        simd.item(items, at[5]),
    )


@inline
def row_starts(rows: Any, depth: int) -> Any:
    """Return the flat offsets of 6 rows of `depth` items."""
    r0, r1, r2, r3, r4, r5 = rows
    return r0 * depth, r1 * depth, r2 * depth, r3 * depth, r4 * depth, r5 * depth


def _transposed(call: Call, rows: list[Any]) -> list[Any]:
    # Interleaving the two halves of the list, log2(side) times over, transposes it.
    side = len(rows)
    zipped = [i // 2 + i % 2 * side for i in range(2 * side)]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[: side // 2], rows[side // 2 :], strict=True)
        rows = [call.shuffle(a, b, zipped[h : h + side]) for a, b in pairs for h in (0, side)]
    return rows


@instruction(lambda *_: types.none)
def _transpose(call: Call) -> None:
    """``_transpose(X, starts, first, feature, count, panel, at)``: one square of registers."""
    builder = call.builder
    width = Vector(call.kinds[0].dtype).lanes
    side = width // 2
    first, feature, count, at = (call.scalar(i) for i in (2, 3, 4, 6))
    index = first.type
    rows = []
    for i in range(side):
        start = builder.load(call.address(1, builder.add(first, index(i)), index(1)))
        rows.append(call.load(0, builder.add(start, feature), side, count))
    for j, row in enumerate(_transposed(call, rows)):
        call.store(5, builder.add(at, index(j * width)), row)


@instruction(lambda *_: types.none)
def mirror(call: Call) -> None:
    """``mirror(matrix, stride, source, target)``: copy a square, transposed, within a matrix.

    Its side is half a vector's width, and `source` and `target` are its corners' flat offsets.
    """
    builder, side = call.builder, Vector(call.kinds[0].dtype).lanes // 2
    stride, source, target = (call.scalar(i) for i in (1, 2, 3))
    steps = [builder.mul(stride, stride.type(i)) for i in range(side)]
    rows = [call.load(0, builder.add(source, step), side) for step in steps]
    for step, row in zip(steps, _transposed(call, rows), strict=True):
        call.store(0, builder.add(target, step), row)


@inline
def pack(X: Array, starts: Array, depth: int, panel: Array, at: int) -> None:
    """Transpose a vector's width of rows, found at the flat offsets `starts`, into `panel[at:]`.

    It writes whole squares, so `panel` needs room for ``simd.padded(depth)`` vectors. Packing costs
    about as much as one tile, which is why the kernels pack rows as they meet them.
    """
    width = simd.width(X)
    side = width // 2
    for first in range(0, width, side):
        for feature in range(0, depth, side):
            _transpose(
                X, starts, first, feature, depth - feature, panel, at + feature * width + first
            )


def _make_tile(step: Any) -> Callable[..., Any]:
    """Build the tile that folds ``sums = step(x, column, sums)`` over the features.

    `step` is an inline function of a scalar feature of one row, the vector of that feature in the
    panel, and the vector of sums so far, which starts at zero.
    """

    def tile(X: Array, starts: Any, depth: int, panel: Array, at: int) -> Any:
        r0, r1, r2, r3, r4, r5 = starts
        s0 = s1 = s2 = s3 = s4 = s5 = simd.full(panel, 0.0)
        for j in range(depth):
            column = simd.load(panel, at + j * simd.width(panel))
            s0 = step(simd.item(X, r0 + j), column, s0)
            s1 = step(simd.item(X, r1 + j), column, s1)
            s2 = step(simd.item(X, r2 + j), column, s2)
            s3 = step(simd.item(X, r3 + j), column, s3)
            s4 = step(simd.item(X, r4 + j), column, s4)
            s5 = step(simd.item(X, r5 + j), column, s5)
        return s0, s1, s2, s3, s4, s5

    tile.__qualname__ = f"tile{step.__name__}"  # Machine code is linked by name.
    return inline(tile)


@inline
def _product(x: float, column: Any, sums: Any) -> Any:
    return simd.fma(x, column, sums)


@inline
def _squared_difference(x: float, column: Any, sums: Any) -> Any:
    difference = column - x
    return simd.fma(difference, difference, sums)


#: ``tile(X, starts, depth, panel, at)``: 6 vectors, for the rows at the 6 flat offsets `starts`.
dot_tile = _make_tile(_product)
distance_tile = _make_tile(_squared_difference)
