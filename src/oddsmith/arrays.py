"""Names for the array types that every layer passes around, and how sums over batches add up."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# glibc keeps freed memory for reuse only up to twice the largest block yet freed (mallopt(3)). Without this
# one, each tile's temporaries go back to the system and are faulted in again, which doubles the time of a fit.
np.empty(16 << 20, np.uint8)


def add_fields(first: Any, second: Any) -> Any:
    """The `__add__` of a dataclass whose every field adds up over batches."""
    return type(first)(*map(operator.add, vars(first).values(), vars(second).values()))
