"""Problems, and naive float64 answers that share no code with fastclf.

Both machines are written as one problem in the signed coefficients c:

    minimise c'Kc / 2 - t'c + epsilon |c|_1  with  sum(c) = 0, lower <= c <= upper.

For a pair of classes, t is +1 on the first class and -1 on the second, and epsilon
is 0. For regression, t is the target.
"""

from dataclasses import dataclass
from itertools import combinations

import clarabel
import numpy as np
import sklearn.svm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "degree": 3, "gamma": 0.1, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.1},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.005, "coef0": -0.2},
}


def blobs(n=120, d=5, k=2, seed=0, distance=2.0, density=1.0):
    """Overlapping Gaussian classes of unequal size, in random order."""
    rng = np.random.default_rng(seed)
    shares = np.arange(k) + 2
    y = rng.permutation(np.r_[:k, rng.choice(k, n - k, p=shares / shares.sum())])
    centres = rng.normal(size=(k, d)) * distance / np.sqrt(2 * d)
    X = centres[y] + rng.normal(size=(n, d))
    return X * (rng.random((n, d)) < density), y


def wave(n=120, d=5, seed=0, density=1.0):
    """A noisy non-linear regression problem."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    return X, np.sin(2 * X[:, 0]) + X[:, -1] / 2 + 0.3 * rng.normal(size=n)


def data_for(model, n=120, d=5, k=3, seed=0, density=1.0):
    if is_classifier(model):
        return blobs(n, d, k, seed, density=density)
    return wave(n, d, seed, density)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def libsvm(model):
    """An unfitted scikit-learn estimator with the parameters of `model`."""
    twin = getattr(sklearn.svm, type(model).__name__)()
    shared = twin.get_params().keys() - {"probability"}
    return twin.set_params(**{name: getattr(model, name) for name in shared})


def gram(model, X, Z):
    """The kernel of `model` between rows of X and of Z. `gamma` must be a number."""
    X, Z = dense(X), dense(Z)
    if model.kernel == "linear":
        return X @ Z.T
    if model.kernel == "rbf":
        return np.exp(-model.gamma * cdist(X, Z, "sqeuclidean"))
    inner = model.gamma * (X @ Z.T) + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


@dataclass
class Dual:
    rows: np.ndarray
    K: np.ndarray
    t: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float = 0.0

    def objective(self, c):
        return c @ self.K @ c / 2 - self.t @ c + self.epsilon * np.abs(c).sum()

    def intercept_range(self, c):
        """The bounds that the KKT conditions put on b. They cross off the optimum."""
        residual = self.t - self.K @ c
        rising = residual - np.where(c >= 0, self.epsilon, -self.epsilon)
        falling = residual - np.where(c > 0, self.epsilon, -self.epsilon)
        inside = 1 - 1e-14
        return (
            rising[c < self.upper * inside].max(),
            falling[c > self.lower * inside].min(),
        )

    def rounding(self, c):
        """How far float64 itself can be off in K @ c - t."""
        return 1e-14 * (np.abs(self.K) @ np.abs(c) + np.abs(self.t)).max()

    def solve(self):
        """Return (c, b) from an interior-point method, with |c| <= u as new unknowns."""
        n = len(self.t)
        eye, cap = sparse.eye(n), np.maximum(self.upper, -self.lower)
        constraints = [
            [np.ones((1, n)), None],
            *([eye, None], [-eye, None]),
            *([eye, -eye], [-eye, -eye], [None, eye]),
        ]
        options = clarabel.DefaultSettings()
        options.verbose = False
        options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = 1e-11
        # As sum(c) = 0, adding 1 to K changes nothing, but it lifts a negative coef0.
        result = clarabel.DefaultSolver(
            sparse.block_diag([np.triu(self.K + 1), sparse.csc_array((n, n))], "csc"),
            np.r_[-self.t, np.full(n, self.epsilon)],
            sparse.bmat(constraints, "csc"),
            np.r_[0, self.upper, -self.lower, np.zeros(2 * n), 2 * cap],
            [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(5 * n)],
            options,
        ).solve()
        assert result.status == clarabel.SolverStatus.Solved
        return np.array(result.x[:n]), result.z[0]


def duals(model, X, y, weights=None):
    """The problems that `model` has to solve: one per class pair, or one for SVR."""
    K, y = gram(model, X, X), np.asarray(y)
    weights = np.ones(len(y)) if weights is None else weights
    present = np.flatnonzero(weights)
    if not is_classifier(model):
        C = model.C * weights[present]
        yield Dual(present, K[np.ix_(present, present)], y[present], -C, C, model.epsilon)
        return
    for first, second in combinations(np.unique(y[present]), 2):
        rows = present[np.isin(y[present], [first, second])]
        t, C = np.where(y[rows] == first, 1.0, -1.0), model.C * weights[rows]
        lower, upper = np.where(t > 0, 0, -C), np.where(t > 0, C, 0)
        yield Dual(rows, K[np.ix_(rows, rows)], t, lower, upper)


def pair_sign(model):
    """scikit-learn flips LIBSVM's signs when there are just two classes."""
    return -1 if is_classifier(model) and len(model.classes_) == 2 else 1


def solutions(model, n):
    """Read c (a row per problem, a column per training row) and b off a fitted model."""
    packed = dense(model.dual_coef_)
    c = np.zeros((len(model.intercept_), n))
    if is_classifier(model):
        owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)
        for pair, (i, j) in enumerate(combinations(range(len(model.classes_)), 2)):
            c[pair, model.support_[owner == i]] = packed[j - 1, owner == i]
            c[pair, model.support_[owner == j]] = packed[i, owner == j]
    else:
        c[0, model.support_] = packed[0]
    return pair_sign(model) * c, pair_sign(model) * model.intercept_


def pair_values(model, X):
    """The model's own outputs, as a column per problem in LIBSVM's sign."""
    if not is_classifier(model):
        return getattr(model, "decision_function", model.predict)(X)[:, None]
    shape, model.decision_function_shape = model.decision_function_shape, "ovo"
    values = model.decision_function(X)
    model.decision_function_shape = shape
    return pair_sign(model) * values.reshape(X.shape[0], -1)


def assert_optimal(model, X, y, weights=None):
    """Check the KKT conditions, and all that the model says about its solution."""
    assert model.converged_ is True
    coefficients, intercepts = solutions(model, len(y))
    values = pair_values(model, X)
    for pair, dual in enumerate(duals(model, X, y, weights)):
        c, b = coefficients[pair, dual.rows], intercepts[pair]
        assert np.count_nonzero(c) == np.count_nonzero(coefficients[pair])
        assert np.all((dual.lower <= c) & (c <= dual.upper))
        assert abs(c.sum()) <= 1e-10 * np.abs(c).sum()

        low, high = dual.intercept_range(c)
        noise = dual.rounding(c)
        allowed = model.tol + noise
        assert low - high <= allowed
        assert low - allowed <= b <= high + allowed

        assert model.kkt_violation_[pair] <= model.tol
        assert_allclose(model.kkt_violation_[pair], max(low - high, 0), atol=model.tol / 10 + noise)
        assert_allclose(
            model.dual_objective_[pair],
            dual.objective(c),
            rtol=1e-5,
            atol=noise * np.abs(c).sum(),
        )
        assert_allclose(values[dual.rows, pair], dual.K @ c + b, rtol=1e-9, atol=1e-9 + 100 * noise)
