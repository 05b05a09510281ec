"""Label metrics, against scikit-learn and worked examples."""

import inspect

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from fastclf import metrics

RATIOS = ["precision_score", "recall_score", "f1_score"]
ALPHABETS = [[0, 1, 2, 3, 4], [-7, 3, 10**12, 5, 1], [2.0, 1.0, 0.0, -1.0, 9.0], list("ebcad")]
quiet = pytest.mark.filterwarnings("ignore::UserWarning")


@st.composite
def outcomes(draw, most_classes=4):
    """Truth, predictions, weights, and a list of labels that may name an absent one."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    alphabet, n = np.array(draw(st.sampled_from(ALPHABETS))), draw(st.integers(1, 30))
    true, predicted = rng.choice(alphabet[: draw(st.integers(1, most_classes))], (2, n))
    whole = np.append(1, rng.integers(0, 4, n - 1))
    weights = draw(st.sampled_from([None, whole, rng.random(n)]))
    some = rng.permutation(np.union1d(rng.choice(alphabet, 3), true[:1]))
    return true, predicted, weights, draw(st.sampled_from([None, some]))


def agree(name, *args, **options):
    ours, theirs = (getattr(module, name)(*args, **options) for module in (metrics, reference))
    assert_allclose(ours, theirs, atol=1e-14, strict=True)


def test_precision_and_recall_are_not_swapped():
    true, predicted = [1, 1, 1, 1, 0, 0], [1, 1, 0, 0, 1, 0]
    assert metrics.precision_score(true, predicted) == 2 / 3
    assert metrics.recall_score(true, predicted) == 1 / 2
    assert_array_equal(metrics.confusion_matrix(true, predicted), [[1, 1], [2, 2]])


@pytest.mark.parametrize("name", sorted(set(metrics.__all__) & set(reference.__all__)))
def test_signature_is_scikit_learns(name):
    def shape(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert shape(metrics) == shape(reference)


@quiet
@settings(max_examples=60)
@given(outcomes(), st.sampled_from([None, "true", "pred", "all"]), st.booleans())
def test_counts_equal_scikit_learns(case, normalize, flag):
    *pair, weights, labels = case
    agree("confusion_matrix", *pair, labels=labels, sample_weight=weights, normalize=normalize)
    agree("accuracy_score", *pair, sample_weight=weights, normalize=flag)
    with np.errstate(all="ignore"):
        agree("balanced_accuracy_score", *pair, sample_weight=weights, adjusted=flag)


@quiet
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@given(outcomes(), st.sampled_from(["warn", 0, 1, np.nan]))
def test_averages_equal_scikit_learns(average, case, zero_division):
    *pair, weights, labels = case
    options = {"labels": labels, "sample_weight": weights, "zero_division": zero_division}
    for name in RATIOS:
        agree(name, *pair, average=average, **options)


@quiet
@given(outcomes(most_classes=2))
def test_binary_scores_equal_scikit_learns(case):
    true, predicted, weights, _ = case
    for name in RATIOS:
        agree(name, true, predicted, pos_label=true[0].item(), sample_weight=weights)


@quiet
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("labels", [None, [2, 0]])
def test_multilabel_equals_scikit_learns(rng, container, labels):
    pair = [container(matrix) for matrix in rng.integers(0, 2, (2, 40, 3))]
    for weights in (None, rng.random(40)):
        agree("accuracy_score", *pair, sample_weight=weights)
        for average in ("micro", "macro", "weighted", "samples", None):
            agree("f1_score", *pair, average=average, labels=labels, sample_weight=weights)
    expected = reference.classification_report(*pair, labels=labels)
    assert metrics.classification_report(*pair, labels=labels) == expected


@quiet
@given(outcomes())
def test_report_has_scikit_learns_figures(case):
    *pair, weights, labels = case
    options = {"labels": labels, "sample_weight": weights, "output_dict": True}
    ours = metrics.classification_report(*pair, **options)
    theirs = reference.classification_report(*pair, **options)
    assert list(ours) == list(theirs)
    for name, line in theirs.items():
        assert ours[name] == pytest.approx(line)


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": 9}, {"labels": [2, 0]}, {"target_names": ["a", "b", "a very long name"]}],
)
def test_report_has_scikit_learns_layout(rng, options):
    pair = rng.integers(0, 3, (2, 50))
    expected = reference.classification_report(*pair, **options)
    assert metrics.classification_report(*pair, **options) == expected


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        pd.Categorical,
        pd.DataFrame,
        lambda y: np.array(y, object),
        lambda y: np.array(y)[:, None],
    ],
)
def test_containers_of_labels_agree(convert):
    matrix = metrics.confusion_matrix(convert(["a", "b", "b"]), np.array(["a", "a", "b"]))
    assert_array_equal(matrix, [[1, 0], [1, 1]])


def test_numeric_types_of_label_mix():
    assert metrics.f1_score([True, False, True], [1.0, 0.0, 0.0]) == 2 / 3
    assert metrics.accuracy_score(np.uint8([255, 3]), np.int8([-1, 3])) == 0.5


def test_many_classes_need_no_square_matrix():
    y = np.arange(300_000)
    assert metrics.f1_score(y, y, average="macro") == metrics.balanced_accuracy_score(y, y) == 1


def test_undefined_precision_warns_at_the_callers_line():
    with pytest.warns(UndefinedMetricWarning, match="no predicted samples") as caught:
        assert metrics.precision_score([0, 1], [0, 0]) == 0
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("true", "predicted", "options", "message"),
    [
        ([0, 1], [0, 1, 1], {}, "y_true has 2, and y_pred has 3"),
        ([], [], {}, r"shape \(0,\)"),
        ([0, 1], ["0", "1"], {}, "Mix of label types"),
        ([0, "a"], ["0", "a"], {}, "y_true mixes strings with 0"),
        (np.array(["a", None]), ["a", "b"], {}, "mixes NoneType and str"),
        ([0, 1], [0.2, 0.9], {}, "y_pred does not hold class labels.*continuous"),
        ([0, np.nan], [0, 1], {}, "y_true contains NaN"),
        ([0, 1], [[0.9, 0.1], [0.2, 0.8]], {}, "scores passed in place of labels"),
        ([0, 1], [[1, 0], [0, 1]], {}, "y_pred has shape"),
        ([0, 1, 2], [0, 1, 2], {}, "multiclass but average='binary'"),
        (["a", "b"], ["a", "b"], {}, "pos_label=1 is not a valid label"),
        ([0, 1], [0, 1], {"average": "mean"}, "average must be one of"),
        ([0, 1], [0, 1], {"average": "samples"}, "needs multilabel"),
        ([0, 1], [0, 1], {"average": None, "labels": ["0"]}, "Mix of label types"),
        ([0, 1], [0, 1], {"zero_division": 2}, "zero_division must be"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative at row 1"),
    ],
)
def test_bad_input_is_named(true, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.f1_score(true, predicted, **options)


@pytest.mark.parametrize(
    ("labels", "message"), [([], "at least one"), ([5], "must be in y_true"), ([0, 0], "twice")]
)
def test_confusion_matrix_refuses_useless_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.confusion_matrix([0, 1], [0, 1], labels=labels)


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [
        (np.array([0, 1, 2]), float),
        (np.array([False, True, True]), int),
        (np.array([-128, 0, 127], np.int8), np.int8),
        (np.array([-3.0, 0.0, 2.0]), int),
        (np.array([2**62, 2**62 + 1, 2**62 + 3]), int),
        (np.array(["b", "a", "c"], object), str),
    ],
)
def test_classes_keep_the_names_that_y_true_gives_them(rng, labels, predictions):
    y_true, y_pred = labels[rng.integers(0, 3, (2, 300))]
    for name in ("classification_report", "accuracy_score"):
        ours, theirs = (
            getattr(m, name)(y_true, y_pred.astype(predictions)) for m in (metrics, reference)
        )
        assert ours == theirs


def test_a_fraction_between_whole_numbers_is_no_label():
    with pytest.raises(ValueError, match="y_pred does not hold class labels"):
        metrics.accuracy_score([0, 1, 1], [0.0, 0.5, 1.0])
