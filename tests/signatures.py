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

NEXT_USE = "\n"  # An empty line in a log ends one test's calls.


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
        with self._path.open("a") as log:
            log.write(NEXT_USE)

    def undeclared(self):
        """List the calls since the last look that no declaration serves."""
        with self._path.open("rb") as log:
            log.seek(self._read)
            lines = log.read().rpartition(b"\n")[0]
        self._read += len(lines)
        calls = dict.fromkeys(call for call, _ in parse(lines.decode()))
        return [call for call in calls if declared.declared_for(call) is None]


def complaint(calls):
    lines = "".join(f"\n  {call.name}{call.signature}" for call in calls)
    return (
        f"A wheel would have no code for these calls, which are not declared:{lines}\n"
        "Pass the types that are declared, or record these with `nox -s signatures -- TESTS`."
    )


def parse(text):
    for line in filter(None, text.splitlines()):
        name, signature, users = json.loads(line)
        yield Variant(name, from_json(signature)), users


def key_of(variant):
    return variant.name, writable(variant.signature)


def merge(old, uses):
    """Add to the declarations `old` the calls of some uses, each a list of calls and their users.

    Signatures that differ only in what is read-only become one. The tenths that are declared stay,
    since a few tests are a poorer sample than the one that they came from.
    """
    signatures = collections.defaultdict(list)
    for variant in [*old, *(call for use in uses for call, _ in use)]:
        signatures[key_of(variant)].append(variant.signature)
    n_uses, n_calling = collections.Counter(), collections.defaultdict(collections.Counter)
    for use in uses:
        n_uses.update({user for _, users in use for user in users})
        for key, user in {(key_of(call), user) for call, users in use for user in users}:
            n_calling[key][user] += 1
    kept = {key_of(variant): users for variant, users in old.items()}
    merged = {}
    for key, seen in signatures.items():
        tenths = {user: round(10 * n / n_uses[user]) for user, n in n_calling[key].items()}
        users = kept.get(key) or {user: n for user, n in tenths.items() if n}
        merged[Variant(key[0], functools.reduce(join, seen))] = users
    return merged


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
    for variant, users in declarations.items():
        line = json.dumps([*variant, users], sort_keys=True)
        files[f"{declared.package_of(variant.name)}.jsonl"].append(line + "\n")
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
        texts = [text for log in Path(folder).iterdir() for text in log.read_text().split("\n\n")]
    if status and args.afresh:
        sys.exit("The command failed, so the declarations stay as they are.")
    old = {} if args.afresh else declared.declarations()
    merged = merge(old, [list(parse(text)) for text in texts])
    new = {variant: users for variant, users in merged.items() if still_compiles(variant)}
    write(new)
    sys.stdout.write(f"{len(new)} signatures, of which {len(new.keys() - old.keys())} are new\n")
    sys.exit(status)


if __name__ == "__main__":
    main()
