import pytest

from oddsmith.design.variables import Variable
from oddsmith.model.scoring.value_text import value_text
from oddsmith.tables.types import ColumnType


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("text", "north", "north"),
        ("boolean", 1.0, "true"),
        ("boolean", 0.25, "0.25"),
        ("number", 3.14159, "3.142"),
        ("number", 123456.7, "123457"),
        ("date", -86_400.0, "1969-12-31"),
        ("date", 1e20, "1e+20"),
    ],
)
def test_a_value_as_text(kind, value, text):
    assert value_text(Variable(name="x", type=ColumnType(kind), role="number"), value) == text
