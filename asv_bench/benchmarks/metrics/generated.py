"""Time and peak memory of the metrics on generated labels and scores."""

import numpy as np

from fastclf import metrics


class Labels:
    """Metrics of predicted labels, with ten classes."""

    params = ([100, 1_000_000], ["int64", "str"])
    param_names = ("rows", "dtype")

    def setup(self, rows: int, dtype: str) -> None:
        self.pair = np.random.default_rng(0).integers(0, 10, (2, rows)).astype(dtype)

    def time_confusion_matrix(self, rows: int, dtype: str) -> None:
        metrics.confusion_matrix(*self.pair)

    def time_classification_report(self, rows: int, dtype: str) -> None:
        metrics.classification_report(*self.pair)


class Scores:
    """Metrics of scores, on either side of the size at which the AUC is compiled."""

    params = ([100, 1_000_000],)
    param_names = ("rows",)

    def setup_cache(self) -> None:
        # asv runs this in another process, which keeps the compiler out of the peak memory.
        self.setup(self.params[0][-1])
        metrics.roc_auc_score(self.y, self.a)

    def setup(self, rows: int) -> None:
        rng = np.random.default_rng(0)
        self.y = rng.integers(0, 2, rows)
        self.a, self.b, self.weights = rng.normal(self.y), rng.normal(self.y), rng.random(rows)

    def time_auc(self, rows: int) -> None:
        metrics.roc_auc_score(self.y, self.a)

    def time_weighted_auc(self, rows: int) -> None:
        metrics.roc_auc_score(self.y, self.a, sample_weight=self.weights)

    def time_roc_curve(self, rows: int) -> None:
        metrics.roc_curve(self.y, self.a)

    def time_average_precision(self, rows: int) -> None:
        metrics.average_precision_score(self.y, self.a)

    def time_compare_auc(self, rows: int) -> None:
        metrics.compare_auc(self.y, self.a, self.b)

    def time_best_threshold(self, rows: int) -> None:
        metrics.best_threshold(self.y, self.a)

    def peakmem_auc(self, rows: int) -> None:
        self.time_auc(rows)
