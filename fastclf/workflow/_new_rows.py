"""Read a file in the way that a model's training file was read."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.io._atomic import FilePath
from fastclf.io._table_encoders import SparseEncoder
from fastclf.io._table_model import TableClassifier
from fastclf.io._table_source import open_source, read_libsvm
from fastclf.io._table_text import counted, find_name, listing, quote
from fastclf.workflow._columns import make_frame, new_categories
from fastclf.workflow._dataset import take
from fastclf.workflow._labels import label_texts, labelled_rows, table_labels


class Rows(NamedTuple):
    """A file's rows, as a model takes them."""

    X: Any
    labels: Array | None  #: As text, if they were asked for.
    table: Any  #: None for a LIBSVM-format file.
    notes: list[str]


def _match_columns(table: Any, model: TableClassifier, wanted: list[str]) -> dict[str, str]:
    """Find the table's column for each that is wanted: by name if both files have names."""
    if table.has_header and model.has_header:
        found = {name: find_name(name, table.columns) for name in wanted}
    else:
        every = model.columns or wanted
        unlabelled = [name for name in every if name != model.target]
        if len(table.columns) not in (len(every), len(unlabelled)):
            raise ValueError(
                f"{table.name} has {counted(len(table.columns), 'column')}. Without names they "
                f"are matched by position, so it needs the training file's {len(every)}, or "
                f"{len(unlabelled)} without the target."
            )
        names = every if len(table.columns) == len(every) else unlabelled
        placed = dict(zip(names, table.columns, strict=True))
        found = {name: placed.get(name) for name in wanted}
        if table.has_header or model.has_header:
            table.notes.append("only one of the files has a header, so columns go by position")
    if missing := [name for name, own in found.items() if own is None]:
        kind = "the target column" if missing == [model.target] else "the model's columns"
        raise ValueError(f"{table.name} lacks {kind}: {listing(map(quote, missing))}.")
    return found


def _from_table(table: Any, model: TableClassifier, encoder: Any, labelled: bool) -> Rows:
    target = [model.target or "target"] if labelled else []
    own = _match_columns(table, model, [*encoder.numeric, *encoder.categorical, *target])
    kinds = [{name: own[name] for name in kind} for kind in (encoder.numeric, encoder.categorical)]
    X = make_frame(table, kinds[0], kinds[1], notes := table.notes)
    for name, known in zip(encoder.categorical, encoder.categories_, strict=True):
        if new := new_categories(X, name, known):
            notes.append(f"new categories of {name} match no known one: {listing(map(quote, new))}")
    if not labelled:
        return Rows(X, None, table, notes)
    texts = table_labels(table, own[target[0]], notes)
    if not len(rows := labelled_rows(table, texts, notes)):
        raise ValueError(f"{table.name} has no labels in {quote(target[0])}.")
    return Rows(take(X, rows), texts[rows], table, notes)


def read_rows(
    path: FilePath, model: TableClassifier, encoder: Any, labelled: bool, reading: dict[str, Any]
) -> Rows:
    """Read the columns that a fitted encoder needs, and the labels if `labelled`."""
    with open_source(Path(path)) as source:
        if (is_libsvm := source.is_libsvm()) != isinstance(encoder, SparseEncoder):
            kinds = ["a table", "in LIBSVM format"]
            raise ValueError(
                f"{source.name} is {kinds[is_libsvm]}, but the model's training file was "
                f"{kinds[not is_libsvm]}."
            )
        if not is_libsvm:
            from fastclf.io._table import read_table  # Only tables need the extra.

            names = [*encoder.numeric, *encoder.categorical] if model.has_header else []
            return _from_table(
                read_table(source, expected=names, **reading), model, encoder, labelled
            )
        X, y = read_libsvm(source)
    new = len(np.setdiff1d(X.indices, encoder.columns_))
    notes = [f"ignored {counted(new, 'feature')} that training lacked"] if new else []
    return Rows(X, label_texts(y), None, notes)
