"""Declared signatures: recording them, and holding tests to them."""

import importlib
import json
import pkgutil
import sys

import pytest

import fastclf
from fastclf._core.compile import declared
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.jit import entry_points
from tests import signatures
from tests._core.compile.small_package import FIT_AND_PREDICT, declaration

RUN_TESTS = """
    import subprocess, sys
    tests = ["-m", "pytest", "-p", "tests.conftest", "-c", "none.ini", "-q", *{options}]
    done = subprocess.run([sys.executable, *{before}, *tests], cwd={folder!r}, stdout=-1, text=True)
    print(done.stdout, done.returncode)
"""
TESTS = """
import numpy as np
from fastclf.models._loops import Rows, last
from fastclf.models._model import Model

def test_double():
    Model().fit(np.ones(1))
    Model().predict(np.ones(1))

def test_single():
    Model().fit(np.ones(1))
    Model().fit(np.ones(1, "f4"))

def test_a_loop_by_itself():
    last(Rows(np.ones(1, "i2")))

def test_in_a_child(run_python):
    script = "import numpy as np, fastclf.models._model as m; m.Model().fit(np.ones(1, 'u1'))"
    run_python(script, PYTHONPATH=".")
"""


def test_an_undeclared_call_fails_its_test_until_it_is_recorded(package, declarations, run):
    def run_tests(*options, before=()):
        return run(RUN_TESTS.format(options=options, before=before, folder=str(package.parent)))

    (package.parent / "test_model.py").write_text(TESTS)
    (package.parent / "none.ini").touch()
    declarations.write_text(declarations.read_text() + declaration("gone"))
    printed = run_tests("--declared-only")
    failed = [line.split()[1] for line in printed.splitlines() if line.startswith("ERROR ")]
    assert failed == ["test_model.py::test_single", "test_model.py::test_in_a_child"]
    assert "_loops.first(('.models._loops:Rows', 'float32[::1]'),)" in printed

    recorder = "-m", "tests.signatures", sys.executable
    assert "4 signatures, of which 2 are new" in run_tests("--no-declared-only", before=recorder)
    added = [declaration("first", dtype) for dtype in ("float32", "uint8")]
    kept = [declaration(loop) for loop in ("first", "last")]
    assert declarations.read_text() == "".join(sorted(added + kept))


def test_signatures_that_differ_in_what_is_read_only_become_one():
    calls = [
        Variant("f", ("const int64[::1]", "bool[:]")),
        Variant("f", ("int64[::1]", "const bool[:]")),
    ]
    assert signatures.merge([*calls, Variant("g", ())]) == [
        Variant("f", ("const int64[::1]", "const bool[:]")),
        Variant("g", ()),
    ]


def test_code_for_a_read_only_array_serves_a_writable_one(declarations, run):
    declarations.write_text(
        declaration("first", const="const ") + declaration("last", const="const ")
    )
    run("from fastclf.workflow._warmup import warmup; warmup(n_jobs=1)")
    assert run(FIT_AND_PREDICT) == "0.0 2.0"


def test_a_declaration_that_no_call_can_match_is_known():
    variant = next(v for v in declared.declarations() if v.name.endswith(".multiply_sparse"))
    rows, *rest = variant.signature
    assert signatures.fits_the_source(variant)
    for other in [(rows[:-1], *rest), (rows, *rest[:-1]), (("._core.arrays:Gone", "int64"), *rest)]:
        assert not signatures.fits_the_source(variant._replace(signature=other))
    assert not signatures.fits_the_source(variant._replace(name=f"{variant.name}_gone"))


def test_the_declarations_and_the_entry_points_match(pytestconfig):
    if not pytestconfig.getoption("declared_only"):
        pytest.skip("needs --declared-only")
    for module in pkgutil.walk_packages(fastclf.__path__, "fastclf."):
        if module.name != "fastclf.__main__":
            importlib.import_module(module.name)
    declarations = declared.declarations()
    assert [each.name for each in declarations if not signatures.fits_the_source(each)] == []
    # No test has reached such a loop, so a wheel would leave it to be compiled.
    assert set(filter(declared.package_of, entry_points)) == {each.name for each in declarations}


def test_warming_up_needs_no_extra(run_python):
    script = """
        import sys
        extras = ["dask", "distributed", "matplotlib", "pandas", "pyarrow", "python_calamine"]
        sys.modules.update(dict.fromkeys(extras))
        import fastclf.cli._commands
        from fastclf._core.compile import cache, declared

        variants = declared.declarations()
        print(len({cache.file_name(each.entry_point(), each.signature) for each in variants}))
    """
    assert int(run_python(script)) == len(declared.declarations())


@pytest.mark.parametrize("path", sorted(declared.FOLDER.glob("*.jsonl")), ids=lambda p: p.stem)
def test_each_file_is_sorted_and_holds_its_own_package(path):
    lines = path.read_text().splitlines()
    assert lines == sorted(set(lines))
    assert {declared.package_of(json.loads(line)[0]) for line in lines} == {path.stem}
