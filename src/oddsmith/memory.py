"""The memory that a job may use, and the size of the batches that keep it within that."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from oddsmith.control_groups import NO_LIMIT, group_folders, number_in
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


class _GroupFiles(NamedTuple):
    """Where a control group keeps its figures, and the prefix of those that include the groups below it."""

    limit: str
    usage: str
    total: str


_GROUP_FILES = {
    "": _GroupFiles("memory.max", "memory.current", ""),
    "memory": _GroupFiles("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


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
    return min([free, *(_room(folder, files) for folder, files in _limited_groups(Path("/")))])


@cache
def _limited_groups(root: Path) -> list[tuple[Path, _GroupFiles]]:
    """This process's control groups, and those above them, that limit its memory."""
    return [
        (folder, files)
        for controller, files in _GROUP_FILES.items()
        for folder in group_folders(root, controller)
        if number_in(folder / files.limit) < NO_LIMIT
    ]


def _room(folder: Path, files: _GroupFiles) -> int:
    """Cached files count as used, but give way when memory is wanted."""
    statistics = folder / "memory.stat"
    if not statistics.exists():  # Some sandboxes give only the limit.
        return number_in(folder / files.limit)
    counts = dict(line.split() for line in statistics.read_text().splitlines())
    cached = sum(int(counts.get(f"{files.total}{kind}_file", 0)) for kind in ("active", "inactive"))
    return max(0, number_in(folder / files.limit) - number_in(folder / files.usage) + cached)


def exceeds(table_bytes: int | None, memory: int) -> bool:
    return table_bytes is not None and _COPIES * table_bytes > memory


def batch_bytes(memory: int) -> int:
    return min(_LARGEST_BATCH, max(_SMALLEST_BATCH, memory // _BATCHES_IN_MEMORY))
