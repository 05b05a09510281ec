"""Converts between the kernel SVMs and the model files of LIBSVM.

Both keep the same one-against-one layout. LIBSVM orders the classes as it met them, subtracts `rho`
where we add an intercept, and lets a positive value favour the first class even if there are two.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.extmath import row_norms

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted
from fastclf._interop.counterparts.svm import hyperplane_vectors
from fastclf.io._atomic import FilePath, replacing
from fastclf.io._format.container import FileError, require
from fastclf.io._format.kinds import svm
from fastclf.io._format.values import chosen_model
from fastclf.io._libsvm.text import (
    LibsvmHeader,
    SupportVectors,
    read_header,
    read_vectors,
    write_text,
)
from fastclf.io._saving import blaming

# Each of our kernels: its name in a file, and the parameters that it reads.
_KERNELS = {
    "linear": ("linear", ()),
    "poly": ("polynomial", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
    "precomputed": ("precomputed", ()),
}
_TYPES = {
    "c_svc": svm.SVC,
    "nu_svc": svm.NU_SVC,
    "one_class": svm.ONE_CLASS,
    "epsilon_svr": svm.SVR,
    "nu_svr": svm.NU_SVR,
}
# A file does not hold nu, and without it such a model is an ordinary SVC or SVR.
_READ_AS = _TYPES | {"nu_svc": svm.SVC, "nu_svr": svm.SVR}
_ROUNDING_SHARE = 1e-3  # Of a model's tol: what LIBSVM's arithmetic may add to its error.


def _svm_type(model: BaseEstimator) -> str:
    for svm_type, kind in _TYPES.items():
        if isinstance(model, kind.cls):
            return svm_type
    raise ValueError(
        "A LIBSVM model file holds fastclf's SVC or SVR alone, or a NuSVC, NuSVR or OneClassSVM, "
        f"not a {type(model).__module__}.{type(model).__name__}."
    )


def _check_writable(model: BaseEstimator) -> None:
    check_fitted(model, "support_")
    if callable(model.kernel):
        raise ValueError("A LIBSVM model file cannot hold a callable kernel.")
    if getattr(model, "break_ties", False) and len(model.classes_) > 2:
        raise ValueError("LIBSVM has no break_ties. Set it to False, to write plain voting.")


def _class_lines(model: BaseEstimator, counts: Array) -> dict[str, Any]:
    labels = model.classes_.tolist()
    if odd := [x for x in labels if isinstance(x, str) or not -(2**31) <= x < 2**31 or x != int(x)]:
        raise ValueError(
            f"LIBSVM's labels are 32-bit integers, but this model has {odd[0]!r}. "
            "Fit it on integer labels, or use save."
        )
    sigmoids = {"probA": model.probA_, "probB": model.probB_} if len(model.probA_) else {}
    return {"label": [int(label) for label in labels], **sigmoids, "nr_sv": counts}


def _needs_hyperplanes(model: BaseEstimator) -> bool:
    """Say whether LIBSVM's sum over the support vectors would miss a linear model's values."""
    if model.kernel != "linear" or len(model.support_) == 0:
        return False
    squares = row_norms(model.support_vectors_, squared=True)
    rounding = np.finfo(np.float64).eps * (abs(model._coefficients()) @ squares).max()
    return model._hyperplanes is not None or rounding > _ROUNDING_SHARE * model.tol


def _vectors(
    model: BaseEstimator, n_classes: int, first_index: int
) -> tuple[SupportVectors, Array]:
    """Return what follows the header, and how many of those lines each class has."""
    coefficients, counts = model._sign * model._coefficients().T, model.n_support_
    if model.kernel == "precomputed":  # Index 0 holds the number of the training row, from 1.
        return SupportVectors(coefficients, sparse.csr_array(model.support_[:, None] + 1)), counts
    rows = sparse.csr_array(model.support_vectors_)
    if _needs_hyperplanes(model):
        coefficients, rows, counts = hyperplane_vectors(model, n_classes)
    shape = rows.shape[0], rows.shape[1] + first_index
    entries = sparse.csr_array((rows.data, rows.indices + first_index, rows.indptr), shape)
    return SupportVectors(coefficients, entries.sorted_indices()), counts


def write_libsvm_model(model: BaseEstimator, path: FilePath, *, zero_based: bool = False) -> None:
    """Write an SVM as a model file that LIBSVM's `svm-predict` and its bindings can read.

    Parameters
    ----------
    model : fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM, or a search that chose one
        Its labels must be integers, and its kernel must not be a callable.
    path : str or path-like
        The file. If the write fails, an earlier file of that name stays as it was.
    zero_based : bool, default=False
        Number the features from 0, for data files that do. LIBSVM's custom is to start at 1.
    """
    svm_type = _svm_type(model := chosen_model(model))
    _check_writable(model)
    classifier, (kernel, used) = is_classifier(model), _KERNELS[model.kernel]
    settings = {"degree": model.degree, "gamma": model._gamma, "coef0": model.coef0}
    n_classes = len(model.classes_) if classifier else 2
    vectors, counts = _vectors(model, n_classes, int(not zero_based))
    header = {
        "svm_type": svm_type,
        "kernel_type": kernel,
        **{name: settings[name] for name in used},
        "nr_class": n_classes,
        "total_sv": len(vectors.coefficients),
        "rho": -model._sign * model.intercept_,
        **(_class_lines(model, counts) if classifier else {}),
    }
    with replacing(path) as file:
        write_text(file, header, vectors)


def _read_kernel(header: LibsvmHeader) -> dict[str, Any]:
    (found,) = header.words("kernel_type", 1)
    for kernel, (name, used) in _KERNELS.items():
        if name == found:
            values = {key: header.numbers(key, 1).item() for key in used if key != "degree"}
            degree = {"degree": header.count("degree")} if "degree" in used else {}
            return {"kernel": kernel, **values, **degree}
    raise FileError(f"has the kernel {found!r:.40}, which fastclf does not have.")


def _width(n_features: int | None, needed: int) -> int:
    if n_features is not None and n_features < needed:
        raise FileError(f"needs at least {needed} features, but n_features is {n_features}.")
    return max(needed, 1) if n_features is None else int(n_features)


def _precomputed_state(entries: Any, n_features: int | None) -> dict[str, Any]:
    serials = entries.data
    single = entries.shape[1] == 1 and len(serials) == entries.shape[0]
    whole = ((serials >= 1) & (serials < 2**31) & (serials == serials.round())).all()
    require(single and whole, "a vector of a precomputed kernel is not the number of a row")
    n = _width(n_features, int(serials.max(initial=0)))
    rows = {"support": serials.astype(np.int64) - 1, "support_vectors": np.empty((0, 0))}
    return {"n_features_in": n, "n_rows": n, **rows}


def _vector_state(entries: Any, n_features: int | None, first_index: int) -> dict[str, Any]:
    if entries.nnz and entries.indices.min() < first_index:
        raise FileError("numbers its features from 0. Pass zero_based=True.")
    indices, n = entries.indices - first_index, entries.shape[0]
    d = _width(n_features, int(indices.max(initial=-1)) + 1)
    vectors = sparse.csr_array((entries.data, indices, entries.indptr), (n, d))
    # From a third full, dense rows take at most twice the memory: 8 bytes a cell, 12 an entry.
    vectors = vectors.toarray() if 3 * vectors.nnz >= n * d else vectors
    return {"n_features_in": d, "n_rows": n, "support": np.arange(n), "support_vectors": vectors}


def _sort_classes(ranks: Array, counts: Array, coefficients: Array) -> tuple[Array, Array]:
    """Return the order of the vectors by sorted class, and their coefficients for sorted pairs."""
    own = np.repeat(np.arange(len(ranks)), counts)[:, None]
    rival = np.arange(len(ranks) - 1)
    rival = rival + (rival >= own)
    swapped, places = (own < rival) != (ranks[own] < ranks[rival]), ranks[rival]
    moved = np.empty_like(coefficients)
    signed = np.where(swapped, -coefficients, coefficients)
    np.put_along_axis(moved, places - (places > ranks[own]), signed, axis=1)
    order = np.argsort(ranks[own[:, 0]], kind="stable")
    return order, moved[order]


def _sort_pairs(ranks: Array) -> tuple[Array, Array]:
    """Return the file's pairs in sorted order, and -1 for each whose classes change places."""
    first, second = (ranks[side] for side in np.triu_indices(len(ranks), 1))
    order = np.lexsort((np.maximum(first, second), np.minimum(first, second)))
    return order, np.where(first < second, 1.0, -1.0)[order]


def _class_state(
    header: LibsvmHeader, rho: Array, vectors: SupportVectors
) -> tuple[dict[str, Any], Any]:
    """Return a classifier's state, and the entries of its vectors in their new order."""
    k = vectors.coefficients.shape[1] + 1
    labels, counts = (header.numbers(keyword, k, np.int64) for keyword in ("label", "nr_sv"))
    total = len(vectors.coefficients)
    require(counts.min() >= 0 and sum(counts.tolist()) == total, "nr_sv does not sum to total_sv")
    ranks = labels.argsort().argsort()
    order, coefficients = _sort_classes(ranks, counts, vectors.coefficients)
    (pairs, signs), sign = _sort_pairs(ranks), -1 if k == 2 else 1
    state = {
        "classes": np.sort(labels),
        "class_weight": np.ones(k),
        "n_support": counts[labels.argsort()],
        "dual_coef": np.ascontiguousarray(sign * coefficients.T),
        "intercept": -sign * signs * rho[pairs],
        "n_iter": np.zeros(len(rho), np.int32),
        **dict.fromkeys(("probA", "probB"), np.empty(0)),
    }
    if "probA" in header or "probB" in header:
        slopes, offsets = (header.numbers(key, len(rho))[pairs] for key in ("probA", "probB"))
        state |= {"probA": slopes, "probB": signs * offsets}
    return state, vectors.entries[order]


def _classless_state(rho: Array, vectors: SupportVectors) -> tuple[dict[str, Any], Any]:
    counts, coefficients = np.array([len(vectors.coefficients)]), vectors.coefficients.T.copy()
    state = {"n_support": counts, "dual_coef": coefficients, "intercept": -rho, "n_iter": 0}
    return state, vectors.entries


def _read_model(file: Any, n_features: int | None, first_index: int) -> BaseEstimator:
    header = read_header(file)
    (svm_type,) = header.words("svm_type", 1)
    if (kind := _READ_AS.get(svm_type)) is None:
        raise FileError(f"has the svm_type {svm_type!r:.40}, for which fastclf has no estimator.")
    if (n_classes := header.count("nr_class")) < 2:
        raise FileError("has fewer than two classes.")
    parameters, rho = _read_kernel(header), header.numbers("rho", math.comb(n_classes, 2))
    vectors = read_vectors(file, header.count("total_sv"), n_classes - 1)
    if kind is svm.SVC:
        state, entries = _class_state(header, rho, vectors)
        parameters["probability"] = len(state["probA"]) > 0
    else:
        state, entries = _classless_state(rho, vectors)
    if parameters["kernel"] == "precomputed":
        state |= _precomputed_state(entries, n_features)
    else:
        state |= _vector_state(entries, n_features, first_index)
    unknown = {
        key: np.full(len(rho), np.nan) for key in ("kkt_violation", "dual_objective", "margin")
    }
    state |= {"gamma": parameters.get("gamma", 0.0), "converged": True, **unknown}
    return kind.build(parameters, state)


def read_libsvm_model(
    path: FilePath, *, n_features: int | None = None, zero_based: bool = False
) -> BaseEstimator:
    """Read a model file that LIBSVM wrote.

    Parameters
    ----------
    path : str or path-like
        A model of type c_svc, nu_svc, one_class, epsilon_svr or nu_svr.
    n_features : int, optional
        The columns of the rows to predict, which the file does not record. By default, up to the
        last one that a support vector uses. For a precomputed kernel, the training rows.
    zero_based : bool, default=False
        Whether the training data numbered its features from 0, and not from 1.

    Returns
    -------
    SVC, SVR or OneClassSVM
        Fitted, with its classes sorted. Settings that the file lacks, such as `C`, have defaults.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, or of a type that fastclf does not have.
    """
    if n_features is not None and not (n_features == int(n_features) and 0 < n_features < 2**31):
        raise ValueError(f"n_features must be a positive integer, but is {n_features}.")
    with Path(path).open("rb") as file, blaming(path):
        return _read_model(file, n_features, int(not zero_based))
