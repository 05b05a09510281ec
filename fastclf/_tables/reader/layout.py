"""Find the table among a file's cells: below any title, and above any totals or footnotes."""

import re

import numpy as np
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf._tables.messages import counted, quote
from fastclf._tables.reader.cells import Cells, as_index
from fastclf._tables.reader.number_loops import NUMBER, WORD
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import fold, name_key

_SAMPLE = 40  # Rows or columns that a guess looks at, so that its cost is the same for any table.
_MANY_ROWS = 5000  # The same, for a guess that counts.
_SKIPPED = "skipped row {}, which is not data"
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\b")


def _usual(values: Array, rows: Array) -> int:
    """Return the most frequent value in these rows, and the largest of those that tie."""
    counts = np.bincount(values[rows[:: 1 + len(rows) // _MANY_ROWS]])
    return int(np.flatnonzero(counts == counts.max())[-1])


@np.errstate(all="ignore")  # Infinity is refused later.
def _are_numbered_names(names: Array, below: Array, beside_a_name: bool) -> bool:
    """Say whether numbers are names, such as years or wavelengths: in order, or far from data."""
    low, high = np.fmin.reduce(below, axis=1), np.fmax.reduce(below, axis=1)
    far = (abs(names - (low + high) / 2) > 2 * (high - low)) & (below.shape[1] > 4)
    steps = np.diff(names)
    even = len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps[0], 0.01, 0)
    ordered = even or (len(steps) > 0 and steps.min() > 0)
    counting = even and names[0] == 0 and names[1] == 1
    return bool(counting or far.all() or (beside_a_name and (ordered or far.mean() > 0.5)))


class TableLayout:
    """Where the table is: its `places` among the columns, their `names` if any, and its `rows`."""

    def __init__(
        self, name: str, cells: Cells, options: ReadOptions, training: TrainingSchema | None
    ) -> None:
        self.cells, self.options, self.training = cells, options, training
        self.names, self.row_names, self.notes = cells.names, False, list[str]()
        width, height = cells.forms.shape
        self.places, self.every_row = np.arange(width), bool(training and training.every_row)
        self.filled = (cells.forms > 0).sum(axis=0, dtype=np.int32)
        self.lengths = np.full(height, width) if cells.lengths is None else cells.lengths
        self.rows = np.arange(options.skip_rows or 0, height)
        if options.skip_footer:  # Empty lines do not count.
            lines = np.flatnonzero(self.filled | (self.lengths > 1))
            self.rows = self.rows[self.rows < lines[-options.skip_footer :].min(initial=height)]
        if self.names is None:
            filled_rows = self.rows[self.filled[as_index(self.rows)] > 0]
            if not len(filled_rows):
                cause = ", past the skipped rows" if self.filled.any() else ""
                raise ValueError(f"{name} is empty{cause}.")
            self._find_rows(name, filled_rows)

    def _texts(self, row: int) -> list[str]:
        return [text.strip() for text in self.cells.columns.row(row)[: self.lengths[row]]]

    def _lead(self, row: int) -> tuple[str, bool]:
        """Return a row's first text, and whether that is a number."""
        place = int((self.cells.forms[:, row] > 0).argmax())
        return self.cells.text(place, row), bool(self.cells.forms[place, row] & NUMBER)

    def _note(self, row: int, treatment: str, option: str) -> None:
        text = quote(self._lead(row)[0])
        self.notes.append(f"{treatment.format(row + 1)}: {text} ({option} overrides that)")

    def _over_numbers(self, row: int, others: Array) -> Array:
        """Return a row's forms where the other rows hold mostly numbers, and 0 elsewhere."""
        forms = self.cells.forms[:, others[:_SAMPLE]]
        numeric = (forms & NUMBER > 0).sum(axis=1) > (forms == WORD).sum(axis=1)
        return np.where(numeric, self.cells.forms[:, row], 0)

    def _has_known_word(self, row: int, others: Array) -> bool:
        """Say whether a word of a row is a label or category: of the model, or of other rows."""
        near = others[:_MANY_ROWS] if len(others) and others[0] > row else others[-_MANY_ROWS:]
        for place in np.flatnonzero(self.cells.forms[:, row] == WORD)[::-1][:_SAMPLE]:
            word = self.cells.text(place, row)
            texts = pc.utf8_trim_whitespace(self.cells.column(place, near).unique())
            known = self.training and fold(word) in self.training.known
            if known or pc.index(pc.utf8_lower(texts), word.lower()).as_py() >= 0:
                return True
        return False

    def _has_names(self, row: int) -> bool:
        """Say whether a row has the names that were given, or that the model expects."""
        expected = self.training.features if self.training and self.training.has_header else ()
        if not (keys := {*map(name_key, self.options.names or ())} or expected):
            return False
        texts = list(filter(None, self._texts(row)))
        return 2 * sum(name_key(text) in keys for text in texts) >= min(len(keys), len(texts))

    def _is_header(self, rows: Array) -> bool:
        """Say whether the first of these rows is unlike those below it."""
        first, body = rows[0], rows[1:]
        forms = self._over_numbers(first, body)
        words, numbers = forms == WORD, forms & NUMBER > 0
        wordy = bool(words.sum() > numbers.sum())
        if self.training or self.options.names:
            return self._has_names(first) or (wordy and not self._has_known_word(first, body))
        if wordy or self._has_known_word(first, body):
            return wordy
        if not numbers.any():
            return bool(len(body)) or not (self.cells.forms[:, first] & NUMBER).any()
        places, near = np.flatnonzero(self.cells.forms[:, first] == WORD), body[:_MANY_ROWS]
        counts = (len(self.cells.column(place, near).unique()) for place in places)
        named = words.any() or any(2 * count <= len(near) for count in counts)
        values = self.cells.values[:, rows[:_SAMPLE]][numbers]
        return _are_numbered_names(values[:, 0], values[:, 1:], bool(named))

    def _count_titles(self, rows: Array) -> int:
        """Count the leading rows that are much emptier than the table, or are set apart from it."""
        usual, count = _usual(self.filled, rows), 0
        for place, row in enumerate(rows[: min(_SAMPLE, len(rows) - 1)]):
            (text, number), filled = self._lead(row), self.filled[row]
            remark = text.startswith("#") and len(text) > 2 and filled != usual
            if number or not (filled < usual or remark) or self._has_names(row):
                break
            if rows[place + 1] > row + 1 or (count == place and (remark or 2 * filled <= usual)):
                count = place + 1
        if not count or self.options.header or self._is_header(rows[count:]):
            return count
        # With no header below them, rows of full length are data that has many gaps.
        full = int(np.argmax(self.lengths[rows] >= _usual(self.lengths, rows)))
        if full and self.every_row and rows[full] == full:  # They may be rows that were cut short.
            return 0
        return count if self.filled[rows[0]] == 1 and self._is_header(rows) else full

    def _is_footer(self, rows: Array) -> bool:
        """Say whether the last of these rows holds totals or a note, and is to be skipped."""
        last, above, (text, number) = rows[-1], rows[:-1], self._lead(rows[-1])
        short, apart = self.lengths[last] < self.lengths[above[-1]], above[-1] < last - 1
        note = self.filled[last] == 1 and (apart or (short and not self.every_row))
        if number or not ((note and _usual(self.filled, rows) > 1) or _TOTAL.match(fold(text))):
            return False
        if self._has_known_word(last, above):  # So "Total Recall" is one of the rows above.
            return False
        if not self.every_row or (short and apart) or WORD in self._over_numbers(last, above):
            return True
        self._note(last, "row {} gets a prediction, but may not be data", "--skip-footer")
        return False

    def _is_units(self, rows: Array) -> bool:
        """Say whether the first of these rows holds units or more names, and nothing like data."""
        marks, forms = self._over_numbers(rows[0], rows[1:]), self.cells.forms[:, rows[0]]
        unfit = np.count_nonzero(marks) > 1 and WORD in marks and not (forms & NUMBER).any()
        return bool(unfit) and not self._has_known_word(rows[0], rows[1:])

    def _lacks_a_name(self, rows: Array) -> bool:
        """Say whether the first row is a header with one cell too few, as R writes it."""
        length, body = self.lengths[rows[0]], rows[1:]
        if self.options.header is False or not len(body) or self.lengths[body[0]] <= length:
            return False
        if self.lengths[body].min() <= length:
            return False
        if not self.cells.forms[length, body].any() or self.options.row_names is not None:
            return bool(self.cells.forms[length, body].any())
        names = self._has_names(rows[0]) or not (self.cells.forms[:, rows[0]] & NUMBER).any()
        return names and len(self.cells.column(0, body).unique()) == len(body)

    def _check_lengths(self, name: str, rows: Array, width: int, first: int) -> None:
        """Refuse a row whose cells may have slipped into other columns."""
        lengths = self.lengths[at := as_index(rows)]
        short = lengths < min(width, self.places[-1] + 1)
        if len(wrong := rows[short | self.cells.forms[width:, at].any(axis=0)]):
            model, found = next(iter(rows[lengths == width]), first), self.lengths[wrong[0]]
            raise ValueError(
                f"{name}, row {wrong[0] + 1} has {counted(found, 'cell')}, but row {model + 1} has "
                f"{self.lengths[model]}. Look for a missing or unquoted "
                f"{quote(self.options.separator)}, or give --separator, --skip-rows, --skip-footer "
                "or --row-names."
            )

    def _skip_titles_and_footers(self, rows: Array) -> Array:
        for row in rows[: self._count_titles(rows) if self.options.skip_rows is None else 0]:
            self._note(row, _SKIPPED, "--skip-rows")
            rows = rows[1:]
        for _ in range(_SAMPLE if self.options.skip_footer is None else 0):
            if len(rows) <= 2 or not self._is_footer(rows):
                break
            self._note(rows[-1], _SKIPPED, "--skip-footer")
            rows, self.rows = rows[:-1], self.rows[self.rows <= rows[-2]]
        return rows

    def _read_header(self, rows: Array, unnamed: bool) -> int:
        """Take the names from the first of these rows. Return the last row that is not data."""
        options, first, body = self.options, rows[0], rows[1:]
        self.row_names = unnamed if options.row_names is None else options.row_names
        names = [""] * (unnamed and self.row_names) + self._texts(first) + [""]
        self.names, forms = [names[i] for i in self.places], self._over_numbers(first, body)
        evident = (forms == WORD).sum() > (forms & NUMBER > 0).sum() or self._has_names(first)
        if unnamed and options.row_names is None:
            self._note(first, "row {} names all but the first column", "--no-row-names")
        elif options.header is None and not evident:
            self._note(first, "took row {} for the names of the columns", "--no-header")
        if guessed := options.units is None and len(body) > 2 and self._is_units(body):
            self._note(body[0], _SKIPPED, "--no-units")
        return int(body[0] if guessed or (options.units and len(body)) else first)

    def _find_rows(self, name: str, filled_rows: Array) -> None:
        rows = self._skip_titles_and_footers(filled_rows)
        first, unnamed = rows[0], self._lacks_a_name(rows)
        width = self.lengths[first] + unnamed
        width = width if unnamed else min(width, _usual(self.lengths, rows))
        self.places = np.flatnonzero(self.cells.forms[:, first : rows[-1] + 1].any(axis=1))
        self._check_lengths(name, rows[int(unnamed) :], width, first)
        header = self.options.header
        if unnamed or header or (header is None and self._is_header(rows)):
            self.rows = self.rows[self.rows.searchsorted(self._read_header(rows, unnamed) + 1) :]
        else:  # Only its position identifies a column here, so an empty one keeps its place.
            least = len(self.options.names or ()) or (width if self.training else 0)
            self.places = np.arange(max(min(least, width), self.places[-1] + 1))
            self.row_names = bool(self.options.row_names)
            if first > filled_rows[0] or self.cells.lengths is None:
                self.rows = self.rows[self.rows >= first]
        kept = self.filled[as_index(self.rows)] > 0
        if self.every_row:  # A row of empty cells too. An empty line is one in a single column.
            kept |= (self.lengths[self.rows] >= width) | ((width == 1) & (self.rows < rows[-1]))
        self.rows = self.rows if kept.all() else self.rows[kept]
