"""The project's checks and benchmarks. `nox` alone runs the quick ones; `nox -l` lists all."""

import argparse
import os
import shutil
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")
PYTHONS = nox.project.python_versions(PROJECT)
SKLEARN_TESTS = [
    "decomposition.tests.test_pca",
    "ensemble.tests.test_bagging",
    "linear_model.tests.test_logistic",
    "linear_model.tests.test_perceptron",
    "metrics.tests.test_classification",
    "metrics.tests.test_common",
    "metrics.tests.test_ranking",
    "metrics.tests.test_score_objects",
    "model_selection.tests.test_classification_threshold",
    "model_selection.tests.test_search",
    "model_selection.tests.test_successive_halving",
    "model_selection.tests.test_validation",
    "neighbors.tests.test_graph",
    "neighbors.tests.test_lof",
    "neighbors.tests.test_neighbors",
    "neighbors.tests.test_neighbors_pipeline",
    "svm.tests",
    "tests.test_calibration",
    "tests.test_discriminant_analysis",
    "tests.test_multiclass",
]
TEST_VARIABLES = {
    # The workers already fill the cores, so an idle thread must sleep and not spin.
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # Many tests start a process, which imports everything.
}


def install(session: nox.Session, *groups: str) -> None:
    """Install the checkout and some dependency groups.

    The install is editable, so all sessions share the compile cache beside the sources.
    """
    session.install("-e", ".[cli,dask,plot]", *nox.project.dependency_groups(PROJECT, *groups))


def pytest(session: nox.Session, *options: str, **env: str) -> None:
    """Run the tests on every core."""
    install(session, "test")
    env |= TEST_VARIABLES
    if not (options or session.posargs):  # Otherwise each of pytest's workers compiles everything.
        session.run("fastclf", "warmup", env=env)
    session.run("pytest", "-n", "auto", "--dist", "worksteal", *options, *session.posargs, env=env)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and banned imports."""
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    """Check the package's type annotations."""
    install(session, "types")
    session.run("mypy", "fastclf")


@nox.session
def layers(session: nox.Session) -> None:
    """Check that each package imports only from the layers below it."""
    install(session, "layers")
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that need no outside data."""
    pytest(session)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into build/docs, and fail on a warning."""
    install(session, "docs")
    session.run("sphinx-build", "--fail-on-warning", "--fresh-env", "--quiet", "docs", "build/docs")


@nox.session(default=False, python=PYTHONS[0], venv_backend="uv")
def lowest(session: nox.Session) -> None:
    """Run the tests on the oldest Python, with the lowest version of each dependency."""
    session.install("--resolution=lowest-direct", "--reinstall", "-e", ".[cli,dask,plot]")
    pytest(session)


@nox.session(default=False, python=PYTHONS[-1])
def newest(session: nox.Session) -> None:
    """Run the tests on the newest Python, with the newest version of each dependency."""
    session.install("--upgrade", "-e", ".[cli,dask,plot]")
    pytest(session)


@nox.session(default=False)
def portability(session: nox.Session) -> None:
    """Compile every estimator for other processors, with no cache, and in several processes."""
    pytest(session, "-m", "portability")


@nox.session(default=False)
def signatures(session: nox.Session) -> None:
    """Run the tests, and declare the signatures that they need. With --afresh, only those."""
    install(session, "test")
    afresh = [word for word in session.posargs if word == "--afresh"]
    chosen = [word for word in session.posargs if word not in afresh]
    tests = ["pytest", "-n", "auto", "--dist", "worksteal", "--no-declared-only", *chosen]
    recorder = "python", "-m", "tests.signatures"
    session.run(*recorder, *afresh, *tests, env=TEST_VARIABLES)
    if not chosen:
        session.run(*recorder, "python", "-m", "tests.typical_uses", env=TEST_VARIABLES)


@nox.session(default=False)
def wheel(session: nox.Session) -> None:
    """Build a wheel with machine code into dist/, and check that nothing compiles with it."""
    install(session, "test")
    # Built in this environment, so that the code is for the Numba that it is checked with.
    hook = {"HATCH_BUILD_HOOK_ENABLE_CUSTOM": "1"}
    session.run("python", "-m", "hatchling", "build", "--target=wheel", env=hook)
    built = max(Path("dist").glob("*.whl"), key=lambda path: path.stat().st_mtime)
    session.run("pytest", "-m", "wheel", env={"FASTCLF_WHEEL": str(built.resolve())})


@nox.session(default=False, python=PYTHONS[0])
def arm(session: nox.Session) -> None:
    """Compile and run every estimator on Debian's Arm Python, under qemu-user."""
    if not (shutil.which("qemu-aarch64") and shutil.which("mmdebstrap")):
        session.error("This needs Debian's packages qemu-user and mmdebstrap.")
    install(session, "test")
    root = session.cache_dir.resolve() / "arm"
    if not (root / "usr/bin/python3").exists():
        system = ["--variant=extract", "--architectures=arm64", "--include=python3,libstdc++6"]
        session.run("mmdebstrap", *system, "bookworm", str(root), external=True)
    session.install("pip")
    wheels = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_27", "_2_28")]
    target = f"--target={root}/usr/lib/python3/dist-packages"
    needs = PROJECT["project"]["dependencies"]
    session.run(
        "pip", "install", "--quiet", "--upgrade", "--only-binary=:all:", *wheels, target, *needs
    )
    session.run("pytest", "-m", "arm", *session.posargs, env={"FASTCLF_ARM_ROOT": str(root)})


@nox.session(default=False)
def boundscheck(session: nox.Session) -> None:
    """Run the tests with array bounds checked in compiled code."""
    # The checks make every loop several times slower, so the limit on Ctrl-C does not apply.
    pytest(session, "--ignore=tests/reliability/test_interrupt.py", NUMBA_BOUNDSCHECK="1")


@nox.session(default=False)
def published(session: nox.Session) -> None:
    """Check published figures on the data sets in FASTCLF_DATA."""
    if not os.environ.get("FASTCLF_DATA"):
        session.error("Set FASTCLF_DATA to the folder of data sets: see docs/development.md.")
    pytest(session, "-m", "published")


@nox.session(default=False)
def sklearn_tests(session: nox.Session) -> None:
    """Run scikit-learn's tests under the patch. Arguments name other modules, or go to pytest."""
    install(session, "compatibility")
    env = {"PYTHONPATH": str(Path("tests/compatibility").resolve()), "SCIPY_ARRAY_API": "1"}
    named = any(argument.startswith("sklearn") for argument in session.posargs)
    modules = [] if named else [f"sklearn.{module}" for module in SKLEARN_TESTS]
    session.chdir(session.create_tmp())
    # This folder as the root and no file of settings: the project's own do not apply.
    options = ["-q", "-c", os.devnull, "--rootdir=.", "-p", "sort_failures", "--pyargs"]
    session.run("fastclf", "run", "-m", "pytest", *options, *modules, *session.posargs, env=env)


@nox.session(default=False)
def sklearn_gallery(session: nox.Session) -> None:
    """Run scikit-learn's examples under the patch. Arguments pick some by a part of their path."""
    install(session, "compatibility")
    show = "import sklearn; print(sklearn.__version__)"
    version = str(session.run("python", "-c", show, silent=True)).strip()
    archive = Path(session.create_tmp(), f"scikit_learn-{version}.tar.gz")
    if not archive.exists():  # pip would compile all of it, only to read its metadata.
        session.run(
            "unearth", "--no-binary", "--download", archive.parent, f"scikit-learn=={version}"
        )
    session.run("python", "tests/compatibility/gallery.py", archive, *session.posargs)


def enter_asv(session: nox.Session) -> None:
    """Install asv, go to its folder, and describe this machine to it once."""
    session.install(*nox.project.dependency_groups(PROJECT, "asv"))
    session.chdir("asv_bench")
    if not (Path.home() / ".asv-machine.json").exists():
        session.run("asv", "machine", "--yes")


@nox.session(default=False)
def asv(session: nox.Session) -> None:
    """Benchmark recent commits and build the dashboard. Other arguments go to `asv run`."""
    parser = argparse.ArgumentParser("nox -s asv --", allow_abbrev=False)
    parser.add_argument("--commits", type=int, default=5, help="how many, back from HEAD")
    args, options = parser.parse_known_args(session.posargs)
    enter_asv(session)
    recent = f"--max-count={args.commits} HEAD"
    # 2 means that a benchmark failed, as it must on a commit that predates its subject.
    run = ["asv", "run", "--show-stderr", "--skip-existing-successful", *options, "--", recent]
    session.run(*run, success_codes=[0, 2])
    session.run("asv", "publish")
    session.log("To view it: python -m http.server -b 127.0.0.1 -d asv_bench/.asv/html")


@nox.session(default=False)
def regressions(session: nox.Session) -> None:
    """Compare two commits, and fail if the second is worse. Other arguments go to asv."""
    parser = argparse.ArgumentParser("nox -s regressions --", allow_abbrev=False)
    parser.add_argument("--base", default="HEAD~1")
    parser.add_argument("--head", default="HEAD")
    args, options = parser.parse_known_args(session.posargs)
    enter_asv(session)
    session.run(
        "asv", "continuous", "--show-stderr", "--factor=1.2", *options, args.base, args.head
    )


@nox.session(default=False)
def peers(session: nox.Session) -> None:
    """Race fastclf against other libraries."""
    install(session, "peers")
    session.run("python", "asv_bench/peers.py", *session.posargs)


@nox.session(default=False)
def scripts(session: nox.Session) -> None:
    """Race whole scripts under scikit-learn, oneDAL and `fastclf run`."""
    install(session, "peers")
    session.run("python", "asv_bench/whole_scripts.py", *session.posargs)


@nox.session(default=False)
def budgets(session: nox.Session) -> None:
    """Measure compile time, start-up, latency, memory and thread scaling."""
    install(session)
    session.run("python", "asv_bench/budgets.py", *session.posargs)


@nox.session(default=False)
def sweep(session: nox.Session) -> None:
    """Look for a setting in which scikit-learn is faster or smaller, or gives another answer."""
    install(session)
    session.run("fastclf", "warmup")
    session.chdir("asv_bench")
    session.run("python", "-m", "sweep", *session.posargs)


@nox.session(default=False)
def large(session: nox.Session) -> None:
    """Check the time, memory and accuracy of large kernel SVMs against their targets."""
    install(session, *["peers"] * ("--onedal" in session.posargs))
    session.run("python", "asv_bench/large.py", *session.posargs)
