"""The one choice between NumPy and the compiled kernels."""

# Loading Numba and its cache costs a process about 0.3 s. Past these amounts of work the kernels win that back.
BREAK_EVEN = {
    "cells": 1_500_000,  # Of a dense matrix, over all the passes of a fit.
    "gram_products": 200_000_000,  # In one Gram matrix of indicators, which codes would spare.
    "sparse_values": 500_000,
    "column_rows": 500_000,  # A table this long loads the kernels for its fit in any case.
    "hashed_cells": 3_000_000,
    "file_bytes": 50_000_000,
}
_ONLY_FROM_CACHE = {"hashed_cells"}  # Too small a saving to repay compiling in every process.


def repays_numba(**work: float) -> bool:
    """Whether any of these amounts of work, named as in `BREAK_EVEN`, is enough to use the kernels."""
    kinds = {kind for kind, amount in work.items() if amount > BREAK_EVEN[kind]}
    if kinds and kinds <= _ONLY_FROM_CACHE:
        from oddsmith.engine.kernels.jit import CAN_CACHE

        return CAN_CACHE
    return bool(kinds)
