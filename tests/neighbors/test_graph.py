"""The graph functions and transformers against scikit-learn's."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as reference
from sklearn.cluster import DBSCAN
from sklearn.pipeline import make_pipeline

from fastclf import neighbors


def assert_same_graph(ours, theirs):
    assert type(ours) is type(theirs)
    assert ours.nnz == theirs.nnz
    assert_allclose(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize(("name", "size"), [("kneighbors_graph", 4), ("radius_neighbors_graph", 2)])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_functions(data, name, size, mode, include_self, interface):
    X, options = data[2], {"mode": mode, "include_self": include_self, "p": 1}
    with sklearn.config_context(sparse_interface=interface):
        expected = getattr(reference, name)(X, size, **options)
        for given in (X, neighbors.NearestNeighbors(p=1).fit(X)):
            assert_same_graph(getattr(neighbors, name)(given, size, **options), expected)


def test_a_fitted_search_must_have_the_metric_that_is_asked_for(data):
    with pytest.raises(ValueError, match="Got 2 for p, while the estimator has 1"):
        neighbors.kneighbors_graph(neighbors.NearestNeighbors(p=1).fit(data[2]), 3)


@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_transformers(data, name, mode):
    X, _, Q = data
    ours, theirs = (getattr(library, name)(mode=mode) for library in (neighbors, reference))
    assert_same_graph(ours.fit_transform(X), theirs.fit_transform(X))
    assert_same_graph(ours.transform(Q), theirs.transform(Q))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("library", [neighbors, reference])
def test_a_graph_feeds_a_precomputed_model_of_either_library(data, library):
    X, y, Q = data
    last = library.KNeighborsClassifier(metric="precomputed", weights="distance")
    pipeline = make_pipeline(neighbors.KNeighborsTransformer(), last).fit(X, y)
    direct = reference.KNeighborsClassifier(weights="distance").fit(X, y)
    assert_allclose(pipeline.predict_proba(np.r_[Q, X]), direct.predict_proba(np.r_[Q, X]))


def test_a_graph_feeds_clustering(data):
    steps = neighbors.RadiusNeighborsTransformer(), DBSCAN(0.8, metric="precomputed")
    assert_array_equal(make_pipeline(*steps).fit_predict(data[0]), DBSCAN(0.8).fit_predict(data[0]))
