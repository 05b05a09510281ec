"""Read a file in the way that a model's training file was read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.classifier import TableClassifier
from fastclf._tables.encoders import MOST_CATEGORIES, SparseEncoder, TableEncoder
from fastclf._tables.messages import counted, listing, quote
from fastclf._tables.reader.files import LibsvmData, read_file
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import find, fold, name_key
from fastclf.io._atomic import FilePath
from fastclf.workflow._data.column_roles import checksums, make_frame
from fastclf.workflow._data.labels import numbered_labels, table_labels

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.table import DataTable


def _match_columns(table: "DataTable", model: TableClassifier, wanted: list[str]) -> dict[str, str]:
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


def _new_categories(X: Any, encoder: TableEncoder, seen: dict[str, Any]) -> list[str]:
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


def _features(table: "DataTable", model: TableClassifier, own: dict[str, str]) -> Any:
    """Build the frame that the model takes. `own` has the table's name for each of its columns."""
    encoder, settled = model.encoder_, model.settled or {}
    names, saved = [own[name] for name in encoder.numeric], settled.get("decimals", {})
    trained = {own[name]: saved[name] for name in encoder.numeric if name in saved}
    numbers = table.numbers(names, table.decimal_marks(names, trained))
    categories = {
        name: table.categories(own[name], "keep" if name in (encoder.exact or ()) else "join")
        for name in encoder.categorical
    }
    X = make_frame(table, encoder.numeric, numbers, categories)
    table.notes += _new_categories(X, encoder, settled.get("categories", {}))
    return X


def _schema(model: TableClassifier, every_row: bool) -> TrainingSchema:
    if isinstance(encoder := model.encoder_, SparseEncoder):
        return TrainingSchema(True, (), False, set(), {}, every_row)
    features = {name_key(name) for name in (*encoder.numeric, *encoder.categorical)}
    words = [model.classes_, model.grouped or (), *encoder.categories_]
    known = {fold(text) for texts in words for text in texts}
    return TrainingSchema(False, features, model.has_header, known, model.settled or {}, every_row)


def read_for_model(
    path: FilePath, model: TableClassifier, labelled: bool, reading: dict[str, Any]
) -> tuple[Any, Any, "DataTable | None", list[str]]:
    """Return the rows, their `LabelColumn` if `labelled`, the table if it is one, and notes."""
    encoder, options, schema = model.encoder_, ReadOptions(**reading), _schema(model, not labelled)
    if options.missing is None:
        options.missing = getattr(encoder, "missing", None)
    found = read_file(Path(path), options, schema)
    if isinstance(found, LibsvmData) != schema.sparse:
        kinds = ["a table", "in LIBSVM format"]
        raise ValueError(
            f"{Path(path).name} is {kinds[not schema.sparse]}, but the model's training file was "
            f"{kinds[schema.sparse]}. If this one is too, give its --format."
        )
    if schema.sparse:
        new = len(np.setdiff1d(found.X.indices, encoder.columns_))
        notes = [f"ignored {counted(new, 'feature')} that training lacked"] if new else []
        return found.X, numbered_labels(found.y), None, notes
    target = [model.target or "target"] if labelled else []
    own = _match_columns(found, model, [*encoder.numeric, *encoder.categorical, *target])
    spellings = "keep" if model._exact_labels else options.spellings
    # A model that settled nothing was trained with strings of digits read as numbers.
    strings = bool(model.settled) and isinstance((model.grouped or model.classes_)[0], str)
    labels = table_labels(found, own[target[0]], spellings, strings) if labelled else None
    return _features(found, model, own), labels, found, found.notes


def _label_notes(texts: list[str], spelled: list[Any], classes: list[Any]) -> list[str]:
    pairs, known, notes = list(zip(texts, spelled, strict=True)), set(classes), []
    new = [text for text, own in pairs if own not in known]
    if len(new) == len(texts):
        raise ValueError(
            f"no label of the file ({listing(map(quote, new), 3)}) is a class of the model "
            f"({listing(map(quote, classes), 3)})."
        )
    if new:
        notes.append(f"labels that training lacked count as errors: {listing(map(quote, new))}")
    if joined := [f"{quote(text)} = {quote(own)}" for text, own in pairs if text != str(own)]:
        notes.append(f"read as in training: {listing(joined)} (--spellings keep keeps them apart)")
    return notes


class LabelledRows(NamedTuple):
    """A file to score a model on."""

    X: Any
    codes: Array  #: Each row's position among the classes.
    classes: list[Any]  #: The model's, and then any new ones.
    notes: list[str]
    original_labels: Array  #: As the file has them.
    table: "DataTable | None"


def read_test_file(path: FilePath, model: TableClassifier, reading: dict[str, Any]) -> LabelledRows:
    """Read labelled rows for a model."""
    X, labels, table, notes = read_for_model(path, model, True, reading)
    used, codes = np.unique(labels.codes, return_inverse=True)
    texts, classes = np.array(labels.texts)[used], model.classes_.tolist()
    spelled = model._match_classes(texts)
    if not model.grouped:
        notes += _label_notes(texts.tolist(), spelled.tolist(), classes)
    y = spelled[codes].tolist()
    places = {label: code for code, label in enumerate(dict.fromkeys([*classes, *y]))}
    positions = np.array([places[label] for label in y])
    return LabelledRows(X, positions, list(places), notes, texts[codes], table)
