"""Record what typical first uses call, so that a first call can guess what to compile ahead.

The tests are no sample of those: their data is tiny, and their settings are rare.
"""

import collections
import functools
import json
import multiprocessing
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import get_tags

from fastclf import workflow
from fastclf._core.compile import cache, forecast
from fastclf._core.compile.declared import declarations
from fastclf.model_selection import GridSearchCV, cross_val_score
from tests.reliability.estimators import CASES
from tests.signatures import CallLog


def dense_sets():
    for load in (datasets.load_iris, datasets.load_breast_cancer, datasets.load_digits):
        X, y = load(return_X_y=True)
        yield scale(X), y
    yield datasets.make_classification(3000, random_state=0)


def sparse_set():
    X = sparse.random_array((600, 3000), density=0.01, format="csr", rng=0)
    return X, np.arange(600) % 3


def fit_and_predict(model, X, y):
    model.fit(X, y)
    (model.predict if hasattr(model, "predict") else model.transform)(X[: len(y) // 4])


def search(model, X, y):
    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    fit_and_predict(GridSearchCV(make_pipeline(scaler, model), {}, cv=3), X, y)


def compare_a_table():
    X, y = datasets.make_classification(3000, 8, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 0] > 0, "a", "b"), label=y)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        workflow.compare(path)


def uses():
    yield from (workflow.compare, compare_a_table)
    sets = [*dense_sets(), sparse_set()]
    for model in (case.estimator for name, case in CASES.items() if "-" not in name):
        if not hasattr(model, "predict") and not hasattr(model, "transform"):
            continue
        validated = [cross_val_score, search] if is_classifier(model) or is_regressor(model) else []
        for X, y in sets if get_tags(model).input_tags.sparse else sets[:-1]:
            for way in (fit_and_predict, *validated):
                yield functools.partial(way, clone(model), X, y)


def calls_of(use):
    """Return the callers and the labels of the variants that a use needs."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        log = CallLog(Path(folder))
        try:
            use()
        except ValueError:  # A model's settings do not suit every set.
            return (), ()
        calls = log.new_calls()
    first, *later = [*calls.values()] or [[]]
    # A search's `predict` goes straight to its model, but that makes it no plain fit.
    callers = {*first, *(name for names in later for name in names if not name.startswith("from "))}
    return tuple(sorted(callers)), tuple(dict.fromkeys(map(forecast.label, calls)))


def kibibytes(labels):
    """Return the size of the code of each of these variants that is declared."""
    variants = {forecast.label(variant): variant for variant in declarations()}
    used = {label: variants[label] for label in sorted(labels & variants.keys())}
    code = {label: cache.find(each.entry_point(), each.signature) for label, each in used.items()}
    return {label: len(each.object_file) // 1024 for label, each in code.items()}


def main():
    # A process for each, since a loop's first call is the only one that is logged.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        seen = collections.Counter(pool.imap(calls_of, uses()))
    sizes = kibibytes({label for _, labels in seen for label in labels})
    lines = [sizes, *([count, *use] for use, count in sorted(seen.items()) if use[1])]
    forecast.FILE.write_text("".join(json.dumps(line) + "\n" for line in lines), newline="\n")


if __name__ == "__main__":
    main()
