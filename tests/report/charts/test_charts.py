import io
import math

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from sklearn.metrics import auc

import oddsmith
from oddsmith.report.charts import theme
from tests.report import reading
from tests.report.reading import german, hostile
from tests.support import GERMAN, reference
from tests.synthetic import FEATURES, loans


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def test_the_forest_puts_each_level_at_the_odds_ratio_of_r():
    figure = german().plot.forest(["housing", "age_in_years"])
    rows = {text.get_text(): text.get_position()[1] for text in figure.texts}
    dots = {y: x for line in figure.axes[0].lines if line.get_marker() == "o" for x, y in line.get_xydata()}
    from_r = {row["level"] or row["term"]: row["coef"] for row in reference("german_fit")["coefficients"]}
    assert dots[rows["for free"]] == 1 and rows["reference"] == rows["for free"]
    assert dots[rows["rent"]] == pytest.approx(math.exp(from_r["rent"]))
    assert dots[rows["age_in_years, per 10"]] == pytest.approx(math.exp(10 * from_r["age_in_years"]))


def test_an_effect_with_no_interval_is_not_coloured_as_significant():
    figure = oddsmith.fit(
        loans(), "y", features=FEATURES, penalty=oddsmith.Penalty("lasso", 0.001)
    ).plot.forest()
    dots = [line for line in figure.axes[0].lines if line.get_marker() == "o" and len(line.get_xdata())]
    assert {line.get_color() for line in dots} == {theme.MUTED}


def test_the_forest_of_many_levels_stays_readable():
    rng = np.random.default_rng(0)
    table = {"shop": rng.integers(0, 300, 9000), "y": rng.integers(0, 2, 9000)}
    figure = oddsmith.fit(table, "y", categorical="shop").plot.forest()
    assert "and 287 more" in texts(figure) and figure.get_figheight() < 5


def test_the_roc_curve_encloses_the_area_of_r():
    result = german().evaluate(GERMAN)
    curve = german().plot.roc(result).axes[0].lines[0]
    assert auc(*curve.get_data()) == pytest.approx(
        reference("german_goodness")["discrimination"]["auc"], abs=0.002
    )


def test_an_effect_curve_and_the_boundary_agree_with_predict():
    fit = oddsmith.fit(loans(), "y", features=["age", "income"]).set_threshold(0.4)
    ages, risks = fit.plot.effects("age").axes[0].lines[0].get_data()
    median = loans()["income"].quantile(0.5, "lower")
    assert fit.predict(pl.DataFrame({"age": ages, "income": median}))[
        "probability"
    ].to_numpy() == pytest.approx(risks)
    edge = next(
        contour for contour in fit.plot.boundary("age", "income").axes[0].collections if not contour.filled
    )
    points = pl.DataFrame(edge.get_paths()[0].vertices, ["age", "income"], orient="row")
    assert fit.predict(points)["probability"].to_numpy() == pytest.approx(0.4, abs=1e-3)


def test_the_waterfall_ends_at_the_prediction():
    figure = german().plot.waterfall(GERMAN, row=1)
    probability = german().predict(GERMAN)["probability"][1]
    last = figure.axes[0].patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(math.log(probability / (1 - probability)))
    assert {"duration_in_month = 48", "8 other terms", f"{probability:.1%}"} <= set(texts(figure))


def test_the_most_influential_row_of_r_is_numbered():
    largest = reference("german_influence")["largest_cooks_distance"][0]
    assert str(largest["row"]) in texts(german().plot.influence())


def test_every_other_chart_is_a_figure_with_chinese_labels():
    fit = oddsmith.fit(loans(200), "y", features=FEATURES, penalty="ridge")
    fit.validate(folds=2)
    labels = {"precision_recall": "精确率", "calibration": "预测概率", "gains": "检出率", "threshold": "阈值"}
    labels |= {"decision_curve": "净获益", "path": "惩罚强度"}
    for name, label in labels.items():
        assert label in "".join(texts(getattr(fit.plot, name)(language="zh")))
    assert "迭代次数" in texts(german().plot.convergence(language="zh"))


def test_names_are_not_mathematics_even_when_the_user_saves_the_figure():
    before = dict(matplotlib.rcParams)
    for figure in (hostile().plot.forest(reading.MATHS), hostile().plot.partial_residuals(reading.MATHS)):
        assert any(reading.MATHS in text for text in texts(figure))
        figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert dict(matplotlib.rcParams) == before
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (lambda plot: plot.path(), "penalty"),
        (lambda plot: plot.words(), "no free text"),
        (lambda plot: plot.bins(), "Only a scorecard"),
        (lambda plot: plot.effects("housing"), "is a category"),
        (lambda plot: plot.forest("housng"), 'Did you mean "housing"'),
        (lambda plot: plot.boundary("age_in_years", "age_in_years"), "two different"),
        (lambda plot: plot.waterfall(GERMAN), "row="),
        (lambda plot: plot.waterfall(GERMAN, row=1000), "no row 1000"),
    ],
)
def test_a_chart_that_does_not_apply_says_why(draw, reason):
    with pytest.raises(oddsmith.OddsmithError, match=reason):
        draw(german().plot)


def test_a_gap_in_the_data_does_not_flatten_the_partial_residuals():
    rng = np.random.default_rng(0)
    days = np.where(rng.random(3000) < 0.05, rng.integers(0, 20, 3000), 999)
    table = {
        "days": days,
        "y": (rng.logistic(size=3000) < np.where(days < 999, 2 - days / 5, -2)).astype(int),
    }
    bottom, top = oddsmith.fit(table, "y").plot.partial_residuals("days").axes[0].get_ylim()
    assert top - bottom < 20
