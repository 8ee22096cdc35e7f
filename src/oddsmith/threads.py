"""Threads over independent pieces of work, with BLAS held to one thread beneath them."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from oddsmith.control_groups import core_quota

T = TypeVar("T")
R = TypeVar("R")

# Enough that no thread waits for work, and few enough that results do not pile up.
_PENDING_PER_THREAD = 3
# Handing over every small task by itself would cost as much as doing it.
_RUNS_PER_THREAD = 4
_MOST_LONG_TASKS = 4  # Each holds a model matrix.
_BLAS_NAME = re.compile("blas|blis|mkl", re.IGNORECASE)
_AVX_512 = ("SkylakeX", "Cooperlake", "SapphireRapids")  # As OpenBLAS names its kernels.

_local = threading.local()
_blas_lock = threading.Lock()
_blas_settings: list[tuple[Any, int]] = []  # The libraries that were held, and their threads before.
_blas_holders = 0
_ALREADY_HELD = nullcontext()


def thread_count() -> int:
    """`ODDSMITH_THREADS`, else `OMP_NUM_THREADS` (joblib and Dask set it in workers), else every core allowed."""
    for variable in ("ODDSMITH_THREADS", "OMP_NUM_THREADS"):
        if (setting := os.environ.get(variable, "")).isdigit():
            return max(1, int(setting))
    return _allowed_cores(os.getpid())


@cache
def _allowed_cores(process: int) -> int:
    """Within the process's affinity and its container's quota. joblib knows them too, but takes 30 ms to import."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, core_quota(Path("/")))


def is_pool_thread() -> bool:
    return bool(getattr(_local, "in_pool", False))


def map_in_order(function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    """`map` on threads, the caller's among them. Few results are held at a time, and nested calls run serially."""
    if len(tasks) <= 1 or is_pool_thread():
        yield from map(function, tasks)
    elif (threads := min(thread_count(), len(tasks))) == 1:
        yield from (_call_as_pool_thread(function, task) for task in tasks)
    else:
        pool = _pool(os.getpid(), thread_count() - 1)
        yield from _in_order(pool, function, tasks, _PENDING_PER_THREAD * threads, takes_part=True)


def map_as_made(function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """`map` on threads of its own, for long tasks. The caller makes the next meanwhile, with the usual pool."""
    if thread_count() == 1 or is_pool_thread():
        yield from map(function, tasks)
        return
    with _new_pool(threads := min(thread_count(), _MOST_LONG_TASKS)) as pool:
        yield from _in_order(pool, function, tasks, threads + 1, takes_part=False)


def _in_order(
    pool: ThreadPoolExecutor,
    function: Callable[[T], R],
    tasks: Iterable[T],
    most_pending: int,
    *,
    takes_part: bool,
) -> Iterator[R]:
    """A caller that only waited would be woken for each result, and take a core from a thread that works."""
    pending: deque[tuple[Future[R], T]] = deque()

    def oldest_result() -> R:
        for place in range(len(pending) if takes_part else 0):
            future, task = pending[place]
            if pending[0][0].done():
                break
            if future.cancel():
                pending[place] = _finished_future(function, task), task
        return pending.popleft()[0].result()

    try:
        for task in tasks:
            pending.append((pool.submit(function, task), task))
            if len(pending) >= most_pending:
                yield oldest_result()
        while pending:
            yield oldest_result()
    finally:
        for future, _ in pending:
            future.cancel()


def _finished_future(function: Callable[[T], R], task: T) -> Future[R]:
    """An error waits its turn, so that which one is raised does not depend on the threads."""
    future: Future[R] = Future()
    try:
        future.set_result(_call_as_pool_thread(function, task))
    except Exception as error:
        future.set_exception(error)
    return future


def _call_as_pool_thread(function: Callable[[T], R], task: T) -> R:
    """A task must take the same route through the engine, whichever thread runs it and however many there are."""
    _local.in_pool = True
    try:
        return function(task)
    finally:
        _local.in_pool = False


def map_threaded(function: Callable[[T], R], tasks: Iterable[T], *, threaded: bool = True) -> list[R]:
    """A list of results in order. Pass `threaded=False` where the tasks are too small to repay a thread."""
    listed = list(tasks)
    if not threaded or len(listed) <= 1:
        return list(map(function, listed))
    size = -(-len(listed) // (_RUNS_PER_THREAD * thread_count()))
    runs = [listed[start : start + size] for start in range(0, len(listed), size)]
    return list(chain.from_iterable(map_in_order(lambda run: list(map(function, run)), runs)))


def single_threaded_blas() -> AbstractContextManager[None]:
    """The threads of BLAS would fight ours, and would make sums depend on the number of cores."""
    return _ALREADY_HELD if getattr(_local, "holds_blas", False) else _BlasHold()


class _BlasHold:
    """The limit is the whole process's, so it is set by the first thread to enter and lifted by the last to leave.

    threadpoolctl's own `limit` describes every library each time, which takes a twentieth of a small fit.
    """

    def __enter__(self) -> None:
        global _blas_holders
        with _blas_lock:
            if _blas_holders == 0:
                _blas_settings[:] = [
                    (library, library.get_num_threads()) for library in _blas().lib_controllers
                ]
                for library, _ in _blas_settings:
                    library.set_num_threads(1)
            _blas_holders += 1
        _local.holds_blas = True

    def __exit__(self, *_: object) -> None:
        global _blas_holders
        _local.holds_blas = False
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                for library, threads in _blas_settings:
                    library.set_num_threads(threads)


def _renew_blas_lock() -> None:
    """A thread that held it at a fork is not there to release it."""
    global _blas_lock
    _blas_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_blas_lock)


@cache
def blas_multiplies_unpacked() -> bool:
    """Whether BLAS has kernels for small matrices, which OpenBLAS has for AVX-512."""
    return any(getattr(library, "architecture", None) in _AVX_512 for library in _blas().lib_controllers)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has a second BLAS, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    class BlasController(ThreadpoolController):  # type: ignore[misc]
        def _make_controller_from_path(self, filepath: str) -> None:
            """To examine each of the hundreds of loaded libraries takes several times as long as a small fit."""
            if _BLAS_NAME.search(os.path.basename(filepath)):  # noqa: PTH119
                super()._make_controller_from_path(filepath)

    return BlasController().select(user_api="blas")


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return _new_pool(threads)


def _new_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "oddsmith", initializer=setattr, initargs=(_local, "in_pool", True))
