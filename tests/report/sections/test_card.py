import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.report.charts.canvas import draw_figure
from oddsmith.report.charts.scorecard_charts import bin_charts
from tests.report.reading import workbook
from tests.scorecards.samples import loans

HOSTILE = "<b>$x$</b>"
LOANS = loans(1000).with_columns(pl.col("home").replace({"own": HOSTILE, "rent": "租房"}))


@pytest.fixture(scope="module")
def fit():
    return oddsmith.scorecard(LOANS, "y", binning=oddsmith.Binning(cuts={"age": [30, 50]}))


def test_charts_are_labelled_with_the_bins_and_show_their_bad_rates(fit):
    charts = bin_charts(fit._record, "zh")
    axes = {name: draw_figure(chart).axes[0] for name, chart in charts.items()}
    labels = {name: [tick.get_text() for tick in panel.get_yticklabels()] for name, panel in axes.items()}
    assert labels["age"] == ["(-inf, 30)", "[30, 50)", "[50, inf)"]
    assert labels["income"][-1] == "（缺失）"
    assert HOSTILE in labels["home"]
    assert axes["age"].patches[0].get_width() == pytest.approx(LOANS.filter(pl.col("age") < 30)["y"].mean())


@pytest.mark.parametrize(("language", "words"), [("en", "Out-of-fold: each"), ("zh", "基于折外预测")])
def test_the_report_holds_the_scorecard(fit, tmp_path, language, words):
    fit.report(tmp_path / "report.html", language=language)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in (words, "[30, 50)", "租房", "&lt;b&gt;$x$"))
    assert HOSTILE not in page


def test_a_loaded_scorecard_shows_its_points(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    lines = [line.split() for line in repr(oddsmith.load(tmp_path / "model.json").summary()).splitlines()]
    points = fit.points()
    assert ["[30,", "50)", str(points.filter(bin="[30, 50)")["points"].item())] in [
        line[:3] for line in lines
    ]
    assert ["Base", "points", str(points["points"][0])] in [line[:3] for line in lines]


def test_the_lasso_is_not_said_to_keep_what_the_card_lacks(tmp_path):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 3000))
    z = x + 0.6 * noise
    card = oddsmith.scorecard({"x": x, "z": z, "y": rng.logistic(size=3000) < 2 * x - z}, "y", select="lasso")
    card.validate(folds=2)
    assert card.information_values()["term"].to_list() == ["x"]
    text = workbook(card, tmp_path)[1]
    assert "kept all" not in text and "lasso kept" not in text and "left 1 of the 2 candidates." in text
