import numpy as np
import pytest

from fastclf.model_selection import (
    GridSearchCV,
    KFold,
    LeavePGroupsOut,
    LeavePOut,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    evaluate,
)
from tests.model_selection.toys import Centroids, blobs


def search(estimator, X, y, **options):
    return GridSearchCV(estimator, {}, **options).fit(X, y)


X, y = blobs(10, 2)
COUNTING = [cross_val_score, cross_validate, evaluate, search]


@pytest.mark.parametrize("function", [*COUNTING, cross_val_predict])
@pytest.mark.parametrize(
    ("labels", "cv", "message"),
    [
        *[(y, LeavePOut(p), "from 1 to n - 1 = 9") for p in (0, -1, 10, 1.5)],
        (y, 11, "n_splits=11 greater than the number of samples"),
        (y, KFold(11), "n_splits=11 greater than the number of samples"),
        (y[:9], 2, "inconsistent numbers of samples: 10 and 9"),
        ([1, "a"] * 5, 2, "mixes labels of type int and str"),
        (np.array(["a", None] * 5), 2, "mixes labels of type NoneType and str"),
        (y, [([0, 1], [10])], "do not suit 10 rows"),
        (y, [([0.0, 1.0], [2.0])], "do not suit 10 rows"),
        (y, [], "no splits"),
    ],
)
def test_the_error_names_the_cause(function, labels, cv, message):
    with pytest.raises(ValueError, match=message):
        function(Centroids(), X, labels, cv=cv)


@pytest.mark.parametrize("function", COUNTING)
@pytest.mark.parametrize(
    ("n", "p", "count"),
    [
        (100, 30, "29,372,339,821,610,944,823,963,760"),
        (200, 100, r"9\.05485e\+58"),
        (10**6, 500_000, r"about 7\.90e\+301026"),
    ],
)
def test_too_many_splits_are_refused_with_their_count(function, n, p, count):
    with pytest.raises(ValueError, match=f"has {count} splits.*evaluate with n_samples"):
        function(Centroids(), np.zeros((n, 1)), np.arange(n) % 2, cv=LeavePOut(p))


def test_other_splitters_are_limited_too():
    X, y = blobs(100)
    with pytest.raises(ValueError, match="has 17,310,309,456,440 splits"):
        cross_val_score(Centroids(), X, y, cv=LeavePGroupsOut(10), groups=np.arange(100))
    with pytest.raises(ValueError, match="more than 50 splits"):
        cross_val_score(Centroids(), X, y, cv=LeavePOut(30).split(X), max_splits=50)


def test_sampling_is_not_advised_where_it_is_refused_too():
    with pytest.raises(ValueError, match="GroupShuffleSplit"):
        evaluate(
            Centroids(), *blobs(100), cv=LeavePGroupsOut(10), groups=np.arange(100), n_samples=10
        )


@pytest.mark.parametrize(
    "options", [{"n_jobs": 0}, {"n_samples": 1}, {"max_splits": 0}, {"cv": "five"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        evaluate(Centroids(), X, y, **options)
