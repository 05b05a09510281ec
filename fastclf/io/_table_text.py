"""When two pieces of text mean the same, and when one means nothing."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

#: Folded marks of a missing value. "none" and "-" are not here: either can be a category.
GAPS = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_WHOLE = re.compile(r"(-?\d+)\.0+")
_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\ufeff]")  # They come with pasted text.
_QUOTED = 40


def tidy(text: str) -> str:
    """Even out spaces and accents, and leave text looking as its author wrote it."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def flatten(text: str) -> str:
    """Also even out case, apostrophes, and variants of a character such as full-width digits."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold().replace("\u2019", "'")


def fold(value: Any) -> str:
    """Return what the spellings of one category have in common, or "" for a missing value."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else flatten(str(value))
    if whole := _WHOLE.fullmatch(text):  # A column of codes turns to 1.0, 2.0 once it has a gap.
        return whole[1]
    return "" if text in GAPS else text.removesuffix(".") or text


def name_key(name: str) -> str:
    """Return what `PassengerId`, `passenger_id` and `Passenger ID` have in common."""
    return re.sub(r"[\s_.-]", "", flatten(name))


def find_name(name: str, among: Collection[Any]) -> Any:
    """Find a column's name as it is, or else the only one like it. None if there is none."""
    if name in among:
        return name
    alike = [each for each in among if name_key(str(each)) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def quote(value: Any) -> str:
    """Quote a cell or a name in a message."""
    text = str(value)
    return repr(text if len(text) <= _QUOTED else text[:_QUOTED] + "...")


def listing(items: Iterable[str], most: int = 12) -> str:
    """Join the first items, and count the others."""
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
