"""The vector code is right at the widths of other processors."""

import pytest

SCRIPT = """
    import sys
    import pytest
    from fastclf._core.compile import levels

    {setup}
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-o", "pythonpath=", *{tests}]))
"""
TESTS = ["_core/simd/test_operations.py", "_pairwise/test_tile.py", "_pairwise/test_kernels.py"]


@pytest.mark.parametrize(
    ("setup", "variables"),
    [
        ("assert levels.LEVEL.register_bytes == 16", {"NUMBA_CPU_NAME": "generic"}),
        # LLVM splits a vector that is wider than the host's, so this runs anywhere.
        ("levels.LEVEL = levels.LEVEL._replace(register_bytes=64)", {}),
    ],
    ids=["sse-neon", "avx512"],
)
def test_other_vector_widths(setup, variables, run_python, pytestconfig):
    tests = [str(pytestconfig.rootpath / "tests" / test) for test in TESTS]
    script = SCRIPT.format(setup=setup, tests=tests)
    assert "passed" in run_python(script, **variables)
