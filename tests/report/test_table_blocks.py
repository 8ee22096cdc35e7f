import pytest

from oddsmith.report.document import TableBlock, TableColumn
from oddsmith.report.table_blocks import as_text, span


def test_one_long_group_does_not_crowd_out_the_others():
    terms, levels = ["shop"] * 2000 + ["age"], [*map(str, range(2000)), None]
    table = TableBlock(
        "",
        [TableColumn("", terms), TableColumn("", levels), TableColumn("", range(2001), "count")],
        grouped=1,
    )
    _, rows, note = as_text(table, "en", 100)
    assert [row.cells for row in rows[-3:]] == [["24", "24"], ["… 1,975 more"], ["age", "2,000"]]
    assert note.startswith("26 of 2,001 rows")


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (1.0222, 1.0291, "1.02 to 1.03"),
        (1.0267, 1.0333, "1.027 to 1.033"),
        (1.000297, 1.000337, "1.00030 to 1.00034"),
        (1.0, 1.0, "1.00 to 1.00"),
        (None, None, "–"),
    ],
)
def test_the_ends_of_an_interval_of_odds_ratios_can_be_told_apart(low, high, text):
    assert span(low, high, "ratio", "en") == text
