"""A decimal mark from training, against what a new file's other columns show."""

import pytest

from oddsmith.errors import OddsmithError
from oddsmith.tables.load import load_table
from oddsmith.tables.types import ColumnType, ReadOptions


def test_a_comma_that_could_be_either_is_not_guessed(saved):
    path, types = saved('a,c\n0.12,"1,250"\n0.5,"2,750"\n'), {"c": ColumnType("number", decimal=",")}
    with pytest.raises(OddsmithError, match="decimal"):
        load_table(path, types=types).column("c")
    assert load_table(path, ReadOptions(decimal=","), types=types).column("c").to_list() == [1.25, 2.75]
