"""The kinds of processor that code is compiled for.

Code for a level runs on every processor that has the level's instructions, whatever its model.
"""

from typing import NamedTuple

from llvmlite import binding

from fastclf._core.internals.numba_settings import setting


class Level(NamedTuple):
    """A set of instructions."""

    name: str
    cpu: str  #: As LLVM names it.
    register_bytes: int
    needs: frozenset[str] = frozenset()


# From the x86-64 psABI, in LLVM's names. It counts AVX only if the system saves its registers.
_V2 = frozenset({"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}

_X86 = [
    Level("x86-64", "x86-64", 16),
    Level("x86-64-v2", "x86-64-v2", 16, _V2),
    Level("x86-64-v3", "x86-64-v3", 32, _V3),
    Level("x86-64-v4", "x86-64-v4", 64, _V4),
]
_ARM = [Level("armv8", "generic", 16)]

TRIPLE = binding.get_process_triple()
_ARCHITECTURE = TRIPLE.partition("-")[0]

#: The levels of this architecture, lowest first.
LEVELS = {"x86_64": _X86, "aarch64": _ARM, "arm64": _ARM}.get(
    _ARCHITECTURE, [Level(_ARCHITECTURE, "", 16)]
)
#: Those that a wheel holds code for. An older processor compiles its own.
SHIPPED = LEVELS[-2:]


def highest_level(features: str, cpu: str = "") -> Level:
    """Pick the best level for a list such as ``+avx,-avx512f``, and none above one named `cpu`."""
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    best = LEVELS[0]
    for level in LEVELS[1:]:
        if cpu in (best.name, "generic") or not level.needs <= present:
            break
        best = level
    return best


def _this_process() -> Level:
    if len(LEVELS) == 1:  # LLVM cannot list the features of every architecture.
        return LEVELS[0]
    features = set(binding.get_host_cpu_features().flatten().split(","))
    if allowed := setting("CPU_FEATURES"):
        features.intersection_update(allowed.split(","))
    return highest_level(",".join(features), setting("CPU_NAME").lower())


#: The level that this process compiles for. A worker replaces it before it imports any loop.
LEVEL = _this_process()


def target_machine(level: Level) -> binding.TargetMachine:
    """Describe a level to LLVM, for code that is loaded at any address."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # LLVM's loader in memory handles only these kinds of relocation.
    relocation = {"x86_64": "static", "powerpc64le": "pic"}.get(_ARCHITECTURE, "default")
    return binding.Target.from_triple(TRIPLE).create_target_machine(
        level.cpu, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )
