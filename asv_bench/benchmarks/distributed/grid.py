"""The price of a cluster: the SVM grid race on two workers, against two local threads."""

import joblib

from benchmarks._racing.data import Dataset
from benchmarks._racing.measure import best_time
from benchmarks.distributed._cluster import two_workers
from benchmarks.model_selection.races import SVM_GRID
from fastclf.model_selection import GridSearchCV
from fastclf.svm import SVC


class Grid:
    """The ratio should be at most 1.5."""

    timeout = 300

    def setup(self) -> None:
        self.X, self.y = Dataset("spambase")()[:2]

    def _warm_time(self, n_jobs: int | None) -> float:
        search = GridSearchCV(SVC(), SVM_GRID, cv=5, n_jobs=n_jobs).fit(self.X, self.y)
        return best_time(lambda: search.fit(self.X, self.y))[0]

    def track_workers_over_threads(self) -> float:
        local = self._warm_time(n_jobs=2)
        with two_workers(), joblib.parallel_config("dask"):
            return self._warm_time(n_jobs=None) / local

    track_workers_over_threads.unit = "ratio"
