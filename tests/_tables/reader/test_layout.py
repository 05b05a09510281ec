import pytest

BODY = "".join(f"{i % 5}.5,{i % 3},{'ab'[i % 2]}\n" for i in range(12))


@pytest.mark.parametrize(
    "names", ["4000,3500,3000,oil", "400,410,425,oil", "2020,1990,2005,oil", "0.6,0.5,0.4,oil"]
)
def test_numbers_can_be_the_names_of_columns(read, rng, names):
    rows = [",".join(map(str, rng.normal(0.5, 0.05, 3).round(4))) + f",{y}\n" for y in "pq" * 20]
    data = read(content := names + "\n" + "".join(rows))
    assert (data.y.tolist(), data.columns) == (list("pq" * 20), names.split(","))
    assert "--no-header" in data.notes[0]
    assert len(read(content, header=False).y) == 41


def test_a_first_row_with_a_class_of_its_own_is_data(read):
    data = read("2.5,1,rare\n" + BODY)
    assert len(data.y) == 13
    assert "--header" in repr(data)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("row_name", ["{}", "car {}", "{}.1", "1990.{}5"])
def test_r_writes_row_names_without_a_name(read, rng, separator, row_name):
    X = rng.integers(9, size=(4, 6)).tolist()
    rows = [[f'"{row_name.format(i + 1)}"', *X[i], f'"{"ab"[i % 2]}"'] for i in range(4)]
    lines = [[f'"{name}"' for name in "pqrstuy"], *rows]
    data = read("".join(separator.join(map(str, line)) + "\n" for line in lines), "t.txt")
    assert (data.X.to_numpy().tolist(), list(data.X), data.target) == (X, list("pqrstu"), "y")
    assert data.left_out == {"unnamed 1": "identifier"}
    assert "--no-row-names" in data.notes[0]


def test_the_missing_name_may_be_the_last(read):
    data = read("n,x\n1,5,a\n2,3,b\n3,5,a\n4,1,b\n", row_names=False)
    assert data.columns == ["n", "x", "unnamed 3"]


@pytest.mark.parametrize(
    ("content", "flag", "option", "cause"),
    [
        ("Title\n\nx,z,y\n" + BODY, "--skip-rows", {"skip_rows": 0}, "row 3 has 3 cells"),
        ("x,z,y\n" + BODY + "Total,9,a b\n", "--skip-footer", {"skip_footer": 0}, "'Total' is not"),
        ("x,z,y\nkg,m,\n" + BODY, "--no-units", {"units": False, "target": "z"}, "'kg' is not"),
    ],
)
def test_a_skipped_row_names_the_option_that_keeps_it(read, content, flag, option, cause):
    data = read(content)
    assert (len(data.y), flag in data.notes[0]) == (12, True)
    with pytest.raises(ValueError, match=cause):
        read(content, **option)


def test_rows_that_look_like_data_can_be_skipped(read):
    content = "1,2,3\n4,5,6\nx,z,y\n1,1,a\n" + BODY + "7,8,a\n\n"
    data = read(content, skip_rows=2, units=True, skip_footer=1)
    assert (data.X.index.tolist(), data.notes) == (list(range(5, 17)), [])
