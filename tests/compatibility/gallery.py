"""Run the examples of scikit-learn's gallery under `fastclf run`. Each must finish."""

import argparse
import ast
import os
import re
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

from fastclf._interop import names

DOWNLOADS = re.compile(r"\bfetch_\w+|urlopen|urlretrieve|scipy\.datasets|pooch")
LIMIT_S = 900


def uses_our_names(source: str) -> bool:
    """Say whether a script imports or mentions a name that the patch replaces."""
    ours = {name for package in names.packages() for name in names.own_names(package)}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("sklearn"):
            if ours & {alias.name for alias in node.names}:
                return True
        elif isinstance(node, ast.Attribute) and node.attr in ours:
            return True
    return False


def run(script: Path) -> str | None:
    """Run one example. Return what went wrong, if anything did."""
    command = [sys.executable, "-m", "fastclf", "run", script.name]
    # plotly would open a browser.
    env = os.environ | {"MPLBACKEND": "agg", "PLOTLY_RENDERER": "json"}
    streams: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=script.parent, env=env, text=True, process_group=0, **streams
    ) as child:
        try:
            errors = child.communicate(timeout=LIMIT_S)[1]
        except subprocess.TimeoutExpired:
            return f"It took over {LIMIT_S} s."
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)  # With its workers.
    return (
        "\n".join([*errors.splitlines()[-15:], f"Status {child.returncode}"])
        if child.returncode
        else None
    )


def main() -> int:
    """Run the chosen examples, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="scikit-learn's source distribution")
    parser.add_argument("words", nargs="*", help="run only the examples whose path has one")
    args, failed, count = parser.parse_args(), [], 0
    with tempfile.TemporaryDirectory() as folder, tarfile.open(args.archive) as archive:
        members = [member for member in archive if Path(member.name).parts[1:2] == ("examples",)]
        archive.extractall(folder, members, filter="data")
        for script in sorted(Path(folder).glob("*/examples/**/plot_*.py")):
            source, name = script.read_text(encoding="utf-8"), "/".join(script.parts[-2:])
            chosen = any(word in name for word in args.words or [""])
            if not chosen or DOWNLOADS.search(source) or not uses_our_names(source):
                continue
            started, problem = time.perf_counter(), run(script)
            print(f"{time.perf_counter() - started:6.1f} s  {name}", flush=True)
            count += 1
            if problem:
                failed.append(name)
                print(problem, flush=True)
    print(f"{count - len(failed)} of {count} examples finished.", *failed, sep="\n")
    return int(bool(failed) or not count)


if __name__ == "__main__":
    sys.exit(main())
