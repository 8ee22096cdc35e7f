"""The ways in which loops are compiled. NaN and infinity keep their meaning in all of them."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _can_cache() -> bool:
    """Numba refuses to cache where no folder is writable, and then each process compiles for itself."""
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


def is_cached(compiled: Any) -> bool:
    """Whether the cache has this kernel for this Python. After an upgrade it may be stale, and is compiled once.

    The times of files cannot tell: Numba goes by the source's content, and keeps an entry through a reinstallation.
    """
    code, python = compiled.py_func.__code__, "py{}{}".format(*sys.version_info)
    name = f"{Path(code.co_filename).stem}.{compiled.__name__}-{code.co_firstlineno}.{python}*.nbi"
    return any(Path(compiled.stats.cache_path).glob(name))


CAN_CACHE = _can_cache()
_njit = partial(numba.njit, nogil=True, cache=CAN_CACHE, error_model="numpy")

# Sums may be reordered, which lets them vectorise.
kernel: Callable[[F], F] = _njit(fastmath={"reassoc", "contract", "nsz"})
# For arithmetic whose accuracy or speed depends on the order that it is written in.
strict_kernel: Callable[[F], F] = _njit(fastmath={"contract"})
inline: Callable[[F], F] = numba.njit(inline="always")
