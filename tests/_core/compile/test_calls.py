"""Calls from Python reach the right machine code, and give what the Python function gives."""

import enum
import math
import pickle
import sys
import tracemalloc
from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from fastclf._core.arrays import frozen
from fastclf._core.compile.jit import by_class, inline, jit, subroutine
from fastclf._core.compile.signatures import accepts, array_kind, join, kind_of


class Scaled(NamedTuple):
    values: Any
    factor: float


class Shifted(NamedTuple):
    values: Any
    offset: float


RECORD = np.dtype([("count", "i4"), ("sums", "f8", 2)], align=True)


@jit
def same(value):
    return value


@jit
def weighted_sum(table):
    total = 0.0
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            total += (1 + i + 10 * j) * table[i, j]
    return total, table.size, table[-1, -1]


@pytest.mark.parametrize(
    "value",
    [True, -(2**63), 0.1, np.float32(0.1), np.uint8(255), np.uint64(2**64 - 1), None, (1, (2.5,))],
    ids=repr,
)
def test_a_value_comes_back_as_it_went_in(value):
    for earlier in (1, 1.0, (1, (2,))):  # Code for another kind must not take it.
        same(earlier)
    plain = value.item() if isinstance(value, np.generic) else value
    assert repr(same(value)) == repr(plain)


def test_every_signed_integer_shares_one_variant():
    identity = jit(lambda value: value)
    values = [1, np.int8(-2), np.int32(3), np.longlong(4), enum.IntEnum("Code", "A").A]
    assert list(map(identity, values)) == [1, -2, 3, 4, 1]
    assert len(identity.variants) == 1
    with pytest.raises(OverflowError):
        identity(2**63)


def test_any_number_for_a_float_shares_one_variant():
    @jit
    def product(scaled, factor: float):
        return scaled.factor * factor

    numbers = [2, 2.0, np.float32(2), np.uint8(2), np.int64(2)]
    assert {repr(product(Scaled(0, a), b)) for a in numbers for b in numbers} == {"4.0"}
    assert len(product.variants) == 1


def test_every_layout_and_type_of_array_is_read_as_numpy_reads_it(rng):
    base = rng.integers(-9, 9, (6, 8))
    tables = [base, base.T, base[::2, ::-3], frozen(base), base.astype("f4"), base[:1], base > 0]
    tables.append(pickle.loads(pickle.dumps(base)).view(np.recarray))
    for table in tables + tables[::-1]:
        assert weighted_sum(table) == weighted_sum.py_func(np.array(table, float))


@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i4", "f4", "f8", RECORD]), arrays.array_shapes(min_dims=0)
    ),
    st.booleans(),
    st.booleans(),
)
def test_an_array_is_described_by_its_kind(array, transposed, const):
    array = array.T if transposed else array
    array.flags.writeable = not const
    read = array_kind(kind_of(array))
    assert (read.dtype, read.ndim, read.const) == (array.dtype, array.ndim, const)
    assert array.flags[f"{read.layout}_CONTIGUOUS"]


def test_code_that_only_reads_an_array_takes_a_writable_one():
    writable, const = (kind_of((np.ones(1), array)) for array in (np.ones(1), frozen([1.0])))
    assert accepts(const, writable)
    assert not accepts(writable, const)
    assert not accepts(const, kind_of((np.ones(1), np.ones(1, "f4"))))
    assert join(writable, const) == join(const, writable) == const


def test_a_read_only_array_is_never_written_to():
    @jit
    def clear(values):
        values[0] = 0

    clear(np.ones(1))
    with pytest.raises(Exception, match="readonly array"):
        clear(values := frozen([1.0]))
    assert values[0] == 1


def test_records_are_read_and_written_in_place():
    @jit
    def add(records, value):
        records[1].count += 1
        records[1].sums[1] += value

    add(records := np.zeros(2, RECORD), 2.5)
    assert (records[1]["count"], *records[1]["sums"]) == (1, 0, 2.5)


@inline
def _scale(rule, i):
    return rule.values[i] * rule.factor


@inline
def _shift(rule, i):
    return rule.values[i] + rule.offset


_apply = by_class({Scaled: _scale, Shifted: _shift})


@jit
def apply(rule, i=1):
    return _apply(rule, i)


def test_tuples_of_the_same_shape_are_told_apart_by_class():
    values = np.array([1.0, 3.0])
    assert [apply(cls(values, 2)) for cls in (Scaled, Shifted, Scaled)] == [6, 5, 6]
    assert apply(i=0, rule=Scaled(values, 2)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: same("text"), "numbers, arrays and tuples, not str"),
        (lambda: same(1, 2), "too many"),
        (lambda: _scale(None, 0), "Only compiled code"),
    ],
)
def test_a_wrong_call_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@subroutine
def _halves(values, copied):
    if copied:
        copy = np.empty(len(values))
        for i, value in enumerate(values):
            copy[i] = value
        values = copy
    middle = len(values) // 2
    return Scaled(values[:middle], 1.0), values[middle:]


@jit
def halves(values, copied):
    for _ in range(3):
        first, second = _halves(values, copied)
    return first, second


@pytest.mark.parametrize("copied", [False, True])
def test_returned_arrays_keep_their_memory_and_then_free_it(copied):
    halves(np.ones(2), copied)
    tracemalloc.start()
    try:
        first, second = halves(np.arange(1e5), copied)
        assert isinstance(first, Scaled)
        assert_array_equal(first.values, np.arange(5e4))
        del first
        assert tracemalloc.get_traced_memory()[0] > 8e5
        assert_array_equal(second, np.arange(5e4, 1e5))
        del second
        assert tracemalloc.get_traced_memory()[0] < 1e5
    finally:
        tracemalloc.stop()


@jit
def listed(start, stop, step, out):
    n = 0
    for i in range(start, stop, step):
        out[n], n = i, n + 1
    for i in range(start, stop, 3):
        out[n], n = i, n + 1
    for i in range(start, stop, -2):
        for j in range(1, 6, 2):
            if j == i:
                continue
            out[n], n = i * j, n + 1
    return n


@given(*[st.integers(-9, 9)] * 3)
def test_ranges_are_pythons(start, stop, step):
    found, expected = np.zeros((2, 70), np.int64)
    if step == 0:
        with pytest.raises(ValueError, match="must not be zero"):
            listed(start, stop, step, found)
        return
    assert listed(start, stop, step, found) == listed.py_func(start, stop, step, expected)
    assert_array_equal(found, expected)


@subroutine
def filled(n, value):
    array = np.empty(n)
    for i in range(n):
        array[i] = value
    return Scaled(array, 2.0)


@jit
def views_of_temporaries(n, rounds):
    first = filled(n, 1.0).values[1:]
    if rounds == 0:
        return first, first
    previous, pair = first, (first[1:], filled(n, 2.0))
    for turn in range(rounds):
        latest = filled(n, 3.0 + turn).values
        latest[-1] += previous[-1] + filled(n, 0.0).values[0]
        previous = latest[1:]
    return previous, pair[1].values


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_a_view_keeps_its_array_alive_and_nothing_leaks(rounds):
    views_of_temporaries(3, rounds)
    tracemalloc.start()
    try:
        found = views_of_temporaries(10**5, rounds)
        views_of_temporaries(10**5, 5)  # It would write over memory that was freed too soon.
        ends = [each[-1] for each in found]
        held = tracemalloc.get_traced_memory()[0] // (8 * 10**5)
        del found
        left = tracemalloc.get_traced_memory()[0] // (8 * 10**5)
    finally:
        tracemalloc.stop()
    assert ends == [1 + sum(range(3, 3 + rounds)), 2 if rounds else 1]
    assert (held, left) == (2 if rounds else 1, 0)


def test_a_call_keeps_no_reference():
    values = np.ones(2)
    rule = Scaled(values, 0.125)
    apply(Shifted(values, 1.0), 0), apply(rule, 0)
    before = [sys.getrefcount(item) for item in (values, rule, rule.factor, values.dtype)]
    for _ in range(100):
        apply(rule, 0)
    assert [sys.getrefcount(item) for item in (values, rule, rule.factor, values.dtype)] == before


def test_an_inline_function_cannot_allocate():
    leaking = inline(lambda: len(np.empty(1)))
    with pytest.raises(TypeError, match="is inline, so it cannot get a new array"):
        jit(lambda: leaking())()


def test_failures_become_exceptions():
    @jit
    def allocate(count):
        if count == 7:
            raise KeyError("unlucky", count)
        return np.zeros(count)

    assert_array_equal(allocate(3), [0, 0, 0])
    for count, error in [(-1, ValueError), (2**59, MemoryError), (7, KeyError)]:
        with pytest.raises(error):
            allocate(count)


def test_reshape_keeps_the_order_or_fails():
    reshape = jit(lambda table: table.reshape(3, -1, 2))
    table = np.arange(12).reshape(2, 6)
    assert_array_equal(reshape(table), table.reshape(3, 2, 2))
    with pytest.raises(NotImplementedError):
        reshape(table.T)


def test_constants_reach_a_function_that_needs_them():
    pick = inline(lambda members, position: members[position])
    assert jit(lambda: pick((1, 2.5), 1) + max(1, 2, 0.5) + min((4, 3)) + int(1.9))() == 8.5


@jit
def gamma(value):
    return math.gamma(value)


def test_numba_is_imported_only_for_code_that_needs_its_library(run_python):
    script = """
        import sys
        from fastclf._core.combinations import combinations

        combinations(4, 2, 0, 6)
        print("numba" in sys.modules)
    """
    run_python(script)
    assert run_python(script) == "False"
    assert gamma(5.0) == 24
    script = f"import sys; from {__name__} import gamma; print(gamma(4.0))"
    assert run_python(script) == "6.0"
