"""Tune every family of models within the same splits, and rank them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._tables.messages import counted
from fastclf._tables.options import as_list
from fastclf.io._atomic import FilePath
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._comparison import Comparison
from fastclf.workflow._dataset import Dataset
from fastclf.workflow._families import BASELINE, FAMILIES, Recipe, make_recipes
from fastclf.workflow._labels import like_classes
from fastclf.workflow._new_rows import read_rows
from fastclf.workflow._notices import tell
from fastclf.workflow._ranking import closed_form, sum_up_all
from fastclf.workflow._reading import as_dataset
from fastclf.workflow._rounds import Problem
from fastclf.workflow._running import run_here, run_on_cluster
from fastclf.workflow._schemes import Scheme, make_scheme
from fastclf.workflow._scores import choose_metric
from fastclf.workflow._train import blank_model
from fastclf.workflow._tuning import economies


def _stack(first: Any, second: Any) -> Any:
    if sparse.issparse(first):
        width = max(first.shape[1], second.shape[1])
        parts = [((X.data, X.indices, X.indptr), (X.shape[0], width)) for X in (first, second)]
        return sparse.vstack([sparse.csr_matrix(*part) for part in parts], format="csr")
    import pandas as pd

    return pd.concat([pd.DataFrame(first, columns=second.columns), second])


def _add_test_rows(
    problem: Problem, data: Dataset, path: FilePath, classes: list[Any], notes: list[str]
) -> tuple[Problem, Scheme]:
    """Append a test file's rows, as the one split that is held out. New labels join `classes`."""
    encoder = data._make_encoder(scale=False).fit(data.X)
    model = blank_model(data, encoder, None)
    rows = read_rows(path, model, encoder, True, data.reading)
    assert rows.labels is not None
    labels = like_classes(rows.labels, model, np.array(classes), rows.notes).tolist()
    notes += [f"test file: {note}" for note in rows.notes]
    classes += [label for label in dict.fromkeys(labels) if label not in classes]
    places = {label: code for code, label in enumerate(classes)}
    codes = np.append(problem.codes, [places[label] for label in labels])
    both = {"X": _stack(problem.X, rows.X), "codes": codes, "n_classes": len(classes)}
    name = f"a test file of {counted(len(labels), 'row')}"
    return dataclasses.replace(problem, **both), Scheme(
        name, [[np.arange(len(data.y), len(codes))]]
    )


def _plan_notes(problem: Problem, scheme: Scheme, recipes: list[Recipe]) -> list[str]:
    n_train = len(problem.codes) - len(scheme.rounds[0][0])
    notes = economies(recipes, n_train)
    if scheme.total is not None:
        notes.append(
            f"{scheme.name} has {count_text(scheme.total)} splits, so {scheme.n_splits:,} of them "
            f"are sampled for {', '.join(recipe.name for recipe in recipes)}; --splits changes that"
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
        Some of "knn", "perceptron", "logistic", "linear-svm", "lda", "kda" and "svm".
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
    recipes = make_recipes([*as_list(models or FAMILIES), BASELINE], params, balanced, seed)
    metric, data = choose_metric(metric, balanced), as_dataset(data)
    (classes, codes, positive), notes = data._numbered(), list[str]()
    encoder, largest = data._make_encoder(scale), int(np.bincount(codes).argmax())
    problem = Problem(data.X, codes, len(classes), encoder, metric, positive, largest)
    if test is None:
        scheme = make_scheme(5 if cv is None else cv, codes, splits, seed)
    else:
        problem, scheme = _add_test_rows(problem, data, test, classes, notes)
    exact = {r.name: found for r in recipes if (found := closed_form(problem, scheme, r))}
    others = [recipe for recipe in recipes if recipe.name not in exact]
    tell(notes := notes + _plan_notes(problem, scheme, others))
    if scheduler is None:
        trials = run_here(problem, scheme, others, verbose)
    else:
        trials = run_on_cluster(problem, scheme, others, scheduler)
    standings, troubles = sum_up_all(problem, scheme, others, trials)
    if len(standings := [*exact.values(), *standings]) < 2:
        raise ValueError(troubles[0] if troubles else f"name a model besides {BASELINE}.")
    tell(troubles)
    standings.sort(key=lambda standing: -(getattr(standing, metric) or 0))
    by_name = {recipe.name: recipe for recipe in recipes}
    return Comparison(standings, data, classes, metric, notes + troubles, scheme, by_name, scale)
