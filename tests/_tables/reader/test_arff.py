"""Weka's format, as programs and people write it."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import arff

from fastclf import workflow
from fastclf._tables.reader import sparse_table
from fastclf.io import load, save

HEADER = "@relation r\n@attribute x numeric\n@attribute c {p,q}\n@attribute y {a,b}\n@data\n"
ROWS = "1.5,p,a\n?,q,b\n0,?,a\n0,p,b\n" * 3
SPARSE_ROWS = "{0 1.5}\n{0 ?, 1 q, 2 b}\n{1 ?}\n{2 b}\n" * 3


def assert_is_the_table(data, names=("x", "c")):
    assert (data.numeric, data.categorical) == ([names[0]], [names[1]])
    assert_array_equal(data.X[names[0]], [1.5, np.nan, 0, 0] * 3)
    assert data.X[names[1]].tolist() == ["p", "q", "", "p"] * 3
    assert data.y.tolist() == ["a", "b"] * 6


def test_a_file_is_read_as_scipy_reads_it(read, rng):
    numbers, kinds = rng.normal(size=3000).tolist(), rng.choice(list("pq"), 3000)
    text = HEADER + "".join(f"{x},{c},{'ab'[x > 0]}\n" for x, c in zip(numbers, kinds, strict=True))
    data, (expected, _) = read(text, "t.arff"), arff.loadarff(io.StringIO(text))
    assert_array_equal(data.X["x"], expected["x"])
    assert_array_equal(data.X["c"], expected["c"].astype(str))
    assert_array_equal(data.y, expected["y"].astype(str))


@pytest.mark.parametrize("rows", [ROWS, SPARSE_ROWS], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: "\ufeff% About\n%\n\n" + text.replace("\n", "\r\n\r\n% it's a remark\n"),
        lambda text: text.replace("\n", " % it's a remark\n"),
        lambda text: text.replace("@attribute ", "\t@ATTRIBUTE\t").replace("@data", "@DATA "),
        lambda text: text.replace("relation r", "relation two words").replace("c {", "c{"),
        lambda text: text.replace("x numeric", "'x' integer [0, 9]").replace(",", " , "),
        lambda text: text.replace("c {p,q}", "'c' { 'p', \"q\" }").replace(",q,", ",'q',"),
    ],
)
@pytest.mark.parametrize("name", ["t.arff", "t.txt"])
def test_any_spelling_gives_the_same_table(read, change, rows, name):
    assert_is_the_table(read(change(HEADER + rows), name))


def test_it_may_be_packed(read):
    assert_is_the_table(read(gzip.compress((HEADER + ROWS).encode()), "t.arff.gz"))


def test_names_may_be_quoted(read):
    header = HEADER.replace(" x ", r" 'it\'s 5 %, {so}' ").replace(" c ", ' "a b" ')
    assert_is_the_table(read(header + ROWS, "t.arff"), ["it's 5 %, {so}", "a b"])


def test_each_type_has_its_role(read):
    header = (
        "@relation r\n@attribute code {0,1}\n@attribute day date 'yyyyMMdd'\n@attribute at date\n"
        "@attribute said string\n@attribute size real\n@attribute y {'N/A',1.0}\n@data\n"
    )
    rows = (
        f"{i % 2},202401{30 - i},2024-01-01T10:00:{i:02},'it\\'s 5 %,\\n{i}',1.234,{y}\n"
        for i, y in enumerate(["N/A", "1.0"] * 10)
    )
    text = header + "".join(rows).replace("1.234", "2.500", 9)
    data = read(text, "t.arff", decimal=",")
    assert (data.numeric, data.categorical) == (["size"], ["code"])
    assert data.left_out == {"day": "dates", "at": "dates", "said": "free text"}
    assert (set(data.y), set(data.X["size"]), data.notes) == ({"N/A", "1.0"}, {1.234, 2.5}, [])
    data = read(text, "t.arff", text="said", time="at")
    assert data.X["said"].iloc[3] == "it's 5 %,\n3"
    assert data.times[3] == np.datetime64("2024-01-01T10:00:03")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,p,a\nmany,p,a", "line 7: 'many' is not a number, as 'x' is declared"),
        (HEADER + "{0 many}", "line 6: 'many' is not a number"),
        (HEADER + "1,50%,a", "line 6: '50%' is not among the values declared for 'c'"),
        (HEADER + "1,p", "line 6: '1,p' does not fit the 3 attributes"),
        (HEADER + "{3 1}", "line 6: .* does not fit the 3 attributes"),
        (HEADER + "1,p q,a", "line 6: 'p q,a' cannot be read.*with spaces.* must be quoted"),
        (HEADER + "{0 1, 1 p q, 2 a}", "line 6: '1 p q, 2 a}' cannot be read"),
        (HEADER + "1,'p,a", "line 6: .* must be quoted"),
        (HEADER + "1,'c:\\d',a", "line 6: a backslash"),
        (HEADER + "1,p,a,{5}", "line 6: .*weights are not read"),
        (HEADER + "{0 1}, {5}", "line 6: .*weights are not read"),
        (HEADER + "{0 1}\n1,p,a", "line 7: .*all sparse or all dense"),
        (HEADER + "inf,p,a\n" + ROWS, "row 1, column 'x': 'inf' is not a finite number"),
        (HEADER, "no rows"),
        (HEADER.replace("@data", ""), "no @data"),
        (HEADER.replace("@data", "1,p,a"), "line 5: ARFF has @attribute or @data here"),
        (HEADER.replace("numeric", "relational"), "line 2: the type of 'x' is 'relational'"),
        (HEADER.replace(" x ", " x z "), "line 2: .*A name with spaces must be quoted"),
        (HEADER.replace(" numeric", ""), "line 2: .* needs a name and a type"),
        (HEADER.replace("p,q}", "p," * 60 + "q r}"), "line 3: the values declared for 'c'"),
        (HEADER.replace("p,q}", "p,q"), "line 3: the values declared for 'c'"),
        ("x,y\n1,a\n", "line 1: ARFF has @attribute here.*--format"),
    ],
    ids=range(22),
)
def test_a_refusal_names_the_line_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "t.arff")


def test_a_model_takes_arff_and_csv_alike(write):
    model = workflow.train(write(HEADER + ROWS, "t.arff"), "logistic")
    header = HEADER.replace("{p,q}", "{q,p}")
    sources = write(header + "1,q,?\n0,p,?\n", "new.arff"), write("c,x\nq,1\np,0\n")
    found, expected = (workflow.predict(model, s, probabilities=True) for s in sources)
    assert found.to_dict("list") == expected.to_dict("list")


def words(counts, labels, order):
    """Write sparse rows with the class first, as Weka's filter for text does."""
    kinds = {True: "{0,1}", False: "numeric"}
    lines = ["@relation r", "@attribute y {ham,spam}"]
    lines += [*(f"@attribute w{j} {kinds[j == 1]}" for j in order), "@data"]
    for row, label in zip(counts[:, order].tolist(), labels, strict=True):
        pairs = [f"{j} {value}" for j, value in enumerate(row, 1) if value]
        lines.append("{" + ",".join(["0 spam"] * label + pairs) + "}")
    return "\n".join(lines)


def test_a_large_sparse_file_stays_sparse(write, rng, monkeypatch, tmp_path):
    monkeypatch.setattr(sparse_table, "_MOST_EXPANDED", 300)
    counts, order = rng.poisson(0.4, (60, 8)), list(range(8))
    counts[:, 1], labels = counts[:, 1] > 0, (counts[:, 2] > 0).tolist()
    path = write(words(counts, labels, order).replace("{}", "{0 ham}"), "t.arff")
    data = workflow.read_data(path, target="y", drop="w7")
    assert_array_equal(data.X.toarray(), counts[:, :7])
    assert not sparse.issparse(workflow.read_data(path, target=1, categorical="w3").X)
    save(workflow.train(data, "lda"), tmp_path / "m")
    model = load(tmp_path / "m")
    expected = model.predict_proba(data.X)
    frame = pd.DataFrame(counts).add_prefix("w").iloc[:, ::-1]
    assert_allclose(model.predict_proba(frame), expected)
    turned = words(counts, labels, order[::-1])
    sources = [frame, write(turned, "a.arff"), write(turned.replace("{0,1}", "{0,1,2}"), "b.arff")]
    for source in [*sources, write(words(counts[:5], labels[:5], order), "few.arff")]:
        found = workflow.predict(model, source, probabilities=True, keep="w7")
        assert_allclose(found.iloc[:, 2:], expected[: len(found)])
        assert found["w7"].astype(int).tolist() == counts[: len(found), 7].tolist()
    accuracy = np.mean(model.predict(data.X) == data.y)
    assert workflow.evaluate(model, sources[1]).to_dict()["accuracy"] == accuracy > 0.9
