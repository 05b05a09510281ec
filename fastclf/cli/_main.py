"""Parse the arguments, run the command, and turn any problem into one line."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from fastclf import __version__
from fastclf.cli._output import notify

EXAMPLES = """examples:
  fastclf compare               rank the models on the bundled digits set
  fastclf compare train.svm.gz  rank them on a file
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        notify(f"error: {message} (see {self.prog} --help)")
        self.exit(2)


def _make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fastclf",
        description="Fast classical classifiers.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fastclf {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    summary = "cross-validate the models, and rank them"
    compare = commands.add_parser("compare", help=summary, description=summary)
    compare.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="a file in LIBSVM format, plain or .gz (default: the digits set)",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    args = _make_parser().parse_args(argv)
    try:
        # Imported late: --help must not wait for Numba and scikit-learn.
        from fastclf.cli._compare import compare

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"warning: {message}")
            compare(args.file)
    except (OSError, ValueError, MemoryError) as error:
        notify(f"error: {str(error) or 'out of memory'}")
        return 1
    except KeyboardInterrupt:
        notify("interrupted")
        return 130
    return 0
