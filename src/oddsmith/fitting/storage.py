"""Chooses where the rows will live: in memory, in a scratch file, or on Dask workers."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from oddsmith.engine.route import repays_numba
from oddsmith.fitting.prepare.roles import code_columns
from oddsmith.fitting.prepare.training import Training, prepare_table
from oddsmith.memory import Memory, budget, exceeds
from oddsmith.model.recipe import Recipe
from oddsmith.progress import announce
from oddsmith.tables.batches import estimated_bytes
from oddsmith.tables.load import load_table
from oddsmith.tables.types import ReadOptions


def read_and_prepare(
    data: Any, recipe: Recipe, reading: ReadOptions | None, memory: Memory, client: Any
) -> Training:
    if client is not None or hasattr(data, "to_delayed"):
        from oddsmith.fitting.large.cluster import prepare_on_cluster

        return prepare_on_cluster(data, recipe, reading, budget(memory), client)
    size = estimated_bytes(data)
    if (size is not None or memory is not None) and exceeds(size, allowed := budget(memory)):
        from oddsmith.fitting.large.streaming import prepare_stream

        return prepare_stream(data, recipe, reading, allowed, size)
    announce("reading")
    with ThreadPoolExecutor(1) as meanwhile:
        if repays_numba(file_bytes=size or 0):
            meanwhile.submit(_load_numba)
        table = load_table(data, reading, as_text=code_columns(recipe))
    return prepare_table(table, recipe, reading)


def _load_numba() -> None:
    """It takes half a second of Python, which can pass while polars parses the file."""
    from oddsmith.engine.kernels.column_kernels import gram_space

    gram_space(0)
