"""Names for the array types that every layer passes around, and how sums over batches add up."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def add_fields(first: Any, second: Any) -> Any:
    """The `__add__` of a dataclass whose every field adds up over batches."""
    return type(first)(*map(operator.add, vars(first).values(), vars(second).values()))
