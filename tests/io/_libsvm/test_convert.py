"""LIBSVM model files, in both directions against LIBSVM itself."""

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline

from fastclf.io import load, read_libsvm_model, save, write_libsvm_model
from fastclf.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]  # In the order of LIBSVM's -t.
# nu-SVC (type 1) gets two classes: with more, svm_predict of LIBSVM 3.37 overruns its own buffer.
CLASSES_AND_TYPES = [(2, 0), (3, 0), (4, 0), (2, 1)]
LABELS = np.array([7, -1, 30, 2])
SMALL = b"""svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 0.5
label 1 -1
nr_sv 1 1
SV
1 1:1 3:2
-1
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.txt"


def problem(kernel, n_classes):
    """Return training rows, their labels in no sorted order of first appearance, and queries."""
    X, y = make_classification(160, 6, n_informative=4, n_classes=n_classes, random_state=0)
    y[:n_classes] = range(n_classes)
    X = X * (abs(X) > 0.5) / 2
    X = X @ X[:120].T if kernel == "precomputed" else X
    return X[:120], LABELS[y[:120]], X[120:]


def for_libsvm(X, kernel):
    rows = [dict(enumerate(row, 1)) for row in X.tolist()]
    return [{0: i} | row for i, row in enumerate(rows, 1)] if kernel == "precomputed" else rows


def ask_libsvm(path, X, kernel, options=""):
    model = svmutil.svm_load_model(str(path))
    labels, _, values = svmutil.svm_predict([], for_libsvm(X, kernel), model, f"-q {options}")
    return np.array(labels), np.array(values), model.get_labels()


def train_libsvm(path, X, y, kernel, options):
    task = svmutil.svm_problem(y.tolist(), for_libsvm(X, kernel), isKernel=kernel == "precomputed")
    options = f"-q -t {KERNELS.index(kernel)} -g 0.3 -r 0.2 -d 2 {options}"
    svmutil.svm_save_model(str(path), svmutil.svm_train(task, options))


def assert_classifiers_agree(model, path, X, kernel):
    labels, values, order = ask_libsvm(path, X, kernel)
    places, k = np.searchsorted(model.classes_, order), len(order)
    first, second = np.triu_indices(k, 1)
    ours = model.set_params(decision_function_shape="ovo").decision_function(X)
    lead = np.zeros((len(labels), k, k))
    lead[:, first, second] = -ours[:, None] if k == 2 else ours
    lead -= lead.transpose(0, 2, 1)
    assert_allclose(lead[:, places[first], places[second]], values, atol=1e-10)

    wins = np.sort((lead > 0).sum(axis=2))
    untied = wins[:, -1] > wins[:, -2]
    assert_array_equal(model.predict(X)[untied], labels[untied])
    # With more than two classes, LIBSVM couples the pairs only to a tolerance of 0.005 / k.
    probabilities = ask_libsvm(path, X, kernel, "-b 1")[1]
    assert_allclose(
        model.predict_proba(X)[:, places], probabilities, atol=1e-10 if k == 2 else 0.005
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kernel", KERNELS)
def test_libsvm_reads_our_classifier(path, kernel, n_classes):
    X, y, queries = problem(kernel, n_classes)
    model = SVC(kernel=kernel, coef0=0.2, degree=2, probability=True, random_state=0).fit(X, y)
    write_libsvm_model(model, path)
    assert_classifiers_agree(model, path, queries, kernel)
    assert_array_equal(ask_libsvm(path, queries, kernel)[0], model.predict(queries))


@pytest.mark.parametrize(("n_classes", "svm_type"), CLASSES_AND_TYPES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_we_read_libsvms_classifier(path, kernel, n_classes, svm_type):
    X, y, queries = problem(kernel, n_classes)
    train_libsvm(path, X, y, kernel, f"-s {svm_type} -b 1")
    model = read_libsvm_model(path, n_features=X.shape[1])
    assert_array_equal(model.classes_, np.unique(y))
    assert_classifiers_agree(model, path, queries, kernel)


@pytest.mark.parametrize("kernel", KERNELS)
def test_libsvm_reads_our_nu_classifier(path, kernel):
    X, y, queries = problem(kernel, 2)
    model = NuSVC(nu=0.8, kernel=kernel, gamma=0.05, probability=True, random_state=0).fit(X, y)
    write_libsvm_model(model, path)
    assert path.read_text().startswith("svm_type nu_svc\n")
    assert_classifiers_agree(model, path, queries, kernel)


@pytest.mark.parametrize(("kernel", "offset"), [*((name, 0) for name in KERNELS), ("linear", 1e4)])
def test_one_class_in_both_directions(path, kernel, offset):
    def assert_agree(model):
        labels, values, _ = ask_libsvm(path, queries, kernel)
        assert_allclose(model.decision_function(queries), values[:, 0], atol=1e-10 + 1e-8 * offset)
        assert_array_equal(model.predict(queries), labels)
        assert_array_equal(model.offset_, -model.intercept_)

    X, _, queries = problem(kernel, 2)
    X, queries = X + offset, queries + offset
    write_libsvm_model(model := OneClassSVM(kernel=kernel, nu=0.3, tol=0.01).fit(X), path)
    assert_agree(model)
    assert_agree(read_libsvm_model(path, n_features=X.shape[1]))
    if not offset:
        train_libsvm(path, X, np.ones(len(X)), kernel, "-s 2 -n 0.3 -b 1")
        assert_agree(read_libsvm_model(path, n_features=X.shape[1]))


@pytest.mark.parametrize(("machine", "svm_type"), [(SVR, "epsilon_svr"), (NuSVR, "nu_svr")])
@pytest.mark.parametrize("kernel", KERNELS)
def test_regression_in_both_directions(path, kernel, machine, svm_type):
    X, y, queries = problem(kernel, 4)
    write_libsvm_model(model := machine(kernel=kernel).fit(X, y), path)
    assert path.read_text().startswith(f"svm_type {svm_type}\n")
    assert_allclose(ask_libsvm(path, queries, kernel)[0], model.predict(queries), atol=1e-10)
    for options in ("-s 3", "-s 4 -b 1"):
        train_libsvm(path, X, y, kernel, options)
        ours = read_libsvm_model(path, n_features=X.shape[1]).predict(queries)
        assert_allclose(ours, ask_libsvm(path, queries, kernel)[0], atol=1e-10)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_sparse_rows_make_the_round_trip_and_can_be_saved(path, kernel, zero_based):
    X = sparse.random_array((60, 40), density=0.1, format="csr", rng=0)
    model = SVC(kernel=kernel).fit(X, np.arange(60) % 3)
    write_libsvm_model(model, path, zero_based=zero_based)
    save(read_libsvm_model(path, zero_based=zero_based), path)
    assert_array_equal(load(path).support_vectors_.toarray(), model.support_vectors_.toarray())
    assert_allclose(load(path).decision_function(X), model.decision_function(X), atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [0, 2, 4], ids=["regression", "two", "four"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (1, 1e4), (10.0 ** np.arange(6), 0)])
def test_a_linear_model_whose_vectors_cancel_predicts_the_same(
    path, n_classes, form, scale, offset
):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(120, 6))
    X, y = X * scale + offset, X[:, 0] + rng.normal(size=120)
    model = (SVC if n_classes else SVR)(kernel="linear", C=1e3)
    y = LABELS[y.argsort().argsort() * n_classes // 120] if n_classes else y
    write_libsvm_model(model.fit(form(X), y), path)
    labels, values, _ = ask_libsvm(path, X, "linear")
    assert_allclose(labels, model.predict(X), atol=1e-6)
    assert_allclose(read_libsvm_model(path).predict(X), labels, atol=1e-6)
    if n_classes:
        ours = model.set_params(decision_function_shape="ovo").decision_function(X)
        assert_allclose(values, -ours[:, None] if n_classes == 2 else ours, atol=1e-6)


def test_a_regression_without_support_vectors(path):
    write_libsvm_model(SVR(epsilon=9).fit([[0], [1]], [3, 3]), path)
    assert (
        read_libsvm_model(path).predict([[5]]) == ask_libsvm(path, np.ones((1, 1)), "rbf")[0] == 3
    )


@pytest.mark.parametrize("text", [SMALL, SMALL.replace(b"\n", b"\r\n"), SMALL + b"\n"])
def test_a_small_file_by_hand(path, text):
    path.write_bytes(text)
    model = read_libsvm_model(path, n_features=4)
    assert_array_equal(model.classes_, [-1, 1])
    assert_array_equal(model.decision_function(np.eye(4)), [0.5, -0.5, 1.5, -0.5])
    assert read_libsvm_model(path).n_features_in_ == 3
    with pytest.raises(ValueError, match="at least 3 features"):
        read_libsvm_model(path, n_features=2)


def test_every_cut_is_reported_as_truncated(path):
    for size in range(len(SMALL)):
        path.write_bytes(SMALL[:size])
        with pytest.raises(ValueError, match="is truncated"):
            read_libsvm_model(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"svm_type", b"solver_type", "not a LIBSVM model"),
        (b"c_svc", b"svdd", "svdd"),
        (b"linear", b"rbf", "no gamma line"),
        (b"nr_class 2", b"nr_class 2000000000", "rho line has 1 values"),
        (b"rho 0.5", b"rho nan", "NaN"),
        (b"rho 0.5", b"rho 0,5", "rho line"),
        (b"label 1 -1", b"label 1 1", "names a class twice"),
        (b"nr_sv 1 1", b"nr_sv 3 -1", "nr_sv"),
        (b"2\n-1\n", b"2\n-1\n-1\n", "too many"),
        (b"1:1", b"0:1", "zero_based=True"),
        (b"1:1", b"4:1", "sorted"),
        (b"3:2", b"3:1e999", "infinity"),
        (b"3:2", b"#3:2", "other than numbers"),
    ],
)
def test_faults_are_named(path, old, new, message):
    path.write_bytes(SMALL.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_libsvm_model(path)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SVC(), list("aab"), "has 'a'"),
        (SVC(), [0, 0, 2**31], "32-bit"),
        (SVC(break_ties=True), [0, 1, 2], "break_ties"),
        (SVC(kernel=lambda a, b: a @ b.T), [0, 0, 1], "callable"),
        (make_pipeline(SVC()), [0, 0, 1], "Pipeline"),
    ],
)
def test_what_libsvm_cannot_hold_is_named(path, model, y, message):
    with pytest.raises(ValueError, match=message):
        write_libsvm_model(model.fit(np.eye(3), y), path)
    assert not path.exists()
