import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import logit

import oddsmith
from oddsmith.engine.route import BREAK_EVEN
from tests.synthetic import FEATURES, loans

DATA = loans().with_columns(
    comment=pl.when(y=1).then(pl.lit("late again, 逾期")).otherwise(pl.lit("paid on time"))
)
MODELS = {
    "plain": {"features": FEATURES},
    "curves": {"formula": "y ~ spline(age, 3) * plan + log(income) + plan * region"},
    "offset": {"features": FEATURES, "offset": "prior"},
    "firth": {"features": FEATURES, "method": "firth"},
    "text": {"features": FEATURES, "text": "comment", "penalty": oddsmith.Penalty("ridge", 0.1)},
    "softmax": {"features": FEATURES, "target": "grade", "multiclass": "softmax"},
    "ovr": {"features": FEATURES, "target": "grade", "multiclass": "ovr"},
}
ROW = {"age": 40, "income": 20_000.0, "region": "east", "plan": "pro"}


@pytest.fixture(params=MODELS, scope="module")
def fit(request):
    return oddsmith.fit(DATA, **{"target": "y"} | MODELS[request.param])


@pytest.fixture(scope="module")
def plain():
    return oddsmith.fit(DATA, "y", features=FEATURES)


def test_a_saved_model_is_the_same_model(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.predict(DATA).equals(fit.predict(DATA))
    assert model.coefficients().equals(fit.coefficients())
    assert (model.statistics(), model.findings) == (fit.statistics(), fit.findings)
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()


def test_one_row_scores_as_in_a_batch(fit):
    batch = fit.predict(DATA)
    for row in range(8):
        alone = fit.predict(DATA.row(row, named=True))
        assert_frame_equal(alone, batch[row], rel_tol=1e-10)


@pytest.mark.usefixtures("both_routes")
def test_scoring_by_codes_equals_dense(fit, monkeypatch):
    data = DATA.with_columns(pl.col("plan").replace("plus", "new"))
    dense = fit.predict(data, unseen="average").select(pl.selectors.float())
    monkeypatch.setitem(BREAK_EVEN, "cells", 0)
    np.testing.assert_allclose(fit.predict(data, unseen="average").select(dense.columns), dense, rtol=1e-10)


def test_contributions_sum_to_the_log_odds(fit):
    data = DATA.head(50).with_columns(pl.col("plan").replace("plus", "new"))
    parts, predicted = fit.explain(data, unseen="average"), fit.predict(data, unseen="average")
    sums = parts.group_by(pl.exclude("term", "contribution"), maintain_order=True).agg(pl.sum("contribution"))
    expected = logit(predicted.select(pl.selectors.starts_with("probability")).to_numpy()).ravel()
    np.testing.assert_allclose(sums["contribution"], expected, atol=1e-12)


def test_contributions_average_zero_over_the_training_rows(fit):
    means = (
        fit.explain(DATA)
        .filter(~pl.col("term").str.starts_with("("))
        .group_by("term")
        .agg(pl.mean("contribution"))
    )
    np.testing.assert_allclose(means["contribution"], 0, atol=1e-12)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_kind_of_model_gives_reasons(fit, language):
    reasons = fit.reasons(DATA.head(40), language=language)
    assert reasons.columns == ["reason_1", "reason_2", "reason_3", "reason_4"]
    assert reasons["reason_1"].count() > 30


def test_reasons_are_the_strongest_contributions(plain):
    row = {"age": 20, "income": 9000.5, "region": "west", "plan": "pro"}
    parts = (
        plain.explain(row)
        .filter(pl.col("term") != "(Baseline)", pl.col("contribution") > 0)
        .sort("contribution", descending=True)
    )
    reasons = plain.reasons(row, toward="event").row(0)
    assert [reason.split(":")[0] for reason in reasons if reason] == [
        f"{term} = {row[term]}" for term in parts["term"]
    ]
    assert f"{np.exp(parts['contribution'][0]):.1f} times" in reasons[0]


def test_an_unseen_level_is_never_the_reference(plain):
    rows = [ROW, ROW | {"plan": "student"}]
    with pytest.raises(
        oddsmith.OddsmithError, match=r'"plan" has the level "student" \(row 2\).*basic, plus, pro'
    ):
        plain.predict(rows)
    assert plain.predict(rows, unseen="null")["probability"].is_null().to_list() == [False, True]
    shares = dict(DATA["plan"].value_counts(normalize=True).rows())
    mean = sum(
        share * logit(plain.predict(ROW | {"plan": plan})["probability"][0]) for plan, share in shares.items()
    )
    averaged = plain.predict(rows, unseen="average")
    assert logit(averaged["probability"][1]) == pytest.approx(mean)
    assert [bool(note) for note in averaged["notes"]] == [False, True]


def test_the_interval_of_an_averaged_term():
    """Against the same model with the category written out as numbers, scored at their means."""
    dummies = DATA.to_dummies("plan").drop("plan_basic")
    numeric = oddsmith.fit(dummies, "y", features=["age", "plan_plus", "plan_pro"])
    expected = numeric.predict(
        {"age": 40} | dummies.select("plan_plus", "plan_pro").mean().row(0, named=True)
    )
    averaged = oddsmith.fit(DATA, "y", features=["age", "plan"]).predict(
        {"age": 40, "plan": "new"}, unseen="average"
    )
    assert averaged.row(0)[:4] == pytest.approx(expected.row(0)[:4])


def test_a_gap_is_average_only_where_training_had_gaps(plain):
    with pytest.raises(oddsmith.OddsmithError, match='"age" is missing a value'):
        plain.predict(ROW | {"age": None})
    gappy = DATA.with_columns(age=pl.when(pl.int_range(pl.len()) > 2).then("age"))
    fit = oddsmith.fit(gappy, "y", features=FEATURES)
    result = fit.predict(ROW | {"age": float("nan")})
    assert result["probability"][0] == pytest.approx(
        fit.predict(ROW | {"age": gappy["age"].mean()})["probability"][0]
    )
    assert "age is missing" in result["notes"][0]


def test_notes_and_errors_for_odd_numbers(plain):
    assert "far outside" in plain.predict(ROW | {"age": 400})["notes"][0]
    with pytest.raises(oddsmith.OddsmithError, match='"age" has the value inf'):
        plain.predict(ROW | {"age": float("inf")})
    with pytest.raises(oddsmith.OddsmithError, match='no column "age"'):
        plain.predict(DATA.drop("age"))


def test_pandas_keeps_its_index(plain):
    data = DATA.to_pandas().set_index("branch").iloc[::-7]
    result = plain.predict(data)
    assert result.index.equals(data.index)
    assert (result["decision"] == (result["probability"] >= 0.5)).all()


def test_no_rows(fit):
    assert [len(method(DATA.clear())) for method in (fit.predict, fit.explain, fit.reasons)] == [0, 0, 0]
