import os

import pytest

from fastclf._tables.reader.memory import total_memory

pytestmark = pytest.mark.skipif(not hasattr(os, "sysconf"), reason="needs the machine's memory")


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": "5000\n"}, 5000),
        ("0::/a/b", {"a/b/memory.max": "max\n", "a/memory.max": "4000\n"}, 4000),
        ("0::/", {"memory.max": "max\n"}, None),
        ("5:cpu,cpuacct:/d\n4:memory:/docker/d", {"memory/memory.limit_in_bytes": "3000\n"}, 3000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712\n"}, None),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, files, limit):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert total_memory(tmp_path) == (limit or machine)
