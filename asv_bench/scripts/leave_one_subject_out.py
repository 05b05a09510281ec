"""Recordings of 40 subjects, each predicted by models that have seen only the others."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = make_classification(4000, 60, n_informative=15, n_classes=4, random_state=0)
subjects = np.arange(len(y)) // 100
X += np.random.default_rng(0).normal(scale=0.5, size=(40, 60))[subjects]
for last in (LinearDiscriminantAnalysis(), LogisticRegression(), SVC()):
    model = make_pipeline(StandardScaler(), last)
    labels = cross_val_predict(model, X, y, groups=subjects, cv=LeaveOneGroupOut(), n_jobs=-1)
    print(f"{type(last).__name__}:", balanced_accuracy_score(y, labels))
