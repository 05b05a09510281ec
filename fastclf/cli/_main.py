"""Parse the arguments, run the command, and turn any problem into one line."""

from collections.abc import Sequence

from fastclf.cli._arguments import make_parser
from fastclf.cli._output import notices_shown, notify

_EXTRAS = {"pandas": "cli", "pyarrow": "cli", "python_calamine": "cli", "distributed": "dask"}


def _explain(error: Exception) -> str:
    if isinstance(error, ImportError) and (module := (error.name or "").split(".")[0]) in _EXTRAS:
        return f'this needs {module}: install the extra "fastclf[{_EXTRAS[module]}]".'
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, OSError | ValueError | ImportError | MemoryError):
        return str(error) or "out of memory"
    return f"{type(error).__name__}: {error}"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    args = make_parser().parse_args(argv)
    try:
        # Imported late: --help must not wait for Numba and scikit-learn.
        from fastclf.cli._commands import run

        with notices_shown():
            run(args)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return 141
    except Exception as error:  # noqa: BLE001 (The workflow's functions give the traceback.)
        notify(f"error: {_explain(error)}")
        return 1
    except KeyboardInterrupt:
        notify("interrupted")
        return 130
    return 0
