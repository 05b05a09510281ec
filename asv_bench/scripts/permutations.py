"""A permutation test of a weak signal, with the features selected inside each split."""

from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline

X, y = make_classification(120, 800, n_informative=6, class_sep=1.5, random_state=0)
model = make_pipeline(SelectKBest(k=15), LinearDiscriminantAnalysis())
score, by_chance, p = permutation_test_score(model, X, y, n_permutations=1000, n_jobs=-1)
print("accuracy:", score)
print("mean by chance:", by_chance.mean())
print("p-value:", p)
