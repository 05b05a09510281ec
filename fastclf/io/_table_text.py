"""When two pieces of text mean the same, and when one means nothing."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

#: Folded marks of a missing value. "none" and "-" are not here: either can be a category.
GAPS = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_QUOTED = 40


def tidy(text: str) -> str:
    """Even out spaces, and the several ways that Unicode has to write one character."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def fold(value: Any) -> str:
    """Return what the spellings of one category have in common, or "" for a missing value."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else tidy(str(value)).casefold().replace("\u2019", "'")
    return "" if text in GAPS else text.removesuffix(".") or text


def name_key(name: str) -> str:
    """Return what `PassengerId`, `passenger_id` and `Passenger ID` have in common."""
    return re.sub(r"[\s_.-]", "", tidy(name).casefold())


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
