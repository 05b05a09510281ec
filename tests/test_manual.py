"""The examples in the README, the manual and the docstrings run, and the reference is complete."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

from tests._interop.models import import_skl2onnx

ROOT = Path(__file__).parents[1]
# A fragment that cannot run alone follows a line `<!-- not run: REASON -->`.
EXAMPLE = re.compile(
    r"(?P<excuse><!-- not run: .+ -->\n+)?^```python\n(?P<code>(?s:.*?))^```", re.M
)


def script_of(page):
    """Join a page's examples, each on its own line numbers, so that a traceback points to it."""
    text, script = page.read_text(encoding="utf-8"), ""
    for example in EXAMPLE.finditer(text):
        if not example["excuse"]:
            gap = text.count("\n", 0, example.start("code")) - script.count("\n")
            script += "\n" * gap + example["code"]
    return script


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if script_of(page)]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("fastclf/**/*.py"))
    if b">>> " in path.read_bytes()
]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order_without_warnings(page, run_python):
    script = script_of(page)
    if "skl2onnx" in script:
        import_skl2onnx()
    if "Client(" in script:  # A cluster would stay as the default of every later test.
        run_python(script)
    else:
        exec(compile(script, page, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_print_what_they_show(module):
    module, runner = importlib.import_module(module), doctest.DocTestRunner()
    package = ".".join(module.__name__.split(".")[:2])  # Public names carry their package's path.
    for name, value in vars(module).items():
        if getattr(value, "__module__", None) in (module.__name__, package):
            for test in doctest.DocTestFinder().find(value, name, False, vars(module)):
                runner.run(test)
    outcome = runner.summarize()
    assert outcome.attempted
    assert not outcome.failed


def test_every_package_with_public_names_has_a_reference_page():
    markers = ROOT.glob("fastclf/[a-z]*/__init__.py")
    public = {path.parent.name for path in markers if b"__all__" in path.read_bytes()}
    assert public == set(re.findall(r"fastclf\.(\w+)", (ROOT / "docs/api.md").read_text()))
