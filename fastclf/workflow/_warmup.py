"""Compile every declared variant of every loop."""

import compileall
from collections.abc import Iterator

from fastclf._core.compile import cache, levels
from fastclf._core.compile.declared import Variant, declarations
from fastclf._core.compile.first_call import compile_here
from fastclf._core.compile.source_stamp import PACKAGE
from fastclf._core.compile.workers import can_start_workers, compile_all
from fastclf._core.progress import progress_bar
from fastclf._core.threads.limits import limit_threads, thread_count
from fastclf.workflow._notices import log

_REPORTS = 10  # Lines of progress, where there is no bar.


def _compile(variants: list[Variant], n_workers: int) -> Iterator[cache.Entry | None]:
    if n_workers > 1 and can_start_workers():
        return compile_all(variants, levels.LEVEL, n_workers)
    return (compile_here(variant.entry_point(), variant.signature)[1] for variant in variants)


def warmup(*, n_jobs: int | None = None, verbose: bool = False) -> None:
    """Compile everything into the cache on disk, so that no later process waits for it.

    The code serves every processor of this one's level, such as x86-64-v3. What the package or the
    cache already has is skipped. The package's Python files are compiled to bytecode too, where
    their folders are writable.

    Parameters
    ----------
    n_jobs : int, optional
        The most processes that compile. By default, there is one for each core.
    verbose : bool, default=False
        Show a progress bar. Otherwise progress goes to the logger ``fastclf.workflow``.

    Raises
    ------
    OSError
        If no folder of the cache can be written to.
    """
    # Some installers write no bytecode, and under PYTHONDONTWRITEBYTECODE no import ever does.
    compileall.compile_dir(PACKAGE, quiet=2)
    wanted = [each for each in declarations() if not cache.find(each.entry_point(), each.signature)]
    if not wanted:
        log.info("all the code for %s is compiled already", levels.LEVEL.name)
        return
    with limit_threads(n_jobs):
        n_workers = min(thread_count(), len(wanted))
    log.info("compiling %d loops for %s, %d at a time", len(wanted), levels.LEVEL.name, n_workers)
    with progress_bar(verbose, "compiling", len(wanted)) as report:
        for done, entry in enumerate(_compile(wanted, n_workers), start=1):
            if not (folder := entry and cache.save(entry)):
                raise OSError(
                    "Cannot keep compiled code. Set NUMBA_CACHE_DIR to a writable folder."
                )
            report(done)
            if not verbose and done % -(-len(wanted) // _REPORTS) == 0:
                log.info("compiled %d of %d", done, len(wanted))
    log.info("the code is in %s", folder)
