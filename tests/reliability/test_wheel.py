"""With a wheel's machine code and nothing else, no process compiles: Numba cannot be imported."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

from fastclf._core.compile import levels
from fastclf._core.compile.declared import declarations
from tests.reliability.estimators import CASES, answers, assert_agree
from tests.test_manual import PAGES, script_of

pytestmark = pytest.mark.wheel

ESTIMATORS = """
import pathlib, pickle, sys
from fastclf._core.compile.levels import LEVEL
from tests.reliability.estimators import CASES, answers

assert LEVEL.name == sys.argv[1]
models = {name: case.fit(*case.data()[:2]) for name, case in CASES.items()}
found = {name: (model, answers(model, CASES[name].data()[2])) for name, model in models.items()}
pathlib.Path("found").write_bytes(pickle.dumps(found))
"""
ON_DASK_WORKERS = """
from distributed import Client
from tests.reliability.estimators import run_all

with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
    client.submit(run_all).result()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, pytestconfig):
    site = tmp_path_factory.mktemp("site")
    shutil.unpack_archive(os.environ["FASTCLF_WHEEL"], site, "zip")
    shutil.copytree(pytestconfig.rootpath / "tests/reliability", site / "tests/reliability")
    (site / "numba.py").write_text("raise ImportError('The wheel lacks some code.')")
    # A file in a folder's place stops even the superuser, whom permissions do not.
    (site / "fastclf/__pycache__").touch()
    return site


@pytest.fixture
def python(site, tmp_path):
    def run(*arguments, **variables):
        nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(site / "numba.py"))
        variables |= {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": "", "MPLBACKEND": "agg"} | nowhere
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, env=os.environ | variables, cwd=tmp_path, stderr=-1, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize("level", levels.SHIPPED, ids=lambda level: level.name)
def test_every_declared_signature_is_shipped(level, site):
    assert len(list(site.glob(f"fastclf/_machine_code/*.{level.name}.code"))) == len(declarations())


def test_warming_up_has_nothing_to_do(python):
    assert "compiled already" in python("-m", "fastclf", "warmup")


def test_a_comparison(python):
    assert "compiling" not in python("-m", "fastclf", "compare")


@pytest.mark.parametrize("level", levels.SHIPPED, ids=lambda level: level.name)
def test_every_estimator_gives_its_answers_on_each_level(level, python, tmp_path):
    if not level.needs <= levels.LEVEL.needs:
        pytest.skip("this processor cannot run that code")
    python("-c", ESTIMATORS, level.name, NUMBA_CPU_NAME=level.name)
    for name, (model, found) in pickle.loads((tmp_path / "found").read_bytes()).items():
        assert_agree(found, CASES[name].run(), CASES[name].slack)
        assert_agree(answers(model, CASES[name].data()[2]), found)


def test_every_estimator_on_a_dask_worker(python):
    python("-c", ON_DASK_WORKERS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, python):
    python("-c", script_of(page))
