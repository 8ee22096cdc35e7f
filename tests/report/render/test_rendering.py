"""Each format shows the same document, and users' text stays text in all of them."""

import subprocess
import sys
import warnings
import zipfile

import docx
import openpyxl
import pytest
from matplotlib.font_manager import fontManager
from rich.cells import cell_len

import oddsmith
from oddsmith.report.charts import canvas, theme
from oddsmith.report.display import write_document
from oddsmith.report.document import Chart, Document, Section
from tests.report import reading
from tests.report.reading import german, hostile, printed, prose, sheets, workbook
from tests.support import GERMAN, HARD_CASES, command, reference, require

AS_TYPED = (reading.SCRIPT, reading.FORMULA, reading.MATHS, reading.MARKUP, reading.CONTROLS_SHOWN)


def test_the_terminal_shows_names_as_typed():
    text = printed(hostile().summary(), 200)
    assert all(name in text for name in AS_TYPED)
    assert "\x1b" not in text


def test_a_notebook_shows_names_as_typed():
    markup = hostile().summary()._repr_html_()
    assert "&lt;script&gt;" in markup
    assert "<script" not in markup and "<img" not in markup


def test_word_shows_names_as_typed_and_has_the_charts(tmp_path):
    fit = oddsmith.fit(hostile()._fit_result.table, reading.TARGET, exclude=[reading.LONG])
    fit.report(tmp_path / "report.docx")
    word = docx.Document(tmp_path / "report.docx")
    text = "\n".join(word.element.itertext())
    assert all(name in text for name in AS_TYPED)
    assert "Calculator" not in text
    assert {"ROC curve", "Calibration", "Partial residuals"} <= {
        shape._inline.docPr.get("descr") for shape in word.inline_shapes
    }


def test_word_says_so_where_a_chart_has_no_font(tmp_path):
    chart = Chart("Rare script", lambda: canvas.single_axes("\U00013000\U0010fffd")[0])
    with pytest.warns(UserWarning, match="lacks these charts.*Rare script"):
        write_document(Document("", [Section("only", "", [chart])]), tmp_path / "report.docx")
    assert "had no font" in "".join(docx.Document(tmp_path / "report.docx").element.itertext())


def test_the_command_names_a_chart_that_word_lacks(tmp_path, capsys):
    rows = oddsmith.read(GERMAN).select("creditability", **{"\U00013000": "age_in_years"})
    rows.write_csv(data := tmp_path / "rows.csv")
    oddsmith.fit(rows, "creditability", event="bad").save(tmp_path / "model.json")
    status, _, notes = command(
        capsys, "explain", tmp_path, data, "--row", "1", "--out", tmp_path / "why.docx"
    )
    assert (status, notes.startswith("The Word file lacks these charts")) == (0, True)


def test_a_chinese_font_is_found_though_matplotlib_has_not_listed_it(monkeypatch):
    require(theme._chinese_font(), "A Chinese font")
    files = {font.fname for font in fontManager.ttflist if font.name in theme._CHINESE_FONTS}
    monkeypatch.setattr(
        fontManager, "ttflist", [font for font in fontManager.ttflist if font.fname not in files]
    )
    theme._first_font.cache_clear()
    theme._chinese_font.cache_clear()
    with warnings.catch_warnings(action="error"):
        theme.as_png(canvas.draw_figure(Chart("", lambda: canvas.single_axes("年龄")[0])))
    assert theme._chinese_font()


def test_excel_has_no_formula(tmp_path):
    path = tmp_path / "report.xlsx"
    hostile().report(path)
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row]
    assert {*AS_TYPED, reading.RICH_TEXT} <= {str(cell.value).strip() for cell in cells}
    with zipfile.ZipFile(path) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())


def test_excel_holds_the_coefficients_of_r_in_full(tmp_path):
    heading, *rows = workbook(german(), tmp_path)[0]["Coefficients"]
    reported = {row[:2]: dict(zip(heading, row, strict=True)) for row in rows}
    for expected in reference("german_fit")["coefficients"]:
        row = reported[expected["term"], expected["level"]]
        assert row["Estimate"] == pytest.approx(expected["coef"], rel=1e-7)
        assert row["p"] == pytest.approx(expected["p"], rel=1e-4)


def test_a_p_value_below_any_float_is_not_zero(tmp_path):
    fit = oddsmith.fit(
        {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [9e4, 1e4, 1e4, 9e4]},
        "y",
        weights="n",
        weight_type="frequency",
    )
    # z = 2 ln 9 / sqrt(2 / 9e4 + 2 / 1e4) = 294.79, and log10 p = -(z² / 2 + ln(z sqrt(π / 2))) / ln 10.
    assert "e-18873" in prose(fit.summary())
    fit.report(tmp_path / "report.xlsx")
    assert any(str(cell).endswith("e-18873") for cell in sheets(tmp_path / "report.xlsx")["Coefficients"][2])


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("width", [50, 80, 140])
def test_the_summary_fits_the_terminal_and_keeps_its_numbers(width, language):
    for fit in (hostile(), german()):
        text = printed(fit.summary(language=language), width)
        assert max(map(cell_len, text.splitlines())) <= width
    assert all(number in text for number in ("-1.712", "1.7e-13", "0.0001283", "13.72"))


def test_the_summary_does_not_load_matplotlib():
    code = (
        "import sys, oddsmith\n"
        f"print(oddsmith.fit({str(GERMAN)!r}, 'creditability', event='bad').summary())\n"
        "assert not {'matplotlib', 'jinja2', 'docx', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    assert (
        b"Strongest associations"
        in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    )


def test_a_report_is_written_whole_or_not_at_all(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("before")
    with pytest.raises(ZeroDivisionError):
        write_document(Document("", [Section("only", "", [Chart("", lambda: 1 / 0)])]), path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "before")]


def test_bad_requests_are_refused(tmp_path):
    fit = oddsmith.fit(HARD_CASES / "constant-column.csv", "y")
    with pytest.raises(oddsmith.OddsmithError, match=r"End the name with \.html"):
        fit.report(tmp_path / "report.pdf")
    with pytest.raises(oddsmith.OddsmithError, match="language must be one of"):
        fit.report(tmp_path / "report.html", language="fr")
    with pytest.raises(oddsmith.OddsmithError, match="evaluate or validate"):
        fit.summary("zh")
    assert not list(tmp_path.iterdir())
