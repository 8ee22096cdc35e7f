"""The ways in which loops are compiled. NaN and infinity keep their meaning in all of them."""

from collections.abc import Callable
from functools import partial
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


CAN_CACHE = _can_cache()
_njit = partial(numba.njit, nogil=True, cache=CAN_CACHE, error_model="numpy")

# Sums may be reordered, which lets them vectorise.
kernel: Callable[[F], F] = _njit(fastmath={"reassoc", "contract", "nsz"})
# For arithmetic whose accuracy or speed depends on the order that it is written in.
strict_kernel: Callable[[F], F] = _njit(fastmath={"contract"})
inline: Callable[[F], F] = numba.njit(inline="always")
