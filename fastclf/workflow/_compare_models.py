"""Tune every family of models within the same splits, and rank them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier

from fastclf._tables.messages import counted
from fastclf._tables.reader.options import as_list
from fastclf.io._atomic import FilePath
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.cv_plan import CVPlan, make_cv_plan
from fastclf.workflow._compare.families import BASELINE, FAMILIES, ModelSpec, make_specs
from fastclf.workflow._compare.nested_cv import ComparisonTask, run_here, run_on_cluster
from fastclf.workflow._compare.ranking import closed_form, score_models
from fastclf.workflow._compare.scores import choose_metric
from fastclf.workflow._compare.tuning import approximation_notes
from fastclf.workflow._comparison import Comparison
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._data.prediction_data import read_test_file
from fastclf.workflow._notices import log_notes
from fastclf.workflow._read_data import as_dataset
from fastclf.workflow._train import unfitted_model


def _stack(first: Any, second: Any) -> Any:
    if sparse.issparse(first):
        width = max(first.shape[1], second.shape[1])
        parts = [((X.data, X.indices, X.indptr), (X.shape[0], width)) for X in (first, second)]
        return sparse.vstack([sparse.csr_matrix(*part) for part in parts], format="csr")
    import pandas as pd

    return pd.concat([pd.DataFrame(first, columns=second.columns), second])


def _add_test_rows(
    task: ComparisonTask, data: Dataset, path: FilePath
) -> tuple[ComparisonTask, CVPlan, list[Any], list[str]]:
    """Append a test file's rows, as the one split that is held out. It may add classes."""
    model = unfitted_model(data, data._make_encoder(scale=False), DummyClassifier())
    X, codes, classes, notes, *_ = read_test_file(path, model.fit(data.X, data.y), data.reading)
    both = {"X": _stack(task.X, X), "codes": np.append(task.codes, codes)}
    task = dataclasses.replace(task, **both, n_classes=len(classes))
    held_out = np.arange(len(data.y), len(task.codes))
    plan = CVPlan(f"a test file of {counted(len(codes), 'row')}", [[held_out]])
    return task, plan, classes, [f"test file: {note}" for note in notes]


def _plan_notes(task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec]) -> list[str]:
    n_train = len(task.codes) - len(plan.folds[0][0])
    notes = approximation_notes(specs, n_train)
    if plan.total is not None:
        notes.append(
            f"{plan.name} has {count_text(plan.total)} splits, so {plan.n_splits:,} of them "
            f"are sampled for {', '.join(spec.name for spec in specs)}; --splits changes that"
        )
    return notes


def compare(
    data: Dataset | FilePath | None = None,
    *,
    models: str | Sequence[str] | None = None,
    cv: int | str | None = None,
    splits: int | None = None,
    test: FilePath | None = None,
    metric: str | None = None,
    params: Mapping[str, Any] | None = None,
    balanced: bool = False,
    scale: bool = True,
    seed: int = 0,
    scheduler: str | None = None,
    verbose: bool = False,
) -> Comparison:
    """Tune each family of models over a small grid, and rank them beside a baseline.

    Encoding and tuning are done within each split, so no held-out row takes part in either.

    Parameters
    ----------
    data : Dataset, str or path-like, optional
        What `read_data` returned, or a file for it to read. By default, the digits set.
    models : list of str, optional
        Some of "knn", "perceptron", "logistic", "linear-svm", "lda", "qda", "kda" and "svm".
    cv : int or str, default=5
        A number of stratified folds, "loo", or such as "leave-30-out".
    splits : int, optional
        The most splits of leave-p-out to run; more are sampled. By default 1,000 / p, or 100.
    test : str or path-like, optional
        Score on this file, in place of cross-validation.
    metric : {"accuracy", "balanced_accuracy", "f1", "auc"}, optional
        What to tune and rank by. By default accuracy, or balanced accuracy if `balanced`.
    params : dict, optional
        Parameters to fix: ``"C"`` in every model that has it, or ``"svm.C"`` in one.
    balanced : bool, default=False
        Give every class the same total weight.
    scale : bool, default=True
        Standardise the numbers.
    seed : int, default=0
        Seeds the splits, the samples and the models.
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
    metric, data = choose_metric(metric, balanced), as_dataset(data)
    (classes, codes, positive), notes = data._encode_labels(), list[str]()
    encoder, largest = data._make_encoder(scale), int(np.bincount(codes).argmax())
    task = ComparisonTask(data.X, codes, len(classes), encoder, metric, positive, largest)
    if test is None:
        plan = make_cv_plan(5 if cv is None else cv, codes, splits, seed)
    else:
        task, plan, classes, notes = _add_test_rows(task, data, test)
    exact = {r.name: found for r in specs if (found := closed_form(task, plan, r))}
    others = [spec for spec in specs if spec.name not in exact]
    log_notes(notes := notes + _plan_notes(task, plan, others))
    if scheduler is None:
        results = run_here(task, plan, others, verbose)
    else:
        results = run_on_cluster(task, plan, others, scheduler)
    ranked, troubles = score_models(task, plan, others, results)
    if len(ranked := [*exact.values(), *ranked]) < 2:
        raise ValueError(troubles[0] if troubles else f"name a model besides {BASELINE}.")
    log_notes(troubles)
    ranked.sort(key=lambda model: -(getattr(model, metric) or 0))
    by_name = {spec.name: spec for spec in specs}
    return Comparison(ranked, data, classes, metric, notes + troubles, plan, by_name, scale)
