"""Read a column as categories or labels, and join its stray spellings."""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf._tables.messages import listing, quote
from fastclf._tables.reader.short_texts import factorize_short
from fastclf._tables.spelling import NUMERAL, as_text, fold, label_key, tidy

_MOST_SPELLINGS = 2000  # A feature's rarer texts, which a model hardly uses, stay as written.
_STRAY = 0.1  # A spelling this much rarer than the usual one is a slip.
_DECIMALS = re.compile(r"\.(0*[1-9]\d*|000)$")  # Unlike those of 1.0, they may matter.


class CategoryColumn(NamedTuple):
    """A column of text."""

    texts: Any  #: An Arrow array of the different ones, with "" for a gap.
    codes: Array  #: Each row's position among them.
    n_gaps: int
    exact: bool  #: Whether spelling alone tells them apart.
    notes: list[str]


def _are_distinct(key: str, counts: Counter[str], alone: bool, strings: bool) -> bool:
    """Say whether the spellings with one key are different values, and no slips.

    Frequent ones are, if a column has them `alone`, if their letters come in pairs as alleles do
    (AA, Aa), or if they are like 2.1 and 2.10. Numbers that were stored as `strings` always are.
    """
    least = max(1, _STRAY * max(counts.values()))
    frequent = [text for text, count in counts.items() if count > least]
    if NUMERAL.fullmatch(key):
        return strings or (len(frequent) > 1 and any(map(_DECIMALS.search, [key, *frequent])))
    return len(frequent) > 1 and (alone or key[::2] == key[1::2])


def _spell(
    texts: list[str],
    keys: list[str],
    counts: list[int],
    option: str | None,
    strings: bool,
    noun: str,
) -> tuple[list[str], bool, list[str]]:
    """Give each text its usual spelling. The rest is as in `CategoryColumn`."""
    texts = [tidy(text) if key else "" for text, key in zip(texts, keys, strict=True)]
    if option == "keep" or len(set(keys)) == len(set(texts)):
        return texts, option == "keep", []
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, key, count in zip(texts, keys, counts, strict=True):
        groups[key][text] += count
    varied = {key: group for key, group in groups.items() if len(group) > 1}
    alone = len(groups.keys() - {""}) == 1
    distinct = any(_are_distinct(key, group, alone, strings) for key, group in varied.items())
    found = listing(" / ".join(map(quote, group)) for group in varied.values())
    if distinct and option is None:
        return texts, True, [f"each is its own {noun}: {found} (--spellings join makes them one)"]
    found = listing(" = ".join(map(quote, group)) for group in varied.values())
    note = f"spellings read as one {noun}: {found} (--spellings keep keeps them apart)"
    return [groups[key].most_common(1)[0][0] for key in keys], False, [note]


def _different_texts(column: Any) -> tuple[Any, Array]:
    """Return them in the order of their first rows, and each row's position among them."""
    if found := factorize_short(column):
        return found
    encoded = column.dictionary_encode("encode").combine_chunks()
    if (texts := encoded.dictionary).type != pa.string():
        texts = pa.array(list(map(as_text, texts.to_pylist())), pa.string())
    return texts, encoded.indices.to_numpy()


def read_categories(
    column: Any, noun: str, missing: Any, option: str | None, labels: bool, strings: bool
) -> CategoryColumn:
    """Read a column. `option` is "join", "keep", or None to judge its spellings by their counts."""
    texts, codes = _different_texts(column)
    every, frequent = np.bincount(codes), None
    if len(texts) > _MOST_SPELLINGS and not labels:
        frequent = np.zeros(len(texts), bool)
        frequent[np.argsort(-every, kind="stable")[:_MOST_SPELLINGS]] = True
    written = (texts if frequent is None else texts.filter(frequent)).to_pylist()
    counts = (every if frequent is None else every[frequent]).tolist()
    keys = [label_key(fold(text, missing)) if labels else fold(text, missing) for text in written]
    usual, exact, notes = _spell(written, keys, counts, option, strings, noun)
    if usual != written or usual.count("") > 1:
        new = pa.array(usual)
        new = new if frequent is None else pc.replace_with_mask(texts, frequent, new)
        encoded = new.dictionary_encode()
        texts, codes = encoded.dictionary, encoded.indices.to_numpy()[codes]
    n_gaps = sum(count for count, key in zip(counts, keys, strict=True) if not key)
    return CategoryColumn(texts, codes, n_gaps, exact, notes)
