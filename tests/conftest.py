"""Settings and fixtures that the tests of every package share."""

import argparse
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from sklearn.base import clone
from sklearn.datasets import load_svmlight_files
from sklearn.utils.estimator_checks import estimator_checks_generator

import fastclf
from tests import signatures

# The first example of a test may compile for seconds, so nothing here looks at a clock.
settings.register_profile(
    "fastclf",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("fastclf")
# Hypothesis also draws the literals of whatever local modules are loaded, which would make a test's
# examples depend on the other tests of its process.
providers._get_local_constants = Constants


def pytest_addoption(parser):
    parser.addoption(
        "--declared-only",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="fail a test in which the package calls compiled code with an undeclared signature",
    )


@pytest.fixture(scope="session", autouse=True)
def call_log(tmp_path_factory):
    return signatures.CallLog(tmp_path_factory.mktemp("calls"))


@pytest.fixture(autouse=True)
def _only_declared_signatures(call_log, pytestconfig):
    call_log.begin()
    yield
    if (calls := call_log.undeclared()) and pytestconfig.getoption("declared_only"):
        pytest.fail(signatures.complaint(calls), pytrace=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def load_published():
    """Load a set from FASTCLF_DATA as (X_train, y_train[, X_test, y_test]).

    Features are float64: CSR from LIBSVM-format files, dense from .npz files.
    """
    if not os.environ.get("FASTCLF_DATA"):
        pytest.skip("FASTCLF_DATA does not name a folder of published data sets")
    folder = Path(os.environ["FASTCLF_DATA"])

    def load(name):
        if (folder / f"{name}.svm.gz").exists():
            paths = [folder / f"{name}.svm.gz", *folder.glob(f"{name}.t.svm.gz")]
            return tuple(load_svmlight_files(paths))
        with np.load(folder / f"{name}.npz") as arrays:
            return tuple(
                array
                for part in ("train", "test")
                if f"X_{part}" in arrays
                for array in (arrays[f"X_{part}"].astype(float), arrays[f"y_{part}"])
            )

    return load


@pytest.fixture
def check_conventions(subtests):
    """Run every check of scikit-learn's `check_estimator`, each as a subtest.

    The two sample-weight-equivalence checks compare separate fits to 1e-7, so they
    run with the parameters in `tight` (by default tol=1e-12, if there is a `tol`).
    `excused` maps the name of a check that does not apply to the reason.
    """

    def run(estimator, tight=None, excused=()):
        if tight is None:
            tight = {"tol": 1e-12} if "tol" in estimator.get_params() else {}
        for instance, check in estimator_checks_generator(estimator):
            name = check.func.__name__
            if name in excused:
                continue
            strict = name.startswith("check_sample_weight_equivalence")
            with subtests.test(name):
                check(clone(instance).set_params(**tight) if strict else instance)

    return run


@pytest.fixture
def fresh_install(tmp_path):
    """Copy the package without its compiled code. Return the variables that make Python use it."""
    package, skip = tmp_path / "install/fastclf", shutil.ignore_patterns("__pycache__", "*.code")
    shutil.copytree(Path(fastclf.__file__).parent, package, ignore=skip)
    home = tmp_path / "home"
    return {
        "PYTHONPATH": package.parent,
        "HOME": home,
        "XDG_CACHE_HOME": home,
        "NUMBA_CACHE_DIR": "",
    }


@pytest.fixture(scope="session")
def run_python():
    """Run a script in a new interpreter with extra environment variables.

    Return what it printed. The test fails if the script does.
    """
    root = Path(__file__).parents[1]

    def run(script, **variables):
        paths = [variables.pop("PYTHONPATH", None), root, os.environ.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        result = subprocess.run(
            [sys.executable, "-P", "-c", textwrap.dedent(script)],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    return run
