"""Parts that store one column in different types."""

from datetime import date, datetime

import polars as pl
import pytest

from oddsmith import OddsmithError
from oddsmith.tables.load import load_table


def joined(folder, *parts):
    for number, values in enumerate(parts):
        pl.DataFrame({"x": values}).write_parquet(folder / f"part-{number}.parquet")
    return load_table(folder)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([2], [0.5], [2.0, 0.5]),
        ([True], [2**60 + 1], [1, 2**60 + 1]),
        ([date(2024, 1, 31)], [datetime(2024, 2, 1, 9)], [datetime(2024, 1, 31), datetime(2024, 2, 1, 9)]),
        ([datetime(2024, 1, 31)], ["2024-02-01"], [date(2024, 1, 31), date(2024, 2, 1)]),
        ([[1]], [[0.5]], [[1.0], [0.5]]),
    ],
)
def test_no_value_is_lost(tmp_path, first, second, expected):
    table = joined(tmp_path, first, second)
    assert table.frame["x"].to_list() == expected
    assert len(table.cells.verbatim()) == 2


def test_lists_in_only_some_parts_are_refused(tmp_path):
    with pytest.raises(OddsmithError, match='"x"'):
        joined(tmp_path, [[1]], [2])
