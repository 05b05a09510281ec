"""Every estimator, compiled and run on an emulated Arm processor, gives this machine's answers."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest

from tests.reliability.estimators import CASES, answers, assert_agree

pytestmark = pytest.mark.arm

SCRIPT = """
import pickle, sys
from fastclf._core.compile.levels import LEVEL
from tests.reliability.estimators import CASES, answers

assert LEVEL.name == "armv8"
for name in sys.argv[2:]:
    X, y, queries = CASES[name].data()
    model = CASES[name].fit(X, y)
    with open(f"{sys.argv[1]}/{name}", "wb") as file:
        pickle.dump((model, answers(model, queries)), file)
"""


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """Run the chosen cases in one process, since it takes half a minute to start."""
    root, folder = Path(os.environ["FASTCLF_ARM_ROOT"]), tmp_path_factory.mktemp("arm")
    names = [item.callspec.params["name"] for item in request.session.items]
    # Cortex-A53 has Armv8.0 and nothing more.
    python = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", root, root / "usr/bin/python3"]
    variables = {"PYTHONPATH": request.config.rootpath, "NUMBA_CACHE_DIR": root / "cache"}
    subprocess.run([*python, "-P", "-c", SCRIPT, folder, *names], env=variables, check=True)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_an_estimator_on_arm(name, results):
    case, (model, found) = CASES[name], pickle.loads((results / name).read_bytes())
    assert_agree(found, case.run(), case.slack)
    assert_agree(answers(model, case.data()[2]), found)
