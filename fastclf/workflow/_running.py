"""Run every round of a comparison, here or on a Dask cluster."""

import itertools

import joblib

from fastclf._core.progress import progress_bar
from fastclf._core.threads.pool import configured_pool
from fastclf.workflow._families import Recipe
from fastclf.workflow._rounds import Problem, Trial, run_round
from fastclf.workflow._schemes import Scheme


def run_here(
    problem: Problem, scheme: Scheme, recipes: list[Recipe], verbose: bool
) -> list[list[Trial]]:
    """Return each family's trials, one for each round."""
    done = itertools.count(1)
    with progress_bar(verbose, "Comparing", scheme.n_splits * len(recipes)) as show:
        rounds = [
            run_round(problem, recipes, tests, lambda: show(next(done))) for tests in scheme.rounds
        ]
    return [list(trials) for trials in zip(*rounds, strict=True)]


def run_on_cluster(
    problem: Problem, scheme: Scheme, recipes: list[Recipe], address: str
) -> list[list[Trial]]:
    """Return the same. A task is one family's whole grid in one round, so shortcuts survive."""
    from distributed import Client

    tasks = [([recipe], tests) for recipe in recipes for tests in scheme.rounds]
    with Client(address) as client, joblib.parallel_config("dask", client=client):
        pool = configured_pool(-1, problem)
        assert pool is not None
        trials = [trial for (trial,) in pool.run(run_round, problem, tasks, None)]
    count = len(scheme.rounds)
    return [trials[start : start + count] for start in range(0, len(trials), count)]
