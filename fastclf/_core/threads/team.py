"""The threads that help a caller with its parallel loops.

They are fastclf's own. Numba's threading layers end the process when a forked child or a second
thread enters them, take a lock that forked children share, and change OpenMP's limit.

Each helper has a mailbox. A caller offers it a function, runs that function too, and takes back an
offer that was not picked up in time. Either side spins briefly before it sleeps on a lock, as
loops often follow one another within microseconds. No helper ever enters Python.
"""

import ctypes
import os
import platform
import threading
from typing import Any

import numpy as np
from llvmlite import ir

from fastclf._core.compile.deferred import cgutils, types
from fastclf._core.compile.jit import inline, jit
from fastclf._core.compile.loader import c_api
from fastclf._core.internals.numba_settings import MOST_THREADS
from fastclf._core.simd.instruction import I32, Call, instruction

# A mailbox is 64-bit words. It fills two cache lines, which processors fetch as a pair.
_STATE, _FUNCTION, _ARGUMENT, _WAKE, _DONE, _ACQUIRE, _RELEASE, _SPINS = range(0, 64, 8)
_MAILBOX_BYTES = 128
_IDLE, _OFFERED, _RUNNING, _AWAITED, _ASLEEP = range(5)
# From 0.3 to 1 ms, by the processor: longer than a driver's Python between two loops.
_PAUSES = 0 if os.environ.get("OMP_WAIT_POLICY", "").lower() == "passive" else 20_000

_WORD = ir.IntType(64)


def _word(call: Call) -> Any:
    return call.builder.inttoptr(call.scalar(0), _WORD.as_pointer())


@instruction(lambda _: types.int64)
def _read(call: Call) -> Any:
    """``_read(address)``."""
    return call.builder.load_atomic(_word(call), "seq_cst", 8)


@instruction(lambda *_: types.int64)
def _exchange(call: Call) -> Any:
    """``_exchange(address, new)``: write a word, and return the one that was there."""
    return call.builder.atomic_rmw("xchg", _word(call), call.scalar(1), "seq_cst")


@instruction(lambda *_: types.boolean)
def _advance(call: Call) -> Any:
    """``_advance(address, old, new)``: replace a word if it is `old`, and say whether it was."""
    outcome = call.builder.cmpxchg(_word(call), call.scalar(1), call.scalar(2), "seq_cst")
    return call.builder.extract_value(outcome, 1)


@instruction(lambda *_: types.none)
def call_address(call: Call) -> None:
    """``call_address(function, *words)``: call a C function, and ignore its result."""
    function, *words = (call.scalar(i) for i in range(len(call.values)))
    kind = ir.FunctionType(ir.VoidType(), [_WORD] * len(words))
    call.builder.call(call.builder.inttoptr(function, kind.as_pointer()), words)


@instruction(lambda: types.none)
def _pause(call: Call) -> None:
    """``_pause()``: tell the processor that this is a waiting loop."""
    hints = {"x86_64": ("x86.sse2.pause", []), "aarch64": ("aarch64.hint", [I32(1)])}
    machine = platform.machine().lower().replace("amd64", "x86_64").replace("arm64", "aarch64")
    if machine in hints:
        name, operands = hints[machine]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(call.builder.module, kind, f"llvm.{name}")
        call.builder.call(function, operands)


@inline
def _wait_while(mailbox: int, state: int, sleeping: int, lock: int) -> None:
    """Spin while the state lasts. Then mark it `sleeping`, until the other side lifts the lock."""
    for _ in range(_read(mailbox + _SPINS)):
        if _read(mailbox + _STATE) != state:
            return
        _pause()
    if _advance(mailbox + _STATE, state, sleeping):
        call_address(_read(mailbox + _ACQUIRE), _read(mailbox + lock), 1)


@inline
def _signal(mailbox: int, state: int, sleeping: int, lock: int) -> None:
    """Set the state, and wake the other side if it was `sleeping`."""
    if _exchange(mailbox + _STATE, state) == sleeping:
        call_address(_read(mailbox + _RELEASE), _read(mailbox + lock))


@inline
def _serve(mailbox: int) -> None:
    while mailbox:  # For ever.
        _wait_while(mailbox, _IDLE, _ASLEEP, _WAKE)
        if _advance(mailbox + _STATE, _OFFERED, _RUNNING):
            call_address(_read(mailbox + _FUNCTION), _read(mailbox + _ARGUMENT), 0)
            _signal(mailbox, _IDLE, _AWAITED, _DONE)


@inline
def _run_together(function: int, argument: int, mailboxes: int, n_helpers: int, own: int) -> None:
    """Call a C function here, and on each helper that is ready before this call is over.

    Its second argument is `own` here, and 0 on a helper.
    """
    end = mailboxes + n_helpers * _MAILBOX_BYTES
    for mailbox in range(mailboxes, end, _MAILBOX_BYTES):
        _exchange(mailbox + _FUNCTION, function)
        _exchange(mailbox + _ARGUMENT, argument)
        _signal(mailbox, _OFFERED, _ASLEEP, _WAKE)
    call_address(function, argument, own)
    for mailbox in range(mailboxes, end, _MAILBOX_BYTES):
        if not _advance(mailbox + _STATE, _OFFERED, _IDLE):
            _wait_while(mailbox, _RUNNING, _AWAITED, _DONE)


def c_function(module: Any, n_words: int) -> Any:
    """Start to emit a C function of some words, with no result. Return its builder."""
    kind = ir.FunctionType(ir.VoidType(), [_WORD] * n_words)
    function = ir.Function(module, kind, module.get_unique_name("thread_entry"))
    function.linkage = "internal"
    function.attributes.add("noinline")
    return ir.IRBuilder(function.append_basic_block())


@instruction(lambda _: types.int64)
def _address_in_c(call: Call) -> Any:
    """``_address_in_c(function)``: a compiled function of words, as a C function."""
    n_words = call.kinds[0].function.py_func.__code__.co_argcount
    callee = call.kinds[0].specialise((types.int64,) * n_words)
    call.context.add_linking_libs([callee])
    entry = c_function(call.builder.module, n_words)
    callee.call(entry, list(entry.function.args))
    entry.ret_void()
    return call.builder.ptrtoint(entry.function, _WORD)


@jit
def _addresses() -> tuple[int, int]:
    return _address_in_c(_serve), _address_in_c(_run_together)


def _python(name: str, *words: int) -> int:
    """Call a function of Python's stable C interface, which has threads on every platform."""
    return c_api(name, ctypes.c_ssize_t, *[ctypes.c_ssize_t] * len(words))(*words)


def _address(name: str) -> int | None:
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value


def _held_lock() -> int:
    lock = _python("PyThread_allocate_lock")
    _python("PyThread_acquire_lock", lock, 1)
    return lock


class Team:
    """The helpers of this process. They start on demand, and serve one caller at a time."""

    def __init__(self) -> None:
        self.in_use = threading.Lock()
        self._size = 0
        self.run_together = 0  #: The address of the C function, once there are helpers.
        # Never freed: the helpers still read it while Python shuts down.
        memory = _python("PyMem_RawCalloc", MOST_THREADS + 1, _MAILBOX_BYTES)
        self.mailboxes = memory + -memory % _MAILBOX_BYTES

    def recruit(self, n_helpers: int) -> int:
        """Start helpers until there are this many, or the system refuses. Return how many serve."""
        while self._size < n_helpers:
            mailbox = self.mailboxes + self._size * _MAILBOX_BYTES
            serve, self.run_together = _addresses()
            words = np.ctypeslib.as_array((ctypes.c_int64 * 8).from_address(mailbox))
            if not words[_WAKE // 8]:
                calls = _address("PyThread_acquire_lock"), _address("PyThread_release_lock")
                words[_WAKE // 8 :] = _held_lock(), _held_lock(), *calls, _PAUSES
            # Counted first: Ctrl-C in between must not leave two helpers to share one mailbox.
            self._size += 1
            if _python("PyThread_start_new_thread", serve, mailbox) == -1:
                self._size -= 1
                return self._size
        return n_helpers


team = Team()
if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=team.__init__)  # type: ignore[misc]
