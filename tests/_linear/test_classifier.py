import pytest
from sklearn.exceptions import NotFittedError

from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.svm import LinearSVC
from tests.linear_model.reference import noisy


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [LogisticRegression, Perceptron, LinearSVC])
def test_a_failed_refit_leaves_the_model_unfitted(kind):
    model, (X, y) = kind().fit(*noisy(d=2)), noisy(d=5)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * y)
    with pytest.raises(NotFittedError):
        model.predict(X)
