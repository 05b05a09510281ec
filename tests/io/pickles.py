"""Models and results as users keep them with pickle, which names the module of every class.

The folder `pickled` keeps each recipe in `models.py` and each of the other objects below, with its
answers, and beside a model the file that `io.save` wrote of the same fit. Every later release must
open them. After adding one, run ``python -m tests.io.pickles``. Existing files are never rewritten.
"""

import json
import pickle
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf import io, metrics, model_selection, workflow
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.ensemble import BaggingClassifier
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC
from tests.io.models import QUERIES, RECIPES, SAVED, WORDS, X, Y, answers, fitted, queries

PICKLED = Path(__file__).parent / "pickled"
PARITY = np.arange(18) % 2
TABLE = pd.DataFrame(X[:, :3].round(2), columns=list("wxy")).assign(
    colour=np.array(["red", "green"])[PARITY], kind=np.array(["normal", "scan", "flood"])[Y]
)


def _table(folder, **options):
    TABLE.to_csv(folder / "table.csv", sep=";", decimal=",", index=False)
    return workflow.read_data(folder / "table.csv", decimal=",", **options)


def _libsvm(folder):
    dump_svmlight_file(X, Y, str(folder / "rows.libsvm"), zero_based=False)
    return workflow.read_data(folder / "rows.libsvm")


def _assessment(folder):
    model = workflow.train(_table(folder, negative="normal"), "lda")
    return workflow.evaluate(model, folder / "table.csv")


def _from_libsvm(folder):
    io.write_libsvm_model(SVC().fit(X, Y), folder / "model")
    return io.read_libsvm_model(folder / "model")


def _used(model):
    model.predict(QUERIES)
    return model


def _search(estimator, grid):
    return model_selection.GridSearchCV(estimator, grid, cv=3).fit(X, WORDS)


def _on_queries(model):
    return answers(model, QUERIES)


def _on_table(model):
    return answers(model, TABLE.iloc[:3, :-1])


def _on_sparse(model):
    return answers(model, queries("table_sparse"))


def _trained_further(model):
    return answers(model.partial_fit(X[9:], Y[9:]), QUERIES)


def _refitted(**params):
    return lambda model: answers(model.set_params(**params).fit(X, Y), QUERIES)


def _fields(*names):
    return lambda kept: {name: np.asarray(getattr(kept, name)).tolist() for name in names}


def _tuple(kept):
    return {name: float(value) for name, value in kept._asdict().items()}


def _searched(search):
    scores = search.cv_results_["mean_test_score"].tolist()
    return _on_queries(search) | {"scores": scores, "best": int(search.best_index_)}


def _read(data):
    return {"y": data.y.tolist(), "predict": workflow.train(data, "lda").predict(data.X).tolist()}


#: For each name: how the object is made in a scratch folder, and what is asked of it.
OTHERS = {
    "search": (lambda _: _search(SVC(), {"C": [0.1, 10]}), _searched),
    "search_pipeline": (
        lambda _: _search(
            make_pipeline(StandardScaler(), KNeighborsClassifier()),
            {"kneighborsclassifier__n_neighbors": [1, 3]},
        ),
        _searched,
    ),
    "loaded_trees": (lambda _: io.load(SAVED / "bagged_trees.fastclf"), _on_queries),
    "loaded_knn_bag": (lambda _: io.load(SAVED / "bagged_knn.fastclf"), _on_queries),
    "from_libsvm": (_from_libsvm, _on_queries),
    "used_svc": (lambda _: _used(SVC().fit(X, Y)), _on_queries),
    "used_knn": (lambda _: _used(KNeighborsClassifier(3).fit(X, Y)), _on_queries),
    "unfitted_logistic": (lambda _: LogisticRegression(C=3.0, tol=1e-12), _refitted()),
    "partial_perceptron": (
        lambda _: Perceptron(average=True).partial_fit(X[:9], Y[:9], classes=[0, 1, 2]),
        _trained_further,
    ),
    "partial_lda": (
        lambda _: LinearDiscriminantAnalysis().partial_fit(X[:9], Y[:9], classes=[0, 1, 2]),
        _trained_further,
    ),
    "growing_bag": (
        lambda _: BaggingClassifier(
            KNeighborsClassifier(3), 3, warm_start=True, random_state=0
        ).fit(X, Y),
        _refitted(n_estimators=5),
    ),
    "trained_svm": (lambda folder: workflow.train(_table(folder), "svm"), _on_table),
    "trained_grouped": (
        lambda folder: workflow.train(_table(folder, negative="normal"), "perceptron"),
        _on_table,
    ),
    "dataset": (_table, _read),
    "trained_sparse": (lambda folder: workflow.train(_libsvm(folder), "knn"), _on_sparse),
    "assessment": (_assessment, _fields("auc", "confusion_matrix")),
    "evaluation": (
        lambda _: model_selection.evaluate(KNeighborsClassifier(3), X, Y, cv=3),
        _fields("accuracy", "confusion_matrix", "method", "n_splits"),
    ),
    "cross_validation": (
        lambda _: model_selection.cross_validate(KNeighborsClassifier(3), X, Y, cv=3),
        lambda results: {"scores": results["test_score"].tolist(), "method": results.method},
    ),
    "summary": (
        lambda _: LogisticRegression(C=np.inf).fit(X, PARITY).summary(),
        _fields("coef", "std_error"),
    ),
    "auc_interval": (lambda _: metrics.auc_interval(PARITY, X[:, 0]), _tuple),
    "auc_comparison": (lambda _: metrics.compare_auc(PARITY, X[:, 0], X[:, 1]), _tuple),
    "operating_point": (lambda _: metrics.best_threshold(PARITY, X[:, 0]), _tuple),
}


def ask(name, kept):
    return answers(kept, queries(name)) if name in RECIPES else OTHERS[name][1](kept)


def _store(name):
    with tempfile.TemporaryDirectory() as scratch:
        made = fitted(name) if name in RECIPES else OTHERS[name][0](Path(scratch))
    stored = pickle.dumps(made)
    (PICKLED / f"{name}.json").write_text(json.dumps(ask(name, pickle.loads(stored))) + "\n")
    (PICKLED / f"{name}.pickle").write_bytes(stored)
    if name in RECIPES or name.startswith("trained"):
        io.save(made, PICKLED / f"{name}.fastclf")
    if name == "pipeline":
        joblib.dump(made, PICKLED / f"{name}.joblib", compress=3)


if __name__ == "__main__":
    for new in RECIPES | OTHERS:
        if not (PICKLED / f"{new}.pickle").exists():
            _store(new)
