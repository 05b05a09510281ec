"""What each picture draws, read back from its artists."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf import plot
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.linear_model import Perceptron
from fastclf.model_selection import GridSearchCV
from fastclf.svm import SVC

IRIS, SPECIES = load_iris(return_X_y=True)
# Three pairs of rows, whose hard margins are the vertical lines through them.
COLUMNS, GROUPS = np.array([[x, y] for x in (0.0, 3, 9) for y in (0, 1)]), np.repeat([0, 1, 2], 2)


@pytest.fixture
def ax():
    axes = Figure(layout="constrained").subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), dpi=30)  # Some faults show only in the drawing.


def labelled(ax):
    return {label: artist for artist, label in zip(*ax.get_legend_handles_labels(), strict=True)}


def contours(ax, filled):
    return [
        each for each in ax.collections if isinstance(each, ContourSet) and each.filled == filled
    ]


def verticals(contour):
    return np.unique(np.concatenate([path.vertices[:, 0] for path in contour.get_paths()]).round(2))


def test_regions_hold_their_own_rows(ax):
    assert plot.decision_regions(SVC().fit(COLUMNS, GROUPS), COLUMNS, GROUPS, ax=ax) is ax
    inside = [each.get_paths()[0].contains_points(COLUMNS) for each in contours(ax, filled=True)]
    assert_array_equal(inside, np.arange(3)[:, None] == GROUPS)


def test_margins_of_two_classes(ax):
    X, y = COLUMNS[:4], GROUPS[:4]
    model = SVC(kernel="linear", C=np.inf, tol=1e-8).fit(X, y)
    plot.decision_regions(model, X, y, ax=ax)
    boundary, margins = contours(ax, filled=False)
    assert_array_equal(verticals(boundary), [1.5])
    assert_array_equal(verticals(margins), [0, 3])
    assert_array_equal(labelled(ax)["support vector"].get_offsets(), model.support_vectors_)


def test_a_pipeline_is_drawn_in_the_units_and_names_of_its_input(ax):
    frame = pd.DataFrame(COLUMNS[[0, 1, 4, 5]], columns=["width", "height"])
    model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=np.inf, tol=1e-8))
    plot.decision_regions(model.fit(frame, GROUPS[:4]), frame, GROUPS[:4], ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "height")
    assert_array_equal(verticals(contours(ax, filled=False)[1]), [0, 9])
    assert_array_equal(labelled(ax)["support vector"].get_offsets(), frame.iloc[model[1].support_])


def test_other_rows_are_not_ringed_as_support_vectors(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(COLUMNS, GROUPS)
    plot.decision_regions(model, COLUMNS + 1, GROUPS, resolution=20, ax=ax)
    assert "support vector" not in labelled(ax)


def test_each_of_several_classes_has_a_margin_against_its_nearest_rival(ax):
    X, y = np.insert(COLUMNS, 4, [[5, 0], [5, 1]], axis=0), np.insert(GROUPS, 4, [1, 1])
    model = SVC(kernel="linear", C=np.inf, tol=1e-8).fit(X, y)
    plot.decision_regions(model, X, y, ax=ax)
    # The nearest rival changes on the outer margins, so they are known only to one cell.
    cell = np.ptp(ax.get_xlim()) / 399
    assert_allclose(verticals(*contours(ax, filled=False)), [0, 3, 5, 9], atol=cell)
    assert model.decision_function_shape == "ovr"


def test_projection_scatters_two_directions(ax):
    model = LinearDiscriminantAnalysis().fit(IRIS, SPECIES)
    plot.projection(model, IRIS, SPECIES, ax=ax)
    assert_allclose(labelled(ax)["2"].get_offsets(), model.transform(IRIS[100:]))
    assert ax.get_xlabel() == "Discriminant 1 (99.1%)"


def test_projection_on_one_direction_gives_histograms(ax):
    X, y = IRIS[:55], SPECIES[:55]
    plot.projection(LinearDiscriminantAnalysis().fit(X, y), X, y, ax=ax)
    common, rare = (labelled(ax)[label].get_data().values for label in "01")
    assert_allclose([common.sum(), rare.sum(), common @ rare], [1, 1, 0])


@pytest.mark.parametrize(
    ("threshold", "point"), [(0.5, [0.5, 1]), (0.7, [0, 0.5]), (np.inf, [0, 0])]
)
def test_roc_curves_show_the_area_and_the_threshold(ax, threshold, point):
    scores = {"a": [0.1, 0.5, 0.5, 0.9], "b": [4, 3, 2, 1]}
    plot.roc_curves(["no", "no", "yes", "yes"], scores, threshold={"a": threshold}, ax=ax)
    first, mark, second = labelled(ax)
    assert (first, second) == ("a (AUC 0.875)", "b (AUC 0.000)")
    assert_array_equal(labelled(ax)[first].get_xydata(), [[0, 0], [0, 0.5], [0.5, 1], [1, 1]])
    assert_array_equal(labelled(ax)[mark].get_xydata(), [point])


def test_on_a_logarithmic_axis_tied_scores_keep_their_straight_line(ax):
    truth, scores = np.repeat([0, 1], [1000, 10]), np.repeat([0, 1], [1005, 5])
    plot.roc_curves(truth, scores, threshold=1, log_fpr=True, ax=ax)
    line, mark = labelled(ax).values()
    fpr, tpr = line.get_xydata()[2:].T
    assert_allclose(tpr, 0.5 + fpr / 2)
    assert np.diff(np.log10(fpr)).max() < 0.02
    assert (ax.get_xscale(), ax.get_xlim()) == ("log", (0.0005, 1))
    assert_array_equal(mark.get_xydata(), [[0.0005, 0.5]])


def test_precision_against_recall_shows_the_area_and_the_threshold(ax):
    plot.precision_recall_curves([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], threshold=0.3, ax=ax)
    (name, line), (_, mark) = labelled(ax).items()
    assert name == "AP 0.833"
    assert_allclose(line.get_xydata(), [[1, 0.5], [1, 2 / 3], [0.5, 0.5], [0.5, 1], [0, 1]])
    assert_allclose(mark.get_xydata(), [[1, 2 / 3]])


def test_calibration_has_scikit_learns_points_and_wilsons_intervals(ax, rng):
    given = rng.random(200) ** 2
    truth = rng.random(200) < given
    plot.calibration_curve(truth, given, n_bins=2, ax=ax)
    assert_allclose(ax.lines[-1].get_data()[::-1], calibration_curve(truth, given, n_bins=2))
    for bar, own in zip(ax.collections[0].get_segments(), [given < 0.5, given > 0.5], strict=True):
        expected = binomtest(truth[own].sum(), own.sum()).proportion_ci(method="wilson")
        assert_allclose(bar[:, 1], expected, atol=1e-5)


def test_intervals_are_listed_from_the_top(ax):
    plot.intervals({"a": (2, 1, 4), "b": (0, -1, 1)}, ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b"]
    assert ax.yaxis_inverted()
    assert_array_equal(ax.collections[0].get_segments(), [[[1, 0], [4, 0]], [[-1, 1], [1, 1]]])


@pytest.mark.parametrize(
    ("normalize", "texts"),
    [(False, ["12,000", "1", "0.75", "0.25"]), (True, [">99%", "<1%", "75%", "25%"])],
)
def test_confusion_matrix_has_true_classes_as_rows(ax, normalize, texts):
    plot.confusion_matrix([[12000, 1], [0.75, 0.25]], ["no", "yes"], normalize=normalize, ax=ax)
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert [written[x, y] for y in (0, 1) for x in (0, 1)] == texts
    assert_allclose(ax.images[0].get_array()[1], [0.75, 0.25])


def test_validation_curve_holds_other_parameters_at_their_best(ax):
    grid = {"svc__C": [0.001, 10], "svc__gamma": [10, 0.001, 0.1]}
    search = GridSearchCV(make_pipeline(SVC()), grid, return_train_score=True).fit(IRIS, SPECIES)
    plot.validation_curve(search, "gamma", ax=ax)
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "gamma")
    for label, key in (("training", "mean_train_score"), ("validation", "mean_test_score")):
        expected = [[0.001, 0.1, 10], search.cv_results_[key][[4, 5, 3]]]
        assert_array_equal(labelled(ax)[label].get_data(), expected)
    assert_array_equal(labelled(ax)["best"].get_xydata(), [[0.1, search.best_score_]])


def test_validation_curve_names_values_that_are_not_numbers(ax):
    results = {"params": [{"gamma": "scale"}, {"gamma": 0.5}], "mean_test_f1": [0.9, np.nan]}
    plot.validation_curve(results, ax=ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["scale", "0.5"]
    assert ax.get_ylabel() == "f1"


def test_mistakes_on_the_and_gate_end_in_the_ninth_pass(ax):
    model = Perceptron(shuffle=False).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    passes, mistakes = plot.mistakes_per_pass(make_pipeline(model), ax=ax).lines[0].get_data()
    assert_array_equal([passes, mistakes], [range(1, 10), model.mistakes_])
    assert mistakes[-1] == 0


def test_labels_stay_text(ax):
    labels = np.array([r"$\oops$", "_hidden", "a\nb" + "c" * 99])[GROUPS]
    plot.decision_regions(SVC().fit(COLUMNS, labels), COLUMNS, labels, resolution=20, ax=ax)
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert shown[:3] == [r"\$\oops\$", "\u200b_hidden", r"a\nb" + "c" * 35 + "…"]


def test_a_figure_is_made_if_none_is_given(run_python):
    script = "from fastclf import plot; print(plot.roc_curves([0, 1], [0, 1]).figure.number)"
    assert run_python(script, MPLBACKEND="agg") == "1"


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("decision_regions", (SVC(), IRIS, SPECIES), "needs two features"),
        ("projection", (SVC(), IRIS, SPECIES), "SVC has no transform"),
        ("roc_curves", (SPECIES, IRIS[:, 0]), "pos_label"),
        ("calibration_curve", ([0, 1], [-1, 2]), "must hold probabilities"),
        ("intervals", ({"a": (1, 2)},), "a value and its two bounds"),
        ("confusion_matrix", ([0, 1], [0, 1]), "must be square"),
        ("confusion_matrix", (np.eye(2), ["a"]), "1 labels for 2 classes"),
        ("validation_curve", ({"params": [{"C": 1}]}, "k"), r"Choose parameter from \['C'\]"),
        ("mistakes_per_pass", (SVC(),), "not a fitted fastclf Perceptron"),
    ],
)
def test_bad_input_is_named(ax, name, args, message):
    with pytest.raises(ValueError, match=message):
        getattr(plot, name)(*args, ax=ax)
