"""A grid over the number of principal components and an SVM's two parameters, on the digits."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
grid = {
    "pca__n_components": [10, 20, 40],
    "svc__C": [0.3, 1, 3, 10, 30],
    "svc__gamma": [0.01, 0.03, 0.1, 0.3, 1],
}
search = GridSearchCV(make_pipeline(MinMaxScaler(), PCA(), SVC()), grid, n_jobs=-1).fit(X, y)
print("mean of the grid:", search.cv_results_["mean_test_score"].mean())
print("best score:", search.best_score_)
print("test accuracy:", search.score(X_test, y_test))
