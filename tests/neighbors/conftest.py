import numpy as np
import pytest


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 5))
    y = np.array(["a", "b", "c"])[(X[:, :3] + rng.normal(size=(1600, 3))).argmax(axis=1)]
    return X[:1500], y[:1500], X[1500:]
