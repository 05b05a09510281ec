"""Time ordinary settings that no race covers against scikit-learn. Fails if one is slower."""

import argparse
import sys
import timeit
import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import scale

from benchmarks._racing.contestants import FASTCLF, SKLEARN, Contestant

N_QUERIES = 500
PENALTIES = [0.01, 1, 100, 10_000]
SETTINGS: dict[str, list[dict[str, Any]]] = {
    "svm.SVC": [
        *({"C": C} for C in PENALTIES),
        *({"kernel": kernel} for kernel in ("linear", "poly", "sigmoid")),
        {"probability": True},
    ],
    "svm.SVR": [{}, {"C": 100}],
    "svm.LinearSVC": [*({"C": C} for C in PENALTIES), {"loss": "hinge"}, {"penalty": "l1"}],
    "neighbors.KNeighborsClassifier": [
        *({"n_neighbors": k} for k in (1, 5, 50)),
        *({"metric": metric} for metric in ("manhattan", "cosine")),
    ],
    "linear_model.LogisticRegression": [{"C": C} for C in PENALTIES],
    "linear_model.Perceptron": [{}],
    "discriminant_analysis.LinearDiscriminantAnalysis": [{}],
    "decomposition.PCA": [{}, {"n_components": 2}],
}
DENSE_ONLY = {"discriminant_analysis.LinearDiscriminantAnalysis", "decomposition.PCA"}
#: Rows, features and classes of the generated sets.
SHAPES = [(2000, 3, 2), (2000, 40, 2), (2000, 40, 20), (300, 2000, 3)]


@cache
def data_sets() -> dict[str, tuple[Any, Any]]:
    """Return the sets that scikit-learn bundles and some generated ones, standardised."""
    names = ["iris", "wine", "breast_cancer", "digits"]
    sets = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    for n, d, k in SHAPES:
        sets[f"{n}x{d}x{k}"] = datasets.make_classification(
            n, d, n_informative=min(d, 12), n_redundant=0, n_classes=k, random_state=0
        )
    sets = {name: (scale(X).copy(order="C"), y) for name, (X, y) in sets.items()}
    X, y = sets["300x2000x3"]
    return sets | {"sparse": (sparse.csr_matrix(X * (X > 2)), y)}


def seconds(contestant: Contestant, path: str, setting: dict[str, Any], X: Any, y: Any) -> float:
    """Return the best time to fit and answer: of up to ten calls, until they fill 0.1 s."""
    method = "transform" if path.endswith("PCA") else "predict"

    def job() -> None:
        getattr(contestant.load(path)(**setting).fit(X, y), method)(X[:N_QUERIES])

    if contestant == FASTCLF:
        job()  # Leaves compile time out.
    times: list[float] = []
    while len(times) < 10 and sum(times) < 0.1:
        times.append(timeit.timeit(job, number=1))
    return min(times)


def jobs(word: str) -> Iterator[tuple[str, Any]]:
    """Yield each job whose name holds the word, as a function of the contestant."""
    for path, settings in SETTINGS.items():
        for setting in settings:
            call = ", ".join(f"{key}={value!r}" for key, value in setting.items())
            for data, (X, y) in data_sets().items():
                name = f"{path.partition('.')[2]}({call}) on {data}"
                if word in name and not (sparse.issparse(X) and path in DENSE_ONLY):
                    yield name, partial(seconds, path=path, setting=setting, X=X, y=y)


def main() -> int:
    """Print every job from the lowest ratio up."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="part of a job's name")
    chosen = dict(jobs(parser.parse_args().word))
    warnings.simplefilter("ignore")  # scikit-learn's linear solvers often stop at max_iter.
    # One library after the other, or the idle threads of each would spin against the other's.
    ours, theirs = (
        {name: job(each) for name, job in chosen.items()} for each in (FASTCLF, SKLEARN)
    )
    ratios = {name: theirs[name] / ours[name] for name in chosen}
    for name in sorted(chosen, key=ratios.__getitem__):
        print(f"{ratios[name]:8.2f}x {1e3 * ours[name]:10.2f} ms  {name}")
    return 0 if min(ratios.values(), default=0) >= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
