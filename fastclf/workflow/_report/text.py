"""The wording that a terminal and a page share."""

from collections.abc import Iterator

from fastclf._core.text import text_table
from fastclf._tables.messages import listing
from fastclf.metrics import OperatingPoint
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.families import BASELINE
from fastclf.workflow._compare.grids import settings_text
from fastclf.workflow._compare.operating_point import LabelRecall, ThresholdGoal
from fastclf.workflow._compare.ranking import ModelScores, resampling_of
from fastclf.workflow._compare.scores import metric_name
from fastclf.workflow._final.model import FinalModel
from fastclf.workflow._report.contents import Ranking

_OVERFITTING = 0.1  # A gain in accuracy on the training rows that is worth a remark.
_WORTH_A_REMARK = 0.05  # A gain in recall or false alarms at the threshold, or a share of the cost.


def format_score(value: float | None) -> str:
    """Write a score, or a dash if there is none."""
    return "-" if value is None else f"{value:.4f}"


def format_interval(interval: tuple[float, float] | None, mark: str = " to ") -> str:
    """Write two bounds, or a dash."""
    return "-" if interval is None else mark.join(map(format_score, interval))


def _standing(model: ModelScores, ranking: Ranking) -> str:
    if model is ranking.best or model.tied_with_best is None:
        return "best" if model is ranking.best else "-"
    ahead = ranking.models.index(model) < ranking.models.index(ranking.best)
    return "tied" if model.tied_with_best else "better" if ahead else "worse"


def _merit(goal: ThresholdGoal, point: OperatingPoint | None) -> str:
    if point is None:
        return "-"
    return f"{point.cost:.4g}" if goal.by_cost else format_score(abs(goal.merit(point)))


def _cells(ranking: Ranking, model: ModelScores) -> Iterator[tuple[str, str]]:
    """Yield each column's name, with this model's cell."""
    yield from (("rank", str(ranking.models.index(model) + 1)), ("model", model.name))
    names = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "f1": "F1", "auc": "AUC"}
    for metric, name in names.items():
        if metric != "f1" or ranking.metric == "f1":
            yield name, format_score(getattr(model, metric))
        if metric == ranking.metric:
            yield "interval", format_interval(model.interval, "-")
            yield "standing", _standing(model, ranking)
    if goal := ranking._final.goal:
        yield goal.measure, _merit(goal, model.at_threshold)
    yield from (
        ("training", format_score(model.training_accuracy)),
        ("time", f"{model.seconds:.3f} s"),
    )
    yield "parameters", settings_text(model.params)


def ranking_cells(ranking: Ranking) -> list[list[str]]:
    """Return the head of the table, and a row for each model."""
    rows = [dict(_cells(ranking, model)) for model in ranking.models]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def legend(ranking: Ranking) -> list[str]:
    """Say how the figures were found."""
    plan, final, metric = ranking._plan, ranking._final, metric_name(ranking.metric)
    lines = [
        f"Ranked by {metric} in {plan.name}, on rows that took no part in the tuning.",
        f"The interval is the {metric}'s, at 95%, from resampling "
        f"{resampling_of(final.task, plan).noun}. Time is to fit and score one split.",
    ]
    if goal := final.goal:
        lines.append(f"The {goal.measure} is at each model's own best threshold, for {goal}.")
    if exact := [model for model in ranking.models if not model.held_out]:
        count = count_text(exact[0].n_splits)
        lines.append(f"For {exact[0].name}, all {count} splits count ({exact[0].method}).")
    if plan.total is not None:
        sampled = f"{plan.n_splits:,} of the {count_text(plan.total)} splits were sampled"
        lines.append(f"{'For the others, ' * bool(exact)}{sampled}.")
    if any(len(fold.tests) > 1 for fold in plan.folds):
        lines.append("AUC is pooled over splits, which biases it downwards.")
    return lines


def parameters_text(ranking: Ranking) -> list[str]:
    """State those of the model to keep, and how far the folds agreed."""
    best = ranking.best
    if not (chosen := best.fold_params) or not chosen[0]:
        return []
    own = {name: best.params[name] for name in chosen[0]}
    agreed = f" ({chosen.count(own)} of {len(chosen)} folds chose the same)" * (len(chosen) > 1)
    kept = f"Tuned on all the rows, as --save keeps it, {best.name} has {settings_text(own)}"
    others = len(chosen) > 1 and len(ranking.models) > 2
    return [f"{kept}{agreed}.", *["The others show what most folds chose."] * others]


def _better_at_threshold(ranking: Ranking) -> Iterator[str]:
    goal, best = ranking._final.goal, ranking.best
    points = {
        m.name: m.at_threshold for m in ranking.models if m.at_threshold and m.name != BASELINE
    }
    if not points:
        return
    name = max(points, key=lambda name: goal.merit(points[name]))
    if own := best.at_threshold:
        gain = goal.merit(points[name]) - goal.merit(own)
        if gain <= _WORTH_A_REMARK * (abs(own.cost) if goal.by_cost else 1):
            return
    yield f"For {goal}, {name} does better than {best.name} on these rows: try --models {name}."


def beats_baseline(ranking: Ranking) -> bool:
    """Say whether the best model is clearly better than a constant answer."""
    return all(_standing(m, ranking) == "worse" for m in ranking.models if m.name == BASELINE)


def verdict(ranking: Ranking) -> list[str]:
    """Say what follows from them."""
    best = ranking.best
    if not beats_baseline(ranking):
        return ["No model clearly beats always predicting the largest class."]
    lines = []
    if tied := [model.name for model in ranking.models if model.tied_with_best]:
        lines.append(f"Tied, so not to be told from {best.name} by these rows: {', '.join(tied)}.")
    elif len(ranking.models) > 2:
        lines.append(f"{best.name} is clearly ahead of every other model.")
    if (best.training_accuracy or 0) > best.accuracy + _OVERFITTING:
        lines.append(f"{best.name} does far better on its training rows: more rows may help.")
    return [*lines, *_better_at_threshold(ranking)]


def format_precision(point: OperatingPoint) -> str:
    """Write a threshold's precision, which needs a row that is called positive."""
    return format_score(point.precision if point.tp + point.fp else None)


def outcome_facts(point: OperatingPoint, recall: str = "", rate: str = "") -> list[list[str]]:
    """Say what a threshold does. The texts follow the two rates."""
    tp, fp, fn, tn = point.tp, point.fp, point.fn, point.tn
    return [
        ["missed", f"{fn:,.0f} of {fn + tp:,.0f} (recall {point.tpr:.4f}{recall})"],
        ["false alarms", f"{fp:,.0f} of {fp + tn:,.0f} (rate {point.fpr:.4f}{rate})"],
        ["precision", format_precision(point)],
    ]


def threshold_facts(final: FinalModel) -> list[list[str]]:
    """State the threshold of the model to keep, and what it does on held-out rows."""
    threshold, notes = final.threshold
    if threshold is None:
        return [["threshold", f"none ({note})"] for note in notes]
    point, (truth, probabilities) = final.at(threshold), final.two_sided(final.predictions)
    bounds = (
        final.predictions.resampling.rate_interval(probabilities >= threshold, among)
        for among in (truth, ~truth)
    )
    return [
        ["threshold", f"{threshold!r} on p({final.data.positive}), for {final.goal}"],
        ["judged on", "the test file" if len(final.test) else "the held-out rows that chose it"],
        *[["cost per row", f"{point.cost:.4g}"]] * final.goal.by_cost,
        *outcome_facts(point, *(f", 95% interval {format_interval(own)}" for own in bounds)),
    ]


def label_cells(recalls: list[LabelRecall]) -> list[list[str]]:
    """Return a table of the file's own labels."""
    rows = ([str(label), f"{rows:,}", format_score(recall)] for label, rows, recall in recalls)
    return [["label", "rows", "recall"], *rows]


def label_recalls_text(recalls: list[LabelRecall] | None) -> list[str]:
    """Return the same as a notice."""
    items = [f"{label} {recall:.3f} of {rows:,}" for label, rows, recall in recalls or ()]
    return [f"recall by label: {listing(items, 40)}"] * bool(items)


def comparison_text(ranking: Ranking) -> list[str]:
    """Return the lines for a terminal."""
    lines = [*text_table(ranking_cells(ranking), left=(1, -1)), "", *legend(ranking)]
    lines += [*parameters_text(ranking), *verdict(ranking)]
    lines += ["These scores may be too good, for a reason that the notices give."] * bool(
        ranking.leaks
    )
    if facts := threshold_facts(ranking._final):
        lines += ["", *text_table(facts, left=(0, 1))]
    if recalls := ranking.recall_by_label:
        lines += ["", *text_table(label_cells(recalls))]
    return lines
