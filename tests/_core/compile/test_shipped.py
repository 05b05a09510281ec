"""A wheel with machine code, built by the real hook from the small package."""

import shutil
import zipfile

import pytest

from fastclf._core.compile import levels
from tests._core.compile.small_package import FIT_AND_PREDICT, WRITE_NOWHERE

BUILD = """
    import os
    from hatchling.build import build_wheel

    os.chdir({folder!r})
    print(build_wheel("dist"))
"""


@pytest.fixture
def build(package, declarations, run, pytestconfig):
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(pytestconfig.rootpath / name, package.parent)
    shutil.copytree(pytestconfig.rootpath / ".ci", package.parent / ".ci")

    def build(**variables):
        name = run(BUILD.format(folder=str(package.parent)), **variables).splitlines()[-1]
        return package.parent / "dist" / name

    return build


def test_an_ordinary_build_compiles_nothing(build):
    wheel = build()
    assert wheel.name.endswith("py3-none-any.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "fastclf/_core/compile/declarations/models.jsonl" in names
    assert not [name for name in names if name.endswith(".code")]


@pytest.mark.skipif(levels.LEVEL not in levels.SHIPPED, reason="no wheel serves this processor")
def test_shipped_code_runs_only_where_it_fits(build, run, tmp_path, subtests):
    wheel, site = build(HATCH_BUILD_HOOK_ENABLE_CUSTOM=1), tmp_path / "site"
    assert "none-any" not in wheel.name

    def run_installed(change=lambda: None, **variables):
        shutil.rmtree(site, ignore_errors=True)
        shutil.unpack_archive(wheel, site, "zip")
        change()
        script = WRITE_NOWHERE + FIT_AND_PREDICT + "    print('numba' in sys.modules)"
        return run(script, PYTHONPATH=site, NUMBA_NUM_THREADS=1, **variables).split()

    def damage():
        for entry in site.glob("fastclf/_machine_code/*.last.*"):
            entry.write_bytes(entry.read_bytes()[:-1])

    def edit():
        loops = site / "fastclf/models/_loops.py"
        loops.write_text(loops.read_text().replace("[-1]", "[+1]"))

    def upgrade_numba():
        (site / "numba-9.dist-info").mkdir()
        (site / "numba-9.dist-info/METADATA").write_text("Name: numba\nVersion: 9\n")

    assert run_installed() == ["0.0", "2.0", "False"]
    shipped = sorted(path.suffixes[-2][1:] for path in site.glob("fastclf/_machine_code/*"))
    assert shipped == sorted(2 * [level.name for level in levels.SHIPPED])
    for change, last in [(damage, "2.0"), (edit, "1.0"), (upgrade_numba, "2.0")]:
        with subtests.test(change.__name__):
            assert run_installed(change) == ["compiled", "0.0", last, "True"]
    if levels.LEVELS[0] not in levels.SHIPPED:
        assert run_installed(NUMBA_CPU_NAME="generic") == ["compiled", "0.0", "2.0", "True"]
