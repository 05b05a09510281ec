"""The commands and their options. This imports nothing slow, so that --help answers at once."""

import argparse
import ast
import contextlib
from pathlib import Path
from typing import Any, NoReturn

from fastclf import __version__
from fastclf.cli._output import notify

_MODELS = "knn, perceptron, logistic, linear-svm, lda, qda, kda, svm"
_EXAMPLES = {
    "run": ["fastclf run train.py --folds 10", "fastclf run --report -m package.module"],
    "compare": [
        "fastclf compare",
        "fastclf compare loans.csv --target repaid --report loans.html --save loans.model",
        "fastclf compare visits.csv --group patient --min-recall 0.9 --save visits.model",
        "fastclf compare iris.csv --models knn --set n_neighbors=5 --no-scale --cv leave-30-out",
    ],
    "train": ["fastclf train loans.csv --target repaid --model logistic --save loans.model"],
    "predict": ["fastclf predict loans.model new.csv --proba --keep id -o predictions.csv"],
    "evaluate": ["fastclf evaluate loans.model held-out.csv --cost-fn 10 --save tuned.model"],
    "warmup": ["fastclf warmup"],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        notify(f"error: {message} (see {self.prog} --help)")
        self.exit(2)


def _examples(lines: list[str]) -> dict[str, Any]:
    epilog = "\n  ".join(["examples:", *lines])
    return {"epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter}


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _value(text: str) -> Any:
    """Read a Python value, or else a word, or a list of either."""
    for read in (ast.literal_eval, float):
        with contextlib.suppress(ValueError, SyntaxError):
            return read(text.title() if text in ("true", "false", "none") else text)
    return tuple(map(_value, _items(text))) if "," in text else text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, _value(value)


def _add_list(group: Any, flag: str, metavar: str, summary: str) -> None:
    group.add_argument(
        flag, type=_items, action="extend", default=[], metavar=metavar, help=summary
    )


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _add_reading(parser: Any) -> None:
    add = parser.add_argument_group("reading the file; by default, these are detected").add_argument
    add("--format", metavar="NAME", help="text, libsvm, workbook, parquet or arff")
    add("--encoding", metavar="NAME", help="of a text file (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the largest)")
    add("--separator", type=_separator, metavar="MARK", help="a character, tab or space")
    add("--skip-rows", type=int, metavar="N", help="how many rows are above the table")
    add("--skip-footer", type=int, metavar="N", help="how many are below it, empty lines aside")
    questions = {
        "--quotes": "quotation marks enclose cells",
        "--header": "the first row has names",
        "--units": "a row of units is below the names",
        "--row-names": "the first column names the rows",
    }
    for flag, question in questions.items():
        add(flag, action=argparse.BooleanOptionalAction, help=f"whether {question}")
    summary = "for columns that have none; with --header, in place of the file's"
    add("--names", type=_items, action="extend", metavar="NAMES", help=summary)
    add("--decimal", choices=".,", metavar="MARK", help=". or , for a number such as 1,234")
    summary = "what marks a gap, besides an empty cell (default: NA, ? and the like)"
    add("--missing", type=_items, action="extend", metavar="MARKS", help=summary)
    add("--spellings", choices=["join", "keep"], help="whether Yes and yes are one, or kept apart")


def _add_columns(parser: Any) -> None:
    group = parser.add_argument_group("columns, by name or by position from 1; lists take commas")
    group.add_argument("--target", metavar="COLUMN", help="the labels (default: the last column)")
    _add_list(group, "--drop", "COLUMNS", "leave these out")
    _add_list(group, "--numeric", "COLUMNS", "use these as numbers, whatever they look like")
    _add_list(group, "--categorical", "COLUMNS", "use these as categories")
    _add_list(group, "--text", "COLUMNS", "use the words of these, such as a message, by TF-IDF")
    _add_list(group, "--positive", "LABELS", "the positive class; all others are the negative")
    _add_list(group, "--negative", "LABELS", "the negative class; all others are the positive")
    add = group.add_argument
    add("--group", metavar="COLUMN", help="no split parts rows that share it, such as a patient")
    add("--time", metavar="COLUMN", help="numbers or dates; every split trains on the past")
    add("--time-format", metavar="FORMAT", help="of ambiguous dates, such as %%d/%%m/%%Y")
    _add_reading(parser)


def _add_tuning(parser: Any) -> None:
    add = parser.add_argument_group("tuning").add_argument
    add(
        "--metric",
        metavar="NAME",
        help="accuracy (default), balanced_accuracy, f1 or auc (default with a threshold)",
    )
    summary = (
        "fix a parameter in every model that has it, or in one: svm.C=10; or try several: C=1,10"
    )
    add("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help=summary)
    add("--balanced", action="store_true", help="weigh classes equally; use balanced accuracy")
    add("--no-scale", dest="scale", action="store_false", help="do not standardise the numbers")
    add("--seed", type=int, default=0, metavar="N", help="for splits and samples (default: 0)")


def _add_threshold(parser: Any) -> None:
    add = parser.add_argument_group("choosing a threshold, for two classes").add_argument
    add(
        "--max-fpr",
        type=float,
        metavar="RATE",
        help="the most false alarms, as a share of negatives",
    )
    add(
        "--min-precision",
        type=float,
        metavar="RATE",
        help="the least share of alarms that is right",
    )
    add("--min-recall", type=float, metavar="RATE", help="the least share of positives to catch")
    outcomes = {
        "fp": "a false alarm (default: 1)",
        "fn": "a miss (default: 1)",
        "tp": "a right positive (default: 0)",
        "tn": "a right negative (default: 0)",
    }
    for name, outcome in outcomes.items():
        add(f"--cost-{name}", type=float, metavar="COST", help=f"of {outcome}")


def _run(parser: Any) -> None:
    add = parser.add_argument
    add("--report", action="store_true", help="end with a table of what ran where, and why")
    add("-m", dest="is_module", action="store_true", help="SCRIPT is the name of a module")
    add("script", metavar="SCRIPT", help="as for python")
    add("arguments", nargs="*", default=[], metavar="ARGS", help="passed on untouched")


def _compare(parser: Any) -> None:
    add = parser.add_argument
    summary = "CSV, TSV, xlsx, Parquet, ARFF or LIBSVM format, perhaps .gz (default: digits)"
    add("file", nargs="?", type=Path, metavar="FILE", help=summary)
    _add_list(parser, "--models", "NAMES", f"some of {_MODELS} (default: all)")
    add("--cv", metavar="SCHEME", help="a number of folds (default: 5), loo or leave-P-out")
    summary = "sample this many splits of leave-P-out (default: 1000 / P, at least 100)"
    add("--splits", type=int, metavar="N", help=summary)
    add("--test", type=Path, metavar="FILE", help="score on this file, in place of --cv")
    add("--save", type=Path, metavar="MODEL", help="fit the best model on all rows, and save it")
    add(
        "--report",
        type=Path,
        metavar="FILE.html",
        help="write which model, at which threshold, why, and where it fails",
    )
    add("--json", action="store_true", help="print one JSON object")
    add("--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster")
    _add_tuning(parser)
    _add_threshold(parser)
    _add_columns(parser)


def _train(parser: Any) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="labelled rows")
    add("--model", default="svm", metavar="NAME", help=f"one of {_MODELS} (default: svm)")
    add("-o", "--save", type=Path, required=True, metavar="MODEL", help="the file to write")
    _add_tuning(parser)
    _add_threshold(parser)
    _add_columns(parser)


def _add_saved_model(parser: Any, rows: str) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="from train or compare --save")
    parser.add_argument("file", type=Path, metavar="FILE", help=rows)
    summary = "call a row positive from this probability on"
    parser.add_argument("--threshold", type=float, metavar="P", help=summary)
    _add_reading(parser)


def _predict(parser: Any) -> None:
    _add_saved_model(parser, "rows with the model's columns, in any order")
    add = parser.add_argument
    add("--proba", "--probabilities", action="store_true", help="add each class's probability")
    _add_list(parser, "--keep", "COLUMNS", "copy these columns, such as an identifier")
    add("-o", "--output", type=Path, metavar="FILE.csv", help="default: standard output")


def _evaluate(parser: Any) -> None:
    _add_saved_model(parser, "labelled rows that the model has not seen")
    add = parser.add_argument
    add("--group", metavar="COLUMN", help="rows that belong together, for the AUC's interval")
    add("--save", type=Path, metavar="MODEL", help="save the model with the best threshold")
    add("--json", action="store_true", help="print one JSON object")
    _add_threshold(parser)


def make_parser() -> argparse.ArgumentParser:
    """Build the parser of every command."""
    every = [line for lines in _EXAMPLES.values() for line in lines]
    parser = _Parser(prog="fastclf", description="Fast classical classifiers.", **_examples(every))
    parser.add_argument("--version", action="version", version=f"fastclf {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> Any:
        return commands.add_parser(
            name, help=summary, description=summary, **_examples(_EXAMPLES[name])
        )

    _run(command("run", "run a scikit-learn script on fastclf, unchanged"))
    _compare(command("compare", "tune every model, and rank them on held-out rows"))
    _train(command("train", "tune one model, fit it on all rows, and save it"))
    _predict(command("predict", "classify the rows of a file, and write CSV"))
    _evaluate(command("evaluate", "score a saved model, and find its best threshold"))
    command("warmup", "compile everything now, as for a container image")
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    """Read a command line. What follows the script of `run` is the script's, whatever it is."""
    if argv[:1] != ["run"]:
        return make_parser().parse_args(argv)
    end = next((i + 1 for i, word in enumerate(argv) if i and word[:1] != "-"), len(argv))
    args = make_parser().parse_args(argv[:end])
    args.arguments = argv[end:]
    return args
