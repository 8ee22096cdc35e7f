import datetime as dt
import math
import re
import shutil

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.report.calculator import calculator_section
from oddsmith.report.document import Document, static_sections
from oddsmith.report.formats import escape_unprintable
from oddsmith.report.render.html import page
from oddsmith.tables.levels import label_of
from tests.export import safeguard_cases
from tests.export.cases import case, training
from tests.export.engines import assert_same
from tests.support import require

# Fills in the form for each case and reads the page. A case is skipped where a list does not offer its level,
# or where it leaves the whole form blank.
_TRY_CASES = """cases => cases.map(row => {
  for (const label of document.querySelectorAll(".calc-form label")) {
    const input = label.children[1], text = row[label.firstChild.textContent];
    const option = [...(input.options ?? [])].find(choice => text ? choice.textContent === text : choice.value === "");
    if (input.options && !option) return null;
    input.value = option ? option.value : input.type === "date" ? text.slice(0, 10) : text;
  }
  if ([...document.querySelectorAll(".calc-form :is(input, select)")].every(input => !input.value)) return null;
  document.querySelector(".calc-form").dispatchEvent(new Event("input"));
  const figures = parent => [...parent.querySelectorAll("data")].map(data => [+data.value, data.textContent]);
  const cards = [...document.querySelector(".calc .cards").children];
  const rows = [...document.querySelectorAll(".calc tbody tr")];
  return {
    cards: Object.fromEntries(cards.map(card => [card.dataset.name, figures(card)])),
    reasons: [...document.querySelectorAll(".calc-reasons li")].map(item => item.textContent),
    terms: Object.fromEntries(rows.map(line => [line.firstChild.textContent, figures(line)[0][0]])),
  };
})"""
_SHOWN = ["transforms", "interactions_and_gaps", "awkward_text", "spellings", "times", "calibrated"]
_SHOWN += ["no_intercept", "scorecard", "whole_recipe", "softmax", "ovr", "offset_among_the_predictors"]
_SHOWN += ["named_groups", "ordinal"]
# JavaScript and Polars write extreme numbers differently.
_LONG_NUMBER = re.compile(r"[\d.]+e[-+]?\d+|\d{9,}(\.\d+)?|0\.0000\d+")
_EXPLAINED_AS = {
    "(Baseline)": "Average case",
    "(Offset)": "Offset",
    "(Calibration)": "Calibration",
    "(Group)": "ward",
}


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require(shutil.which("chromium"), "Chromium"))
        # Far from UTC, in which times must be read all the same.
        yield browser.new_page(
            offline=True, timezone_id="Asia/Shanghai", viewport={"width": 360, "height": 700}
        )
        browser.close()


def document(model, language="en", fitted=None):
    return Document("Test", [calculator_section(model._record, language, fitted)], language)


def control(tab, name):
    return tab.locator(f"label:has(span:text-is('{name}')) :is(input, select)")


def shown_probability(tab):
    return float(tab.locator("[data-name=probability] .value data").get_attribute("value"))


def as_typed(value):
    if isinstance(value, dt.datetime):
        return value.isoformat(timespec="milliseconds")
    return escape_unprintable(
        repr(value) if isinstance(value, float) and value == value else label_of(value) or ""
    )


def typed(rows):
    return [{key: as_typed(value) for key, value in row.items()} for row in rows.to_dicts()]


@pytest.mark.thorough
@pytest.mark.parametrize("name", [*_SHOWN, *safeguard_cases.CASES])
def test_shows_what_predict_and_explain_give(tab, name):
    model, rows = case(name) if name in _SHOWN else safeguard_cases.CASES[name]()
    rows = rows.with_columns(pl.col(pl.Datetime).dt.truncate("1ms"))
    # An interval squares its inputs, so the largest leave it no finite value.
    is_huge = pl.col(pl.Float64).abs().is_between(1e20, np.inf, closed="none") | pl.col(pl.Float64).is_in(
        [345.0, 346.0]
    )
    rows = rows.filter(~pl.any_horizontal(is_huge).fill_null(False))
    tab.set_content(page(document(model)))
    assert tab.inner_text(".calc .value >> nth=0") == "–"
    shown = tab.evaluate(_TRY_CASES, typed(rows))
    rows, shown = rows.filter([view is not None for view in shown]), list(filter(None, shown))
    expected = model.predict(rows, unseen="null").drop("similar_cases", strict=False)
    results = []
    for view in shown:
        result = {key: figures[0][0] for key, figures in view["cards"].items()}
        result["decision"] = None if math.isnan(result["decision"]) else view["cards"]["decision"][0][1]
        limits = [value for value, _ in view["cards"].get("probability", [])[1:]] or [None, None]
        results.append(result | dict(zip(["ci_low", "ci_high"], limits, strict=True)))
    assert_same(results, expected.with_columns(pl.col("decision").cast(pl.String)))
    reasons = model.reasons(rows, unseen="null").select(pl.col(r"^reason_\d$"))
    for view, row in zip(shown, reasons.rows(), strict=True):
        wanted = escape_unprintable("|".join(filter(None, row)))
        assert _LONG_NUMBER.sub("", "|".join(view["reasons"])) == _LONG_NUMBER.sub("", wanted)
    if "score" in expected.columns:
        for view, score in zip(shown, expected["score"], strict=True):
            assert sum(view["terms"].values()) == (score or 0)
    elif "probability" in expected.columns:
        for part in model.explain(rows.head(4), unseen="average").iter_rows(named=True):
            term = _EXPLAINED_AS.get(part["term"], part["term"])
            assert shown[part["row"]]["terms"][term] == pytest.approx(part["contribution"], abs=1e-9)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_scorecard_gives_its_own_wording_and_cut_off(tab):
    frame = training()
    card = oddsmith.scorecard(frame, "y", features=["x", "z", "colour"])
    cutoff = int(card.predict(frame)["score"].median())
    card.set_cutoff(cutoff)
    card.set_reasons({"x": ("A", "Too risky"), "z": ("A", "Too risky")})
    tab.set_content(page(document(card)))
    rows = frame.head(10)
    shown = tab.evaluate(_TRY_CASES, typed(rows))
    assert [view["reasons"] for view in shown] == [
        list(filter(None, row)) for row in card.reasons(rows).select(pl.col(r"^reason_\d$")).rows()
    ]
    assert [view["cards"]["decision"][0][1] for view in shown] == card.predict(rows)["decision"].to_list()
    assert f"A score of {cutoff} or more" in tab.inner_text(".calc-result")


def test_a_column_that_is_also_the_offset_has_one_field(tab):
    tab.set_content(page(document(case("offset_among_the_predictors")[0])))
    assert tab.locator(".calc-form span").all_inner_texts() == ["x", "count"]


def test_answers_typing_in_chinese(tab):
    model, _ = case("plain")
    tab.set_content(page(document(model, "zh")))
    row = {"x": -1.5, "count": 1200, "code": 30, "flag": True, "colour": "red"}
    for name, text in {"x": "－１.５", "count": "1,200"}.items():
        control(tab, name).fill(text)
    for name in ("code", "flag", "colour"):
        control(tab, name).select_option(label=label_of(row[name]))
    assert shown_probability(tab) == pytest.approx(model.predict(row)["probability"][0], rel=1e-9)
    assert "远超训练数据的范围" in tab.inner_text(".calc-problem")
    tab.locator("input").first.fill("1,5")
    assert tab.inner_text("[data-name=probability] .value") == "–"
    assert "无法评分" in tab.inner_text(".calc-result")


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """From a file with decimal commas, in which only some columns show the mark."""
    random = np.random.default_rng(0)
    columns = {
        "level": random.uniform(0.5, 4, 300).round(3),
        "age": random.integers(30, 80, 300),
        "vessels": random.integers(0, 4, 300),
        "sex": random.integers(0, 2, 300),
        "share": [f"{share}%" for share in random.integers(5, 60, 300)],
        "y": random.integers(0, 2, 300),
    }
    path = tmp_path_factory.mktemp("clinic") / "clinic.csv"
    pl.DataFrame(columns).write_csv(path, separator=";", decimal_comma=True)
    return oddsmith.fit(path, formula="y ~ level + age + vessels + sex + share")


def fill_in_clinic(tab, clinic, **changes):
    tab.set_content(page(document(clinic, fitted=clinic._state.fitted)))
    for name, text in ({"level": "2,397", "age": "50", "share": "12%"} | changes).items():
        control(tab, name).fill(text)
    for name in ("vessels", "sex"):
        control(tab, name).select_option(label="1")


@pytest.mark.parametrize("level", ["2,397", "2.3970", "２，３９７"])
def test_reads_numbers_as_training_did(tab, clinic, level):
    fill_in_clinic(tab, clinic, level=level, age="50,125")
    row = {"level": "2,397", "age": 50.125, "vessels": 1, "sex": 1, "share": "12%"}
    assert shown_probability(tab) == pytest.approx(clinic.predict(row)["probability"][0], rel=1e-9)
    assert tab.locator(".calc-doubtful").count() == 0
    assert tab.inner_text(".calc-form small >> nth=0").startswith("Seen: 0,5")


def test_a_number_with_few_values_is_chosen_from_a_list(tab, clinic):
    fill_in_clinic(tab, clinic)
    assert control(tab, "vessels").locator("option").all_inner_texts() == ["Choose…", "0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("changes", "said", "is_scored"),
    [
        ({"level": "-0,1"}, "Do not rely on this result. Check: level", True),
        ({"age": "500"}, "Do not rely on this result. Check: age", True),
        ({"level": "2.397"}, "cannot be used in: level", False),
    ],
)
def test_flags_the_result_itself(tab, clinic, changes, said, is_scored):
    fill_in_clinic(tab, clinic, **changes)
    assert said in tab.inner_text(".calc-doubtful")
    assert math.isnan(shown_probability(tab)) != is_scored


def test_clears_and_says_what_is_still_needed(tab, clinic):
    fill_in_clinic(tab, clinic)
    tab.click(".calc-form button")
    assert "Fill in the form" in tab.inner_text(".calc-result")
    assert math.isnan(shown_probability(tab)) and tab.inner_text(".calc-details") == ""
    control(tab, "age").fill("50")
    assert "Still needed: level, vessels, sex, share" in tab.inner_text(".calc-result")
    assert tab.locator(".calc-doubtful").count() == 0


@pytest.mark.parametrize(("columns", "said"), [(160, "interval is left out"), (210, "too large for a form")])
def test_a_large_model_keeps_the_page_small(columns, said):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(2000, columns))).with_columns(y=random.integers(0, 2, 2000))
    report = document(oddsmith.fit(frame, "y"))
    assert said in page(report)
    assert len(page(report)) < 150_000
    assert static_sections(report) == []
