"""The two worked articles have the figures that their pages quote."""

import re
import runpy
from pathlib import Path

import docx
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stem"), [("risk_factor_paper", "light-chains"), ("prediction_paper", "wilms")]
)
def test_the_page_quotes_the_article(name, stem, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = ROOT / "examples" / f"{name}.py"
    runpy.run_path(str(script))
    page = (ROOT / "docs" / "examples" / f"{name.replace('_', '-')}.md").read_text(encoding="utf-8")
    quoted = set(re.findall(r"[\d.]+ \([\d.]+–[\d.]+\)", page))
    for language in ("en", "zh"):
        tables = docx.Document(f"{stem}-{language}.docx").tables
        cells = {cell.text.replace("～", "–") for table in tables for row in table.rows for cell in row.cells}
        assert quoted and quoted <= cells
    assert len(script.read_text(encoding="utf-8").splitlines()) < 20
    text = " ".join(paragraph.text for paragraph in docx.Document(f"{stem}-en.docx").paragraphs)
    assert ("most extreme values" if stem == "light-chains" else "10-fold cross-validation") in text
