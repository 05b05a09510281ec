"""Mutated files either give a ValueError, or a model that is safe to use.

FASTCLF_FUZZ_SECONDS lengthens the run, shared among the three tests, and FASTCLF_FUZZ_SEED picks
other mutations. With NUMBA_BOUNDSCHECK=1, a read out of bounds fails it as an IndexError. With
pytest's -s, each test says how many files it tried.
"""

import contextlib
import copy
import io
import itertools
import os
import random
import struct
import sys
import time
import tracemalloc
import zlib

import numpy as np
import pytest
from scipy import sparse

from fastclf.io import load, read_libsvm_model, write_libsvm_model
from fastclf.io._format.container import FileContents, read_contents, write_contents
from fastclf.io._format.kinds import KINDS
from tests.io.models import METHODS, RECIPES, SAVED, queries

pytestmark = pytest.mark.filterwarnings("ignore")  # Absurd values overflow, as they may.

ROUNDS = 1000
MOST_BYTES = 2_000_000  # The files have a few thousand.
INTEGERS = [-(2**63), -2, -1, 0, 1, 2, 3, 4, 17, 18, 255, 10**6, 2**31 - 1, 2**31, 2**63 - 1]
FLOATS = [0.0, -1.0, 0.5, 1e-320, 1e154, 1e308, -1e308, np.inf, np.nan]
NAMES = [
    "",
    "linear",
    "poly",
    "precomputed",
    "cosine",
    "canberra",
    "mahalanobis",
    "ovo",
    "<U0",
    "|O",
]
VALUES = [*INTEGERS, *FLOATS[:-2], *NAMES, *KINDS, 10**30, None, True, [], [[]], {"float": "nan"}]
WORDS = [str(word).encode() for word in [*INTEGERS, *FLOATS, *NAMES, "nu_svr", "SV", "rho", ":"]]


def rounds():
    """Yield a generator for each round. A round depends only on the seed and on its number."""
    seed = os.environ.get("FASTCLF_FUZZ_SEED", "0")
    deadline = time.monotonic() + float(os.environ.get("FASTCLF_FUZZ_SECONDS", "0")) / 3
    for number in itertools.count():
        if number >= ROUNDS and time.monotonic() > deadline:
            return
        yield f"{seed}/{number}", random.Random(f"{seed}/{number}")


def mutate_bytes(data, chance):
    at, span = chance.randrange(len(data) + 1), chance.choice([1, 1, 1, 2, 8, 100])
    other = chance.randrange(len(data) + 1)
    patches = [chance.randbytes(span), b"\xff" * span, b"9" * span, data[other : other + span]]
    resume = at + chance.choice([span, span, span, span, 0, 2 * span, len(data)])
    return data[:at] + chance.choice(patches) + data[resume:]


def mutate_array(array, chance):
    move, array = chance.randrange(6), array.copy()
    if move == 0:
        return array.astype(chance.choice(["?", "u1", "i4", "u8", "f2", "f8", "U3"]))
    if move == 1:
        sides = np.minimum(array.shape, 10_000)  # An earlier move may have left 0 x 2**31.
        shape = [max(0, side + chance.choice([-1, 0, 1, -side])) for side in sides]
        return np.resize(array, shape)
    if move == 2:
        return chance.choice(
            [array.T, array.ravel(), array.reshape(1, -1), np.empty((0, 2**31 - 1))]
        )
    where = slice(None) if move == 3 else chance.randrange(array.size)
    array.flat[where] = np.array(
        chance.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)
    ).astype(array.dtype)
    return array


def places(node):
    """Yield each container in a tree with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def mutate_contents(contents, chance):
    tree, arrays = contents
    every = list(places(tree))
    (parent, key), (other, other_key), move = *chance.choices(every, k=2), chance.randrange(11)
    if move < 4:
        number = chance.randrange(len(arrays))
        with contextlib.suppress(ValueError):  # An empty array has no item, and text no number.
            arrays[number] = mutate_array(arrays[number], chance)
    elif move == 4 and parent is not tree:
        del parent[key]
    elif move == 5:
        parent[key], other[other_key] = copy.deepcopy((other[other_key], parent[key]))
    elif move == 10:  # Change a size everywhere, so that the parts still agree.
        old, new = chance.choice([3, 4, 18]), chance.choice(INTEGERS)
        for node, place in every:
            if place != "array" and node[place] == old:
                node[place] = new
    elif type(parent[key]) is int and move < 8:
        parent[key] += chance.choice([-1, 1])
    else:
        parent[key] = copy.deepcopy(chance.choice(VALUES))


def mutate_text(text, chance):
    lines = [line.split(b" ") for line in text.split(b"\n")]
    line, move = chance.choice(lines[: chance.choice([11, None])]), chance.randrange(6)
    at = chance.randrange(len(line))
    if move == 0:
        return mutate_bytes(text, chance)
    if move == 1:
        lines.remove(line) if chance.random() < 0.5 else lines.insert(lines.index(line), line)
    elif move == 2:
        chance.shuffle(line)
    else:
        parts = line[at].split(b":")
        parts[chance.randrange(len(parts))] = chance.choice(WORDS)
        line[at] = b":".join(parts)
    return b"\n".join(b" ".join(line) for line in lines)


def use(model, rows, refusals=ValueError):
    for method in (name for name in METHODS if hasattr(model, name)):
        with contextlib.suppress(refusals):
            getattr(model, method)(rows)
    if hasattr(model, "partial_fit"):
        with contextlib.suppress(refusals):
            model.partial_fit(rows, np.resize(getattr(model, "classes_", 0), rows.shape[0]))


def use_at_its_own_width(model):
    """A model whose width was changed refuses the usual rows, before they reach compiled code."""
    if (width := getattr(model, "n_features_in_", 0)) and width <= 1000:
        rows = np.cos(np.arange(3 * width)).reshape(3, width).clip(min=0)
        use(model, rows)
        use(model, sparse.csr_array(rows), (ValueError, TypeError))


@pytest.fixture
def attempt(tmp_path):
    """Read some bytes and use the model, if there is one. Say whether there was."""
    loaded = []

    def read_within_memory(reader, path):
        tracemalloc.start()
        try:
            return reader(path)
        except ValueError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()  # noqa: PT017, PT018
            return None
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < MOST_BYTES

    def run(reader, data, rows, label):
        (path := tmp_path / "mutated").write_bytes(data)
        try:
            model = read_within_memory(reader, path)
            use(model, rows)
            use_at_its_own_width(model)
        except Exception as error:
            error.add_note(f"Round {label}; the file is {path}.")
            raise
        loaded.append(model is not None)
        return loaded[-1]

    yield run
    sys.stdout.write(f" {len(loaded):,} files, of which {sum(loaded):,} loaded\n")


@pytest.fixture(scope="module")
def files():
    for name in RECIPES:
        load(SAVED / f"{name}.fastclf")  # Imports must not count as a reader's memory.
    return {name: (SAVED / f"{name}.fastclf").read_bytes() for name in RECIPES}


def test_mutated_bytes(files, attempt):
    outcomes = set()
    for label, chance in rounds():
        name = chance.choice(list(files))
        data = mutate_bytes(files[name], chance)
        if chance.random() < 0.9:  # A wrong checksum would stop nearly all at the door.
            data = data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))
        outcomes.add(attempt(load, data, queries(name), label))
    assert outcomes == {False, True}


def test_mutated_fields_in_a_well_formed_file(files, attempt):
    outcomes = set()
    for label, chance in rounds():
        name = chance.choice(list(files))
        contents, file = read_contents(io.BytesIO(files[name])), io.BytesIO()
        for _ in range(chance.choice([1, 1, 2, 4])):
            mutate_contents(contents, chance)
        write_contents(file, FileContents(*contents))
        outcomes.add(attempt(load, file.getvalue(), queries(name), label))
    assert outcomes == {False, True}


def test_mutated_libsvm_files(attempt, tmp_path):
    texts, outcomes = {}, set()
    for name in (name for name in RECIPES if name.startswith("sv")):
        model = load(SAVED / f"{name}.fastclf")
        model.classes_ = np.arange(len(model.n_support_))[::-1]  # Unsorted, as LIBSVM's may be.
        write_libsvm_model(model, tmp_path / name)
        read_libsvm_model(tmp_path / name)
        texts[name] = (tmp_path / name).read_bytes()
    for label, chance in rounds():
        name = chance.choice(list(texts))
        text = texts[name]
        for _ in range(chance.choice([1, 1, 2, 4])):
            text = mutate_text(text, chance)
        outcomes.add(attempt(read_libsvm_model, text, queries(name), label))
    assert outcomes == {False, True}
