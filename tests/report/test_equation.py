"""The printed rule, worked out as a reader would, gives the model's predictions."""

import math
import re

import polars as pl
import pytest
from scipy.special import expit, softmax

import oddsmith
from oddsmith.report.charts.nomogram import nomogram
from oddsmith.report.typesetting import Typesetter
from tests.studies.samples import pima
from tests.support import command


def by_hand(text, row):
    """The linear predictors of one complete row, after any straight calibration."""

    def holds(found):
        column, _, level = found[1].partition(" = ")
        return str(int(bool(level) and str(row[column]).removesuffix(".0") == level))

    values = dict(row)
    for column, codes, value in re.findall(r"Where (\w+) is (.+), use (\S+) for it", text):
        values[column] = float(value) if f"{row[column]:g}" in codes.split(", ") else row[column]
    predictors = []
    for formula in re.split(r"^LP(?:\[.+?\])? = ", text.split("\n\n")[0], flags=re.MULTILINE)[1:]:
        python = re.sub(r"\[(.+?)\]", holds, formula).replace("×", "*").replace("^", "**")
        predictors.append(eval(f"({python})", {"log": math.log}, values))
    for step in re.findall(r"LP ← (.+LP)  ", text):
        predictors = [eval(step.replace("×", "*"), {"LP": predictors[0]})]
    return predictors


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ spline(glu, 4) + parity * bmi + log(ped)", {}),
        ("y ~ poly(age, 3) + spline(bmi, 3) * older", {"method": "firth"}),
        ("y ~ 0 + parity + glu", {}),
        ("y ~ glu + coded", {"offset": "ped", "class_weight": "balanced"}),
    ],
)
def test_the_equation_gives_the_predictions(formula, options):
    data = pima().with_columns(coded=pl.when(pl.col("site") < 3).then(-999).otherwise("bp"))
    fit = oddsmith.fit(data, formula=formula, **options)
    if "offset" not in options:
        fit.calibrate("platt", prevalence=0.1)
    text = fit.equation()
    ours = [expit(by_hand(text, row)[0]) for row in data.iter_rows(named=True)]
    assert ours == pytest.approx(fit.predict(data)["probability"].to_list(), abs=2e-5)


def test_several_classes():
    fit = oddsmith.fit(pima(), "parity", features=["age", "bmi"], multiclass="softmax")
    row = pima().row(0, named=True)
    expected = fit.predict(pima().head(1)).select(pl.selectors.starts_with("probability")).row(0)
    assert softmax([0, *by_hand(fit.equation(), row)]) == pytest.approx(expected, abs=1e-5)


def test_a_missing_value_is_scored_as_the_note_says():
    data = pima("Pima.tr2")
    fit = oddsmith.fit(data, "y", features=["glu", "skin"], safeguards=False, imputations=2)
    text = fit.equation()
    instead = float(re.search(r"Where skin is missing.* count as (\S+),", text)[1])
    log_odds = by_hand(text, {"glu": 120, "skin": 0})[0] + instead
    assert expit(log_odds) == pytest.approx(fit.predict({"glu": 120, "skin": None})["probability"], abs=1e-5)


def test_a_saved_model_prints_it_and_a_scorecard_has_none(tmp_path, capsys):
    fit = oddsmith.fit(pima(), formula="y ~ spline(glu, 3)")
    fit.save(tmp_path / "model.json")
    assert command(capsys, "equation", tmp_path)[:2] == (0, fit.equation() + "\n")
    with pytest.raises(oddsmith.OddsmithError, match="no short equation for a model with bins"):
        oddsmith.scorecard(pima(), "y", features="glu").equation()


def test_ordered_classes():
    fit = oddsmith.fit(
        pima(), "parity", features="age", multiclass="ordinal", order=["a none", "b few", "c many"]
    )
    (log_odds,) = by_hand(text := fit.equation(), {"age": 30})
    highest = eval(text.splitlines()[-1].partition(" = ")[2], {"exp": math.exp, "LP": log_odds})
    assert highest == pytest.approx(fit.predict({"age": 30})["probability_c many"].item(), abs=1e-5)


def test_a_telling_blank_is_in_the_equation_and_the_nomogram_is_of_complete_rows():
    is_blank = (pl.col("y") == 1) & (pl.col("site") < 20) | (pl.col("site") == 39)
    data = pima().with_columns(bmi=pl.when(~is_blank).then("bmi"))
    fit = oddsmith.fit(data, "y", features=["glu", "bmi"], imputations=2)
    text, case = str(fit.equation()), {"glu": 100, "bmi": 30}
    expected = fit.predict(case)["probability"][0]
    assert fit._record.blanks and expit(by_hand(text, case)[0]) == pytest.approx(expected, rel=1e-4)
    chart = nomogram(fit._record, Typesetter("en"), {})
    total = sum(at for ruler in chart.rulers for at, label in ruler.marks if label == str(case[ruler.name]))
    assert expit(chart.origin + chart.per_point * total) == pytest.approx(expected)
