"""How the numbers are stored, and how large they are, does not change an answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import linear_model

from tests.reliability.estimators import CASES, answers, assert_agree, assert_identical


def strided(X, _):
    return np.repeat(np.repeat(X[::-1], 2, axis=0), 3, axis=1)[::-2, ::3]


def read_only(X, _):
    return np.frombuffer(X.tobytes()).reshape(X.shape)


def unaligned(X, _):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def memory_mapped(X, folder):
    np.save(path := folder / f"{len(X)}.npy", X)
    return np.load(path, mmap_mode="r")


def data_frame(X, _):
    table = pd.DataFrame(X, index=np.arange(len(X))[::-1]).add_prefix("x")
    return table.astype({"x0": "int8", "x1": "float32", "x2": "Int64"})


def with_read_only_arrays(model):
    """Copy a model as Dask sends it, or as joblib maps it into memory."""
    buffers = []
    text = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(text, buffers=[bytes(buffer.raw()) for buffer in buffers])


FORMS = {
    "float32": lambda X, _: X.astype(np.float32),
    "int64": lambda X, _: X.astype(np.int64),
    "uint8": lambda X, _: X.astype(np.uint8),
    "big_endian": lambda X, _: X.astype(">f8"),
    "fortran": lambda X, _: np.asfortranarray(X),
} | {form.__name__: form for form in (strided, read_only, unaligned, memory_mapped, data_frame)}


@pytest.mark.parametrize("name", CASES)
def test_every_form_of_input_gives_the_same_bits(name, tmp_path, subtests):
    case = CASES[name]
    X, y, queries = case.data()
    expected = answers(model := case.fit(X, y), queries)
    assert_identical(answers(with_read_only_arrays(model), queries), expected)
    for used, fresh in zip((X, y, queries), case.data(), strict=True):
        assert_array_equal(used, fresh, "The caller's arrays were changed.")
    targets = {
        "data_frame": pd.Series(y, index=np.arange(len(y))[::-1]),
        "strided": np.repeat(y, 2)[::2],
        "read_only": np.frombuffer(y.tobytes(), y.dtype),
        "uint8": y.astype(np.uint8),
        "big_endian": y.astype(y.dtype.newbyteorder()),
    }
    for label, form in FORMS.items():
        with subtests.test(label):
            model = case.fit(form(X, tmp_path), targets.get(label, y))
            assert_identical(answers(model, form(queries, tmp_path)), expected)


@pytest.mark.parametrize("name", CASES)
def test_booleans_count_as_zero_and_one(name):
    case = CASES[name]
    X, y, queries = case.data()
    X, queries = X > 16, queries > 16
    expected = answers(case.fit(X.astype(float), y), queries.astype(float))
    assert_identical(answers(case.fit(X, y), queries), expected)


# Each keeps the rows exact in float64, and makes them infinite, zero or all equal in float32.
MOVES = {"huge": (2.0**200, 0), "tiny": (2.0**-200, 0), "timestamps": (1, 2.0**31)}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("name", [name for name in CASES if name != "Perceptron"])
def test_data_beyond_float32_gives_the_answer_of_the_same_problem_within_it(name, move):
    case, (scale, shift) = CASES[name], MOVES[move]
    X, y, queries = case.data()
    # A linear model's penalty is in the data's units.
    same_problem = (
        {"C": scale**-2} if name in ("LinearSVC", "LinearSVR", "LogisticRegression") else {}
    )
    if name == "LogisticRegressionCV":
        same_problem = {"Cs": np.divide(case.estimator.Cs, scale**2)}
    if name.startswith("Radius"):
        same_problem = {"radius": case.estimator.radius * scale}
    if name == "LocalOutlierFactor" and move == "tiny":
        pytest.skip("scikit-learn's definition adds 1e-10 to every mean distance")
    found = answers(case.fit(X * scale + shift, y, **same_problem), queries * scale + shift)
    for length in {"distances", "transform" if name == "PCA" else None} & found.keys():
        found[length] /= scale
    if name == "QuadraticDiscriminantAnalysis":  # Its scores are logarithms of densities.
        found["decision_function"] += X.shape[1] * np.log(scale)
    # A mean near 2**31 is rounded by 2e-7, even in float64.
    assert_agree(found, case.run(), max(case.slack, 1e-6 if shift else 0))


@pytest.mark.parametrize("move", MOVES)
def test_the_perceptron_beyond_float32_follows_a_float64_reference(move):
    # Its path depends on the origin and the unit, so no problem within float32 is the same.
    case, (scale, shift) = CASES["Perceptron"], MOVES[move]
    X, y, _ = case.data()
    X = X * scale + shift
    reference = linear_model.Perceptron(max_iter=5, tol=None, shuffle=False).fit(X, y)
    assert_array_equal(case.fit(X, y, shuffle=False).coef_, reference.coef_)


@pytest.mark.parametrize(
    "name", [name for name in CASES if name.startswith(("SV", "Kernel")) or "Neighbor" in name]
)
def test_two_groups_too_far_apart_for_any_centring(name):
    # A Gaussian kernel and a search for neighbours see nothing across either gap.
    case = CASES[name]
    X, y, queries = case.data()
    width = {"gamma": 1 / (X.shape[1] * X.var())} if hasattr(case.estimator, "gamma") else {}

    def split_by(gap):
        rows, others = (A + gap * (np.arange(len(A)) % 2)[:, None] for A in (X, queries))
        return answers(case.fit(rows, y, **width), others)

    assert_agree(split_by(2.0**31), split_by(64.0), case.slack)


# Far from every row, a mean over the radius is NaN, with a warning.
@pytest.mark.parametrize("name", [name for name in CASES if name != "RadiusNeighborsRegressor"])
def test_a_query_beyond_float32_leaves_the_others_alone(name):
    case = CASES[name]
    X, y, queries = case.data()
    model = case.fit(X, y)
    found = answers(model, np.vstack([np.full(X.shape[1], 1e60), queries]))
    assert all(np.isfinite(values[0]).all() for values in found.values())
    assert_agree({method: values[1:] for method, values in found.items()}, answers(model, queries))
