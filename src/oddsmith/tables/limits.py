"""How much is read at once. Both limits are far above real use."""

from oddsmith.errors import OddsmithError

MOST_COLUMNS = 20_000
MOST_UNPACKED_BYTES = 4 << 30


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise OddsmithError(
            f"The table has {count:,} columns, and at most {MOST_COLUMNS:,} can be read. Keep only the "
            "columns that you need, or give a wide matrix to oddsmith.LogisticRegression."
        )


def check_unpacked(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise OddsmithError(
            f"It unpacks to more than {MOST_UNPACKED_BYTES / 2**30:g} GB, the most that is read at once. "
            "Save it as a plain CSV or Parquet file, which can be read in parts."
        )
