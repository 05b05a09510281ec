"""The wording that a terminal and a page share."""

from typing import Any

from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.families import BASELINE
from fastclf.workflow._compare.ranking import Ranking

_OVERFITTING = 0.1  # A gain in accuracy on the training rows that is worth a remark.


def format_score(value: float | None) -> str:
    """Write a score, or a dash if there is none."""
    return "-" if value is None else f"{value:.4f}"


def settings_text(params: dict[str, Any]) -> str:
    """Write parameters as ``--set`` takes them."""
    return " ".join(f"{k}={v:.4g}" if type(v) is float else f"{k}={v}" for k, v in params.items())


def ranking_cells(ranking: Ranking) -> list[list[str]]:
    """Return the head of the table, and a row for each model."""
    columns = {"accuracy": "accuracy", "spread": "spread", "balanced": "balanced_accuracy"}
    columns |= {"F1": "f1"} if ranking.metric == "f1" else {}
    columns |= {"AUC": "auc", "training": "training_accuracy"}
    rows = [["rank", "model", *columns, "time", "parameters"]]
    for rank, model in enumerate(ranking.models, start=1):
        figures = [format_score(getattr(model, name)) for name in columns.values()]
        time = f"{model.seconds:.3f} s"
        rows.append([str(rank), model.name, *figures, time, settings_text(model.params)])
    return rows


def legend(ranking: Ranking) -> list[str]:
    """Say how the figures were found."""
    plan = ranking._plan
    binomial = plan.p == 1 or plan.n_splits == 1
    spread = "standard error" if binomial else "standard deviation over the splits"
    lines = [
        f"Ranked by {ranking.metric.replace('_', ' ').replace('auc', 'AUC')} in {plan.name}, "
        "on rows that took no part in the tuning.",
        f"Spread is the accuracy's {spread}. Time is to fit and predict one split.",
    ]
    if exact := [model for model in ranking.models if not model.held_out]:
        count = count_text(exact[0].n_splits)
        lines.append(f"For {exact[0].name}, all {count} splits count ({exact[0].method}).")
    if plan.total is not None:
        sampled = f"{plan.n_splits:,} of the {count_text(plan.total)} splits were sampled"
        lines.append(f"{'For the others, ' * bool(exact)}{sampled}.")
    if max(map(len, plan.folds)) > 1:
        lines.append("AUC is pooled over splits, which biases it downwards.")
    return lines


def verdict(ranking: Ranking) -> list[str]:
    """Say what follows from them."""
    best, lines = ranking.best, []
    baseline = next(model for model in ranking.models if model.name == BASELINE)
    margin = (best.spread or 0.0) * (ranking.metric == "accuracy")
    if (getattr(best, ranking.metric) or 0) - margin <= (getattr(baseline, ranking.metric) or 0):
        return ["No model clearly beats always predicting the largest class."]
    rivals = [model for model in ranking.models if model not in (best, baseline)]
    if margin and (close := [m.name for m in rivals if m.accuracy >= best.accuracy - margin]):
        lines.append(f"Within the spread of {best.name}, so about as good: {', '.join(close)}.")
    if (best.training_accuracy or 0) > best.accuracy + _OVERFITTING:
        lines.append(f"{best.name} does far better on its training rows: more rows may help.")
    return lines
