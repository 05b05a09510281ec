"""Tune every family of models within the same splits, and rank them."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from fastclf._tables.reader.files import Source
from fastclf._tables.reader.options import as_list
from fastclf.metrics._threshold import Budget
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.cv_plan import (
    DEFAULT_FOLDS,
    CVPlan,
    check_held_out,
    make_cv_plan,
    time_notes,
)
from fastclf.workflow._compare.families import BASELINE, FAMILIES, ModelSpec, make_specs
from fastclf.workflow._compare.leaks import column_notes, copy_notes
from fastclf.workflow._compare.nested_cv import run_here, run_on_cluster
from fastclf.workflow._compare.operating_point import ThresholdGoal
from fastclf.workflow._compare.ranking import ModelScores, closed_form, rank, score_models
from fastclf.workflow._compare.scores import choose_metric
from fastclf.workflow._compare.task import ComparisonTask, add_test_rows, make_task
from fastclf.workflow._compare.tuning import approximation_notes
from fastclf.workflow._comparison import Comparison
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._final.model import FinalModel
from fastclf.workflow._notices import log_notes
from fastclf.workflow._read_data import as_dataset


def _plan_notes(plan: CVPlan, specs: list[ModelSpec]) -> list[str]:
    notes = approximation_notes(specs, plan.folds[-1].n_train)
    if plan.total is not None:
        notes.append(
            f"{plan.name} has {count_text(plan.total)} splits, so {plan.n_splits:,} of them "
            f"are sampled for {', '.join(spec.name for spec in specs)}; --splits changes that"
        )
    return notes


def _run(
    task: ComparisonTask,
    plan: CVPlan,
    specs: list[ModelSpec],
    goal: ThresholdGoal,
    scheduler: str | None,
    verbose: bool,
) -> tuple[list[ModelScores], list[str]]:
    """Return the ranking, and notes on how it came about."""
    exact = {spec.name: found for spec in specs if (found := closed_form(task, plan, spec))}
    log_notes(notes := _plan_notes(plan, [spec for spec in specs if spec.name not in exact]))
    if scheduler is None:
        results = run_here(task, plan, specs, verbose)
    else:
        results = run_on_cluster(task, plan, specs, scheduler)
    scored, troubles = score_models(task, plan, results)
    if len(scored) < 2:
        raise ValueError(troubles[0] if troubles else f"name a model besides {BASELINE}.")
    log_notes(troubles)
    return rank(task, plan, scored, exact, goal), notes + troubles


def compare(
    data: Dataset | Source | None = None,
    *,
    models: str | Sequence[str] | None = None,
    cv: int | str | None = None,
    splits: int | None = None,
    test: Source | None = None,
    metric: str | None = None,
    params: Mapping[str, Any] | None = None,
    balanced: bool = False,
    scale: bool = True,
    seed: int = 0,
    costs: Mapping[str, float] | None = None,
    max_fpr: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    scheduler: str | None = None,
    verbose: bool = False,
) -> Comparison:
    """Tune each family of models over a small grid, and rank them beside a baseline.

    Encoding and tuning are done within each split, so no held-out row takes part in either.
    Every split respects the `group` and the `time` that `read_data` was given.

    Parameters
    ----------
    data : Dataset, str, path-like or data frame, optional
        What `read_data` returned, or a file or frame for it to read. By default, the digits set.
    models : list of str, optional
        Some of "knn", "perceptron", "logistic", "linear-svm", "lda", "qda", "kda" and "svm".
    cv : int or str, default=5
        A number of stratified folds, "loo", or such as "leave-30-out".
    splits : int, optional
        The most splits of leave-p-out to run; more are sampled. By default 1,000 / p, or 100.
    test : str, path-like or data frame, optional
        Score on this file, in place of cross-validation.
    metric : {"accuracy", "balanced_accuracy", "f1", "auc"}, optional
        What to tune and rank by. By default AUC if there are costs or limits, or else balanced
        accuracy if `balanced`, or else accuracy.
    params : dict, optional
        Parameters to fix: ``"C"`` in every model that has it, or ``"svm.C"`` in one. A list is a
        grid to try, unless the parameter takes a sequence, as ``priors`` does.
    balanced : bool, default=False
        Give every class the same total weight.
    scale : bool, default=True
        Standardise the numbers.
    seed : int, default=0
        Seeds the splits, the samples and the models.
    costs : dict, optional
        Choose the best model's threshold by cost: of a false alarm ("fp") and a miss ("fn"), 1 by
        default, and of a right positive ("tp") and negative ("tn"), 0 by default.
    max_fpr, min_precision, min_recall : float, optional
        Limits that the threshold must keep, as in `fastclf.metrics.best_threshold`.
    scheduler : str, optional
        The address of a Dask scheduler whose workers are to do the work.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Comparison
    """
    if cv is not None and test is not None:
        raise ValueError("give --cv or --test, not both: a test file replaces cross-validation.")
    if splits is not None and (cv is None or str(cv).isdecimal()):
        raise ValueError("--splits samples the splits of --cv loo or --cv leave-P-out. Give one.")
    specs = make_specs([*as_list(models or FAMILIES), BASELINE], params, balanced, seed)
    goal = ThresholdGoal(costs, Budget(max_fpr, min_precision, min_recall))
    metric, data = choose_metric(metric, balanced, bool(goal)), as_dataset(data)
    task = make_task(data, metric, scale)
    goal.check_classes(len(task.classes))
    if test is None:
        plan = make_cv_plan(DEFAULT_FOLDS if cv is None else cv, task.structure, splits, seed)
        check_held_out(plan, task.structure, metric)
        notes = time_notes(plan, task.structure, task.classes)
    else:
        task, plan, notes = add_test_rows(task, data, test)
    leaks = column_notes(data, task) + copy_notes(task, plan)
    log_notes(notes := notes + leaks)
    ranked, more = _run(task, plan, specs, goal, scheduler, verbose)
    by_name = {spec.name: spec for spec in specs}
    place, best = next((i, m) for i, m in enumerate(ranked) if m.name != BASELINE)
    # With a test file, the one fold has been tuned on all the rows already.
    tuned = None if test is None else best.params
    with warnings.catch_warnings(action="ignore"):  # The folds' searches have warned of the same.
        final = FinalModel(task, data, by_name[best.name], goal, plan, tuned)
    ranked[place] = dataclasses.replace(best, params=final.params)
    log_notes(doubts := final.threshold.notes if goal else [])
    notes += more + doubts
    return Comparison(ranked, data, task.classes, metric, notes, leaks, plan, by_name, final)
