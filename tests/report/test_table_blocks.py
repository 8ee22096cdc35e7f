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


@pytest.mark.parametrize(
    ("figures", "texts"),
    [
        ((1.0104, 1.0081, 1.0127), ["1.010", "1.008 to 1.013"]),
        ((1.03, 1.0267, 1.0333), ["1.030", "1.027 to 1.033"]),
        ((1.0004, 0.95, 1.0535), ["1.0004", "0.9500 to 1.0535"]),
        ((2.5, 0.031, 240.0), ["2.50", "0.031 to 240"]),
        (("reference", None, None), ["reference", "–"]),
    ],
)
def test_an_odds_ratio_and_its_limits_share_their_places(figures, texts):
    estimate, low, high = ([figure] for figure in figures)
    table = TableBlock("", [TableColumn("", estimate, "ratio"), TableColumn("", low, "ratio", high)])
    assert as_text(table, "en", 10).rows[0].cells == texts
