"""No split, outer or inner, parts a group or trains on the future."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.model_selection._engine.run import Validation
from fastclf.workflow import compare, train
from fastclf.workflow._compare.splitting import RowStructure, numbered


@given(st.integers(0, 99), st.integers(2, 5), st.booleans(), st.booleans())
def test_folds_keep_groups_whole_and_train_on_the_past(seed, n_folds, grouped, timed):
    rng = np.random.default_rng(seed)
    codes, groups, times = (numbered(rng.geometric(p, 80)) for p in (0.5, 0.1, 0.1))
    structure = RowStructure(codes, groups if grouped else None, times if timed else None)
    splits = structure.folds(n_folds, seed)
    held_out = np.bincount(np.concatenate([test for _, test in splits]), minlength=80)
    assert held_out.max() == 1
    assert timed or held_out.all()
    assert (grouped and timed) or len(splits) == n_folds
    for rows, test in splits:
        assert not set(rows) & set(test)
        assert not (grouped and set(groups[rows]) & set(groups[test]))
        assert not timed or times[rows].max() < times[test].min()


def test_groups_are_dealt_so_that_every_fold_has_every_class():
    groups = np.repeat(np.arange(25), 4)
    codes = (groups < 5).astype(int)
    for _, test in RowStructure(codes, groups).folds(5, 0):
        assert np.bincount(codes[test]).tolist() == [16, 4]


def test_patients_score_at_chance_by_group_and_are_warned_of_otherwise(patients, dataset):
    mixed = compare(dataset(patients), models="knn")
    assert mixed.best.accuracy > 0.95
    assert "--group 'patient'" in mixed.leaks[0]
    honest = compare(dataset(patients, group="patient"), models="knn")
    low, high = honest.best.interval
    assert low < 0.5 < high
    assert high - low > 0.35  # 24 patients say less than 120 rows.
    assert not honest.leaks
    assert "No model clearly beats" in str(honest)
    assert list(honest.data.X) == list("abcd")


@pytest.mark.parametrize(
    ("option", "cv", "splitter"),
    [("group", "loo", LeaveOneGroupOut()), ("time", 5, TimeSeriesSplit(5))],
)
def test_scores_are_those_of_scikit_learns_splitter(patients, dataset, option, cv, splitter):
    data = dataset(patients.sample(frac=1, random_state=0), **{option: "patient"})
    best = compare(data, models="logistic", cv=cv, params={"C": 1, "tol": 1e-10}).best
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    groups = patients.patient if option == "group" else None
    scores = cross_val_score(model, patients[list("abcd")], patients.y, groups=groups, cv=splitter)
    assert_allclose([best.accuracy, best.spread], [scores.mean(), scores.std()])


@pytest.mark.parametrize("option", ["group", "time"])
def test_tuning_and_the_threshold_split_in_the_same_way(patients, dataset, monkeypatch, option):
    seen, run = [], Validation.run

    def spy(self, inputs, reduction, estimator, cv, settings):
        if settings != [{}]:  # That one also scores its own training rows.
            owners, ids = np.asarray(inputs.X)[:, 0], range(cv.count)
            seen.extend((owners[cv.splits.train(s)], owners[cv.splits.held_out(s)]) for s in ids)
        return run(self, inputs, reduction, estimator, cv, settings)

    monkeypatch.setattr(Validation, "run", spy)
    data = dataset(patients.assign(a=patients.patient - 111.5), **{option: "patient"})
    options = {"params": {"shrinkage": [0.5, 0.1]}, "scale": False, "min_recall": 0.5}
    compare(data, models="lda", cv=2, **options)
    train(data, "lda", **options)
    assert len(seen) >= 15
    for past, later in seen:
        assert not set(past) & set(later)
        assert option == "group" or past.max() < later.min()


def test_a_test_file_that_shares_groups_is_warned_of(patients, dataset, save_frame):
    data = dataset(patients[:82], group="patient")
    result = compare(data, models="lda", test=save_frame(patients[82:], "new.csv"))
    assert "training has 1 of its groups too" in result.notes[0]


@pytest.mark.parametrize(
    ("options", "change", "cv", "cause"),
    [
        ({"group": "patient"}, lambda f: f.patient % 3, 5, "3 groups, for 5 folds. Use --cv 3"),
        ({"group": "patient"}, lambda f: f.patient * f.y, 5, "'0' of 'patient' holds the whole"),
        ({"time": "patient"}, lambda f: f.patient % 3, 5, "3 different times, and 5 folds need 6"),
        ({"time": "patient"}, lambda f: f.patient, "loo", "would train on the future"),
    ],
)
def test_splits_that_cannot_be_made_name_the_cause(patients, dataset, options, change, cv, cause):
    with pytest.raises(ValueError, match=cause):
        compare(dataset(patients.assign(patient=change), **options), models="lda", cv=cv)


def test_classes_that_come_too_early_or_too_late_are_named(patients, dataset):
    labels = np.select([patients.patient < 102, patients.patient > 121], [7, 9], patients.y)
    early, late = compare(dataset(patients.assign(y=labels), time="patient"), models="lda").notes[
        :2
    ]
    assert early.endswith("no split scores them: '7'")
    assert late.endswith("no split learns them: '9'")
    data = dataset(patients.assign(y=labels == 7), time="patient")
    with pytest.raises(ValueError, match="the others occur only at the start"):
        compare(data, models="lda")
    with pytest.raises(ValueError, match="needs held-out rows of both classes"):
        train(data, "lda", max_fpr=0.1)


def test_a_ranking_by_auc_needs_a_split_with_two_classes(patients, dataset):
    with pytest.raises(ValueError, match="so there is no AUC"):
        compare(dataset(patients, group="patient"), models="lda", cv=24, metric="auc")
