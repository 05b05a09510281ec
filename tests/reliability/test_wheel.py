"""With a wheel's machine code and nothing else, no process compiles: Numba cannot be imported."""

import os
import shutil
import subprocess
import sys

import pytest

from fastclf._core.compile import levels
from fastclf._core.compile.declared import declarations
from tests.test_manual import PAGES, script_of

pytestmark = pytest.mark.wheel

ESTIMATORS = """
from tests.reliability.estimators import run_all

run_all()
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
    def run(*arguments):
        nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(site / "numba.py"))
        variables = {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": "", "MPLBACKEND": "agg", **nowhere}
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


@pytest.mark.parametrize("script", [ESTIMATORS, ON_DASK_WORKERS], ids=["here", "on-dask"])
def test_every_estimator(script, python):
    python("-c", script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, python):
    python("-c", script_of(page))
