"""Feature selection and an SVM, tuned inside each of 25 outer splits of the wine set."""

from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = load_wine(return_X_y=True)
model = make_pipeline(StandardScaler(), SelectKBest(), SVC())
search = GridSearchCV(model, {"selectkbest__k": [2, 4, 8, 13], "svc__C": [0.1, 0.3, 1, 3, 10]})
outer = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
print("accuracy:", cross_val_score(search, X, y, cv=outer, n_jobs=-1).mean())
