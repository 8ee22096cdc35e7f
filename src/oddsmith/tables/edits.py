"""Notices a change to the caller's arrays, whose memory a table shares so as not to double it."""

import zlib

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.table import Table
from oddsmith.threads import map_threaded

# Values are summed by their position modulo this prime: as fast as memory, and changed by a shuffle too.
_LANES = 1021
_THREADED_CELLS = 2_000_000
_THREADED_ROWS = 50_000  # A shorter column is mostly Python, for which threads only wait.


class EditGuard:
    """The checksums of a table that came from memory. A table that was read from a file needs none."""

    def __init__(self, table: Table | None) -> None:
        columns = table.frame.get_columns() if table and table.source is None else []
        self._columns = [column for column in columns if _may_be_shared(column.dtype)]
        self._checksums = self._take_checksums()

    def _take_checksums(self) -> list[int]:
        lengths = list(map(len, self._columns))
        threaded = sum(lengths) > _THREADED_CELLS and lengths[0] > _THREADED_ROWS
        return map_threaded(_checksum, self._columns, threaded=threaded)

    def check(self) -> None:
        versions = zip(self._columns, self._checksums, self._take_checksums(), strict=True)
        if edited := [column.name for column, before, now in versions if before != now]:
            raise OddsmithError("table_edited", columns=edited)


def _may_be_shared(dtype: pl.DataType) -> bool:
    is_narrow = dtype not in (pl.Decimal, pl.Int128, pl.UInt128)
    return is_narrow and (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Enum)


def _checksum(column: pl.Series) -> int:
    values = (column if column.dtype.is_numeric() else column.to_physical()).to_numpy()
    bits = values.view(f"u{values.itemsize}")
    # Some values enter whole, since an even number of changes of sign cancels in a sum.
    summed = max(len(bits) // _LANES - 1, 0) * _LANES
    sums = bits[:summed].reshape(-1, _LANES).sum(axis=0, dtype=np.uint64)
    return zlib.crc32(bits[summed:].tobytes(), zlib.crc32(sums.tobytes()))
