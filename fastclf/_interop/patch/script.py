"""Runs a script or a module in this process, as `python` would, under the patch."""

import builtins
import importlib.machinery
import io
import pkgutil
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastclf._core.internals.python import run_module_as_main
from fastclf._interop.patch import report
from fastclf._interop.patch.switch import patch

_launchers: list[types.ModuleType] = []  # The first `__main__` is still running.


def _new_main() -> dict[str, Any]:
    _launchers.append(sys.modules["__main__"])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if sys.version_info < (3, 14):
        vars(main)["__annotations__"] = {}
    return vars(main)


def _set_first_path(folder: str, always: bool = False) -> None:
    """Put a folder where Python put the launcher's, unless it was told to put none."""
    if not sys.flags.safe_path:
        sys.path[0] = folder
    elif always:
        sys.path.insert(0, folder)


def _run_file(path: Path, namespace: dict[str, Any]) -> None:
    kind = "SourcelessFileLoader" if path.suffix == ".pyc" else "SourceFileLoader"
    loader = getattr(importlib.machinery, kind)("__main__", str(path))
    namespace.update(__file__=str(path), __cached__=None, __loader__=loader)
    _set_first_path(str(path.resolve().parent))
    if path.suffix == ".pyc":
        exec(loader.get_code("__main__"), namespace)
        return
    with io.open_code(str(path)) as file:
        source = file.read()
    exec(compile(source, str(path), "exec", dont_inherit=True), namespace)


def _without_patch(entry: types.TracebackType | None) -> types.TracebackType | None:
    """Copy a traceback, less the frames of the launcher and of the calls that fell back."""
    kept, launching = [], True
    while entry:
        module = str(entry.tb_frame.f_globals.get("__name__"))
        if not module.startswith("fastclf." if launching else "fastclf._interop.patch."):
            kept.append(entry)
            launching = False
        entry = entry.tb_next
    for old in reversed(kept):
        entry = types.TracebackType(entry, old.tb_frame, old.tb_lasti, old.tb_lineno)
    return entry


def _hide_launcher(error: BaseException) -> None:
    """Let Python report an uncaught error and exit in its own way, but from the script's frames."""
    hook, frames = sys.excepthook, _without_patch(error.__traceback__)

    def show(kind: type[BaseException], value: BaseException, traceback: Any) -> None:
        sys.excepthook, traceback = hook, frames if value is error else traceback
        hook(kind, value.with_traceback(traceback), traceback)

    sys.excepthook = show


def run(target: str, arguments: Sequence[str], *, is_module: bool, with_report: bool) -> None:
    """Run a file, a folder, a zip archive or a module as `__main__`. Its errors pass through."""
    if with_report:
        report.print_at_exit()
    patch()
    namespace, path = _new_main(), Path.cwd() / target
    sys.argv[:] = ["-m" if is_module else target, *arguments]
    try:
        if is_module:
            _set_first_path(str(Path.cwd()))
            run_module_as_main(target, set_argv=True)
        elif pkgutil.get_importer(str(path)):
            _set_first_path(str(path), always=True)
            run_module_as_main("__main__", set_argv=False)
        else:
            _run_file(path, namespace)
    except SystemExit:
        raise
    except BaseException as error:
        _hide_launcher(error)
        raise
