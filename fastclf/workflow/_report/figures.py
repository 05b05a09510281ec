"""The figures of a report."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from fastclf import plot
from fastclf._core.arrays import Array
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.metrics import best_threshold
from fastclf.workflow._compare.families import BASELINE
from fastclf.workflow._compare.ranking import ModelScores, Ranking
from fastclf.workflow._compare.tuning import dense_if_needed, sample_rows, search, tune

_MOST_POINTS = 1000  # More would hide each other.
_MOST_CURVES = 10  # As many as matplotlib has default colours.
_MOST_PROJECTED = 1000  # Features, whose scatter matrix is quadratic.


class ReportFigure(NamedTuple):
    """`draw` takes ``ax=``."""

    section: str
    title: str
    caption: str
    draw: Callable[..., Any]


def _pooled(scores: ModelScores, code: int) -> tuple[Array, Array]:
    """Pool one class's scores as ranks, since the models of two folds may differ in scale."""
    truth = np.concatenate([codes == code for codes, _ in scores.held_out])
    ranks = [(rankdata(s[:, code]) - 0.5) / len(s) for _, s in scores.held_out]
    return truth, np.concatenate(ranks)


def _draw_models(models: list[ModelScores], code: int, ax: Any) -> None:
    truth, first = _pooled(models[0], code)
    plot.roc_curves(truth, {m.name: _pooled(m, code)[1] for m in models}, ax=ax)
    point = best_threshold(truth, first)
    ax.plot(point.fpr, point.tpr, "ko", fillstyle="none", label=f"{models[0].name}: fewest errors")
    ax.legend(loc="lower right", fontsize="small")


def _draw_classes(model: ModelScores, classes: dict[int, Any], ax: Any) -> None:
    for code, label in classes.items():
        truth, scores = _pooled(model, code)
        plot.roc_curves(truth, {label: scores}, ax=ax)


def _held_out(result: Ranking) -> Iterator[ReportFigure]:
    best, section = result.best, "On held-out rows"
    matrix = functools.partial(plot.confusion_matrix, best.confusion_matrix, result.classes)
    kind = "Held-out predictions, counted" if best.held_out else "The mean of a split"
    caption = f"{kind}. A cell's shade is its share of the true class."
    yield ReportFigure(section, f"Confusion matrix of {best.name}", caption, matrix)
    scored = [m for m in result.models if m.held_out and m.auc is not None and m.name != BASELINE]
    if not scored:
        return
    pooled = "The splits are pooled, so an AUC may differ a little from the table's."
    sizes = scored[0].confusion_matrix.sum(axis=1)
    if len(result.classes) == 2:
        code = result.classes.index(result.data.positive)
        caption = f"For the class {result.data.positive}. {pooled}"
        yield ReportFigure(
            section, "ROC curves", caption, functools.partial(_draw_models, scored, code)
        )
        return
    largest = sorted(
        np.argsort(-sizes, kind="stable")[: min(_MOST_CURVES, np.count_nonzero(sizes))]
    )
    draw = functools.partial(_draw_classes, scored[0], {k: result.classes[k] for k in largest})
    which = "Each class" if len(largest) == len(sizes) else f"Each of {len(largest)} large classes"
    yield ReportFigure(
        section, f"ROC curves of {scored[0].name}", f"{which} against the rest. {pooled}", draw
    )


class _DrawnRows:
    """All the rows encoded, and a sample of them that is small enough to draw."""

    def __init__(self, result: Ranking) -> None:
        self.result, data = result, result.data
        self.X = data._make_encoder(result._scale).fit_transform(data.X)
        _, self.codes, self.positive = data._encode_labels()
        self.specs = {model.name: result._specs[model.name] for model in result.models}
        rows = sample_rows(self.codes, _MOST_POINTS, self.specs[BASELINE].seed)
        self.points, self.point_codes, self.labels = self.X[rows], self.codes[rows], data.y[rows]
        self.size = f"a sample of {len(rows):,}" if len(rows) < len(data.y) else "all the"

    def tuning(self) -> Iterator[ReportFigure]:
        metric = self.result.metric
        for name, spec in self.specs.items():
            X = dense_if_needed(spec, self.X)
            if found := search(spec, X, self.codes, metric, self.positive, return_train_score=True):
                parameter = max(found.param_grid, key=lambda key: len(found.param_grid[key]))
                results = {
                    k.replace("_score", f"_{metric}"): v for k, v in found.cv_results_.items()
                }
                draw = functools.partial(plot.validation_curve, results, parameter)
                caption = (
                    "A wide gap between the lines shows overfitting. This is a search of its "
                    "own, so its best may differ from the ranking's."
                )
                yield ReportFigure("Tuning", f"{name} against {parameter}", caption, draw)

    def _draw_regions(self, ax: Any) -> None:
        wide = self.points.shape[1] > 2
        plane = PCA(2).fit_transform(self.points) if wide else self._dense_points()
        spec = self.specs["svm"]
        tuned = tune(spec, plane, self.point_codes, "accuracy", None)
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

    def geometry(self) -> Iterator[ReportFigure]:
        section, width = "A look at the rows", self.points.shape[1]
        if width <= _MOST_PROJECTED:
            caption = f"The directions that best part the classes, for {self.size} rows."
            yield ReportFigure(section, "Discriminant projection", caption, self._draw_projection)
        if "svm" in self.specs and 2 <= width <= _MOST_PROJECTED:
            caption = (
                f"An SVM fitted anew in this plane, to {self.size} rows. It is not the ranked one."
            )
            yield ReportFigure(section, "Decision regions", caption, self._draw_regions)
        if "perceptron" in self.specs:
            caption = f"On {self.size} rows. Mistakes reach zero only if a plane parts the classes."
            if self.positive is None:
                caption += " Each class has a model, and the sum drops when one of them stops."
            yield ReportFigure(section, "The perceptron's mistakes", caption, self._draw_mistakes)


def report_figures(result: Ranking) -> Iterator[ReportFigure]:
    """List what there is to draw for this comparison."""
    sample = _DrawnRows(result)
    yield from _held_out(result)
    yield from sample.geometry()
    yield from sample.tuning()
