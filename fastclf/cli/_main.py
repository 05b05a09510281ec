"""Parse the arguments, run the command, and turn any problem into one line."""

import gc
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from fastclf.cli._arguments import parse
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


def _run_script(args: Namespace) -> int:
    """Leave the script's warnings, errors and exit status to Python."""
    from fastclf._interop.patch.script import run

    if not (args.is_module or Path(args.script).exists()):
        notify(f"error: {args.script}: No such file or directory")
        return 2
    run(args.script, args.arguments, is_module=args.is_module, with_report=args.report)
    return 0


def _import_commands(owns_process: bool) -> Callable[[Namespace], None]:
    """Import them late: --help must not wait for scikit-learn."""
    # Modules live to the end. Searching them for garbage would take a fifth of a short command.
    if owns_process:
        gc.disable()
    from fastclf.cli._commands import run

    if owns_process:
        gc.freeze()
        gc.enable()
    return run


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    args = parse(list(sys.argv[1:] if argv is None else argv))
    if args.command == "run":
        return _run_script(args)
    try:
        run = _import_commands(owns_process=argv is None)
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
