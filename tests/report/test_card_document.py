import datetime as dt
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith.report.card_document import card_document
from oddsmith.report.document import Paragraph, TableBlock, Verdict, leaves
from oddsmith.report.reproduction import python_text
from oddsmith.report.table_request import TableRequest
from tests.scorecards.samples import dated_loans, kolmogorov_smirnov, stability

DATED = dated_loans(4000).drop("vendor")
IS_LATER = pl.col("opened") >= dt.date(2024, 10, 1)


def read(card, language="en"):
    """The document's tables by title, and its sentences."""
    evidence = card._state.evidence()
    document = card_document(card._study(language, 0.95, None, None), evidence)
    blocks = [block for section in document.sections for block in leaves(section.blocks)]
    tables = {block.title: block for block in blocks if isinstance(block, TableBlock)}
    columns = {
        title: {part.heading: part.values for part in table.columns} for title, table in tables.items()
    }
    sentences = [block.text for block in blocks if isinstance(block, Paragraph | Verdict)]
    return columns, " ".join([*sentences, *(table.note for table in tables.values())])


def test_the_samples_stand_side_by_side_with_figures_of_the_whole_score():
    earlier = DATED.filter(~IS_LATER)
    parts = [earlier[:2000], earlier[2000:], DATED.filter(IS_LATER)]
    card = oddsmith.scorecard(parts[0], "y")
    card.validate(test={"test": parts[1], "oot": parts[2]})
    tables, text = read(card)
    table, scores = tables["The samples side by side"], [card.predict(part)["score"] for part in parts]
    assert table["Sample"] == ["Training", "Test", "Out of time"]
    pairs = list(zip(scores, (part["y"] for part in parts), strict=True))
    assert table["KS"] == pytest.approx([kolmogorov_smirnov(*pair) for pair in pairs])
    assert table["Gini"] == pytest.approx([2 * roc_auc_score(y, -score) - 1 for score, y in pairs])
    bands = [np.digitize(score, card.bands()["low"].drop_nulls()) for score in scores]
    assert table["PSI"][2] == pytest.approx(stability(bands[0], bands[2]))
    assert "The saved card itself scored these samples" in text
    by_sample = tables["WoE by sample"]
    goods, bads = ((parts[2].filter(y=y)["home"] == "own").mean() for y in (0, 1))
    assert by_sample["Out of time WoE"][by_sample["Bin"].index("own")] == pytest.approx(np.log(bads / goods))
    ranges = tables["Variables by range of points"]["Range"]
    assert ranges == sorted(ranges, reverse=True)


def test_it_says_whether_the_saved_card_saw_the_later_rows():
    assert "It never saw these samples" in read(oddsmith.scorecard(DATED, "y", date="opened"))[1]
    card = oddsmith.scorecard(DATED, "y")
    card.validate(date="opened")
    tables, text = read(card)
    assert "did see the out-of-time ones" in text and len(tables["By period"]["Period"]) == 12
    card.validate(test={"oot": DATED})
    assert "the card did see them" in read(card)[1]


def test_a_period_or_a_sample_with_no_bads_is_named():
    frame = DATED.with_columns(y=pl.col("y") * (pl.col("opened").dt.month() != 12))
    card = oddsmith.scorecard(frame, "y", date="opened")
    tables, text = read(card)
    assert tables["By period"]["KS"][-1] is None and "No KS or Gini can be given for 2024-12" in text
    card.validate(test={"december": frame.filter(pl.col("opened").dt.month() == 12)})
    assert "No KS or Gini can be given for december" in read(card)[1]


def test_the_chinese_workbook_has_charts_and_a_lenders_words(tmp_path):
    card = oddsmith.scorecard(DATED, "y", date="opened", holdout=0.3, max_terms=2).set_cutoff(520)
    card.report(path := tmp_path / "card.xlsx", language="zh")
    sheets = openpyxl.load_workbook(path)
    text = " ".join(str(cell) for sheet in sheets for row in sheet.values for cell in row)
    assert all(words in text for words in ("坏样本率", "入模变量", "跨时间样本", "KS 曲线", "候选变量明细"))
    assert not any(words in text for words in ("Cook", "决策曲线", "准确率"))
    assert sum("media/" in name for name in zipfile.ZipFile(path).namelist()) >= 8


def test_its_python_gives_the_reason_codes_again():
    reasons = {"income": ("01", 'Too "young"'), "home": "H"}
    card = oddsmith.scorecard(DATED, "y", holdout=0.3).set_reasons(reasons)
    names = {"data": DATED}
    exec(python_text(card._state.record, None, None, TableRequest()), names)
    again = names["fit"].reasons(DATED)
    assert again.equals(card.reasons(DATED)) and {"01", "H"} <= set(again["reason_code_1"])


@pytest.mark.parametrize("form", ["%b-%Y", "%B %Y", "%b%Y"])
def test_named_months_are_in_the_order_of_the_calendar(form):
    named = DATED.with_columns(pl.col("opened").dt.strftime(form))
    tables, _ = read(oddsmith.scorecard(named, "y", date="opened"))
    assert tables["By period"]["Period"] == [f"2024-{month:02}" for month in range(1, 13)]
    assert tables["The samples side by side"]["Cases"][-1] == len(DATED.filter(IS_LATER))
