"""The control groups by which Linux limits the memory and the processor time of a container."""

import math
import os
from pathlib import Path

NO_LIMIT = 2**62  # The first version of control groups writes a number above this for none.


def group_folders(root: Path, controller: str) -> list[Path]:
    """This process's groups, and those above them. In the second version, `controller` is ""."""
    listing, folders = root / "proc/self/cgroup", []
    mount = root / "sys/fs/cgroup" / controller
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            inner = Path(path.lstrip("/"))
            # A container sees its own group at the top, whatever path is listed.
            folders += [mount / level for level in (inner, *inner.parents)]
    return folders


def number_in(file: Path, place: int = 0) -> int:
    """`NO_LIMIT` where the file cannot be read, or has a word or -1 in that place."""
    words = file.read_text().split() if os.access(file, os.R_OK) else []
    return int(words[place]) if place < len(words) and words[place].isdigit() else NO_LIMIT


def core_quota(root: Path) -> int:
    """The cores' worth of time that the process may use, rounded up."""
    limits = [
        (number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1))
        for folder in group_folders(root, "")
    ]
    limits += [
        (number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"))
        for folder in group_folders(root, "cpu")
    ]
    return min((math.ceil(quota / period) for quota, period in limits if quota < NO_LIMIT), default=NO_LIMIT)
