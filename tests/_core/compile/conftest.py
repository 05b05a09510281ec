"""A small package with fastclf's core, in which compiling everything takes a second."""

import json
import shutil
from pathlib import Path

import pytest

import fastclf
from fastclf._core.compile import forecast
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.signatures import from_json
from tests._core.compile.small_package import MODULES, declaration


@pytest.fixture
def package(tmp_path):
    source, package = Path(fastclf.__file__).parent, tmp_path / "fastclf"
    skip = shutil.ignore_patterns("__pycache__", "*.jsonl")
    shutil.copytree(source / "_core", package / "_core", ignore=skip)
    for name, text in MODULES.items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / f"{name}.py").write_text(text)
    for name in ("_warmup.py", "_notices.py"):
        shutil.copy(source / "workflow" / name, package / "workflow")
    return package


@pytest.fixture
def declarations(package):
    """Declare the model's two loops, as a typical use of it too, and return the file."""
    path = package / "_core/compile/declarations/models.jsonl"
    path.write_text(declaration("first") + declaration("last"))
    calls = [
        Variant(*from_json(json.loads(declaration(loop)))) for loop in ("first", "last", "gone")
    ]
    use = [1, ["from models", "models._model"], list(map(forecast.label, calls))]
    (package / "_core/compile" / forecast.FILE.name).write_text("{}\n" + json.dumps(use))
    return path


@pytest.fixture
def run(package, run_python):
    # Python's own bytecode cache would miss an edit that keeps a file's size and time.
    base = {"PYTHONPATH": package.parent, "PYTHONDONTWRITEBYTECODE": 1, "NUMBA_CACHE_DIR": ""}
    base |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], package.parent / "home")
    base["FASTCLF_CALL_LOG"] = ""
    return lambda script, **variables: run_python(script, **base | variables)
