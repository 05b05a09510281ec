"""The pictures that a page folds away: how tuning went, and what the rows look like."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastclf import plot
from fastclf._core.arrays import Array
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.workflow._compare.scores import metric_name
from fastclf.workflow._compare.splitting import sample_rows
from fastclf.workflow._compare.tuning import GridSearch, tune
from fastclf.workflow._report.contents import Ranking
from fastclf.workflow._report.html import Picture

_MOST_POINTS = 1000  # More would hide each other.
_MOST_PROJECTED = 1000  # Features, whose scatter matrix is quadratic.


def _draw_search(search: GridSearch, parameter: str, metric: str, ax: Any) -> None:
    """Draw one parameter, with the others at their best."""
    line = search.line_through(search.run(), parameter)
    results: dict[str, Any] = {"params": line}
    for part in ("test", "train"):
        scores = search.scores(line, on_training=part == "train")
        results |= {f"mean_{part}_{metric}": scores.mean(1), f"std_{part}_{metric}": scores.std(1)}
    plot.validation_curve(results, parameter, ax=ax)


class Background:
    """All the rows encoded, and a sample of them that is small enough to draw."""

    def __init__(self, result: Ranking) -> None:
        self.task, self.train, y = result._final.task, result._final.train, result.data.y
        self.X = self.task.encode(self.train)
        self.specs = {model.name: result._specs[model.name] for model in result.models}
        self.rows = sample_rows(self.task.codes[self.train], _MOST_POINTS, result._final.spec.seed)
        self.points, self.labels = self.X[self.rows], y[self.rows]
        self.size = f"a sample of {len(self.rows):,}" if len(self.rows) < len(y) else "all the"

    def tuning(self) -> Iterator[Picture]:
        """Show each family's search on all the rows."""
        for name, spec in self.specs.items():
            if spec.axes and (search := GridSearch(self.task, spec, self.X, self.train)).can_run:
                parameter = max(search.grid, key=lambda key: len(search.grid[key].values))
                draw = functools.partial(
                    _draw_search, search, parameter, metric_name(self.task.metric)
                )
                caption = "A search outside the ranking's splits. A wide gap shows overfitting."
                yield Picture(f"{name} against {parameter}", caption, draw, 3.6)

    def _draw_regions(self, ax: Any) -> None:
        wide = self.points.shape[1] > 2
        plane = PCA(2).fit_transform(self.points) if wide else self._dense_points()
        spec = self.specs["svm"]
        structure = self.task.structure.take(self.rows)
        task = dataclasses.replace(self.task, structure=structure, metric="accuracy")
        tuned = tune(task, spec, plane, np.arange(len(plane)))
        model = spec.build(self.labels, tuned).fit(plane, self.labels)
        plot.decision_regions(model, plane, self.labels, resolution=200, ax=ax)
        names = ["Principal component 1", "Principal component 2"] if wide else ["x1", "x2"]
        ax.set(xlabel=names[0], ylabel=names[1])

    def _dense_points(self) -> Array:
        return np.asarray(self.points.toarray() if hasattr(self.points, "toarray") else self.points)

    def _draw_projection(self, ax: Any) -> None:
        model = LinearDiscriminantAnalysis("eigen", 0.01).fit(
            X := self._dense_points(), self.labels
        )
        plot.projection(model, X, self.labels, ax=ax)

    def _draw_mistakes(self, ax: Any) -> None:
        model = self.specs["perceptron"].build(self.labels, {}).fit(self.points, self.labels)
        plot.mistakes_per_pass(model, ax=ax)

    def geometry(self) -> Iterator[Picture]:
        """Show the rows in a plane, and whether a plane parts them."""
        width = self.points.shape[1]
        if width <= _MOST_PROJECTED:
            caption = f"The directions that best part the classes, for {self.size} rows."
            yield Picture("Discriminant projection", caption, self._draw_projection)
        if "svm" in self.specs and 2 <= width <= _MOST_PROJECTED:
            caption = (
                f"An SVM fitted anew in this plane, to {self.size} rows. It is not the ranked one."
            )
            yield Picture("Decision regions", caption, self._draw_regions)
        if "perceptron" in self.specs:
            caption = f"On {self.size} rows. Mistakes reach zero only if a plane parts the classes."
            if self.task.positive is None:
                caption += " Each class has a model, and the sum drops when one of them stops."
            yield Picture("The perceptron's mistakes", caption, self._draw_mistakes)
