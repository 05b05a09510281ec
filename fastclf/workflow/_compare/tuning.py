"""Choose a family's parameters by a grid search within the rows that it is given."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from fastclf._core.arrays import Array
from fastclf.workflow._compare.families import LANDMARKS, ModelSpec
from fastclf.workflow._compare.grids import Grid, past_the_edges, settings_of, settings_text
from fastclf.workflow._compare.held_out import HeldOut, labels_and_scores, listed, predict_splits
from fastclf.workflow._compare.scores import label_score, mean_auc
from fastclf.workflow._compare.splitting import Split, sample_rows
from fastclf.workflow._compare.task import ComparisonTask

TUNING_FOLDS = 3  # Every outer fold repeats the search, so it has few of its own.
_TUNING_LANDMARKS = LANDMARKS // 2  # They choose as well, in a quarter of the arithmetic.
_MOST_RESCORED = 2000  # Rows for a training score: its standard error is then at most 0.011.


def training_sample(codes: Array, train: Array, seed: int) -> Array:
    """Draw the training rows on which a model is scored, to show overfitting."""
    return train[sample_rows(codes[train], _MOST_RESCORED, seed)]


class GridSearch:
    """A family's grid, on a sample of the rows `train` of the encoded matrix `X`."""

    def __init__(self, task: ComparisonTask, spec: ModelSpec, X: Any, train: Array) -> None:
        limit = spec.family.tuning_limit(len(train))
        rows = train[sample_rows(task.codes[train], limit, spec.seed)]
        rows = rows[np.bincount(task.codes[rows])[task.codes[rows]] >= TUNING_FOLDS]
        if spec.uses_landmarks(len(train)):
            spec = spec.with_fixed({"n_landmarks": _TUNING_LANDMARKS})
        self._task, self._spec, self._codes = task, spec, task.codes[rows]
        splits = task.structure.take(rows).folds(TUNING_FOLDS, spec.seed) if len(rows) else []
        self._splits = [split for split in splits if self._can_tell(split)]
        self._X = spec.rows_for(X[rows if self._splits else train])
        smallest = min((len(split.train) for split in self._splits), default=len(train) * 2 // 3)
        self.grid: Grid = spec.grid(self._X, smallest)
        self._tried: list[dict[str, Any]] = []
        self._failures: list[tuple[dict[str, Any], ValueError]] = []

    def _can_tell(self, split: Split) -> bool:
        """Say whether the settings can differ in their scores there."""
        ranks = self._task.metric != "auc" or np.ptp(self._codes[split.test])
        return bool(ranks and np.ptp(self._codes[split.train]))

    @property
    def can_run(self) -> bool:
        """Whether there is something to choose, and enough rows to do it."""
        return bool(self.grid and self._splits)

    def _score(self, rows: Array, found: HeldOut) -> float:
        task, true = self._task, self._codes[rows]
        if task.metric == "auc":
            return mean_auc(true, found.scores(len(task.classes))) or 0.0
        return label_score(task.metric, true, found.predicted, task.positive)

    def scores(self, settings: list[dict[str, Any]], on_training: bool = False) -> Array:
        """Return each setting's score in each split: on its held-out rows, or its training rows."""
        spec, splits = self._spec, self._splits
        if on_training:
            splits = [Split(r, training_sample(self._codes, r, spec.seed)) for r, _ in splits]
        labels, scores = labels_and_scores(len(self._task.classes))
        table = predict_splits(
            lambda y: (spec.build(y, {}), settings),
            self._X,
            self._codes,
            listed(len(self._codes), splits),
            (scores if self._task.metric == "auc" else labels,),
        )
        tests = [split.test for split in splits]
        return np.array([list(map(self._score, tests, row)) for row in table])

    def _means(self, settings: list[dict[str, Any]]) -> list[float]:
        """Return each setting's mean score, or minus infinity if it cannot be fitted."""
        try:
            return list(self.scores(settings).mean(axis=1).round(12))
        except ValueError as error:
            if len(settings) > 1:
                return [self._means([setting])[0] for setting in settings]
            self._failures.append((settings[0], error))
            return [-np.inf]

    def run(self) -> dict[str, Any]:
        """Try the grid, and go on past any edge where the best lies. The first wins a tie."""
        means, new = list[float](), settings_of(self.grid)
        while new:
            self._tried, means = self._tried + new, means + self._means(new)
            if len(self._failures) == len(means):
                raise self._failures[0][1]
            best = self._tried[int(np.argmax(means))]
            new = past_the_edges(self.grid, self._tried, best)
        for setting, error in self._failures:
            message = f"tuning skipped {settings_text(setting)}: {error}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)
        return best

    def line_through(self, best: dict[str, Any], parameter: str) -> list[dict[str, Any]]:
        """Give one parameter each value that `run` tried, and that can be fitted."""
        line = [best | {parameter: setting[parameter]} for setting in self._tried]
        failed = [setting for setting, _ in self._failures]
        return [own for place, own in enumerate(line) if own not in line[:place] + failed]


def tune(task: ComparisonTask, spec: ModelSpec, X: Any, train: Array) -> dict[str, Any]:
    """Return the best parameters, or the middle of the grid if the rows cannot tell."""
    spec.check_size(X)
    if not spec.axes:
        return {}
    if (search := GridSearch(task, spec, X, train)).can_run:
        return search.run()
    return {name: axis.values[len(axis.values) // 2] for name, axis in search.grid.items()}


def _approximations(spec: ModelSpec, n_rows: int) -> Iterator[str]:
    family = spec.family
    if n_rows > (limit := family.tuning_limit(n_rows)) and spec.axes:
        yield f"tuned on a sample of {limit:,} rows, to save time"
    if n_rows > family.fitting_rows:
        yield f"fitted on a sample of {family.fitting_rows:,} rows, to save time"
    if spec.uses_landmarks(n_rows):
        yield f"the kernel is approximated from {LANDMARKS} landmarks, to save time"
    if spec.balanced and family.has("n_neighbors"):
        yield "there are no class weights, so --balanced only steers the tuning"


def approximation_notes(specs: Sequence[ModelSpec], n_rows: int) -> list[str]:
    """Say which families do less than the full work on so many training rows."""
    names: dict[str, list[str]] = {}
    for spec in specs:
        for note in _approximations(spec, n_rows):
            names.setdefault(note, []).append(spec.name)
    return [f"{', '.join(alike)}: {note}" for note, alike in names.items()]
