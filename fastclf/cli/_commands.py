"""Each command: pass the options to the workflow, and print or save what comes back."""

import dataclasses
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from fastclf import workflow
from fastclf._core.compile.jit import on_first_compile
from fastclf._core.compile.notice import COMPILING
from fastclf._tables.reader.options import ReadOptions
from fastclf.cli._output import exiting_tidily, notify, print_result, printing, write_csv
from fastclf.io import load, save
from fastclf.io._atomic import replacing

_READING = [field.name for field in dataclasses.fields(ReadOptions)]
_COLUMNS = ("target", "drop", "numeric", "categorical", "text", "positive", "negative")
_STRUCTURE = ("group", "time", "time_format")


def _pick(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def _goal(args: Namespace) -> dict[str, Any]:
    given = {name: vars(args)[f"cost_{name}"] for name in ("fp", "fn", "tp", "tn")}
    costs = {name: cost for name, cost in given.items() if cost is not None}
    return {"costs": costs or None, **_pick(args, "max_fpr", "min_precision", "min_recall")}


def _tuning(args: Namespace) -> dict[str, Any]:
    choices = _pick(args, "metric", "balanced", "scale", "seed")
    return {"params": dict(args.set), **choices, **_goal(args)}


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Refuse now what would fail after the work, or would overwrite what the command needs."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise OSError(f"cannot write {path}: {cause}.")
        if path.resolve() in taken:
            raise ValueError(f"cannot write {path}: this command uses it for something else.")
        taken.append(path.resolve())


def _save(model: BaseEstimator, path: Path) -> None:
    with exiting_tidily():
        save(model, path)
    notify(f"saved the model in {path}")


def _compare(args: Namespace) -> None:
    _check_outputs([args.save, args.report], [args.file, args.test])
    data = workflow.read_data(args.file, **_pick(args, *_COLUMNS, *_STRUCTURE, *_READING))
    plan = _pick(args, "models", "cv", "splits", "test", "scheduler")
    result = workflow.compare(data, **plan, **_tuning(args), verbose=sys.stderr.isatty())
    print_result(result, args.json)
    if args.save:
        _save(result.fit_best(), args.save)
    if args.report:
        with exiting_tidily():
            result.write_report(args.report)
        notify(f"wrote the report to {args.report}")


def _train(args: Namespace) -> None:
    _check_outputs([args.save], [args.file])
    data = workflow.read_data(args.file, **_pick(args, *_COLUMNS, *_STRUCTURE, *_READING))
    _save(workflow.train(data, args.model, **_tuning(args)), args.save)


def _predict(args: Namespace) -> None:
    _check_outputs([args.output], [args.model, args.file])
    options = _pick(args, "threshold", "keep", *_READING)
    frame = workflow.predict(args.model, args.file, probabilities=args.proba, **options)
    if args.output is None:
        with printing():
            write_csv(frame, sys.stdout.buffer)
        return
    with exiting_tidily(), replacing(args.output) as file:
        write_csv(frame, file)


def _evaluate(args: Namespace) -> None:
    _check_outputs([args.save], [args.file])
    model, options = load(args.model), _goal(args) | _pick(args, "threshold", "group", *_READING)
    if args.save:  # It must then find a threshold, or say why not.
        options["costs"] = options["costs"] or {}
    result = workflow.evaluate(model, args.file, **options)
    print_result(result, args.json)
    if args.save and result.best:
        _save(model.set_params(threshold=result.best.threshold), args.save)


def run(args: Namespace) -> None:
    """Run the command that the arguments name."""
    commands = {"compare": _compare, "train": _train, "predict": _predict, "evaluate": _evaluate}
    if args.command == "warmup":
        workflow.warmup(verbose=sys.stderr.isatty())
        return
    with on_first_compile(lambda: notify(COMPILING)):
        commands[args.command](args)
