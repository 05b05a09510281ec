"""Models reach ONNX through skl2onnx, and onnxruntime predicts as they do."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.io import to_sklearn
from tests._interop.models import import_skl2onnx, make, rows

skl2onnx = import_skl2onnx()
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
MODELS = [
    ("svm.SVC", {}),
    ("svm.SVC", {"probability": True, "random_state": 0}),
    ("svm.SVR", {}),
    ("svm.LinearSVC", {}),
    ("linear_model.LogisticRegression", {}),
    ("linear_model.Perceptron", {}),
    ("neighbors.KNeighborsClassifier", {}),
    ("neighbors.KNeighborsRegressor", {}),
    ("discriminant_analysis.LinearDiscriminantAnalysis", {}),
    ("ensemble.BaggingClassifier", {"random_state": 0, "n_estimators": 3}),
]


def assert_runs_alike(library, path, parameters, n_classes, convert):
    last = make(library, path, parameters)
    X, y, queries = rows(last, n_classes)
    model = make_pipeline(
        StandardScaler(), make(library, "decomposition.PCA", {"n_components": 4}), last
    )
    if path == "svm.LinearSVC":  # skl2onnx cannot end a pipeline with it, whoever fitted it.
        model = last
    queries = queries.astype(np.float32)
    graph = skl2onnx.to_onnx(convert(model.fit(X, y)), queries[:1])
    outputs = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": queries})
    if not is_classifier(model):
        assert_allclose(outputs[0].ravel(), model.predict(queries), atol=1e-4)
        return
    assert_array_equal(outputs[0], model.predict(queries))
    # skl2onnx has other probabilities for two classes than even scikit-learn's own LDA.
    if hasattr(model, "predict_proba") and not ("Discriminant" in path and n_classes == 2):
        probabilities = [[row[label] for label in model.classes_] for row in outputs[1]]
        assert_allclose(probabilities, model.predict_proba(queries), atol=3e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("path", "parameters"), MODELS)
def test_export_through_to_sklearn(path, parameters, n_classes):
    assert_runs_alike("fastclf", path, parameters, n_classes, to_sklearn)


@pytest.mark.parametrize(("path", "parameters"), MODELS)
def test_export_under_a_patch_that_came_after_skl2onnx(patched, path, parameters):
    assert_runs_alike("sklearn", path, parameters, 3, lambda model: model)
    assert patched[f"{path.partition('.')[2]}.fit"] == [""]


def test_export_under_a_patch_that_came_first(run_python):
    script = """
        import fastclf; fastclf.patch()
        import numpy as np, onnxruntime, skl2onnx
        from fastclf.io import to_sklearn
        from sklearn.model_selection import GridSearchCV
        from sklearn.svm import SVC
        X = np.arange(8, dtype=np.float32)[:, None]
        search = GridSearchCV(SVC(), {"C": [1, 9]}, cv=2).fit(X, [0] * 4 + [1] * 4)
        for model in (search, to_sklearn(search)):
            graph = skl2onnx.to_onnx(model, X).SerializeToString()
            print(*onnxruntime.InferenceSession(graph).run(None, {"X": X})[0], sep="")
    """
    assert run_python(script).split() == ["00001111"] * 2
