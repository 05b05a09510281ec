"""The `compare` command."""

from pathlib import Path

from fastclf._core.jit import on_first_compile
from fastclf.cli._output import notify
from fastclf.workflow._compare import N_FOLDS, rank_models
from fastclf.workflow._data import read_data


def compare(path: Path | None) -> None:
    """Say what was read, then print the models from the most accurate down."""
    X, y = read_data(path)
    source = "digits" if path is None else path.name
    notify(f"{source}: {X.shape[0]:,} rows, {X.shape[1]:,} features, {len(set(y))} classes")
    with on_first_compile(lambda: notify("compiling for this machine; later runs skip this")):
        scores = rank_models(X, y)
    print(f"{'rank':>4}  {'model':<12}{'accuracy':>10}{'spread':>9}{'time':>11}")
    for rank, (name, accuracy, spread, seconds) in enumerate(scores, start=1):
        print(f"{rank:>4}  {name:<12}{accuracy:>10.4f}{spread:>9.4f}{seconds:>9.3f} s")
    print(f"\n{N_FOLDS}-fold cross-validation; time is to fit and predict one fold.")
