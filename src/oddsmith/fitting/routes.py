"""Chooses where the rows will live: in memory, in a scratch file, or on Dask workers."""

from typing import Any

from oddsmith.fitting.training import fit_table, kept_as_typed
from oddsmith.memory import Memory, budget, exceeds
from oddsmith.model.fitted import Fitted
from oddsmith.model.recipe import Recipe
from oddsmith.progress import announce
from oddsmith.tables.batches import estimated_bytes
from oddsmith.tables.load import load_table
from oddsmith.tables.types import ReadOptions


def fit_data(
    data: Any, recipe: Recipe, reading: ReadOptions | None = None, memory: Memory = None, client: Any = None
) -> Fitted:
    if client is not None or hasattr(data, "to_delayed"):
        from oddsmith.fitting.large.cluster import fit_on_cluster

        return fit_on_cluster(data, recipe, reading, budget(memory), client)
    size = estimated_bytes(data)
    if (size is not None or memory is not None) and exceeds(size, allowed := budget(memory)):
        from oddsmith.fitting.large.streaming import fit_streamed

        return fit_streamed(data, recipe, reading, allowed, size)
    announce("Reading")
    return fit_table(load_table(data, reading, as_text=kept_as_typed(recipe)), recipe, reading)
