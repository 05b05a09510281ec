"""The one way to run a loop on several threads.

A loop's body is a serial function of a task number. Tasks write to separate outputs, so a result
never depends on how many threads ran them. One thread or many, they run the same machine code.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fastclf._core.compile.jit import jit, subroutine
from fastclf._core.internals.numba import (
    call_compiled,
    cgutils,
    detach_array,
    no_error,
    raise_if_failed,
)
from fastclf._core.threads.limits import thread_count
from fastclf._core.threads.team import c_function, run_together, team

_WORTH_THREADS = 2e4  # Nanoseconds of work that repay waking the threads.
_SLICE = 1e8  # Nanoseconds between returns to Python, where Ctrl-C is seen.


def _borrow(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Detach arrays from their reference counts, which the threads would contend for."""
    if isinstance(kind, types.Array):
        return detach_array(context, builder, kind, value)
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [_borrow(context, builder, *m) for m in members])
    return value


def _emit_worker(context: Any, module: Any, body: Any, frame_type: Any) -> Any:
    """Emit the function that each thread runs: take the next task, until none is left.

    The frame holds the next task, the end, the body's arguments and the status of a failure.
    """
    builder = c_function(module)
    frame = builder.inttoptr(builder.function.args[0], frame_type.as_pointer())
    following, stop, args, *status = (cgutils.gep_inbounds(builder, frame, 0, i) for i in range(5))
    take, run, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(take)
    builder.position_at_end(take)
    task = builder.atomic_rmw("add", following, cgutils.intp_t(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", task, builder.load(stop)), run, done)
    builder.position_at_end(run)
    values = [task, *cgutils.unpack_tuple(builder, builder.load(args))]
    failed, failure = call_compiled(context, builder, body, values)
    with builder.if_then(failed, likely=False):
        for value, field in zip(failure, status, strict=True):
            builder.store(value, field)
    builder.branch(take)
    builder.position_at_end(done)
    builder.ret_void()
    return builder.function


def _launcher(task: Any) -> Callable[..., None]:
    """Compile the function that runs a range of a body's tasks, and raises what a task raised."""

    @intrinsic
    def run(typing: Any, first: Any, stop: Any, mailboxes: Any, n_helpers: Any, args: Any) -> Any:
        body = task.get_compile_result(types.none(types.intp, *args))
        spread = run_together.get_compile_result(types.none(*[types.intp] * 4))  # type: ignore[attr-defined]

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            context.add_linking_libs([body.library, spread.library])
            fields = [*values[:2], _borrow(context, builder, args, values[4]), *no_error(context)]
            contents = cgutils.make_anonymous_struct(builder, fields)
            frame = cgutils.alloca_once_value(builder, contents)
            worker = _emit_worker(context, builder.module, body, contents.type)
            addresses = [builder.ptrtoint(x, cgutils.intp_t) for x in (worker, frame)]
            call_compiled(context, builder, spread, [*addresses, *values[2:4]])
            status = [builder.load(cgutils.gep_inbounds(builder, frame, 0, i)) for i in (3, 4)]
            raise_if_failed(context, builder, *status)
            return context.get_dummy_value()

        return types.none(*[types.intp] * 4, args), emit

    def launch(first: int, stop: int, mailboxes: int, n_helpers: int, args: Any) -> None:
        run(first, stop, mailboxes, n_helpers, args)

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
        """Run tasks 0 to `n_tasks` - 1. A caller that finds the helpers busy works alone."""
        n_tasks, in_use = int(n_tasks), team.in_use
        wanted = min(thread_count(), n_tasks) if n_tasks > 1 and cost > _WORTH_THREADS else 1
        if wanted == 1 or not in_use.acquire(blocking=False):
            self._in_slices(n_tasks, 0, args, cost)
            return
        try:
            self._in_slices(n_tasks, team.recruit(wanted - 1), args, cost)
        finally:
            in_use.release()

    def _in_slices(self, n_tasks: int, n_helpers: int, args: Any, cost: float) -> None:
        # The guess may be several times too low, so start short and then go by the clock.
        most = n_tasks * _SLICE / max(cost, 1.0)
        first, per_thread = 0, most / 4
        while first < n_tasks:
            count, began = max(1, int(per_thread)), time.perf_counter_ns()
            stop = min(first + (1 + n_helpers) * count, n_tasks)
            self._launch(first, stop, team.mailboxes, n_helpers, args)
            first, per_thread = (
                stop,
                min(most, count * _SLICE / (1 + time.perf_counter_ns() - began)),
            )
