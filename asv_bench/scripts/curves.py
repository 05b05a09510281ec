"""An SVM's training and test scores, against the number of rows and against gamma."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import learning_curve, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = make_classification(4000, 20, n_informative=12, n_classes=3, random_state=0)
model, gammas = make_pipeline(StandardScaler(), SVC()), np.logspace(-3, 0, 5)
_, *by_size = learning_curve(model, X, y, shuffle=True, random_state=0, n_jobs=-1)
by_gamma = validation_curve(model, X, y, param_name="svc__gamma", param_range=gammas, n_jobs=-1)
for name, (train, test) in {"size": by_size, "gamma": by_gamma}.items():
    print(f"training, by {name}:", *train.mean(axis=1))
    print(f"test, by {name}:", *test.mean(axis=1))
