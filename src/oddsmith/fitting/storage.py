"""Chooses where the rows will live: in memory, in a scratch file, or on Dask workers."""

from typing import Any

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
    table = load_table(data, reading, as_text=code_columns(recipe))
    return prepare_table(table, recipe, reading)
