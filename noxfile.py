"""The project's checks and benchmarks. `nox` alone runs the quick ones; `nox -l` lists all."""

import os
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")


def install(session: nox.Session, *groups: str) -> None:
    """Install the checkout and some dependency groups.

    The install is editable, so all sessions share the compile cache beside the sources.
    """
    session.install("-e", ".[cli,dask,plot]", *nox.project.dependency_groups(PROJECT, *groups))


def pytest(session: nox.Session, *options: str, **env: str) -> None:
    """Run the tests on every core: most of their time is compilation, which is serial."""
    install(session, "test")
    # The workers already fill the cores, so an idle thread must sleep and not spin.
    env |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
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


@nox.session(default=False)
def boundscheck(session: nox.Session) -> None:
    """Run the tests with array bounds checked in compiled code."""
    pytest(session, NUMBA_BOUNDSCHECK="1")


@nox.session(default=False)
def published(session: nox.Session) -> None:
    """Check published figures on the data sets in FASTCLF_DATA."""
    if not os.environ.get("FASTCLF_DATA"):
        session.error("Set FASTCLF_DATA to the folder of data sets: see docs/development.md.")
    pytest(session, "-m", "published")


@nox.session(default=False)
def asv(session: nox.Session) -> None:
    """Record time and peak memory of the last commit, or pass the arguments to asv."""
    session.install(*nox.project.dependency_groups(PROJECT, "asv"))
    session.chdir("asv_bench")
    if not (Path.home() / ".asv-machine.json").exists():
        session.run("asv", "machine", "--yes")
    session.run("asv", *(session.posargs or ["run", "--show-stderr", "HEAD^!"]))


@nox.session(default=False)
def peers(session: nox.Session) -> None:
    """Race fastclf against other libraries."""
    install(session, "peers")
    session.run("python", "asv_bench/peers.py", *session.posargs)


@nox.session(default=False)
def budgets(session: nox.Session) -> None:
    """Measure compile time, start-up, latency, memory and thread scaling."""
    install(session)
    session.run("python", "asv_bench/budgets.py", *session.posargs)
