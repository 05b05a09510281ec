"""Run every round of a comparison, here or on a Dask cluster."""

import itertools

import joblib

from fastclf._core.progress import progress_bar
from fastclf._core.threads.pool import configured_pool
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.families import ModelSpec
from fastclf.workflow._compare.nested_cv import ComparisonTask, GroupResult, run_group


def run_here(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], verbose: bool
) -> list[list[GroupResult]]:
    """Return each family's trials, one for each round."""
    done = itertools.count(1)
    with progress_bar(verbose, "Comparing", plan.n_splits * len(specs)) as show:
        groups = [run_group(task, specs, tests, lambda: show(next(done))) for tests in plan.groups]
    return [list(results) for results in zip(*groups, strict=True)]


def run_on_cluster(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], address: str
) -> list[list[GroupResult]]:
    """Return the same. A task is one family's whole grid in one round, so shortcuts survive."""
    from distributed import Client

    tasks = [([spec], tests) for spec in specs for tests in plan.groups]
    with Client(address) as client, joblib.parallel_config("dask", client=client):
        pool = configured_pool(-1, task)
        assert pool is not None
        results = [result for (result,) in pool.run(run_group, task, tasks, None)]
    count = len(plan.groups)
    return [results[start : start + count] for start in range(0, len(results), count)]
