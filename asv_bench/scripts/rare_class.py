"""One row in ten is positive: isotonic probabilities, and a threshold that favours recall."""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, brier_score_loss
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = make_classification(20_000, 25, n_informative=10, weights=[0.9], random_state=0)
X, X_test, y, y_test = train_test_split(X, y, train_size=8000, stratify=y, random_state=0)
model = CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC()), method="isotonic")
tuned = TunedThresholdClassifierCV(model, n_jobs=-1).fit(X, y)
print("Brier score:", brier_score_loss(y_test, tuned.predict_proba(X_test)[:, 1]))
print("balanced accuracy:", balanced_accuracy_score(y_test, tuned.predict(X_test)))
