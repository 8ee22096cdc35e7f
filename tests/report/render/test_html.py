"""The HTML report in headless Chromium."""

import re
import shutil
from importlib.resources import files
from pathlib import Path
from typing import get_args

import pytest

import oddsmith
from oddsmith.report.charts import canvas
from oddsmith.report.display import write_document
from oddsmith.report.document import Chart, Document, ReportBlock, Section
from tests.report import reading
from tests.report.reading import german, hostile
from tests.support import require
from tests.synthetic import loans

LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text(encoding="utf-8")
KEYWORD = re.compile(r"--[a-z]|\w=[^ ]")
# Two phones, the printable width of A4, and a laptop.
VIEWS = [(360, "screen"), (390, "screen"), (688, "print"), (1280, "screen")]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require(shutil.which("chromium"), "Chromium"))
        yield browser
        browser.close()


def opened(browser, path):
    """The page, and whatever it asked for or complained of."""
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.goto(path.as_uri())
    return page, events


def faults(page):
    found = []
    for width, media in VIEWS:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        found += [(width, fault) for fault in page.evaluate(LAYOUT_FAULTS)]
    return found


def several_classes():
    fit = oddsmith.fit(loans(300), "grade", features=["age", "income"], multiclass="softmax", penalty="ridge")
    fit.validate(folds=2)
    return fit


@pytest.mark.thorough
@pytest.mark.parametrize(("make", "language"), [(german, "en"), (hostile, "zh"), (several_classes, "en")])
def test_the_page_stands_alone_and_is_legible_everywhere(browser, tmp_path, make, language):
    make().report(tmp_path / "report.html", language=language)
    page, events = opened(browser, tmp_path / "report.html")
    assert page.locator(".chart svg").count() >= 8
    assert page.locator(".table table").count() >= 5
    assert not (found := faults(page)), found
    assert len(set(links := page.locator("nav a").all_inner_texts())) == len(links)
    text = page.inner_text("body")
    assert "<span" not in text
    if make is german:
        assert page.locator("#overview .findings li").count() == 2
        assert not KEYWORD.search(page.inner_text("#overview")) and KEYWORD.search(
            page.inner_text("#further")
        )
        assert (
            page.locator("#overview").bounding_box()["height"] + page.locator("#overview").bounding_box()["y"]
            < 800
        )
    if make is hostile:
        drawn = "\n".join(page.locator("svg text").all_text_contents())
        for name in (reading.SCRIPT, reading.FORMULA, reading.MATHS, reading.MARKUP, reading.CONTROLS_SHOWN):
            assert name in text and name in drawn
        assert page.locator("img").count() == 0
    # The widest of the usual fonts.
    page.add_style_tag(content='.oddsmith .chart text { font-family: "DejaVu Sans", sans-serif !important }')
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert events == []


def test_the_check_sees_clipped_and_overlapping_labels(browser, tmp_path):
    def draw():
        figure = canvas.blank_figure(3, 1)
        for x, text in ((0.1, "first"), (0.12, "second"), (0.95, "third")):
            figure.text(x, 0.5, text)
        return figure

    write_document(Document("", [Section("only", "", [Chart("", draw)])]), tmp_path / "faulty.html")
    page, _ = opened(browser, tmp_path / "faulty.html")
    assert page.evaluate(LAYOUT_FAULTS) == ["overlapping: first | second", "clipped: third"]


def test_the_template_shows_every_kind_of_block():
    template = (files("oddsmith.report.render") / "templates" / "blocks.html").read_text(encoding="utf-8")
    assert set(re.findall(r'kind == "(\w+)"', template)) == {kind.__name__ for kind in get_args(ReportBlock)}


def test_the_same_fit_gives_the_same_file(tmp_path):
    pages = []
    for name in ("first.html", "second.html"):
        oddsmith.fit(loans(200), "y", features=["plan"]).report(tmp_path / name)
        pages.append((tmp_path / name).read_bytes())
    assert pages[0] == pages[1]
