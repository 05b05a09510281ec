"""Successive halving over the settings of nearest neighbours."""

from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import RobustScaler

X, y = make_classification(20_000, 24, n_informative=10, n_classes=5, random_state=0)
model = Pipeline([("scale", RobustScaler()), ("knn", KNeighborsClassifier())])
grid = {"knn__n_neighbors": range(1, 40, 3), "knn__weights": ["uniform", "distance"]}
search = HalvingGridSearchCV(model, grid | {"knn__p": [1, 2]}, random_state=0, n_jobs=-1).fit(X, y)
print("mean of the results:", search.cv_results_["mean_test_score"].mean())
print("best score:", search.best_score_)
