"""Finds the variables of a typed function that need no reference count, or no memory."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs, must_use_alloca

# These make a view of their operands, or take one apart.
_VIEWS = {"build_tuple", "exhaust_iter", "getiter", "iternext", "pair_first"}


def members(kind: Any) -> list[Any]:
    """List the types in a tuple, or else the type itself."""
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]


class Variables:
    """Sorts the variables. `is_counted` says whether a type's values hold references."""

    def __init__(self, blocks: Any, description: Any, is_counted: Callable[[Any], bool]) -> None:
        self._blocks, self._graph = blocks, compute_cfg_from_blocks(blocks)
        self._types, self._calls = description.typemap, description.calltypes
        self._steps = [(a, b) for b in blocks for a in blocks[b].find_insts(ir.Assign)]
        counts = Counter(step.target.name for step, _ in self._steps)
        self._set_in_one_place = {name for name, count in counts.items() if count == 1}
        holding = {name for name, kind in self._types.items() if is_counted(kind)}
        set_once = self._find_set_once(holding)
        #: Those that hold a reference. A view of the caller's array, or of a `kept` one, does not.
        self.owners = self._find_owners(holding, set_once)
        #: The owners that are released only when the function returns.
        self.kept = self.owners & set_once

    def _find_set_once(self, holding: set[str]) -> set[str]:
        """Leave out the result, which is a cast: its reference goes to the caller."""
        return {
            step.target.name
            for step, block in self._steps
            if step.target.name in holding
            and step.target.name in self._set_in_one_place
            and getattr(step.value, "op", None) != "cast"
            and not self._graph.in_loops(block)
        }

    def _find_owners(self, holding: set[str], set_once: set[str]) -> set[str]:
        owners: set[str] = set()
        while True:
            open_names, passing = holding - owners, owners - set_once
            found = {
                step.target.name
                for step, _ in self._steps
                if step.target.name in open_names and not self._is_view(step.value, passing)
            }
            if not found:
                return owners
            owners |= found

    def _is_view(self, value: Any, passing: set[str]) -> bool:
        """Say whether a value only points into arrays that last as long as the function."""
        if isinstance(value, ir.Arg):
            return True
        if isinstance(value, ir.Var):
            return value.name not in passing
        if not isinstance(value, ir.Expr) or any(v.name in passing for v in value.list_vars()):
            return False
        if value.op in ("getattr", "getitem", "static_getitem"):
            if isinstance(self._types[value.value.name], types.BaseTuple):
                return True
            typed = self._calls.get(value)
            basic = types.Integer | types.SliceType
            return bool(typed) and all(isinstance(i, basic) for i in members(typed.args[1]))
        if value.op == "call":
            return isinstance(self._types[value.func.name], types.NamedTupleClass)
        return value.op in _VIEWS

    def find_values(self) -> set[str]:
        """Find those that need no memory: they are set in one place, before every use."""
        uses, dominators = compute_use_defs(self._blocks), self._graph.dominators()
        home = {name: block for block, names in uses.defmap.items() for name in names}
        values = set(self._set_in_one_place)
        for block, names in uses.usemap.items():
            values -= {
                name
                for name in names & values
                if (name in self.owners and name not in self.kept)
                or not (home[name] < block and home[name] in dominators.get(block, ()))
            }
        return values - must_use_alloca(self._blocks)
