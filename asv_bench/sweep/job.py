"""One library's side of a setting, as steps that can be timed."""

import pickle
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks._racing.contestants import SKLEARN, Contestant
from sweep.data import Data, generate, take
from sweep.settings import Setting
from sweep.task import Task


def step_names(task: Task) -> dict[str, str]:
    """Return the names to print for a task's steps, by the method of `Job` that runs each."""
    fit = "call" if task.arguments else "partial_fit" if task.batches else "fit"
    if task.method is None:
        return {"fit": fit}
    answering = {"one_row": "one row", "many_rows": task.method}
    if task.lazy:
        return answering | {"fit_and_many_rows": f"{fit}+{task.method}"}
    return {"fit": fit} | answering


class Job:
    """The data of a setting, and the model that one library last fitted to them."""

    def __init__(self, setting: Setting, library: Contestant, data: Data | None = None) -> None:
        self._setting, self._library, self.task = setting, library, (task := setting.task)
        seed = [setting.seed, setting.number]
        self.data = data = data or generate(setting.shape, seed, task.regression)
        call = (library == SKLEARN and task.peer_call) or task.call
        self.build = call.bind(library, data.X)
        self.arguments = task.arguments(data) if task.arguments else None
        self.row = take(data.queries, slice(1))
        self.ends = np.linspace(0, len(data.y), task.batches + 1).astype(int)
        self.batches = [(take(data.X, slice(a, b)), data.y[a:b]) for a, b in pairwise(self.ends)]
        self.classes = np.unique(data.y)
        self.changes: dict[str, Any] = {}
        self.model: Any = None

    def in_float64(self) -> "Job":
        """Return the same job on float64 rows."""
        rows = {name: getattr(self.data, name).astype(float) for name in ("X", "queries", "probes")}
        return Job(self._setting, self._library, self.data._replace(**rows))

    def fit(self) -> None:
        """Fit a new model, or call the function."""
        self.model = None
        np.random.seed(0)  # noqa: NPY002  It is the source of an estimator without a seed.
        if self.arguments:
            self.model = self.build(*self.arguments)
        elif self.batches:
            self._fit_in_batches()
        else:
            self.model = self.build(**self.changes).fit(self.data.X, self.data.y)

    def one_row(self) -> Any:
        """Answer one row."""
        return self._method()(self.row)

    def many_rows(self) -> Any:
        """Answer all the queries."""
        return self._method()(self.data.queries)

    def fit_and_many_rows(self) -> Any:
        """Do the whole job."""
        self.fit()
        return self.many_rows() if self.task.method else None

    def answer(self) -> Any:
        """Return what is compared with the other side."""
        return self.task.answer(self.model, self.data)

    def memory_budget(self, output: Any) -> int:
        """Return the bytes allowed: twice the data, the result, and what a parameter grants."""
        given = _size(self.arguments or (self.data.X, self.data.y, self.data.queries))
        per_row = 512 * (len(self.data.y) + self.data.queries.shape[0])
        return 2 * given + _size((self.model, output)) + self.task.granted + per_row

    def _method(self) -> Callable[[Any], Any]:
        return getattr(self.model, self.task.method)

    def _fit_in_batches(self) -> None:
        """Update the model and use it after each batch. Without `partial_fit`, that is a refit."""
        self.model = model = self.build()
        classes = {"classes": self.classes} if hasattr(model, "decision_function") else {}
        for batch, end in zip(self.batches, self.ends[1:], strict=True):
            if hasattr(model, "partial_fit"):
                model.partial_fit(*batch, **classes)
            else:
                model.fit(take(self.data.X, slice(end)), self.data.y[:end])
            self.one_row()


def _size(value: Any) -> int:
    """Return about the bytes that an object holds, without a copy of its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)
