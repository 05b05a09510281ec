"""Read a file in the way that a model's training file was read."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastclf._tables.classifier import TableClassifier
from fastclf._tables.encoders import MOST_CATEGORIES, SparseEncoder
from fastclf._tables.messages import counted, listing, quote
from fastclf._tables.reader.files import LibsvmData, read_file
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import find, fold, name_key
from fastclf.io._atomic import FilePath
from fastclf.workflow._data.column_roles import checksums, make_frame
from fastclf.workflow._data.labels import LabelColumn, numbered_labels, table_labels


class PredictionData(NamedTuple):
    """A file's rows, as a model takes them."""

    X: Any
    labels: LabelColumn | None  #: If they were asked for.
    table: Any  #: None for a LIBSVM-format file.
    notes: list[str]


def _match_columns(table: Any, model: TableClassifier, wanted: list[str]) -> dict[str, str]:
    """Find the table's column for each that is wanted: by name if both files have names."""
    if table.has_header and model.has_header:
        own, places = list(table.places), find(wanted, table.places, name_key)
        found = {name: own[i] for name, i in zip(wanted, places, strict=True) if i >= 0}
    else:
        every = model.columns or wanted
        unlabelled = [name for name in every if name != model.target]
        if len(table.places) not in (len(every), len(unlabelled)):
            raise ValueError(
                f"{table.name} has {counted(len(table.places), 'column')}. Without names they "
                f"are matched by position, so it needs the training file's {len(every)}, or "
                f"{len(unlabelled)} without the target. See --header and --separator."
            )
        names = every if len(table.places) == len(every) else unlabelled
        found = dict(zip(names, table.places, strict=True))
        if table.has_header or model.has_header:
            option = "--no-header" if table.has_header else "--header"
            table.notes.append(
                f"only one of the files has a header, so columns go by position ({option} "
                "overrides that)"
            )
    if missing := [name for name in wanted if name not in found]:
        kind = "the target column" if missing == [model.target] else "the model's columns"
        raise ValueError(f"{table.name} lacks {kind}: {listing(map(quote, missing))}.")
    return found


def _new_categories(X: Any, encoder: Any, seen: dict[str, Any]) -> list[str]:
    """Name the values that a column lacked in training. `seen` has the checksums of the rest."""
    notes = []
    for name, known in zip(encoder.categorical, encoder.categories_, strict=True):
        if name in seen or len(known) < MOST_CATEGORIES:  # Or else a rare one would look new.
            texts = X[name].cat.categories
            old = seen[name] if name in seen else checksums(known)
            new = texts[~np.isin(checksums(encoder._fold(name, texts)), [*old, *checksums([""])])]
            if len(new):
                listed = listing(map(quote, new))
                notes.append(f"new categories of {name} match no known one: {listed}")
    return notes


def _from_table(table: Any, model: TableClassifier, encoder: Any, labelled: bool) -> PredictionData:
    from fastclf._tables.reader.categories import read_categories  # Only tables need the extra.

    target, settled = [model.target or "target"] if labelled else [], model.settled or {}
    own = _match_columns(table, model, [*encoder.numeric, *encoder.categorical, *target])
    spellings = "keep" if model._exact_labels else table.options.spellings
    labels = table_labels(table, own[target[0]], spellings) if labelled else None
    names, saved = [own[name] for name in encoder.numeric], settled.get("decimals", {})
    trained = {own[name]: saved[name] for name in encoder.numeric if name in saved}
    numbers = table.numbers(names, table.decimal_marks(names, trained))
    categories = {
        name: read_categories(
            table, own[name], "keep" if name in (encoder.exact or ()) else "join", labels=False
        )
        for name in encoder.categorical
    }
    X = make_frame(table, encoder.numeric, numbers, categories)
    notes = table.notes + _new_categories(X, encoder, settled.get("categories", {}))
    return PredictionData(X, labels, table, notes)


def _training(model: TableClassifier, encoder: Any, every_row: bool) -> TrainingSchema:
    if isinstance(encoder, SparseEncoder):
        return TrainingSchema(True, (), False, (), {}, every_row)
    features = {name_key(name) for name in (*encoder.numeric, *encoder.categorical)}
    labels = [*getattr(model, "classes_", ()), *(model.grouped or ())]
    known = {fold(text) for texts in (labels, *encoder.categories_) for text in texts}
    return TrainingSchema(False, features, model.has_header, known, model.settled or {}, every_row)


def read_for_model(
    path: FilePath, model: TableClassifier, encoder: Any, labelled: bool, reading: dict[str, Any]
) -> PredictionData:
    """Read the columns that a fitted encoder needs, and the labels if `labelled`."""
    options, training = ReadOptions(**reading), _training(model, encoder, every_row=not labelled)
    if options.missing is None:
        options.missing = getattr(encoder, "missing", None)
    found = read_file(Path(path), options, training)
    if isinstance(found, LibsvmData) != training.sparse:
        kinds = ["a table", "in LIBSVM format"]
        raise ValueError(
            f"{Path(path).name} is {kinds[not training.sparse]}, but the model's training file was "
            f"{kinds[training.sparse]}. If this one is too, give its --format."
        )
    if not training.sparse:
        return _from_table(found, model, encoder, labelled)
    new = len(np.setdiff1d(found.X.indices, encoder.columns_))
    notes = [f"ignored {counted(new, 'feature')} that training lacked"] if new else []
    return PredictionData(found.X, numbered_labels(found.y), None, notes)
