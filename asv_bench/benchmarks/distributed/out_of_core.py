"""Fits on Parquet files that are four times the size of all the workers' memory."""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd

from benchmarks.distributed._cluster import two_workers
from fastclf import distributed
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.linear_model import LogisticRegression

WORKER_LIMIT = 640 * 2**20
# Larger files would make Dask pause the workers, whose imports take half of their limit.
ROWS_PER_FILE, N_FEATURES = 30_000, 32
MODELS = {"lda": LinearDiscriminantAnalysis(), "logistic": LogisticRegression()}
#: Two Gaussian classes with these means, plus and minus, have twice them as their log-odds slopes.
CENTRE = np.linspace(-0.3, 0.3, N_FEATURES)


def _table(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=ROWS_PER_FILE)
    X = rng.standard_normal((ROWS_PER_FILE, N_FEATURES)) + np.outer(2 * y - 1, CENTRE)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def write_files(folder: Path) -> None:
    """Write files until they take four times the limit of both workers."""
    written = seed = 0
    while written < 4 * 2 * WORKER_LIMIT:
        path = folder / f"{seed:04}.parquet"
        _table(seed).to_parquet(path, compression=None, use_dictionary=False)
        written, seed = written + path.stat().st_size, seed + 1


def _peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def measure(model: Any, folder: Path) -> dict[str, float]:
    """Fit on the files with new workers. Return the time and the peaks of memory."""
    with two_workers(WORKER_LIMIT) as client:
        workers, table = client.run(os.getpid), dd.read_parquet(folder)
        X, y = table.drop(columns="y"), table["y"]
        distributed.fit(model, X.partitions[:4], y.partitions[:4])  # Loads the compiled code.
        start = time.perf_counter()
        fitted = distributed.fit(model, X, y)
        seconds = time.perf_counter() - start
        if client.run(os.getpid) != workers or abs(fitted.coef_ - 2 * CENTRE).max() > 0.01:
            raise RuntimeError("A worker ran out of memory, or the coefficients are wrong.")
        worker = max(client.run(_peak_bytes).values())
    return {"seconds": seconds, "worker": worker, "client": _peak_bytes()}


class OutOfCore:
    """It needs 5 GiB of temporary disk space."""

    params = (list(MODELS),)
    param_names = ("model",)
    timeout = 1800

    def setup_cache(self) -> dict[str, dict[str, float]]:
        sample = _table(0)
        for model in MODELS.values():  # The compiler would not fit in a worker beside the rows.
            model.fit(sample.drop(columns="y"), sample["y"])
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder))
            return {name: measure(model, Path(folder)) for name, model in MODELS.items()}

    def track_time(self, results: dict, model: str) -> float:
        return results[model]["seconds"]

    def track_worker_peak_memory(self, results: dict, model: str) -> float:
        return results[model]["worker"]

    def track_client_peak_memory(self, results: dict, model: str) -> float:
        return results[model]["client"]

    track_time.unit = "seconds"
    track_worker_peak_memory.unit = track_client_peak_memory.unit = "bytes"
