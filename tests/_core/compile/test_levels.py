"""A level is picked only if the processor has all of it, and its code uses nothing more."""

import re
import shutil
import subprocess

import pytest
from llvmlite import binding

from fastclf._core.compile import cache, levels
from fastclf._core.compile.declared import declarations
from fastclf._core.compile.workers import compile_all

pytestmark = pytest.mark.skipif(levels.LEVELS[0].name != "x86-64", reason="these are x86's levels")

NEHALEM = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
SANDY_BRIDGE = f"{NEHALEM},+avx,+xsave,-avx2"
HASWELL = f"{NEHALEM},+avx,+xsave,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
KNIGHTS_LANDING = f"{HASWELL},+avx512f,+avx512cd,-avx512vl"
SKYLAKE = f"{HASWELL},+avx512f,+avx512cd,+avx512vl,+avx512bw,+avx512dq"


@pytest.mark.parametrize(
    ("features", "cpu", "expected"),
    [
        ("+sse3", "", "x86-64"),
        (NEHALEM, "", "x86-64-v2"),
        (SANDY_BRIDGE, "", "x86-64-v2"),
        (HASWELL, "", "x86-64-v3"),
        (HASWELL.replace("+fma", "-fma"), "", "x86-64-v2"),
        (KNIGHTS_LANDING, "", "x86-64-v3"),
        (SKYLAKE, "", "x86-64-v4"),
        (SKYLAKE, "x86-64-v3", "x86-64-v3"),
        (SKYLAKE, "generic", "x86-64"),
        (HASWELL, "x86-64-v4", "x86-64-v3"),
    ],
)
def test_the_level_of_a_processor(features, cpu, expected):
    assert levels.highest_level(features, cpu).name == expected


def test_llvm_knows_every_feature_by_that_name():
    assert levels.LEVELS[-1].needs <= binding.get_host_cpu_features().keys()


@pytest.mark.skipif(not shutil.which("objdump"), reason="needs a disassembler")
@pytest.mark.parametrize(
    ("level", "widest"), list(zip(levels.LEVELS[1:], ["xmm", "ymm", "zmm"], strict=False))
)
def test_code_uses_the_registers_of_its_level_whatever_the_host(level, widest, tmp_path):
    variant = next(each for each in declarations() if each.name.endswith("columns._probe"))
    (entry,) = compile_all([variant], level, 1)
    assert entry.name.endswith(f".{level.name}.code")
    (tmp_path / "code.o").write_bytes(cache.unpack(variant.entry_point(), entry).object_file)
    listing = subprocess.check_output(["objdump", "-d", tmp_path / "code.o"], text=True)
    assert max(re.findall("%([xyz]mm)", listing)) == widest


def test_the_users_own_numba_code_is_still_compiled_for_the_host(run_python):
    script = """
        import gc, os
        from llvmlite import binding
        from fastclf._core.compile.jit import jit

        before = dict(os.environ)
        assert jit(lambda: 1)() == 1
        import numba

        own = numba.njit(lambda x: max(x, 1))
        assert own(2) == 2 and dict(os.environ) == before and gc.isenabled()
        print(own.targetctx.codegen().magic_tuple()[1] == binding.get_host_cpu_name())
    """
    assert run_python(script) == "True"
