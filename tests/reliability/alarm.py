"""Interrupt a job as Ctrl-C does, and measure how long it takes to stop.

The time is this process's CPU time, summed over its threads, of which two may work on any machine.
That is no less than the wait on an idle machine, and does not grow on a busy one.
"""

import signal
import sys
import time
from unittest import mock

import pytest
from numba.core import event
from threadpoolctl import threadpool_info, threadpool_limits

from fastclf._core.threads.limits import limit_threads

needs_alarm = pytest.mark.skipif(not hasattr(signal, "SIGPROF"), reason="needs a CPU-time alarm")

HEAD_START = 0.6  # Enough to get past the input checks.


class Alarm(event.Listener):
    """Rings after the head start, which begins again whenever the compiler has run."""

    depth = 0

    def set(self):
        self.due = time.process_time() + HEAD_START
        signal.setitimer(signal.ITIMER_PROF, HEAD_START)

    def on_start(self, _):
        self.depth += 1
        signal.setitimer(signal.ITIMER_PROF, 0)

    def on_end(self, _):
        self.depth -= 1
        if not self.depth:
            self.set()


def ring_again(_):
    """Python drops an exception that is raised within a finaliser, Ctrl-C's included."""
    signal.setitimer(signal.ITIMER_PROF, 0.01)


def seconds_to_stop(job):
    """Interrupt a job as Ctrl-C does. A timer thread would miss a call that holds the GIL."""
    alarm, handler = Alarm(), signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        with (
            limit_threads(2),
            threadpool_limits(min(2, *(pool["num_threads"] for pool in threadpool_info())), "blas"),
            event.install_listener("numba:compiler_lock", alarm),
            mock.patch.object(sys, "unraisablehook", ring_again),
        ):
            alarm.set()
            with pytest.raises(KeyboardInterrupt):
                job()
            return time.process_time() - alarm.due
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
