"""The one way to run a loop on several threads.

A loop's body is a serial function of a task number. Tasks write to separate outputs, so a result
never depends on how many threads ran them. The package has a single ``prange``, which reaches any
body through a function pointer: it is compiled once, and the serial route runs the very same
machine code.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastclf._core.instruction import Call, instruction
from fastclf._core.jit import jit, subroutine

_WORTH_THREADS = 2e4  # Nanoseconds of work that repay waking the threads.
_SLICE = 1e8  # Nanoseconds between returns to Python, where Ctrl-C is seen.

# The workqueue layer aborts if two threads enter it, so a second caller runs serially.
_pool = threading.Lock()


def _keep_child_serial() -> None:
    """GNU OpenMP kills a forked child that starts a parallel loop."""
    global _pool
    _pool = threading.Lock()
    _pool.acquire()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_child_serial)


@contextlib.contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Run this thread's loops on at most `n_jobs` threads. -1 is all, -2 all but one."""
    before = numba.get_num_threads()
    wanted = before if n_jobs is None else n_jobs if n_jobs > 0 else before + 1 + n_jobs
    numba.set_num_threads(max(1, min(wanted, before)))
    try:
        yield
    finally:
        numba.set_num_threads(before)


@instruction(lambda *_: types.none)
def _call(call: Call) -> None:
    worker, frame = call.values
    kind = ir.FunctionType(ir.VoidType(), [frame.type])
    call.builder.call(call.builder.inttoptr(worker, kind.as_pointer()), [frame])


def _on_threads(worker: int, frame: int, n_threads: int) -> None:
    for _ in numba.prange(n_threads):
        _call(worker, frame)


_on_threads = jit(_on_threads, prange=True)


def _borrow(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Detach arrays from their reference counts, which the threads would contend for."""
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [_borrow(context, builder, *m) for m in members])
    return value


def _emit_worker(context: Any, module: Any, body: Any, frame_type: Any) -> Any:
    """Emit the function that each thread runs: take the next task, until none is left.

    The frame holds the next task, the end, the body's arguments and the status of a failure.
    """
    kind = ir.FunctionType(ir.VoidType(), [cgutils.intp_t])
    worker = ir.Function(module, kind, module.get_unique_name("worker"))
    worker.linkage = "internal"
    builder = ir.IRBuilder(worker.append_basic_block())
    frame = builder.inttoptr(worker.args[0], frame_type.as_pointer())
    following, stop, args, code, error = (
        cgutils.gep_inbounds(builder, frame, 0, i) for i in range(5)
    )
    take, run, done = (worker.append_basic_block() for _ in range(3))
    builder.branch(take)
    builder.position_at_end(take)
    task = builder.atomic_rmw("add", following, cgutils.intp_t(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", task, builder.load(stop)), run, done)
    builder.position_at_end(run)
    values = [task, *cgutils.unpack_tuple(builder, builder.load(args))]
    status, _ = context.call_internal_no_propagate(builder, body.fndesc, body.signature, values)
    with builder.if_then(status.is_error, likely=False):
        builder.store(status.code, code)
        builder.store(status.excinfoptr, error)
    builder.branch(take)
    builder.position_at_end(done)
    builder.ret_void()
    return worker


def _launcher(task: Any) -> Callable[..., None]:
    """Compile the function that runs a range of a body's tasks, and raises what a task raised."""

    @intrinsic
    def run(typing: Any, first: Any, stop: Any, n_threads: Any, args: Any) -> Any:
        body = task.get_compile_result(types.none(types.intp, *args))
        spread = _on_threads.get_compile_result(types.none(types.intp, types.intp, types.intp))  # type: ignore[attr-defined]

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            context.add_linking_libs([body.library, spread.library])
            no_error = context.call_conv.get_function_type(types.none, ()).args[1].pointee(None)
            fields = [*values[:2], _borrow(context, builder, args, values[3])]
            contents = cgutils.make_anonymous_struct(
                builder, [*fields, cgutils.int32_t(0), no_error]
            )
            frame = cgutils.alloca_once_value(builder, contents)
            worker = _emit_worker(context, builder.module, body, contents.type)
            addresses = [builder.ptrtoint(x, cgutils.intp_t) for x in (worker, frame)]
            with builder.if_else(builder.icmp_signed(">", values[2], cgutils.intp_t(1))) as routes:
                with routes[0]:
                    operands = [*addresses, values[2]]
                    context.call_internal(builder, spread.fndesc, spread.signature, operands)
                with routes[1]:
                    builder.call(worker, addresses[1:], attrs=("noinline",))
            outcome = [builder.load(cgutils.gep_inbounds(builder, frame, 0, i)) for i in (3, 4)]
            status = context.call_conv._get_return_status(builder, *outcome)
            with builder.if_then(status.is_error, likely=False):
                context.call_conv.return_status_propagate(builder, status)
            return context.get_dummy_value()

        return types.none(types.intp, types.intp, types.intp, args), emit

    def launch(first: int, stop: int, n_threads: int, args: tuple[Any, ...]) -> None:
        run(first, stop, n_threads, args)

    # Machine code is linked by name, so each body's launcher needs a name of its own.
    launch.__qualname__ = f"{task.py_func.__module__}.{task.py_func.__qualname__}.launch"
    return jit(launch, like=task.py_func)


class parallel:  # noqa: N801
    """Turn ``body(task, *args)`` into ``loop(n_tasks, *args, cost=...)``, which runs every task.

    `cost` is a rough guess of the nanoseconds that all the tasks take on one core. It keeps small
    jobs on one thread, and cuts long ones into slices; it never changes a result. Keep a single
    task well under a second.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self._launch = _launcher(subroutine(body))
        self.__doc__ = body.__doc__

    def __call__(self, n_tasks: int | np.integer[Any], *args: Any, cost: float) -> None:
        """Run tasks 0 to `n_tasks` - 1."""
        n_tasks, pool = int(n_tasks), _pool
        n_threads = min(numba.get_num_threads(), n_tasks)
        threaded = n_threads > 1 and cost > _WORTH_THREADS and pool.acquire(blocking=False)
        try:
            n_threads = n_threads if threaded else 1
            # The guess may be several times too low, so start short and then go by the clock.
            most = n_tasks * _SLICE / max(cost, 1.0)
            first, per_thread = 0, most / 4
            while first < n_tasks:
                count, began = max(1, int(per_thread)), time.perf_counter_ns()
                self._launch(first, min(first + n_threads * count, n_tasks), n_threads, args)
                first += n_threads * count
                per_thread = min(most, count * _SLICE / (1 + time.perf_counter_ns() - began))
        finally:
            if threaded:
                pool.release()
