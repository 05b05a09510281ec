"""`exp` and `log` on vectors, each within 3 units in the last place. Numba's do not vectorise."""

import math
from typing import Any, NamedTuple

from llvmlite import ir

from fastclf._core.simd.instruction import Call, first_vector, instruction


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int


_FORMATS = {32: _Format(23, 127, 8, 5), 64: _Format(52, 1023, 14, 11)}
# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058277e-4
_LEAST_POWER = -60  # Of `rough_exp2`. A smaller result could make a subnormal product.


class _Emitter:
    """Shorthand for arithmetic on the operand's type, and on integers of the same width."""

    def __init__(self, call: Call) -> None:
        self.call, self.x = call, call.values[0]
        self.format = _FORMATS[call.result.dtype.bitwidth]
        self.integers = ir.VectorType(ir.IntType(call.result.dtype.bitwidth), call.result.lanes)

    def real(self, value: float) -> Any:
        return self.x.type([float(value)] * self.x.type.count)

    def integer(self, value: int) -> Any:
        return self.integers([value] * self.integers.count)

    def fma(self, *operands: Any) -> Any:
        return self.call.llvm("fmuladd.{}", self.x.type, list(operands))

    def polynomial(self, x: Any, coefficients: list[float]) -> Any:
        value = self.real(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            value = self.fma(value, x, self.real(coefficient))
        return value

    def clip(self, relation: str, limit: float, value: Any, otherwise: Any) -> Any:
        beyond = self.call.builder.fcmp_ordered(relation, self.x, self.real(limit))
        return self.call.builder.select(beyond, value, otherwise)


@instruction(first_vector)
def exp(call: Call) -> Any:
    """``exp(vector)``: zero below -87 (-708 in float64), and infinite above 88 (709)."""
    emit, builder = _Emitter(call), call.builder
    fraction_bits, bias, terms, _ = emit.format
    # Adding this constant rounds x / ln 2 to an integer n, and leaves n + bias in the low bits.
    shift = emit.real(1.5 * 2**fraction_bits + bias)
    shifted = emit.fma(emit.x, emit.real(1 / math.log(2)), shift)
    n = builder.fsub(shifted, shift)
    rest = emit.fma(n, emit.real(-_LN2_LOW), emit.fma(n, emit.real(-_LN2_HIGH), emit.x))
    series = emit.polynomial(rest, [1 / math.factorial(i) for i in range(terms)])
    power = builder.shl(builder.bitcast(shifted, emit.integers), emit.integer(fraction_bits))
    value = builder.fmul(series, builder.bitcast(power, emit.x.type))
    value = emit.clip(">", int(bias * math.log(2)), emit.real(math.inf), value)
    return emit.clip("<", -int((bias - 1) * math.log(2)), emit.real(0), value)


@instruction(first_vector)
def rough_exp2(call: Call) -> Any:
    """``2 ** x`` in float32, for x up to 0, to within 2e-7. It is twice as fast as `exp`."""
    emit, builder = _Emitter(call), call.builder
    x = emit.clip("<", _LEAST_POWER, emit.real(_LEAST_POWER), emit.x)
    shift = emit.real(1.5 * 2**23 + 127)
    shifted = builder.fadd(x, shift)  # Its low bits hold the nearest integer, as an exponent.
    rest = builder.fsub(x, builder.fsub(shifted, shift))
    # Taylor's series by pairs of terms, which do not wait for each other.
    terms = [math.log(2) ** i / math.factorial(i) for i in range(7)]
    series, square = emit.real(terms[6]), builder.fmul(rest, rest)
    for i in (4, 2, 0):
        series = emit.fma(series, square, emit.polynomial(rest, terms[i : i + 2]))
    power = builder.shl(builder.bitcast(shifted, emit.integers), emit.integer(23))
    return builder.fmul(series, builder.bitcast(power, x.type))


@instruction(first_vector)
def log(call: Call) -> Any:
    """``log(vector)``, for finite positive numbers. Zero and subnormal numbers give -inf."""
    emit, builder = _Emitter(call), call.builder
    fraction_bits, bias, _, terms = emit.format
    # Write x = m * 2**n with m between sqrt(1/2) and sqrt(2).
    pattern = builder.bitcast(emit.x, emit.integers)
    above = builder.sub(pattern, builder.bitcast(emit.real(math.sqrt(0.5)), emit.integers))
    exponent = builder.ashr(above, emit.integer(fraction_bits))
    m = builder.sub(pattern, builder.shl(exponent, emit.integer(fraction_bits)))
    m, n = builder.bitcast(m, emit.x.type), builder.sitofp(exponent, emit.x.type)
    s = builder.fdiv(builder.fsub(m, emit.real(1)), builder.fadd(m, emit.real(1)))
    series = emit.polynomial(builder.fmul(s, s), [2 / (2 * i + 1) for i in range(terms)])
    value = emit.fma(s, series, builder.fmul(n, emit.real(_LN2_LOW)))
    value = emit.fma(n, emit.real(_LN2_HIGH), value)
    return emit.clip("<", 2.0 ** (1 - bias), emit.real(-math.inf), value)
