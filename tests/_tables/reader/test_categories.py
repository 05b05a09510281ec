import numpy as np
import pytest

from fastclf import io, workflow

X = [i // 20 + i % 20 / 100 for i in range(60)]


def table(name, **columns):
    if name != "t.csv":
        return columns
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
@pytest.mark.parametrize(
    "classes",
    [
        *(["2.1", "2.2", "2.10"], ["01", "1", "001"], ["1E1", "10", "x"]),
        *(["AA", "Aa", "aa"], ["AA", "Aa", "BB"], ["AaBb", "aabb", "other"]),
        *(["1,000", "1", "2"], ["1.000", "1", "2"], ["2,500", "2.5", "3"]),
    ],
)
def test_distinct_labels_stay_apart(write, tmp_path, name, classes):
    path = write(table(name, x=X, y=(y := np.repeat(classes, 20).tolist())), name)
    io.save(workflow.train(path, "lda"), tmp_path / "m")
    assert workflow.predict(tmp_path / "m", path).prediction.tolist() == y
    assert workflow.evaluate(tmp_path / "m", path).confusion_matrix.trace() == 60
    one = workflow.read_data(path, positive=classes[1])
    assert (one.y == one.positive).tolist() == [label == classes[1] for label in y]


@pytest.mark.parametrize("classes", [["1", "2", "3"], ["1.50", "1.0", "+2"], ["NA", "EU", "?"]])
def test_a_label_stored_as_a_string_stays_that_string(read, classes):
    y = np.repeat(classes, [40, 19, 1]).tolist()
    assert read({"x": X, "y": y}, "t.parquet").y.tolist() == y


@pytest.mark.parametrize("form", ["{}", "{:.1f}", "{:+}", "{:.18e}", "{},0"])
def test_a_whole_number_is_one_class_however_it_is_printed(read, form):
    y = [form.format(i % 2) for i in range(60)]
    assert read(table("t.csv", x=X, y=y)).y.tolist() == [0, 1] * 30


def test_categories_that_differ_only_in_case_are_learnt(write):
    genes, y = (
        np.repeat(["AA", "Aa", "aa", "BB"], 15).tolist(),
        np.repeat(list("pqrs"), 15).tolist(),
    )
    data = workflow.read_data(path := write(table("t.csv", gene=genes, y=y)))
    assert "--spellings join" in data.notes[-1]
    assert workflow.predict(workflow.train(data, "logistic"), path).prediction.tolist() == y


def test_joined_spellings_name_the_option_that_keeps_them_apart(read):
    content = table("t.csv", x=X, y=["AA", "bb"] * 29 + ["Aa"] * 2)
    data = read(content)
    assert set(data.y) == {"AA", "bb"}
    assert "'AA' = 'Aa' (--spellings keep" in data.notes[0]
    assert set(read(content, spellings="keep").y) == {"AA", "Aa", "bb"}


@pytest.mark.parametrize("y", [[">50K", ">50K.", "low"], ["1", "1.0", "2"], ["1,000", "1000", "2"]])
def test_frequent_spellings_that_differ_in_no_letter_are_joined(read, y):
    assert len(set(read(table("t.csv", x=X, y=y * 20)).y)) == 2


def test_a_word_that_is_often_typed_in_another_case_is_one_class(read):
    data = read(table("t.csv", x=X, y=["Yes", "yes", "No", "NO"] * 15))
    assert set(data.y) == {"Yes", "No"}
    assert "--spellings keep" in data.notes[0]


def test_a_rare_thousand_is_not_the_class_1(read):
    assert set(read(table("t.csv", x=X, y=["1", "2"] * 29 + ["1", "1,000"])).y) == {
        "1",
        "2",
        "1,000",
    }


def test_a_single_class_that_joining_made_is_explained(read):
    with pytest.raises(ValueError, match=r"only one class.*'AA' = 'aa' \(--spellings keep"):
        read(table("t.csv", x=X, y=["AA"] * 58 + ["aa"] * 2))


def test_spellings_can_be_joined_on_request(read):
    content = table("t.csv", x=X, y=["2.1", "2.2", "2.10"] * 20)
    assert set(read(content, spellings="join").y) == {"2.1", "2.2"}
