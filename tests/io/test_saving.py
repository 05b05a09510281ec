"""Saving and loading: round trips, and what is refused."""

import dataclasses
import importlib
import json
import os
import pickle
import pkgutil
import stat
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastclf
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.ensemble import BaggingClassifier
from fastclf.io import load, save
from fastclf.io._format.container import FileContents, read_contents, write_contents
from fastclf.model_selection import GridSearchCV
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC
from tests.io.models import QUERIES, RECIPES, SAVED, X, Y, answers, fitted, queries


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastclf"


@pytest.fixture
def reload(path):
    def round_trip(model):
        save(model, path)
        return load(path)

    return round_trip


def assert_same(loaded, original):
    if isinstance(original, BaseEstimator):
        assert type(loaded) is type(original)
        assert_same(loaded.__getstate__(), original.__getstate__())
    elif dataclasses.is_dataclass(original):
        assert_same(vars(loaded), vars(original))
    elif isinstance(original, dict):
        assert loaded.keys() == original.keys()
        assert_same([loaded[key] for key in original], list(original.values()))
    elif isinstance(original, list | tuple):
        for pair in zip(loaded, original, strict=True):
            assert_same(*pair)
    elif sparse.issparse(original):
        assert type(loaded) is type(original)
        assert_same(loaded.toarray(), original.toarray())
    else:
        assert_array_equal(loaded, original, strict=True)


@pytest.mark.parametrize("name", RECIPES)
def test_a_loaded_model_gives_the_same_bits(reload, name):
    assert answers(reload(fitted(name)), queries(name)) == answers(fitted(name), queries(name))


@pytest.mark.parametrize("name", [name for name in RECIPES if not name.startswith("bagged")])
def test_every_attribute_is_restored(reload, name):
    assert_same(reload(fitted(name)), fitted(name))


def test_every_estimator_has_a_saved_file():
    packages = {
        "svm",
        "neighbors",
        "linear_model",
        "discriminant_analysis",
        "decomposition",
        "ensemble",
        "calibration",
    }
    packages &= {module.name for module in pkgutil.iter_modules(fastclf.__path__)}
    modules = [importlib.import_module(f"fastclf.{package}") for package in packages]
    public = [getattr(module, name) for module in modules for name in module.__all__]
    estimators = {cls for cls in public if isinstance(cls, type) and issubclass(cls, BaseEstimator)}
    assert estimators <= {type(estimator) for estimator, _, _ in RECIPES.values()}


@given(
    st.one_of(
        st.lists(kind, min_size=3, max_size=3, unique=True)
        for kind in (st.integers(-(2**63) + 1, 2**63 - 1), st.text(st.characters(min_codepoint=1)))
    ),
    st.booleans(),
)
def test_any_labels_survive(tmp_path_factory, labels, as_objects):
    y = np.array(labels, object if as_objects and isinstance(labels[0], str) else None)[Y]
    path = tmp_path_factory.mktemp("labels") / "model"
    save(KNeighborsClassifier(1).fit(X, y), path)
    assert_array_equal(load(path).predict(X), y, strict=True)


def test_the_documented_layout_is_enough_to_read_a_file(path):
    save(fitted("svr"), path)
    data = path.read_bytes()
    magic, version, n_header, n_data = struct.unpack_from("<8sIQQ", data)
    assert (magic, version, len(data)) == (b"\x89FASTCLF", 1, 32 + n_header + n_data)
    assert data[-4:] == struct.pack("<I", zlib.crc32(data[:-4]))
    header, offset, arrays = json.loads(data[28 : 28 + n_header]), 28 + n_header, []
    for entry in header["arrays"]:
        arrays.append(
            np.ndarray(entry["shape"], entry["dtype"], data, offset, order=entry["order"])
        )
        offset += arrays[-1].nbytes
    number = header["model"]["model"]["state"]["support_vectors"]["array"]
    assert_array_equal(arrays[number], fitted("svr").support_vectors_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.01}], ids=str)
def test_stored_trees_predict_as_scikit_learns(reload, form, limits):
    rows, y = make_classification(3000, n_informative=5, n_classes=3, random_state=0)
    tree = DecisionTreeClassifier(**limits)
    model = BaggingClassifier(tree, 3, random_state=0).fit(form(rows[:300]), y[:300])
    root = model[0].tree_
    rows[-3:, root.feature[0]] = root.threshold[0] + np.array([-1e-12, 0, 1e-12])
    assert_array_equal(reload(model).predict_proba(form(rows)), model.predict_proba(form(rows)))


def test_a_loaded_ensemble_can_be_saved_grown_and_refitted(reload):
    model = BaggingClassifier(n_estimators=30, oob_score=True, random_state=0).fit(X, Y)
    loaded = reload(reload(model))
    assert loaded.oob_score_ == model.oob_score_
    assert not hasattr(loaded, "estimators_samples_")
    loaded.set_params(n_estimators=35, warm_start=True, oob_score=False).fit(X, Y)
    fresh = clone(loaded).fit(X, Y)
    assert_array_equal(loaded.predict_proba(QUERIES), fresh.predict_proba(QUERIES))


def test_partial_fit_goes_on_after_loading(reload):
    model = LinearDiscriminantAnalysis().partial_fit(X[:9], Y[:9], classes=[0, 1, 2])
    model = reload(model).partial_fit(X[9:], Y[9:])
    assert_allclose(model.coef_, LinearDiscriminantAnalysis().fit(X, Y).coef_)


def test_an_unseeded_approximate_search_keeps_its_answers(reload, rng):
    rows = rng.normal(size=(3000, 20))
    model = KNeighborsClassifier(recall=0.6).fit(rows[200:], np.arange(2800) % 2)
    assert model.estimated_recall_ < 1
    assert_array_equal(reload(model).kneighbors(rows[:200]), model.kneighbors(rows[:200]))


def test_a_search_is_saved_as_the_model_that_it_chose(reload):
    search = GridSearchCV(SVC(), {"C": np.logspace(-1, 1, 3)}, cv=2).fit(X, Y)
    assert_same(reload(search), search.best_estimator_)
    with pytest.raises(ValueError, match="refit=False"):
        reload(clone(search).set_params(refit=False).fit(X, Y))


def test_unusual_parameters(reload):
    model = SVC(C=np.inf, gamma=np.float32(2), random_state=np.random.RandomState(0)).fit(X, Y)
    loaded = reload(model)
    assert (loaded.C, loaded.gamma, loaded.random_state) == (np.inf, 2, None)


def test_a_pipelines_cache_folder_is_left_behind(reload, tmp_path):
    assert reload(make_pipeline(SVC(), memory=str(tmp_path)).fit(X, Y)).memory is None


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel=lambda a, b: a @ b.T), "SVC.kernel is the callable .*lambda"),
        (KNeighborsClassifier(weights=np.ones_like), "weights is the callable ones_like"),
        (svm.SVC(), r"sklearn\.svm\._classes\.SVC"),
        (make_pipeline(FunctionTransformer(), SVC()), "Pipeline.steps .*FunctionTransformer"),
        (BaggingClassifier(svm.SVC()), r"BaggingClassifier\.estimator is a sklearn"),
        (DecisionTreeClassifier(), "only within bagging"),
        (type("SVC", (SVC,), {"__module__": "mine"})(), r"mine\.SVC"),
    ],
)
def test_what_cannot_be_saved_is_named(path, model, message):
    with pytest.raises(ValueError, match=message):
        save(model.fit(X, Y), path)
    assert not path.exists()


@pytest.mark.parametrize("model", [SVC(), make_pipeline(StandardScaler(), SVC())], ids=str)
def test_an_unfitted_model_is_refused(path, model):
    with pytest.raises(NotFittedError):
        save(model, path)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(fitted("svr"), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_overwriting_keeps_the_link_and_the_permissions(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    save(fitted("svr"), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert_same(load(path), fitted("svr"))


def test_a_missing_folder_is_reported_by_the_callers_name(path):
    with pytest.raises(FileNotFoundError, match=r"model\.fastclf.inner"):
        save(fitted("svr"), path / "inner")


def test_every_cut_is_reported_as_truncated(path):
    whole = (SAVED / "pca.fastclf").read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.fastclf is truncated"):
            load(path)


def test_every_changed_byte_is_noticed(path):
    whole = (SAVED / "pca.fastclf").read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        a_length = 12 <= at < 28
        with pytest.raises(ValueError, match="damaged|truncated" if a_length else "damaged"):
            load(path)


def test_a_newer_format_says_so(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr("fastclf.io._format.container.VERSION", 2)
        save(fitted("pca"), path)
    with pytest.raises(ValueError, match="newer format, version 2"):
        load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(SVC()), "not a model saved by fastclf"),
        (b"svm_type c_svc\n", "read_libsvm_model"),
    ],
)
def test_other_files_are_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(path)


def _shift(field, amount):
    def edit(model, arrays):
        state = model["state"]
        state = state["members"][0]["model"]["state"] if "members" in state else state
        arrays[state[field]["array"]] += amount

    return edit


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("svc", lambda model, _: model.update(kind="collections.Counter"), "newer.*kind of model"),
        ("svc", lambda model, _: model["parameters"].update(nu=1), "newer.*'nu'"),
        ("svc", lambda model, _: model["state"].update(predict=1), "newer.*'predict'"),
        ("svc", lambda model, _: model["parameters"].update(degree=-1), "damaged.*degree"),
        ("svc", lambda model, _: model["state"].pop("intercept"), "lacks its intercept"),
        ("svc", lambda model, _: model["state"].update(probA={"array": 0}), "array is missing"),
        ("svr", lambda model, _: model["state"].update(n_features_in=9), "wrong shape"),
        ("svc", lambda model, _: model.update(state=None), "no fitted model"),
        ("pipeline", lambda model, _: model["parameters"].update(memory="."), "'memory'"),
        ("pipeline", lambda model, _: model.update(state=None), "lacks its state"),
        ("svc", _shift("n_support", 1), "wrong sum"),
        ("svc_precomputed", _shift("support", 18), "outside 0 to 17"),
        ("knn", _shift("codes", 1), "none of the classes"),
        ("bagged_trees", _shift("feature", 4), "outside 0 to 3"),
        (
            "bagged_trees",
            lambda model, arrays: [a.clip(max=0, out=a) for a in arrays if a.dtype == np.int32],
            "loop",
        ),
    ],
)
def test_a_well_formed_file_with_wrong_contents_is_refused(path, name, edit, message):
    with (SAVED / f"{name}.fastclf").open("rb") as file:
        tree, arrays = read_contents(file)
    edit(tree["model"], arrays)
    with path.open("wb") as file:
        write_contents(file, FileContents(tree, arrays))
    with pytest.raises(ValueError, match=message):
        load(path)
