"""Read Weka's ARFF format, with liac-arff.

That library refuses dates, comments at the end of a line, and declarations with tabs or with a
space before the closing brace, as NSL-KDD has. It also cuts an "integer" such as 1.5 to 1. So it is
given each declaration in a plain form.
"""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._core.internals import arff
from fastclf._tables.messages import counted, quote
from fastclf._tables.reader.cells import Cells
from fastclf._tables.reader.memory import BYTES_PER_CELL, check_memory
from fastclf._tables.reader.options import ReadOptions
from fastclf._tables.reader.typed_files import from_columns
from fastclf._tables.spelling import as_text

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^'"%]++|(?<=\S)%|['"])*+""")
_DECLARATION = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(?=\S)([a-z]*)(.*)", re.I)
_TYPES = dict.fromkeys(["numeric", "real", "integer"], "numeric")
_TYPES |= dict.fromkeys(["string", "date"], "string")
_BATCH = 2**16  # Values at one time, since Python's are large.
_UNQUOTED = "A value with spaces, quotation marks or braces must be quoted"


class Attribute(NamedTuple):
    """A column."""

    name: str
    type: str  #: As declared, in lower case, or "nominal".
    texts: list[str]  #: Unless it is numeric, what its codes stand for.

    def column(self, values: Array) -> Any:
        """Turn its numbers or codes, with NaN for gaps, into an Arrow array."""
        numbers = pa.array(values, from_pandas=True)
        if _TYPES.get(self.type) == "numeric":
            return numbers
        return pa.array(self.texts, pa.string()).take(numbers.cast(pa.int64()))


class ArffData(NamedTuple):
    """A file's columns, and a dense or CSR matrix of their numbers or codes."""

    attributes: list[Attribute]
    X: Any

    def cells(self, name: str, options: ReadOptions) -> Cells:
        """Expand the columns."""
        check_memory(name, BYTES_PER_CELL * self.X.shape[0] * self.X.shape[1])
        rows = self.X.T.toarray("C") if sparse.issparse(self.X) else self.X.T
        columns = [
            pa.chunked_array([a.column(row)]) for a, row in zip(self.attributes, rows, strict=True)
        ]
        cells = from_columns([a.name for a in self.attributes], columns, {}, options, None)
        cells.declared = {
            i: a.type for i, a in enumerate(self.attributes) if a.type in ("nominal", "date")
        }
        return cells


class _Lines:
    """A file's lines as the library takes them, and the place that it has reached."""

    def __init__(self, name: str, lines: Iterable[str]) -> None:
        self.name, self.number, self.line = name, 0, ""
        self.rest, self.attributes = self._without_comments(lines), list[Attribute]()

    def _without_comments(self, lines: Iterable[str]) -> Iterator[str]:
        for self.number, line in enumerate(lines, 1):
            bare = _BEFORE_COMMENT.match(line) if "%" in line else None
            if line := (bare[0] if bare else line).strip():
                self.line = line
                yield line

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {self.number}: {cause}.")

    def _declaration(self, line: str) -> str:
        if not (found := _DECLARATION.fullmatch(line)):
            raise self.error(f"{quote(line)} needs a name and a type")
        name, kind, rest = found[1], found[2].lower() or "nominal", found[3]
        if name[0] in "'\"" and name[-1] == name[0]:
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        if kind not in _TYPES and not (rest.startswith("{") and not found[2]):
            raise self.error(
                f"the type of {quote(name)} is {quote(found[2] + rest)}, but only numeric, string, "
                "date and {nominal values} are read. A name with spaces must be quoted"
            )
        self.attributes.append(Attribute(name, kind, []))
        return f"@attribute a{len(self.attributes)} {_TYPES.get(kind, rest)}"

    def header(self) -> Iterator[str]:
        yield "@relation r"
        for line in self.rest:
            if (keyword := line.split()[0].lower()) == "@attribute":
                yield self._declaration(line)
            elif keyword == "@data" and self.attributes:
                yield keyword
                return
            elif keyword != "@relation":
                expected = "@attribute" + " or @data" * bool(self.attributes)
                raise self.error(f"ARFF has {expected} here, not {quote(line)}. See --format")
        raise ValueError(f"{self.name} has no @data line. If it is not ARFF, give its --format.")

    def _faulty_value(self) -> str:
        """Find the value of the last line that its attribute does not allow."""
        header = ["@relation r", *(f"@attribute a{i} string" for i in range(len(self.attributes)))]
        is_sparse = self.line.startswith("{")
        form = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
        (row,) = arff.load([*header, "@data", self.line], return_type=form)["data"]
        for place, text in row.items() if is_sparse else enumerate(row):
            name, kind, texts = self.attributes[place]
            if text is not None and kind == "nominal" and text not in texts:
                return f"{quote(text)} is not among the values declared for {quote(name)}"
            if text is not None and _TYPES.get(kind) == "numeric" and not _is_float(text):
                return f"{quote(text)} is not a number, as {quote(name)} is declared"
        return f"{quote(self.line)} cannot be read"

    def _unread(self) -> str:
        """Return the last line from its first faulty value on, which the library does not tell."""
        index = r"\{?\s*\d+\s+" * self.line.startswith("{")
        sound = rf"""^(?:{index}(?:{_QUOTED}|[^\s,'"{{}}]*+)\s*,\s*)*+"""
        return re.sub(sound, "", self.line)

    def explain(self, error: Exception) -> ValueError:
        """Name the cause of the library's refusal."""
        if isinstance(error, arff.BadAttributeType):
            name = quote(self.attributes[-1].name)
            return self.error(f"the values declared for {name} cannot be read. {_UNQUOTED}")
        if isinstance(error, arff.BadNominalValue | arff.BadNumericalValue):
            return self.error(self._faulty_value())
        if re.search(r".,\s*\{[^{}]*\}$", self.line):
            return self.error("the row ends with a weight in braces, and weights are not read")
        if isinstance(error, arff.BadDataFormat):
            count = counted(len(self.attributes), "attribute")
            return self.error(f"{quote(self.line)} does not fit the {count}, parted by commas")
        if isinstance(error, arff.BadLayout):
            rule = "Commas part the values, and the rows are all sparse or all dense"
            return self.error(f"{quote(self._unread())} cannot be read. {rule}. {_UNQUOTED}")
        return self.error(str(error))


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _with_codes(rows: Iterator[Any], attributes: list[Attribute]) -> Iterator[Any]:
    """Replace strings by codes, as the library does for nominal values. The code 0 is a gap."""
    strings = {i: a.texts for i, a in enumerate(attributes) if _TYPES.get(a.type) == "string"}
    for texts in strings.values():
        texts.append("")
    for row in rows:
        for place in strings.keys() & row.keys() if isinstance(row, dict) else strings:
            strings[place].append(row[place] or "")
            row[place] = len(strings[place]) - 1
        yield row


def _dense(name: str, rows: Iterator[list[Any]], width: int) -> Array:
    parts, count = [np.empty((0, width))], 1 + _BATCH // width
    while batch := list(itertools.islice(rows, count)):
        check_memory(name, BYTES_PER_CELL * len(parts) * count * width)
        parts.append(np.array(batch, np.float64))
    return np.concatenate(parts)


def _sparse(rows: Iterator[dict[int, Any]], width: int) -> Any:
    parts = [(np.array([*row.values()], np.float64), np.array([*row], np.int32)) for row in rows]
    starts = np.cumsum([0, *(len(values) for values, _ in parts)])
    values, places = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_matrix((values, places, starts), (len(parts), width))


def read_arff(name: str, text: Iterable[str]) -> ArffData:
    """Read a file from its lines."""
    lines = _Lines(name, text)
    try:
        header = itertools.tee(lines.header())
        declared = arff.load(header[0], encode_nominal=True)["attributes"]
        for attribute, (_, texts) in zip(lines.attributes, declared, strict=True):
            attribute.texts.extend(map(as_text, texts) if attribute.type == "nominal" else ())
        first = list(itertools.islice(lines.rest, 1))
        form = arff.LOD_GEN if (is_sparse := lines.line.startswith("{")) else arff.DENSE_GEN
        rows = arff.load(itertools.chain(header[1], first, lines.rest), True, form)["data"]
        rows, width = _with_codes(rows, lines.attributes), len(declared)
        X = _sparse(rows, width) if is_sparse else _dense(name, rows, width)
    except (arff.ArffException, csv.Error) as error:
        raise lines.explain(error) from error
    except ValueError as error:
        if "escape" not in str(error) and "invalid literal" not in str(error):
            raise
        raise lines.error("a backslash in a quoted value must be doubled") from error
    if not X.shape[0]:
        raise ValueError(f"{name} has no rows after @data.")
    return ArffData(lines.attributes, X)
