"""Compiled loops. `kernels.NAME` imports NAME_kernels.py, which loads Numba, so ask `engine.route` first."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddsmith.engine.kernels import array_kernels as array
    from oddsmith.engine.kernels import column_kernels as column
    from oddsmith.engine.kernels import coordinate_kernels as coordinate
    from oddsmith.engine.kernels import row_kernels as row
    from oddsmith.engine.kernels import sparse_kernels as sparse
    from oddsmith.engine.kernels import sweep_kernels as sweep

__all__ = ["array", "column", "coordinate", "row", "sparse", "sweep"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    module = globals()[name] = import_module(f"{__name__}.{name}_kernels")
    return module
