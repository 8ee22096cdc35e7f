"""The one choice between NumPy and the compiled kernels.

A process starts on NumPy and BLAS. Each product of a large matrix notes the time that the kernels would have saved,
and they are loaded once that adds up to their price. As in renting skis until the rent would have bought them, this
never loses much more than the price. Work is counted, not timed, so a script's route depends only on
whether the kernels are in the cache.
"""

import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from oddsmith.engine import kernels
from oddsmith.threads import is_pool_thread

# Past these sizes a matrix is used where it lies and may use the kernels. A smaller one never does.
BREAK_EVEN = {
    "cells": 1_500_000,  # Up to here, a copy with every column written out is the quickest.
    "gram_products": 200_000_000,  # In one Gram matrix of indicators, which codes would spare.
    "sparse_values": 500_000,
}
# What the kernels save on each unit of work, in picoseconds on two cores. Whole numbers add up alike in any order.
_SAVINGS = {
    "rows": 12_000,  # A row's loss, residual and variance.
    "cells": 200,  # A number, centred and multiplied.
    "cells_in_place": 50,  # One that BLAS reads where it lies.
    "products": 13,  # Of two numbers, in a Gram matrix or a quadratic form.
    "codes": 1000,  # A code or a pair of codes, looked up or tallied.
    "sparse_values": 150,
    "sparse_products": 3000,
    "coordinates": 1_000_000,  # One step of coordinate descent.
    "nanoseconds": 1000,  # Of a method that the kernels would replace by a far quicker one.
}
_PICOSECONDS = 10**12
_NUMBA_SECONDS = 0.27  # To import Numba and have it run its first kernel.
_LOADING_SECONDS = 0.05  # To read one family from the cache.
# A cache serves every later process, so the one that fills it need only have lost this share of the compiling.
_SHARE_OF_COMPILING = 0.3


class _KernelFamily(NamedTuple):
    """Kernels that are taken up together. The cache is held to have them if it has this one, which all jobs use."""

    module: str
    kernel: str
    compiling_seconds: float


_FAMILIES = {
    "column": _KernelFamily("column", "add_matvec", 6.0),
    "quadratic": _KernelFamily("column", "row_quadratic", 3.0),
    "array": _KernelFamily("array", "add_matvec", 5.0),
    "sparse": _KernelFamily("sparse", "matvec", 3.0),
    "coordinate": _KernelFamily("coordinate", "sweep_gram", 1.0),
    "working_set": _KernelFamily("coordinate", "sweep_columns", 3.0),
}

_lock = threading.Lock()
_forgone: Counter[str] = Counter()
_loaded: set[str] = set()
_local = threading.local()


def is_large(**sizes: float) -> bool:
    """Whether any of these sizes, named as in `BREAK_EVEN`, is past it."""
    return any(size > BREAK_EVEN[kind] for kind, size in sizes.items())


def use_kernels(family: str, **work: int) -> bool:
    """Whether this work, in the units of `_SAVINGS`, goes to the kernels. If not, what they would save is noted."""
    if setting := _setting():
        return setting == "always"
    if family not in _loaded:
        with _lock:
            _forgone[family] += _saving(work)
        review_route()
    return family in _loaded


def expect_work(family: str, **work: int) -> None:
    """Takes up the kernels at once if this work, which is sure to come, will repay them."""
    if family in _loaded or _setting() or _is_held():
        return
    if _is_repaid(family, (_forgone[family] + _saving(work)) / _PICOSECONDS):
        _loaded.add(family)


def review_route() -> None:
    """Takes up the kernels that have been repaid. Not within a threaded pass, whose blocks would race for a route."""
    if not _forgone or _is_held():
        return
    for family in _FAMILIES:
        if family not in _loaded and _is_repaid(family, _forgone[family] / _PICOSECONDS):
            _loaded.add(family)


@contextmanager
def hold_route() -> Iterator[None]:
    """While this thread works beside those that it has started, whose passes a change would cut across."""
    was_held, _local.is_held = getattr(_local, "is_held", False), True
    try:
        yield
    finally:
        _local.is_held = was_held


def _is_held() -> bool:
    return is_pool_thread() or getattr(_local, "is_held", False)


def _setting() -> str | None:
    setting = os.environ.get("ODDSMITH_KERNELS")
    return setting if setting in ("always", "never") else None


def _saving(work: dict[str, int]) -> int:
    return sum(_SAVINGS[unit] * amount for unit, amount in work.items())


def _is_repaid(family: str, seconds: float) -> bool:
    has_numba = f"{kernels.__name__}.jit" in sys.modules  # Some solvers have no other route.
    loading = _LOADING_SECONDS + (0.0 if has_numba else _NUMBA_SECONDS)
    return seconds >= loading and seconds >= loading + _compiling_seconds(family)


@cache
def _compiling_seconds(family: str) -> float:
    """Those that this process must make up for. To ask takes the import of Numba, though not its start."""
    from oddsmith.engine.kernels.jit import CAN_CACHE, is_cached

    module, kernel, seconds = _FAMILIES[family]
    if not CAN_CACHE:
        return seconds
    return 0.0 if is_cached(getattr(getattr(kernels, module), kernel)) else _SHARE_OF_COMPILING * seconds


def _renew_lock() -> None:
    """A thread that held it at a fork is not there to release it."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
