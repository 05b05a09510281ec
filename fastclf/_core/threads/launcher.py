"""Emits the code that runs a range of a parallel loop's tasks, on one thread or on the team."""

from typing import Any

from llvmlite import ir

from fastclf._core.compile.jit import SCHEDULE_WORDS
from fastclf._core.internals.numba import NO_ERROR, Outcome, cgutils
from fastclf._core.internals.numba_typing import Specialisation
from fastclf._core.threads.team import c_function

_WORD, _INT = ir.IntType(64), ir.IntType(32)


def _emit_signal_check(builder: ir.IRBuilder) -> Any:
    """Run Python's signal handlers. Return whether one raised; its exception stays set."""

    def call(name: str, result: ir.Type, *operands: Any) -> Any:
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    held = call("PyGILState_Ensure", _INT)
    raised = cgutils.is_not_null(builder, call("PyErr_CheckSignals", _INT))
    call("PyGILState_Release", ir.VoidType(), held)
    return raised


def _emit_worker(module: ir.Module, body: Specialisation, frame_type: ir.Type) -> ir.Function:
    """Emit the function that each thread runs: take the next task, until none is left.

    The frame holds the next task, the call's arguments, and the status and exception of a failure.
    The second argument is the number of tasks between checks for signals, or 0 for no checks.
    """
    builder = c_function(module, 2)
    address, every = builder.function.args
    frame = builder.inttoptr(address, frame_type.as_pointer())
    countdown = cgutils.alloca_once_value(builder, every)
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
    builder.store(left := builder.sub(builder.load(countdown), _WORD(1)), countdown)
    with builder.if_then(cgutils.is_null(builder, left), likely=False):
        builder.store(every, countdown)
        with builder.if_then(_emit_signal_check(builder)):  # Leave no task for anyone.
            builder.atomic_rmw("xchg", following, argument(1), "monotonic")
    builder.branch(take)
    builder.position_at_end(done)
    builder.ret_void()
    return builder.function


def emit_launch(builder: ir.IRBuilder, body: Specialisation, arguments: Any) -> Outcome:
    """Emit the run of a loop, whose `arguments` open with the schedule that `parallel` gives."""
    first, _, run_together, mailboxes, n_helpers, every = (
        builder.load(cgutils.gep_inbounds(builder, arguments, 0, i)) for i in range(SCHEDULE_WORDS)
    )
    contents = cgutils.make_anonymous_struct(builder, [first, arguments, *NO_ERROR])
    frame = cgutils.alloca_once_value(builder, contents)
    worker = _emit_worker(builder.module, body, contents.type)
    address = builder.ptrtoint(frame, _WORD)
    with builder.if_else(cgutils.is_null(builder, n_helpers)) as (alone, together):
        with alone:
            builder.call(worker, [address, every])
        with together:
            kind = ir.FunctionType(ir.VoidType(), [_WORD] * 5).as_pointer()
            words = [builder.ptrtoint(worker, _WORD), address, mailboxes, n_helpers, every]
            builder.call(builder.inttoptr(run_together, kind), words)
    code, exception = (builder.load(cgutils.gep_inbounds(builder, frame, 0, i)) for i in (2, 3))
    return Outcome.of(builder, code, exception, cgutils.voidptr_t(None))
