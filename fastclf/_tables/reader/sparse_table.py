"""A sparse ARFF file that is too large to expand."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._tables.reader.arff import ArffData
from fastclf._tables.reader.options import ReadOptions
from fastclf._tables.reader.table import DataTable

_MOST_EXPANDED = 2**23  # Cells.


def stays_sparse(found: ArffData) -> bool:
    """Say whether a file is sparse and large."""
    return sparse.issparse(found.X) and found.X.shape[0] * found.X.shape[1] > _MOST_EXPANDED


class SparseTable:
    """Its features stay in a matrix. Any other columns that are needed become a `DataTable`."""

    def __init__(self, name: str, found: ArffData, options: ReadOptions) -> None:
        first_row = ArffData(found.attributes, found.X[:1]).cells(name, options)
        #: It names and finds the columns.
        self.outline = DataTable(
            name, first_row, dataclasses.replace(options, skip_rows=None, skip_footer=None), None
        )
        self._found, self._options = found, dataclasses.replace(options, names=None)

    def _places(self, names: list[str]) -> list[int]:
        return [self.outline.places[name] for name in names]

    def expand(self, names: list[str]) -> DataTable:
        """Return these columns."""
        (attributes, X), places, name = self._found, self._places(names), self.outline.name
        named = [attributes[i]._replace(name=own) for i, own in zip(places, names, strict=True)]
        cells = ArffData(named, X[:, places]).cells(name, self._options)
        cells.notes = self.outline.notes
        return DataTable(name, cells, self._options, None)

    def are_numbers(self, names: list[str]) -> bool:
        """Say whether these columns are numeric, or are nominal with the values 0 and 1."""
        chosen = (self._found.attributes[place] for place in self._places(names))
        return not self._options.missing and all(own.texts in ([], ["0", "1"]) for own in chosen)

    def matrix(self, names: list[str]) -> Any:
        """Return columns of numbers as a CSR matrix, with NaN for gaps."""
        X = self._found.X[:, self._places(names)].sorted_indices()
        if np.isinf(X.data).any():
            raise ValueError(f"{self.outline.name} contains infinity.")
        return X
