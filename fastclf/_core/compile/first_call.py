"""Finds or compiles the code for a call that none of an entry point's variants accepts."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from fastclf._core.compile import cache, clock, declared
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.jit import SCHEDULE_WORDS, EntryPoint, loading
from fastclf._core.compile.loader import MachineCode, load
from fastclf._core.compile.signatures import Signature, signature_of
from fastclf._core.threads.limits import thread_count

# A worker's core would be idle otherwise. The caller's own time is spent only on what is near sure.
_WORTH_A_WORKER, _WORTH_THE_CALLER = 0.3, 0.7

_loaded: dict[tuple[EntryPoint, Signature], Callable[[tuple[Any, ...]], Any]] = {}


def variant_for(entry_point: EntryPoint, args: tuple[Any, ...]) -> Callable[[tuple[Any, ...]], Any]:
    """Return the code for some arguments, and add it to the entry point's variants."""
    call = Variant(entry_point.name, _signature(entry_point, args))
    declared.log_call(call)
    variant = declared.declared_for(call) or call
    key = entry_point, variant.signature
    with clock.stopped(), loading:
        if key not in _loaded:
            code = cache.find(*key) or _wait_for_the_compiler(entry_point, variant)
            _loaded[key] = load(code, entry_point.call_kind(variant.signature))
        if _loaded[key] not in entry_point.variants:
            entry_point.variants.append(_loaded[key])
    return _loaded[key]


def _signature(entry_point: EntryPoint, args: tuple[Any, ...]) -> Signature:
    parameters = list(inspect.signature(entry_point.py_func).parameters.values())
    if entry_point.is_loop:
        parameters, args = parameters[1:], args[SCHEDULE_WORDS:]
    if len(args) != len(parameters):
        raise TypeError(f"{entry_point.name} takes {len(parameters)} arguments, not {len(args)}.")
    return signature_of(args, [parameter.annotation for parameter in parameters])


def _wait_for_the_compiler(entry_point: EntryPoint, variant: Variant) -> MachineCode:
    # Imported here: a process that finds all its code needs neither.
    from fastclf._core.compile.ahead import ahead
    from fastclf._core.compile.notice import explaining_the_wait

    def compiled_ahead() -> MachineCode | None:
        entry = ahead.entries.get(variant)
        return entry and cache.unpack(entry_point, entry)

    with explaining_the_wait():
        ahead.claim(variant)
        if entry_point.stamp and declared.package_of(variant.name):
            ahead.expect(_expected_after(variant), thread_count() - 1)
        while not ahead.claim(variant) and (other := ahead.claim_next(_WORTH_THE_CALLER)):
            with contextlib.suppress(Exception):  # If it is ever called, it fails again.
                ahead.entries[other] = compile_here(other.entry_point(), other.signature)[1]
        ahead.wait_for(variant)
        return compiled_ahead() or compile_here(entry_point, variant.signature)[0]


def _expected_after(variant: Variant) -> dict[Variant, float]:
    from fastclf._core.compile import forecast

    earlier = {Variant(entry_point.name, signature) for entry_point, signature in _loaded}
    chances = forecast.chances(declared.callers(), variant, earlier)
    return {v: chance for v, chance in chances.items() if chance >= _WORTH_A_WORKER and _lacks(v)}


def _lacks(variant: Variant) -> bool:
    try:
        return cache.find(variant.entry_point(), variant.signature) is None
    except (ImportError, AttributeError, KeyError):  # The declaration is out of date.
        return False


def assembly_of(entry_point: EntryPoint) -> dict[Signature, str]:
    """Compile an entry point's loaded variants again, to text."""
    from fastclf._core.compile.compiler import compile_entry_point

    with loading:
        keys = [key for key in _loaded if key[0] is entry_point]
        return {
            key[1]: compile_entry_point(*key, as_text=True).object_file.decode() for key in keys
        }


def compile_here(entry_point: EntryPoint, signature: Signature) -> tuple[MachineCode, Any]:
    """Compile in this process. Return the code, and its entry in the cache if it may have one."""
    from fastclf._core.compile.compiler import compile_entry_point

    with loading:
        code = compile_entry_point(entry_point, signature)
    if entry := cache.pack(entry_point, signature, code):
        cache.save(entry)
    return code, entry
