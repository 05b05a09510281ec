"""Read a file in the way that a model's training file was read."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._tables.classifier import TableClassifier
from fastclf._tables.encoders import MOST_CATEGORIES, SparseEncoder, TableEncoder
from fastclf._tables.frames import goes_by_name, names_by_position
from fastclf._tables.messages import counted, listing, quote
from fastclf._tables.reader.files import LibsvmData, Source, read_source, source_name
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import find, fold, name_key
from fastclf.workflow._data.column_roles import checksums, make_frame, without_gaps
from fastclf.workflow._data.labels import LabelColumn, numbered_labels, table_labels

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.table import DataTable


def _match_columns(
    table: "DataTable", model: TableClassifier, features: list[str], target: list[str]
) -> dict[str, str]:
    """Find the table's column for each of the model's: by name if both have names."""
    own, wanted = list(table.places), features + target
    if goes_by_name(own, table.has_header, features, model.has_header):
        places = find(wanted, own, name_key)
        found = {name: own[i] for name, i in zip(wanted, places, strict=True) if i >= 0}
    else:
        # A frame may hold just the columns in use. A file so narrow has more likely lost one.
        unlabelled = [name for name in model.columns or features if name != model.target]
        used = features if table.cells.names else unlabelled
        while len(own) > len(unlabelled) + 1 and not table.seen[table.places[own[-1]]]:
            own.pop()  # Every line ends with a separator.
        try:
            names = names_by_position(table.name, len(own), used, model.columns, model.target)
        except ValueError as error:
            way_out = "See --names" + ", --header and --separator" * (table.cells.names is None)
            raise ValueError(f"{error} {way_out}.") from None
        found = dict(zip(names, own, strict=True))
        if table.has_header or (model.has_header and "names" not in (model.settled or ())):
            option = "--no-header" if table.has_header else "--header"
            table.notes.append(
                "only one of the tables has a header, so columns go by position"
                + f" ({option} overrides that)" * (table.cells.names is None)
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
    texts = {name: table.text(own[name]) for name in encoder.text or ()}
    X = make_frame(table, encoder.numeric, numbers, categories, texts)
    table.notes += _new_categories(X, encoder, settled.get("categories", {}))
    return X


def _sparse_features(found: Any, table: "DataTable", names: list[str]) -> Any:
    """Return the matrix of a model whose table stayed sparse."""
    if found is not table and found.are_numbers(names):
        return without_gaps(found.matrix(names)[table.rows], table)
    if (whole := table if found is table else found.expand(names)) is not table:
        whole.keep_rows(table.rows)
    numbers = whole.numbers(names, whole.decimal_marks(names, {}))
    return without_gaps(sparse.csr_matrix(numbers.T), table)


def _feature_names(model: TableClassifier) -> list[str]:
    """List the columns that a model uses. One for LIBSVM's format has none."""
    if isinstance(model.encoder_, SparseEncoder):
        return list((model.settled or {}).get("features", ()))
    return list(model.encoder_._features)


def _schema(model: TableClassifier, every_row: bool) -> TrainingSchema:
    if not (features := {name_key(name) for name in _feature_names(model)}):
        return TrainingSchema(True, (), False, set(), {}, every_row)
    words = [model.classes_, model.grouped or (), *getattr(model.encoder_, "categories_", ())]
    known = {fold(text) for texts in words for text in texts}
    return TrainingSchema(False, features, model.has_header, known, model.settled or {}, every_row)


def _labels(table: "DataTable", model: TableClassifier, target: str) -> LabelColumn:
    spellings = "keep" if model._exact_labels else table.options.spellings
    # A model that settled nothing was trained with strings of digits read as numbers.
    strings = bool(model.settled) and isinstance((model.grouped or model.classes_)[0], str)
    return table_labels(table, target, spellings, strings)


def _from_table(
    found: Any, model: TableClassifier, labelled: bool
) -> tuple[Any, Any, "DataTable", list[str]]:
    features, target = _feature_names(model), [model.target or "target"] * labelled
    table = getattr(found, "outline", found)
    own = _match_columns(table, model, features, target)
    if found is not table:  # It keeps what --keep and --group may name, and at least one column.
        unused = table.places.keys() - {own[name] for name in features[1:]}
        table = found.expand([name for name in table.places if name in unused])
    labels = _labels(table, model, own[target[0]]) if labelled else None
    if isinstance(model.encoder_, SparseEncoder):
        return (
            _sparse_features(found, table, [own[n] for n in features]),
            labels,
            table,
            table.notes,
        )
    return _features(table, model, own), labels, table, table.notes


def read_for_model(
    source: Source, model: TableClassifier, labelled: bool, reading: dict[str, Any]
) -> tuple[Any, Any, "DataTable | None", list[str]]:
    """Return the rows, their `LabelColumn` if `labelled`, the table if it is one, and notes."""
    encoder, options, schema = model.encoder_, ReadOptions(**reading), _schema(model, not labelled)
    if options.missing is None:
        options.missing = getattr(encoder, "missing", None)
    found = read_source(source, options, schema)
    if isinstance(found, LibsvmData) != schema.sparse:
        kinds = ["a table", "in LIBSVM format"]
        raise ValueError(
            f"{source_name(source)} is {kinds[not schema.sparse]}, but the model's training file "
            f"was {kinds[schema.sparse]}. If this one is too, give its --format."
        )
    if not schema.sparse:
        return _from_table(found, model, labelled)
    new = len(np.setdiff1d(found.X.indices, encoder.columns_))
    notes = [f"ignored {counted(new, 'feature')} that training lacked"] if new else []
    return found.X, numbered_labels(found.y), None, notes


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


def read_test_file(path: Source, model: TableClassifier, reading: dict[str, Any]) -> LabelledRows:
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
