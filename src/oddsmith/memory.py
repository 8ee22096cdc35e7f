"""The memory that a job may use, and the size of the batches that keep it within that."""

import re
from pathlib import Path
from typing import TypeAlias

from oddsmith.errors import OddsmithError

Memory: TypeAlias = str | int | None

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_FREE_SHARE = 0.5
# Reading a table holds its file and its columns at once.
_COPIES = 2
# A batch is held several times over: as text, as columns and as a matrix.
_BATCHES_IN_MEMORY = 12
_LARGEST_BATCH = 48 << 20
_SMALLEST_BATCH = 16 << 10


def budget(memory: Memory) -> int:
    """Bytes, from a number of them or a size such as "500MB" or "2GiB"."""
    if memory is None:
        return int(_FREE_SHARE * _free_bytes())
    found = _SIZE.fullmatch(str(memory))
    if not found or not float(found[1]):
        raise OddsmithError("invalid_memory", value=memory)
    power = " kmgt".index((found[2] or " ").lower())
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _free_bytes() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    # In a container, psutil sees the host's memory and not the limit.
    limit = Path("/sys/fs/cgroup/memory.max")
    return min(free, int(text)) if limit.exists() and (text := limit.read_text().strip()).isdigit() else free


def exceeds(table_bytes: int | None, memory: int) -> bool:
    return table_bytes is not None and _COPIES * table_bytes > memory


def batch_bytes(memory: int) -> int:
    return min(_LARGEST_BATCH, max(_SMALLEST_BATCH, memory // _BATCHES_IN_MEMORY))
