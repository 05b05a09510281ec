import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fastclf._tables.reader.short_texts import factorize_short

SHORT = st.text("a\0é😀 ", max_size=7).filter(lambda text: len(text.encode()) <= 7)


@given(st.lists(SHORT, min_size=1, max_size=9), st.integers(0, 1000))
def test_short_texts_are_numbered_as_by_arrow(texts, cut):
    whole = pa.array(["before", *texts * 1000])[1:]
    different, codes = factorize_short(pa.chunked_array([whole[:cut], whole[cut:]]))
    expected = whole.dictionary_encode()
    assert different.equals(expected.dictionary)
    assert codes.tolist() == expected.indices.to_pylist()


def test_a_long_text_or_a_null_leaves_the_column_as_it_is():
    for last in "8 bytes!", "éééé", None:
        assert factorize_short(pa.chunked_array([["a"] * 1000, [last]], pa.string())) is None
