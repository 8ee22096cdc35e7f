"""How much is read at once. Both limits are far above real use."""

from oddsmith.errors import OddsmithError

MOST_COLUMNS = 20_000
MOST_UNPACKED_BYTES = 4 << 30


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise OddsmithError("table_too_wide", count=count, most=MOST_COLUMNS)


def check_unpacked(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise OddsmithError("unpacks_too_large", gigabytes=MOST_UNPACKED_BYTES / 2**30)
