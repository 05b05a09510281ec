"""Classify the rows of a file."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from fastclf._tables.classifier import TableClassifier
from fastclf._tables.messages import counted, listing
from fastclf._tables.reader.files import Source
from fastclf._tables.reader.options import as_list
from fastclf._tables.spelling import as_text
from fastclf.io import load
from fastclf.io._atomic import FilePath
from fastclf.workflow._data.dataset import Names
from fastclf.workflow._data.prediction_data import read_for_model
from fastclf.workflow._notices import log_notes

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.table import DataTable


def as_model(model: TableClassifier | FilePath, threshold: float | None) -> TableClassifier:
    """Load a model unless it is one, and give a copy of it the threshold if there is one."""
    loaded = model if hasattr(model, "fit") else load(model)
    if not isinstance(loaded, TableClassifier):
        raise ValueError(
            f"this {type(loaded).__name__} knows no file's columns. Use a model from "
            "`fastclf train` or `fastclf compare --save`."
        )
    if threshold is None:
        return loaded
    if not 0 <= threshold <= 1:
        raise ValueError(f"the threshold is a probability, from 0 to 1, but is {threshold}.")
    return copy.copy(loaded).set_params(threshold=threshold)


def _blank_rows(table: "DataTable") -> list[str]:
    """Warn whoever would paste the predictions beside the file of rows that hold nothing."""
    notes, span = [], np.arange(table.rows[0], table.rows[-1])
    if len(lines := np.setdiff1d(span, table.rows, assume_unique=True) + 1):
        where = listing(map(str, lines), 5)
        notes.append(f"no prediction for {counted(len(lines), 'blank row')}: row {where}")
    if len(empty := table.empty_rows() + 1):
        notes.append(
            f"predicted {counted(len(empty), 'row')} of gaps from the fill values: row "
            f"{listing(map(str, empty), 5)} (--units and --skip-footer skip a first or last one)"
        )
    return notes


def _kept(source: Source, table: "DataTable", name: str) -> Any:
    """Return a file's column as text, and a frame's as it is."""
    if hasattr(source, "iloc"):
        return source.iloc[table.rows, table.places[name]].array
    cells = table.column(name).to_pylist()
    return cells if hasattr(source, "shape") else [as_text(cell).strip() for cell in cells]


def predict(
    model: TableClassifier | FilePath,
    path: Source,
    *,
    probabilities: bool = False,
    threshold: float | None = None,
    keep: Names = (),
    **reading: Any,
) -> Any:
    """Classify every row of a table. Its columns may be in any order, and it needs no labels.

    Parameters
    ----------
    model : classifier, str or path-like
        What `train` returned, or the file that it was saved in.
    path : str, path-like or data frame
        The rows.
    probabilities : bool, default=False
        Add a column ``p(label)`` for each class.
    threshold : float, optional
        Predict the positive class where its probability is at least this.
    keep : column or list of them
        Columns of the file, such as an identifier, to copy into the result.
    **reading
        As in `read_data`.

    Returns
    -------
    pandas.DataFrame
        The kept columns, ``prediction``, and the probabilities. The index is that of a pandas
        frame, or else the row's number.
    """
    import pandas as pd

    model = as_model(model, threshold)
    X, _, table, notes = read_for_model(path, model, False, reading)
    log_notes(notes if table is None else notes + _blank_rows(table))
    columns: list[tuple[str, Any]] = []
    for column in as_list(keep):
        if table is None:
            raise ValueError("a LIBSVM-format file has no columns to keep.")
        columns.append((name := table.find(column), _kept(path, table, name)))
    columns.append(("prediction", model.predict(X)))
    if probabilities:
        names = [f"p({label})" for label in model.classes_]
        columns += zip(names, model.predict_proba(X).T, strict=True)
    rows = np.arange(X.shape[0]) if table is None else table.rows
    index = path.index[rows] if hasattr(path, "iloc") else pd.Index(rows + 1, name="row")
    frame = pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)
    return frame.set_axis(index)
