"""A pytest plugin that sorts the failures of scikit-learn's own tests under the patch.

A failure of a permitted kind counts as expected. Any other fails the run.
"""

import collections
import re
import tomllib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).parent
#: The kinds that show in the text of the failure.
PATTERNS = {
    "the wording of a message": r"Regex pattern did not match",
    "a private attribute": r"has no attribute '_[^_]",
    "a check of what we accept": r"^DID NOT (RAISE (?!.*AssertionError)|WARN)",
}
LISTED = tomllib.loads((HERE / "failures.toml").read_text(encoding="utf-8"))
NUMERICAL = "a numerical difference"

counts: collections.Counter[str] = collections.Counter()


def pytest_configure(config: pytest.Config) -> None:
    """Refuse to run without the patch, or with a difference that the manual does not give."""
    from sklearn.svm import SVC

    if not hasattr(SVC, "_replaced"):
        raise pytest.UsageError("Start pytest with `fastclf run -m pytest`.")
    page = " ".join((HERE.parents[1] / "docs/differences.md").read_text(encoding="utf-8").split())
    if absent := [quote for quote in LISTED[NUMERICAL].values() if quote not in page]:
        raise pytest.UsageError(f"docs/differences.md does not say: {absent}")


def kind_of(test: str, error: BaseException) -> str | None:
    """Name the permitted kind of a failure, if it is of one."""
    shown = (kind for kind, pattern in PATTERNS.items() if re.search(pattern, str(error)))
    listed = (kind for kind, tests in LISTED.items() if test in tests)
    return next(shown, None) or (
        next(listed, None) if isinstance(error, AssertionError | pytest.fail.Exception) else None
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, Any]:
    """Turn a failure of a permitted kind into an expected one."""
    report = yield
    if report.failed and call.excinfo and call.when == "call":
        kind = kind_of(getattr(item, "originalname", item.name), call.excinfo.value)
        counts[kind or "any other cause"] += 1
        if kind:
            report.outcome, report.wasxfail = "skipped", kind
    return report


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Print how many failed for each cause."""
    terminalreporter.section("failures by cause")
    for kind in (*PATTERNS, NUMERICAL, "any other cause"):
        terminalreporter.line(f"{counts[kind]:6}  {kind}")
