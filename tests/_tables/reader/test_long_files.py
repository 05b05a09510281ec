"""What first appears after the sample that the guesses look at, or several blocks after it."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.fixture(params=[4000, 70000], ids=["80 KB", "1.4 MB"])
def n(request):
    return request.param


def ending(n, last, separator=",", x="{}"):
    """Return n plain rows, then the given one, then one more."""
    rows = [separator.join([x.format(i % 7), "Port Moresby City", "ab"[i % 2]]) for i in range(n)]
    return "\n".join([separator.join(["x", "town", "y"]), *rows, last, rows[0], ""])


@pytest.mark.parametrize(
    ("cell", "value"), [("2.5", 2.5), ("1e30", 1e30), ("NA", np.nan), ('"$1,200.50"', 1200.5)]
)
def test_whole_numbers_may_be_followed_by_any_other(read, n, cell, value):
    data = read(ending(n, f"{cell},Oslo,a"))
    assert_array_equal(data.X["x"], [*np.arange(n) % 7, value, 0])


def test_a_late_word_among_numbers_is_pointed_out(read, n):
    with pytest.raises(ValueError, match=f"row {n + 2}, column 'x': 'many' is not a number"):
        read(ending(n, "many,Oslo,a"))


def test_a_late_cell_settles_the_decimal_mark_of_those_above(read, n):
    data = read(ending(n, "2,5;Oslo;a", ";", x="1.00{}"))
    assert_array_equal(data.X["x"], [*(1000 + np.arange(n) % 7), 2.5, 1000])


def test_a_late_word_makes_numbered_labels_text(read, n):
    content = ending(n, "1,Oslo,other").replace(",a\n", ",0\n").replace(",b\n", ",1\n")
    assert read(content).y.tolist() == [*"01" * (n // 2), "other", "0"]


@pytest.mark.parametrize(
    ("cell", "town"),
    [
        ('"Paris, Texas"', "Paris, Texas"),
        ('"The ""Hub"""', 'The "Hub"'),
        ('"The \\"Hub\\""', 'The "Hub"'),
        ('"New\nYork"', "New York"),
        ("Köln", "Köln"),
        ("東京", "東京"),
    ],
)
def test_a_late_quotation_or_letter_is_read(read, n, cell, town):
    data = read(gzip.compress(ending(n, f"1,{cell},b").encode(), 1), "t.csv.gz")
    assert (len(data.y), data.X["town"].iloc[n], data.y[n]) == (n + 2, town, "b")


@pytest.mark.parametrize(
    ("form", "share", "role"),
    [
        ("u{}", 1, "identifier"),
        ("u{}", 0.51, "identifier"),
        ("u{}", 0.5, None),
        ("item {} is late", 1, "free text"),
        ("2024-05-31 10:00:00.{}", 1, "dates"),
    ],
)
def test_texts_are_categories_unless_most_differ(read, rng, form, share, role):
    cells = [form.format(i % int(8000 * share)) for i in range(8000)] + ["NA", ""] * 2000
    rows = (f"{i % 7},{cell},{i % 2}\n" for i, cell in enumerate(rng.permutation(cells)))
    assert read("x,who,y\n" + "".join(rows)).left_out.get("who") == role


def test_a_late_byte_of_another_encoding_names_the_option(read, n):
    content = ending(n, "1,Köln,b").encode("cp1252")
    with pytest.raises(ValueError, match=r"not UTF-8 text.*--encoding"):
        read(content)
    assert read(content, encoding="cp1252").X["town"].iloc[n] == "Köln"
