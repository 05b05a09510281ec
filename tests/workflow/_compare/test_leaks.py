"""Each sign of a leak gets a warning, and a feature that is merely good gets none."""

import numpy as np
import pandas as pd
import pytest

from fastclf.workflow import read_data
from fastclf.workflow._compare.cv_plan import make_cv_plan
from fastclf.workflow._compare.leaks import column_notes, copy_notes
from fastclf.workflow._compare.task import make_task


def notes(data, cv=5):
    task = make_task(data, "accuracy", True)
    return column_notes(data, task) + copy_notes(task, make_cv_plan(cv, task.structure, None, 0))


@pytest.mark.parametrize("form", ["{}", "P-{}", "{}.5", "2{}-01-01"])
@pytest.mark.parametrize("drop", [(), "patient"])
def test_a_column_of_groups_is_named_however_it_is_written(patients, dataset, form, drop):
    frame = patients.assign(patient=patients.patient.map(form.format))
    (note,) = notes(dataset(frame, drop=drop))
    assert "--group 'patient'" in note
    assert not notes(dataset(frame, group="patient"))


def test_a_column_that_gives_the_label_away_is_named(traffic, dataset, rng):
    frame = traffic.assign(bill=(traffic.label == "flood") + rng.random(400))
    (note,) = notes(dataset(frame, target="label", positive="flood"))
    assert note.startswith("'bill' alone all but decides the label")
    assert note.endswith("--drop it")


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%Y%m%d%H%M"])
@pytest.mark.parametrize("length", [5, 60])
def test_a_label_that_comes_in_runs_asks_for_the_time(dataset, rng, form, length):
    times = pd.date_range("2024-01-20", periods=600, freq="97min").strftime(form)
    y = np.repeat(rng.permutation(600 // length) % 2, length)
    frame = pd.DataFrame({"when": times, "x": rng.normal(size=600), "y": y})
    frame = frame if times[0].isdigit() else frame.sample(frac=1, random_state=0)
    (note,) = notes(dataset(frame))
    assert "give --time 'when'" in note
    assert not notes(dataset(frame, time="when"))
    assert not notes(dataset(frame.assign(y=rng.permutation(y))))


def test_good_features_are_no_leaks(dataset, rng):
    y, amounts = rng.integers(2, size=3000), rng.integers(1, 40, 3000)
    columns = {
        "measured": (3 * y + rng.normal(size=3000)).round(1),
        "mostly zero": (rng.random(3000) < 0.1) * (2 * amounts + y),
        "town": rng.integers(100, size=3000),
        "noise": rng.normal(size=3000),
    }
    assert not notes(dataset(pd.DataFrame(columns).assign(y=y)))


@pytest.mark.parametrize("cv", [5, "loo"])
def test_the_share_of_copies_is_counted(traffic, dataset, cv):
    frame = pd.concat([traffic[:80], traffic[:20]], ignore_index=True)
    data, copies = dataset(frame), 0
    for test in make_cv_plan(cv, make_task(data, "accuracy", True).structure, None, 0).tests:
        copies += frame.noise[test].isin(frame.noise.drop(test)).sum()
    assert notes(data, cv)[-1].startswith(f"{copies}% of the held-out rows also occur in training")


def test_copies_are_found_among_sparse_rows(tmp_path):
    lines = [f"{i % 2} {1 + i % 4}:{1 + i // 4} 9:{i % 3}\n" for i in range(40)]
    for count, expected in ((1, 0), (2, 1)):
        (tmp_path / "rows.svm").write_text("".join(lines * count))
        assert len(notes(read_data(tmp_path / "rows.svm"))) == expected
