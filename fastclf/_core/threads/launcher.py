"""Emits the code that runs a range of a parallel loop's tasks, on one thread or on the team."""

from typing import Any

from llvmlite import ir

from fastclf._core.compile.jit import SCHEDULE_WORDS
from fastclf._core.internals.numba import NO_ERROR, Outcome, cgutils
from fastclf._core.internals.numba_typing import Specialisation
from fastclf._core.threads.team import c_function

_WORD = ir.IntType(64)


def _emit_worker(module: ir.Module, body: Specialisation, frame_type: ir.Type) -> ir.Function:
    """Emit the function that each thread runs: take the next task, until none is left.

    The frame holds the next task, the call's arguments, and the status and exception of a failure.
    """
    builder = c_function(module, 1)
    frame = builder.inttoptr(builder.function.args[0], frame_type.as_pointer())
    following, call, *status = (cgutils.gep_inbounds(builder, frame, 0, i) for i in range(4))
    take, run, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(take)
    builder.position_at_end(take)
    arguments = builder.load(call)

    def argument(position: int) -> Any:
        return builder.load(cgutils.gep_inbounds(builder, arguments, 0, position))

    task = builder.atomic_rmw("add", following, _WORD(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", task, argument(1)), run, done)
    builder.position_at_end(run)
    values = [argument(SCHEDULE_WORDS + i) for i in range(len(body.arguments) - 1)]
    outcome = body.call(builder, [task, *values])
    with builder.if_then(outcome.failed, likely=False):
        builder.store(outcome.code, status[0])
        builder.store(outcome.exception, status[1])
    builder.branch(take)
    builder.position_at_end(done)
    builder.ret_void()
    return builder.function


def emit_launch(builder: ir.IRBuilder, body: Specialisation, arguments: Any) -> Outcome:
    """Emit the run of a loop, whose `arguments` open with the schedule that `parallel` gives."""
    first, _, run_together, mailboxes, n_helpers = (
        builder.load(cgutils.gep_inbounds(builder, arguments, 0, i)) for i in range(SCHEDULE_WORDS)
    )
    contents = cgutils.make_anonymous_struct(builder, [first, arguments, *NO_ERROR])
    frame = cgutils.alloca_once_value(builder, contents)
    worker = _emit_worker(builder.module, body, contents.type)
    address = builder.ptrtoint(frame, _WORD)
    with builder.if_else(cgutils.is_null(builder, n_helpers)) as (alone, together):
        with alone:
            builder.call(worker, [address])
        with together:
            kind = ir.FunctionType(ir.VoidType(), [_WORD] * 4).as_pointer()
            words = [builder.ptrtoint(worker, _WORD), address, mailboxes, n_helpers]
            builder.call(builder.inttoptr(run_together, kind), words)
    code, exception = (builder.load(cgutils.gep_inbounds(builder, frame, 0, i)) for i in (2, 3))
    return Outcome.of(builder, code, exception, cgutils.voidptr_t(None))
