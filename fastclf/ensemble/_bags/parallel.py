"""Spreads the fitting of members, and their predictions, over threads, processes or a cluster."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.trust import is_ours
from fastclf._core.threads.pool import (
    Pool,
    configured_pool,
    local_pool,
    own_fits_pool,
    refit_pool,
    thread_pool,
)
from fastclf.ensemble._bags.members import Committee, Member, MemberTrainer, is_tree
from fastclf.ensemble._bags.sampling import Sampler

_WORTH_THREADS = 5_000  # Cells in a tree's sample. A smaller fit is mostly Python, under the GIL.
_BLOCK = 8192  # Rows predicted at once. It is fixed, so that the workers cannot change a result.


@dataclasses.dataclass(eq=False)
class _MemberFits:
    trainer: MemberTrainer
    sampler: Sampler

    def fit(self, seeds: Array) -> list[tuple[Member, Array]]:
        fitted = []
        for seed in seeds:
            rows, features = self.sampler.draw(seed)
            fitted.append(self.trainer.fit_member(seed, np.bincount(rows), features))
        return fitted


def _tasks(pool: Pool, items: Any) -> list[tuple[Any]]:
    """Make one task for each remote worker; or small ones for threads, to which nothing is sent."""
    count = len(items) if pool.is_local else min(len(items), pool.workers)
    return [(items[i * len(items) // count : (i + 1) * len(items) // count],) for i in range(count)]


def _fitting_pool(fits: _MemberFits, n_members: int, n_jobs: int | None) -> Pool:
    template, sampler = fits.trainer.template, fits.sampler
    cells = sampler.n_draws * len(sampler.strata) * sampler.n_chosen
    if pool := configured_pool(n_jobs, fits):
        return pool
    if is_tree(template):
        return thread_pool(n_jobs, n_members if cells > _WORTH_THREADS else 1)
    if n_jobs is None and is_ours(template):
        return own_fits_pool(None, n_members, cells)
    return refit_pool(n_jobs, n_members, n_members, cells, is_ours(template))


def fit_members(
    trainer: MemberTrainer, sampler: Sampler, seeds: Array, n_jobs: int | None, verbose: int
) -> Committee:
    """Fit one member for each seed."""
    fits, fitted = _MemberFits(trainer, sampler), []
    pool = _fitting_pool(fits, len(seeds), n_jobs)
    with progress_bar(verbose, "Bagging", len(seeds)) as report:
        for part in pool.run(_MemberFits.fit, fits, _tasks(pool, seeds), None):
            fitted += part
            report(len(fitted))
    members, features = map(list, zip(*fitted, strict=True))
    return Committee(members, features, trainer.classes)


def _predict_blocks(
    committee: Committee, method: Callable[..., Array], blocks: list[Matrix]
) -> Array:
    # Each member would copy a slice of an array in Fortran's order for itself.
    blocks_in_order = (b if sparse.issparse(b) else np.ascontiguousarray(b) for b in blocks)
    return np.concatenate([method(committee, block) for block in blocks_in_order])


def predict_in_blocks(
    committee: Committee, method: Callable[..., Array], X: Matrix, n_jobs: int | None
) -> Array:
    """Apply one of the committee's methods to every row of X."""
    pool = local_pool(n_jobs)
    blocks = [X]
    if X.shape[0] > _BLOCK:
        blocks = [X[first : first + _BLOCK] for first in range(0, X.shape[0], _BLOCK)]
        serial = is_tree(committee.members[0])  # Our own models bring their threads.
        pool = configured_pool(n_jobs, committee) or thread_pool(n_jobs, len(blocks) * serial)
    tasks = [(method, *task) for task in _tasks(pool, blocks)]
    return np.concatenate(list(pool.run(_predict_blocks, committee, tasks, None)))
