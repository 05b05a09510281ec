"""The text of a LIBSVM model file: lines of a keyword and its values, "SV", then the vectors."""

import io
import re
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf.io._format.container import MAGIC, FileError, require

_KEYWORDS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}
_NOT_NUMERIC = re.compile(rb"[^0-9eE+\-.:\s]")


class LibsvmHeader(dict[str, list[str]]):
    """The words that follow each keyword."""

    def words(self, keyword: str, count: int) -> list[str]:
        """Return a line's words, which must be `count` in number."""
        require(keyword in self, f"it has no {keyword} line")
        found = len(self[keyword])
        require(found == count, f"its {keyword} line has {found} values, not {count}")
        return self[keyword]

    def numbers(self, keyword: str, count: int, dtype: Any = np.float64) -> Array:
        """Return a line's numbers."""
        words = self.words(keyword, count)
        try:
            values = np.array(words, object).astype(dtype)
        except (ValueError, OverflowError):
            raise ValueError(
                f"its {keyword} line has a value that is no {dtype.__name__}"
            ) from None
        require(np.isfinite(values).all(), f"its {keyword} line holds NaN or infinity")
        return values

    def count(self, keyword: str) -> int:
        """Return a line's one integer."""
        value = int(self.numbers(keyword, 1, np.int32)[0])
        require(value >= 0, f"its {keyword} is negative")
        return value


class SupportVectors(NamedTuple):
    """A row of coefficients for each support vector, and its entries under the file's indices."""

    coefficients: Array
    entries: Any


def read_header(file: BinaryIO) -> LibsvmHeader:
    """Read up to the line "SV"."""
    start, header = file.read(len(MAGIC)), LibsvmHeader()
    if start == MAGIC:
        raise FileError("is in fastclf's own format. Open it with load.")
    if not b"svm_type".startswith(start):
        raise FileError("is not a LIBSVM model file, which would start with svm_type.")
    line = start + file.readline()
    while line.endswith(b"\n"):
        keyword, *words = line.decode("ascii").split() or [""]
        if keyword == "SV":
            return header
        require(keyword in _KEYWORDS - set(header), f"it has a stray line, {keyword!r:.40}")
        header[keyword], line = words, file.readline()
    raise FileError("is truncated: it ends before its support vectors.")


def read_vectors(file: BinaryIO, n_vectors: int, n_coefficients: int) -> SupportVectors:
    """Read the rest of the file."""
    from sklearn.datasets import load_svmlight_file  # Slow to import, and only needed here.

    text = file.read()
    require(not _NOT_NUMERIC.search(text), "a support vector holds something other than numbers")
    *lines, unfinished = text.split(b"\n")
    rows = [line.split(None, n_coefficients) for line in lines if line.strip()]
    if len(rows) < n_vectors:
        raise FileError(f"is truncated: it has {len(rows)} of its {n_vectors} support vectors.")
    require(len(rows) == n_vectors and not unfinished.strip(), "it has too many support vectors")
    require(all(len(row) >= n_coefficients for row in rows), "a support vector lacks coefficients")
    coefficients = np.array([float(word) for row in rows for word in row[:n_coefficients]])
    as_data = b"".join(b"0 %b\n" % b"".join(row[n_coefficients:]) for row in rows)
    entries = load_svmlight_file(io.BytesIO(as_data), zero_based=True)[0]
    return SupportVectors(
        coefficients.reshape(n_vectors, n_coefficients), sparse.csr_array(entries)
    )


def write_text(file: BinaryIO, header: dict[str, Any], vectors: SupportVectors) -> None:
    """Write a whole file. Every number has enough digits to be read back exactly."""
    for keyword, values in header.items():
        _write_line(file, [keyword, *np.ravel(values).tolist()])
    _write_line(file, ["SV"])
    entries = vectors.entries
    for row, coefficients in enumerate(vectors.coefficients):
        own = slice(entries.indptr[row], entries.indptr[row + 1])
        pairs = zip(entries.indices[own].tolist(), entries.data[own].tolist(), strict=True)
        _write_line(file, [*coefficients.tolist(), *(f"{index}:{value}" for index, value in pairs)])


def _write_line(file: BinaryIO, words: list[Any]) -> None:
    file.write(f"{' '.join(map(str, words))}\n".encode())
