"""The vector code is right at the widths of other processors."""

import pytest

SCRIPT = """
    import sys
    import pytest
    from fastclf._core import simd

    instruction = sys.modules["fastclf._core.simd.instruction"]  # A function hides its name.
    {setup}
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-o", "pythonpath=", *{tests}]))
"""
TESTS = ["_core/simd/test_operations.py", "_pairwise/test_tile.py", "_pairwise/test_kernels.py"]


@pytest.mark.parametrize(
    ("setup", "variables"),
    [
        ("assert instruction.REGISTER_BYTES == 16", {"NUMBA_CPU_NAME": "generic"}),
        # LLVM splits a vector that is wider than the host's, so this runs anywhere.
        ("instruction.REGISTER_BYTES = 64; simd.VECTOR_BYTES = instruction.VECTOR_BYTES = 128", {}),
    ],
    ids=["sse-neon", "avx512"],
)
def test_other_vector_widths(setup, variables, run_python, fresh_install, pytestconfig):
    tests = [str(pytestconfig.rootpath / "tests" / test) for test in TESTS]
    # Code compiled for a pretended width must stay out of the real cache.
    script = SCRIPT.format(setup=setup, tests=tests)
    assert "passed" in run_python(script, **fresh_install, **variables)
