"""Check and record the signatures that the package calls its entry points with.

``python -m tests.signatures COMMAND...`` runs a command, and declares the signatures that it used.
It drops the declarations that no longer compile, or with ``--afresh``, all that it did not use.
"""

import argparse
import collections
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from fastclf._core.compile import cache, declared
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.first_call import compile_here
from fastclf._core.compile.jit import entry_points
from fastclf._core.compile.signatures import find_class, from_json, join, parts, writable


class CallLog:
    """The calls of this process and of its children, test by test."""

    def __init__(self, folder):
        # Under the recorder, each process that runs tests keeps a log beside the recorder's.
        outer = os.environ.get(declared.LOG_VARIABLE)
        self._path = (Path(outer).parent if outer else folder) / f"calls-{os.getpid()}"
        self._path.touch()
        self._read = 0
        os.environ[declared.LOG_VARIABLE] = str(self._path)

    def begin(self):
        """Make the next call of each signature a first call, which is logged."""
        for entry_point in entry_points.values():
            entry_point.variants = []

    def new_calls(self):
        """Return the calls since the last look, each with its callers."""
        with self._path.open("rb") as log:
            log.seek(self._read)
            lines, end, _ = log.read().rpartition(b"\n")
        self._read += len(lines + end)
        return dict(parse(lines.decode()))

    def undeclared(self):
        """List the calls since the last look that no declaration serves."""
        return [call for call in self.new_calls() if declared.declared_for(call) is None]


def complaint(calls):
    lines = "".join(f"\n  {call.name}{call.signature}" for call in calls)
    return (
        f"A wheel would have no code for these calls, which are not declared:{lines}\n"
        "Pass the types that are declared, or record these with `nox -s signatures -- TESTS`."
    )


def parse(text):
    for name, signature, callers in map(json.loads, text.splitlines()):
        yield Variant(name, from_json(signature)), callers


def merge(variants):
    """Make one of the variants that differ only in what is read-only."""
    alike = collections.defaultdict(list)
    for name, signature in variants:
        alike[name, writable(signature)].append(signature)
    return [Variant(name, functools.reduce(join, seen)) for (name, _), seen in alike.items()]


def fits_the_source(variant):
    """Say whether a call can have this signature. One that lacks a tuple's last field compiles."""
    try:
        entry_point, whole = variant.entry_point(), ("tuple", *variant.signature)
        named = [part for part in parts(whole) if isinstance(part, tuple) and part[0] != "tuple"]
        lengths = [len(find_class(part[0])._fields) == len(part) - 1 for part in named]
    except (ImportError, AttributeError, KeyError):
        return False
    n_parameters = entry_point.py_func.__code__.co_argcount - entry_point.is_loop
    return all(lengths) and len(variant.signature) == n_parameters


def still_compiles(variant):
    if not fits_the_source(variant):
        sys.stderr.write(f"dropped {variant.name}: its parameters have changed\n")
        return False
    try:
        entry_point, signature = variant.entry_point(), variant.signature
        code = cache.find(entry_point, signature) or compile_here(entry_point, signature)[0]
    except Exception as error:  # noqa: BLE001
        sys.stderr.write(f"dropped {variant.name}: {type(error).__name__}\n")
        return False
    if code.imports:
        sys.stderr.write(f"{variant.name} will import Numba, for {', '.join(code.imports)}\n")
    return True


def write(declarations):
    files = collections.defaultdict(list)
    for variant in declarations:
        files[f"{declared.package_of(variant.name)}.jsonl"].append(json.dumps(variant) + "\n")
    for path in declared.FOLDER.glob("*.jsonl"):
        path.unlink()
    for name, lines in files.items():
        (declared.FOLDER / name).write_text("".join(sorted(lines)), newline="\n")


def main():
    parser = argparse.ArgumentParser("python -m tests.signatures", description=__doc__)
    parser.add_argument("--afresh", action="store_true", help="forget what is declared")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        variables = {declared.LOG_VARIABLE: str(Path(folder, "calls"))}
        status = subprocess.call(args.command, env=os.environ | variables) if args.command else 0
        calls = {call for log in Path(folder).iterdir() for call, _ in parse(log.read_text())}
    if status and args.afresh:
        sys.exit("The command failed, so the declarations stay as they are.")
    old = [] if args.afresh else declared.declarations()
    new = set(filter(still_compiles, merge([*old, *calls])))
    write(new)
    sys.stdout.write(f"{len(new)} signatures, of which {len(new - set(old))} are new\n")
    sys.exit(status)


if __name__ == "__main__":
    main()
