import itertools

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import oddsmith
from oddsmith.report.charts.nomogram import nomogram
from oddsmith.report.typesetting import Typesetter
from tests.studies.samples import pima


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_points_read_off_the_rulers_give_the_prediction():
    fit = oddsmith.fit(pima(), formula="y ~ parity * glu + spline(age, 3) + older")
    chart = nomogram(fit._record, Typesetter("en"), {"older": [0, 1]})

    def points(start, label):
        (found,) = (
            at
            for ruler in chart.rulers
            if ruler.name.startswith(start)
            for at, text in ruler.marks
            if text == label
        )
        return found

    assert max(ruler.ends[1] for ruler in chart.rulers) == pytest.approx(100)
    for parity, glu, age, older in (("a none", 80, 30, 0), ("c many", 160, 70, 1)):
        total = (
            points(f"glu\nif parity = {parity}", str(glu))
            + points("age", str(age))
            + points("older", str(older))
        )
        case = {"parity": parity, "glu": glu, "age": age, "older": older}
        assert expit(chart.origin + chart.per_point * total) == pytest.approx(
            fit.predict(case)["probability"]
        )


def test_a_curve_that_turns_has_a_ruler_for_each_stretch():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1500)
    fit = oddsmith.fit(
        pl.DataFrame({"x": x, "y": rng.random(1500) < expit(x**2 - 3)}), formula="y ~ poly(x, 2)"
    )
    assert sum(text.startswith("x\n") for text in texts(fit.plot.nomogram())) == 2


def test_a_saved_model_draws_the_same_one(tmp_path):
    fit = oddsmith.fit(pima(), "y", features=["glu", "older", "parity"])
    fit.save(tmp_path / "model.json")
    assert texts(oddsmith.load(tmp_path / "model.json").plot.nomogram()) == texts(fit.plot.nomogram())


def test_several_models_are_drawn_together():
    results = {name: oddsmith.fit(pima(), "y", features=name).evaluate(pima()) for name in ("glu", "bmi")}
    plot = oddsmith.fit(pima(), "y", features="glu").plot
    roc, decision = (
        draw(results).axes[0].get_legend().get_texts() for draw in (plot.roc, plot.decision_curve)
    )
    auc = results["bmi"].metrics.filter(metric="auc")["estimate"].item()
    assert roc[1].get_text() == f"bmi, AUC {auc:.3f}"
    assert [text.get_text() for text in decision] == ["glu", "bmi", "Treat all", "Treat none"]


@pytest.mark.parametrize("width", [3.5, 5, 12])
def test_no_labels_overlap_on_the_users_axes(width):
    axes = Figure(figsize=(width, 5)).subplots()
    oddsmith.fit(pima(), "y", features=["glu", "bmi", "parity"]).plot.nomogram(ax=axes)
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) > 25
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
