"""A randomised search on a table that has categories and missing values."""

import numpy as np
from scipy.stats import loguniform
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

X, y = make_classification(3000, 12, n_informative=8, flip_y=0.1, random_state=0)
X[:, 8:] = X[:, 8:].clip(-3, 3).round()
X[:, :8][np.random.default_rng(0).random((len(y), 8)) < 0.03] = np.nan
columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), slice(8)),
    (OneHotEncoder(handle_unknown="ignore"), slice(8, None)),
)
space = {"svc__C": loguniform(0.1, 100), "svc__gamma": loguniform(0.003, 0.3)}
search = RandomizedSearchCV(
    make_pipeline(columns, SVC()), space, n_iter=20, scoring="roc_auc", random_state=0, n_jobs=-1
).fit(X, y)
print("mean AUC of the sample:", search.cv_results_["mean_test_score"].mean())
print("best AUC:", search.best_score_)
