import numpy as np
import pandas as pd
import pytest

from fastclf.workflow import read_data

MOMENTS = pd.to_datetime(
    ["2023-12-31 23:10", "2024-02-01 09:05", "2022-01-13 13:00", "2024-01-02 00:00"]
)


@pytest.fixture
def read(write):
    def run(cells, name="t.csv", **options):
        columns = {"key": list(cells), "x": [0.5, 1.5, 2.5, 0.1], "y": list("abab")}
        content = pd.DataFrame(columns).to_csv(index=False) if name == "t.csv" else columns
        return read_data(write(content, name), **options)

    return run


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%b %Y",
        "%Y%m%d",
    ],
)
def test_times_are_ordered_however_they_are_written(read, form):
    data = read(MOMENTS.strftime(form), time="key")
    assert data.times.argsort().tolist() == MOMENTS.argsort().tolist()
    assert (data.time, list(data.X), data.left_out) == ("key", ["x"], {})


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_typed_times_are_read(read, name):
    assert (read(MOMENTS, name, time=1).times == MOMENTS).all()


def test_a_time_zone_counts(read):
    cells = [f"2024-05-31T{hour}:00:00+0{zone}:00" for hour, zone in enumerate("0009", 10)]
    assert read(cells, time="key").times.argmin() == 3


def test_dates_that_read_in_two_orders_need_their_format(read):
    cells = ["01/02/2024", "02/01/2024", "03/03/2024", "04/04/2024"]
    with pytest.raises(ValueError, match=r"row 2.*%d/%m/%Y or as %m/%d/%Y.*--time-format"):
        read(cells, time="key")
    assert read(cells, time="key", time_format="%d/%m/%Y").times.argmin() == 1
    assert read(cells, time="key", time_format="%m/%d/%Y").times.argmin() == 0


@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y", "%m.%Y"])
def test_dates_that_pass_for_numbers_need_their_format(read, form):
    with pytest.raises(ValueError, match=r"end in their year.*--time-format"):
        read(MOMENTS.strftime(form), time="key")
    times = read(MOMENTS.strftime(form), time="key", time_format=form).times
    assert times.argsort().tolist() == MOMENTS.argsort().tolist()


@pytest.mark.parametrize("cells", [[2021, 2019, 2024, 2020], [2021.5, 2019.25, 2024, 2020]])
def test_years_are_times(read, cells):
    assert read(cells, time="key").times.tolist() == cells


def test_stray_spellings_are_one_group(read):
    data = read(["P1", " p1", "7.0", "7"], group="KEY")
    assert np.unique(data.groups, return_inverse=True)[1].tolist() == [1, 1, 0, 0]
    assert (list(data.X), data.describe()[-2]) == (["x"], "group: key (2 groups)")


def test_long_numbers_stay_apart_as_groups(read):
    assert len(set(read([10**17 + i for i in range(4)], "t.parquet", group="key").groups)) == 4


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        ("1234", {"group": "ward"}, "no column 'ward'"),
        ("1234", {"time": "y"}, "is the target"),
        ("1234", {"time": "key", "group": 1}, "name one column"),
        ("1234", {"time_format": "%Y"}, "that --time names"),
        ("12?4", {"group": "key"}, "row 4, column 'key': '\\?' is a gap"),
        ("12?4", {"time": "key"}, "row 4.*needs its time"),
        ("12x4", {"time": "key"}, "row 4.*'x' is no time"),
        (["2024-01-05", "2024-02-30", *["2024-03-01"] * 2], {"time": 1}, "row 3.*is no time"),
        (["13/01/2024", "01/13/2024", *["14/01/2024"] * 2], {"time": 1}, "row 3.*is no time"),
        (["2024-01-05"] * 4, {"time": 1, "time_format": "%d.%m"}, "does not match --time-format"),
    ],
)
def test_the_cause_is_named(read, cells, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(cells, **options)


def test_joined_labels_are_kept(write):
    data = read_data(write("x,y\n" + "1.5,ok\n2.5,scan\n0.5,flood\n" * 3), negative="ok")
    assert data.original_labels.tolist() == ["ok", "scan", "flood"] * 3
