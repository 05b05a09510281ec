"""Five classifiers on the breast cancer set, by repeated folds and three metrics."""

from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = load_breast_cancer(return_X_y=True)
folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
metrics = ["accuracy", "roc_auc", "matthews_corrcoef"]
for model in (
    LogisticRegression(),
    LinearDiscriminantAnalysis(),
    QuadraticDiscriminantAnalysis(reg_param=0.1),
    KNeighborsClassifier(),
    SVC(),
):
    found = cross_validate(make_pipeline(StandardScaler(), model), X, y, cv=folds, scoring=metrics)
    for metric in metrics:
        print(f"{type(model).__name__}, {metric}:", found[f"test_{metric}"].mean())
