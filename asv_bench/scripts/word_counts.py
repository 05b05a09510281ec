"""Sparse counts of words in four topics, and the penalty of two linear models."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

rng, n_texts, n_words, length = np.random.default_rng(0), 12_000, 20_000, 80
y = rng.integers(4, size=n_texts)
# Frequencies follow Zipf's law. One word in twenty is drawn from the topic's own ranking.
ranks = (n_words ** rng.random((n_texts, length))).astype(int) - 1
rankings = np.array([rng.permutation(n_words) for _ in range(4)])
words = np.where(rng.random(ranks.shape) < 0.05, rankings[y[:, None], ranks], ranks)
places = np.arange(n_texts).repeat(length), words.ravel()
X = sparse.csr_matrix((np.ones(words.size), places), shape=(n_texts, n_words))
for last in (LinearSVC(), LogisticRegression(tol=1e-6, max_iter=1000)):
    model = Pipeline([("tfidf", TfidfTransformer()), ("last", last)])
    search = GridSearchCV(model, {"last__C": [0.1, 1, 10]}, n_jobs=-1).fit(X, y)
    print(f"{type(last).__name__}:", *search.cv_results_["mean_test_score"])
