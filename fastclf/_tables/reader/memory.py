"""Refuse a table before it exhausts the memory of the machine, or of the container."""

import contextlib
import functools
import math
import os
from pathlib import Path, PurePosixPath

BYTES_PER_CELL = 48  # Its text, its number, and the copies that a fold makes.
# By a hierarchy's controllers, where it keeps its limit. Those of cgroup v2 are not listed.
_LIMITS = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


@functools.cache
def total_memory(root: Path = Path("/")) -> float:
    """Return the least of the machine's bytes and the limits of the process's control groups."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for mount, name in filter(None, map(_LIMITS.get, controllers.split(","))):
                # A parent's limit holds too, and a container may see its own group as the root.
                for each in (group, *group.parents):
                    with contextlib.suppress(OSError, ValueError):  # No limit is written "max".
                        file = root / "sys/fs/cgroup" / mount / each / name
                        limits.append(int(file.read_text()))
    return min(limits)


def check_memory(name: str, needed: float) -> None:
    """Raise a MemoryError if so many bytes are more than the process may have."""
    if needed > (total := total_memory()):
        raise MemoryError(
            f"{name} is too large for memory: it needs about {needed / 2**30:,.1f} GiB, and the "
            f"limit here is {total / 2**30:,.1f}. Use a sample of its rows, or fewer columns."
        )
