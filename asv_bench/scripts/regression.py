"""Two regressors, each tuned by a small grid, on Friedman's first problem."""

from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

X, y = make_friedman1(4000, noise=1, random_state=0)
for last, grid in (
    (SVR(), {"last__C": [1, 3, 10, 30], "last__epsilon": [0.1, 1]}),
    (KNeighborsRegressor(), {"last__n_neighbors": [3, 5, 10, 20, 40]}),
):
    model = Pipeline([("scale", StandardScaler()), ("last", last)])
    search = GridSearchCV(model, grid, n_jobs=-1).fit(X, y)
    print(f"{type(last).__name__}, R^2:", *search.cv_results_["mean_test_score"])
