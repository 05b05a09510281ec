"""Operations on vectors, for compiled code.

A vector has `width(array)` lanes. It supports ``+ - * /``, negation, ``abs`` and comparisons,
with another vector or a scalar; comparisons give masks, which support ``& | ~``. Offsets are
flat positions in a C-contiguous array of any shape, and are never wrapped round.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from fastclf._core.compile.deferred import before_compiling, internals, types
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.simd.instruction import (
    I32,
    VECTOR_BYTES,
    Call,
    Vector,
    define,
    first_vector,
    instruction,
)

#: The lanes of the widest vector of any host. Padding to a multiple of it suits all of them.
MAX_WIDTH = 32


def _like(kind: Any, *_: Any) -> Any:
    return first_vector(kind) or Vector(kind.dtype)


def _element(kind: Any, *_: Any) -> Any:
    return kind.dtype


def _mask(*kinds: Any) -> Any:
    vector = first_vector(*kinds)
    return vector and Vector(types.boolean, vector.lanes)


@instruction(lambda _: types.intp)
def width(call: Call) -> Any:
    """``width(like)``: the number of lanes, for a vector or for an array's type. A constant."""
    return call.context.get_constant(types.intp, _like(call.kinds[0]).lanes)


@instruction(_like)
def load(call: Call) -> Any:
    """``load(array, offset[, count])``: read a vector, or `count` items followed by zeros."""
    count = call.scalar(2) if len(call.values) > 2 else None
    return call.load(0, call.scalar(1), call.result.lanes, count)


@instruction(_like)
def load_like(call: Call) -> Any:
    """``load_like(like, array, offset[, count])``: load, in the lanes and type of `like`."""
    count = call.scalar(3) if len(call.values) > 3 else None
    return call.convert(call.load(1, call.scalar(2), call.result.lanes, count), call.result.dtype)


@instruction(lambda *_: types.none)
def store(call: Call) -> None:
    """``store(array, offset, vector[, count])``: write all lanes, or the first `count`."""
    count = call.scalar(3) if len(call.values) > 3 else None
    call.store(0, call.scalar(1), call.values[2], count)


@instruction(_element)
def item(call: Call) -> Any:
    """``item(array, offset)``: read one number, without the test for a negative index."""
    offset = call.scalar(1)
    return call.builder.load(call.address(0, offset, offset.type(1)))


@instruction(_like)
def full(call: Call) -> Any:
    """``full(like, scalar)``: the scalar in every lane."""
    return call.vectors(1, like=call.result)[0]


@instruction(_like)
def lane_numbers(call: Call) -> Any:
    """``lane_numbers(like)``: 0, 1, 2 and so on."""
    return call.context.get_value_type(call.result)([float(i) for i in range(call.result.lanes)])


@instruction(_element)
def lane(call: Call) -> Any:
    """``lane(vector, i)``: one lane's value."""
    return call.builder.extract_element(call.values[0], call.scalar(1))


@instruction(lambda vector: Vector(types.float64, vector.lanes))
def widen(call: Call) -> Any:
    """``widen(vector)``: the same lanes in float64."""
    return call.convert(call.values[0], types.float64)


@instruction(first_vector)
def fma(call: Call) -> Any:
    """``fma(a, b, c)``: ``a * b + c``, fused where the host can."""
    operands = call.vectors()
    return call.llvm("fmuladd.{}", operands[0].type, operands)


@instruction(first_vector)
def sqrt(call: Call) -> Any:
    """``sqrt(vector)``."""
    return call.llvm("sqrt.{}", call.values[0].type, call.vectors())


def _pick(call: Call, relation: str, a: Any, b: Any) -> Any:
    return call.builder.select(call.builder.fcmp_ordered(relation, a, b), a, b)


@instruction(first_vector)
def minimum(call: Call) -> Any:
    """``minimum(a, b)``: lane by lane; `b` where either is NaN."""
    return _pick(call, "<", *call.vectors())


@instruction(first_vector)
def maximum(call: Call) -> Any:
    """``maximum(a, b)``: lane by lane; `b` where either is NaN."""
    return _pick(call, ">", *call.vectors())


@instruction(lambda _, a, b: first_vector(a, b))
def where(call: Call) -> Any:
    """``where(mask, a, b)``: lanes of `a` where the mask holds, and of `b` elsewhere."""
    return call.builder.select(call.values[0], *call.vectors(1))


def _fold(call: Call, join: Callable[[Any, Any], Any]) -> Any:
    value = call.values[0]
    while (half := value.type.count // 2) > 0:
        low, high = list(range(half)), list(range(half, 2 * half))
        value = join(call.shuffle(value, value, low), call.shuffle(value, value, high))
    return call.builder.extract_element(value, I32(0))


@instruction(_element)
def total(call: Call) -> Any:
    """``total(vector)``: the sum of the lanes."""
    return _fold(call, call.builder.fadd)


@instruction(_element)
def smallest(call: Call) -> Any:
    """``smallest(vector)``: the least lane."""
    return _fold(call, lambda a, b: _pick(call, "<", a, b))


@instruction(_element)
def largest(call: Call) -> Any:
    """``largest(vector)``: the greatest lane."""
    return _fold(call, lambda a, b: _pick(call, ">", a, b))


@instruction(lambda _: types.int64)
def bits(call: Call) -> Any:
    """``bits(mask)``: an integer whose bit i is lane i; zero if the mask holds nowhere."""
    packed = call.builder.bitcast(call.values[0], ir.IntType(call.kinds[0].lanes))
    return call.builder.zext(packed, ir.IntType(64))


@instruction(lambda _: types.int64)
def lowest_bit(call: Call) -> Any:
    """``lowest_bit(integer)``: the position of the lowest set bit."""
    return call.builder.cttz(call.scalar(0, types.int64), ir.IntType(1)(0))


@instruction(lambda _: types.int64)
def count_bits(call: Call) -> Any:
    """``count_bits(integer)``: how many bits are set."""
    return call.builder.ctpop(call.scalar(0, types.int64))


def _define_operators() -> None:
    vector = internals.VectorType
    pairs = [(vector, vector), (vector, types.Number), (types.Number, vector)]
    arithmetic = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
    for name, code in {**arithmetic, "and": "and_", "or": "or_"}.items():

        def apply(call: Call, code: str = code) -> Any:
            return getattr(call.builder, code)(*call.vectors())

        for prefix in ("", "i"):
            define(getattr(operator, f"__{prefix}{name}__"), first_vector, apply, *pairs)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():

        def compare(call: Call, sign: str = sign) -> Any:
            return call.builder.fcmp_ordered(sign, *call.vectors())

        define(getattr(operator, name), _mask, compare, *pairs)
    define(operator.neg, first_vector, lambda call: call.builder.fneg(*call.values), [vector])
    define(operator.invert, first_vector, lambda call: call.builder.not_(*call.values), [vector])
    define(abs, first_vector, lambda c: c.llvm("fabs.{}", c.values[0].type, c.vectors()), [vector])


before_compiling(_define_operators)


@inline
def padded(count: int) -> int:
    """Round a count up to whole vectors."""
    return (count + MAX_WIDTH - 1) // MAX_WIDTH * MAX_WIDTH


@subroutine
def scratch(count: int, like: Any) -> Any:
    """Allocate `padded(count)` items of an array's type, so that no load straddles cache lines."""
    memory = np.empty(padded(count) + MAX_WIDTH, like.dtype)
    skip = -np.int64(memory.ctypes.data) % VECTOR_BYTES // memory.itemsize
    return memory[skip : skip + padded(count)]
