"""`fastclf run` is `python`, with the patch on."""

import os
import re
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

ROOT = str(Path(__file__).parents[2])
RUN = ["-m", "fastclf", "run"]
WHERE = """
import atexit, pickle, sys, __main__
class Own: ...
atexit.register(lambda: print(sys.argv, type(pickle.loads(pickle.dumps(Own())))))
print(__name__, __file__, __package__, __spec__ and __spec__.name, type(__loader__).__name__)
print(sys.path[0], sorted(globals()), vars(__main__) is globals(), type(__builtins__))
"""


@pytest.fixture
def python(tmp_path):
    """Run Python in a folder of its own. Return the status, the output and the errors."""

    def run(*words):
        env = os.environ | {"PYTHONPATH": ROOT}
        done = subprocess.run(
            [sys.executable, *words],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    "words",
    [
        ["tool/__main__.py"],
        ["tool/__main__.py", "--report", "-m", "--", "--help", "a b", "--=", ""],
        ["-m", "tool", "-h"],
        ["tool", "1"],
        ["tool.zip"],
        ["-m", "absent"],
    ],
    ids=" ".join,
)
def test_a_script_finds_itself_as_under_python(python, tmp_path, words):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/__main__.py").write_text(WHERE)
    with zipfile.ZipFile(tmp_path / "tool.zip", "w") as archive:
        archive.writestr("__main__.py", WHERE)
    assert python(*RUN, *words) == python(*words)


@pytest.mark.parametrize("how", [["script.py"], ["-m", "script"]], ids=" ".join)
@pytest.mark.parametrize(
    "source",
    [
        "raise SystemExit(3)",
        "raise SystemExit('a message')",
        "def f():\n    1 / 0\ntry:\n    f()\nfinally:\n    [][0]",
        "raise KeyboardInterrupt",
        "1 +",
        "import sys; sys.excepthook = lambda k, e, t: print(t.tb_frame.f_code.co_name); 1 / 0",
        "import warnings; warnings.warn('careful')",
    ],
)
def test_a_script_ends_as_under_python(python, tmp_path, source, how):
    (tmp_path / "script.py").write_text(source)
    assert python(*RUN, *how) == python(*how)


def test_an_error_in_a_fit_has_the_traceback_that_it_has_under_python(python, tmp_path):
    (tmp_path / "script.py").write_text("from sklearn.svm import SVC\nSVC(C=-1).fit([[0]], [0])")
    assert python(*RUN, "script.py") == python("script.py")


def test_a_missing_script_is_named(python):
    assert python(*RUN, "absent.py") == (
        2,
        "",
        "fastclf: error: absent.py: No such file or directory\n",
    )
    assert python(*RUN, "--report")[0] == 2


def report_of(errors):
    """Read the table: for each call and library, the count and the reason."""
    rows = [re.split(r"  +", line) for line in errors[errors.index("Call  ") :].splitlines()[1:]]
    return {(name, where): (int(count), *reason) for name, where, count, _, *reason in rows}


def test_the_report_counts_every_worker_and_outlasts_an_error(python, tmp_path):
    script = """
        import multiprocessing, joblib
        from sklearn.decomposition import PCA
        from sklearn.neighbors import NearestNeighbors
        X = [[0, 1], [1, 0], [4, 4], [5, 7]]

        def work(_):
            return hasattr(NearestNeighbors().fit(X), "estimated_recall_")

        if __name__ == "__main__":
            for method in ("spawn", "forkserver", "fork"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(work, [0]))
            print(*joblib.Parallel(2)(map(joblib.delayed(work), range(2))))
            PCA("mle").fit(X)
            PCA(5).fit(X)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    status, output, errors = python(*RUN, "--report", "script.py")
    assert (status, output.split()) == (1, ["True"] * 5)
    assert errors.index("ValueError: n_components=5") < errors.index("Call  ")
    assert report_of(errors)["NearestNeighbors.fit", "fastclf"] == (5,)
    assert report_of(errors)["Total", "scikit-learn"] == (2,)
    assert "'n_components' parameter of PCA" in errors


def test_the_extension_patches_a_notebook(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", ROOT)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    fit = "from sklearn.decomposition import PCA\n"
    fit += "print(hasattr(PCA, '_replaced'), PCA().fit([[0], [2]]).mean_)"
    manager, client = start_new_kernel(startup_timeout=300)
    printed = []
    try:
        for cell in (
            fit,
            "%load_ext fastclf",
            fit,
            "import sys; print('fastclf.decomposition' in sys.modules)",
            "%unload_ext fastclf",
            fit,
        ):
            reply = client.execute_interactive(
                cell,
                timeout=300,
                output_hook=lambda message: printed.append(message["content"].get("text", "")),
            )
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(printed).splitlines() == ["False [1.]", "True [1.]", "True", "False [1.]"]
