"""What earlier releases stored, with `io.save`, pickle or joblib, opens and answers the same."""

import importlib
import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastclf.io import load, save
from tests.io.models import RECIPES, SAVED
from tests.io.pickles import OTHERS, PICKLED, ask

# scikit-learn says so when another version of it made a step of a pipeline.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

OPEN = {
    ".fastclf": load,
    ".joblib": joblib.load,
    ".pickle": lambda path: pickle.loads(path.read_bytes()),
}
FILES = sorted(path for path in [*SAVED.iterdir(), *PICKLED.iterdir()] if path.suffix in OPEN)

# These hold objects of other libraries, which those libraries read only in some of their versions.
UNREADABLE = {"dataset.pickle"} if pd.__version__ < "3" else set()
if not (SAME_SKLEARN := sklearn.__version__.startswith("1.9.")):
    UNREADABLE |= {"bagged_stumps.pickle", "bagged_trees.pickle"}


def read(path):
    if path.name in UNREADABLE:
        pytest.skip("it holds a frame or a tree that this pandas or scikit-learn cannot unpickle")
    return OPEN[path.suffix](path)


def assert_answers_as_then(path, kept):
    found = ask(path.stem, kept)
    for question, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found[question], expected, rtol=1e-9, atol=1e-12)
        else:
            assert found[question] == expected


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_object_answers_as_it_did(path):
    assert_answers_as_then(path, read(path))


@pytest.mark.parametrize("name", RECIPES)
def test_an_old_pickle_is_a_whole_estimator(name, tmp_path):
    path = PICKLED / f"{name}.pickle"
    model = read(path)
    found, expected = clone(model), RECIPES[name][0]
    if isinstance(model, Pipeline) and not SAME_SKLEARN:  # One of its own defaults has changed.
        found, expected = found.steps, expected.steps
    assert repr(found) == repr(expected)
    assert_answers_as_then(path, pickle.loads(pickle.dumps(model)))
    save(model, tmp_path / "model")
    assert_answers_as_then(path, load(tmp_path / "model"))


def test_every_recipe_is_stored_in_both_ways():
    wanted = {f"{name}.fastclf" for name in RECIPES} | {f"{n}.pickle" for n in RECIPES | OTHERS}
    assert wanted <= {path.name for path in FILES}


@pytest.mark.parametrize("line", (PICKLED / "paths.txt").read_text().splitlines())
def test_a_public_name_is_found_by_its_old_path_and_pickles_by_its_public_one(line):
    module, name = line.split()
    package = module.rpartition(".")[0]
    found = pickle.loads(f"c{module}\n{name}\n.".encode())
    assert found is getattr(importlib.import_module(package), name)
    assert pickle.dumps(found, protocol=0).startswith(f"c{package}\n{name}\n".encode())


def test_old_paths_need_no_import_beforehand(run_python):
    script = f"""
        import pathlib, pickle

        for path in pathlib.Path({str(PICKLED)!r}).glob("*.pickle"):
            if path.name not in {sorted(UNREADABLE)}:
                pickle.loads(path.read_bytes())
        print("loaded")
    """
    assert run_python(script) == "loaded"
