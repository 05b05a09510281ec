"""Two detectors learn ten clusters, and rank new rows of those and of an eleventh."""

from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

X, cluster = make_blobs(60_000, 18, centers=11, cluster_std=4, random_state=0)
known, new, is_normal = X[:30_000][cluster[:30_000] > 0], X[30_000:], cluster[30_000:] > 0
for model in (OneClassSVM(nu=0.1), LocalOutlierFactor(novelty=True, n_jobs=-1)):
    scores = model.fit(known).decision_function(new)
    print(f"{type(model).__name__}, AUC:", roc_auc_score(is_normal, scores))
