"""Whether this process is a fork in which polars would wait for ever on threads that were left in the parent."""

import os
import sys
from functools import cache

_FIRST_PROCESS: int = sys.modules["oddsmith"]._FIRST_PROCESS
_PROBE_SECONDS = 1.5  # Living threads answer in about a millisecond.


def is_forked() -> bool:
    return _is_forked(os.getpid())


@cache
def _is_forked(process: int) -> bool:
    """A worker of `multiprocessing` may have been forked before it imported this."""
    workers = sys.modules.get("multiprocessing")
    is_worker = workers is not None and workers.parent_process() is not None
    return process != _FIRST_PROCESS or bool(
        workers and is_worker and workers.get_start_method(True) == "fork"
    )


def has_lost_threads() -> bool:
    return is_forked() and _has_lost_threads(os.getpid())


@cache
def _has_lost_threads(process: int) -> bool:
    """polars cannot say whether the parent had started its threads, so they are given a small task."""
    import threading

    import polars as pl

    probe = threading.Thread(target=pl.Series([2.0, 1.0, 3.0]).sort, daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return probe.is_alive()
