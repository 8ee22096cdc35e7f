"""Every kind of fit either answers each question or refuses it with the reason."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.diagnostics.confounding import confounding_findings

pytestmark = pytest.mark.thorough

QUESTIONS = {
    "profile": lambda fit: fit.coefficients(interval="profile"),
    "lr": lambda fit: fit.term_tests("lr"),
    "terms": lambda fit: fit.term_tests(),
    "model": lambda fit: fit.model_test(),
    "compare": lambda fit: fit.compare(". - group"),
    "contrast": lambda fit: fit.contrast("2 * x"),
    "odds": lambda fit: fit.odds_ratios("sd"),
    "crude": lambda fit: fit.crude_odds_ratios(),
    "marginal": lambda fit: fit.marginal_effects(),
    "curve": lambda fit: fit.risk_curve("x"),
    "pattern": lambda fit: fit.missing_pattern(),
}
NO_LIKELIHOOD = {"profile", "lr"}
NO_TESTS = NO_LIKELIHOOD | {"terms", "model", "compare"}
KINDS = {
    "plain": ({}, set()),
    "offset": ({"offset": "prior"}, set()),
    "frequency": ({"weights": "count", "weight_type": "frequency"}, set()),
    "trials": ({"trials": "count"}, set()),
    "firth": ({"method": "firth"}, set()),
    "aic": ({"select": "aic"}, set()),
    "lasso selection": ({"select": "lasso"}, set()),
    "softmax": ({"target": "grade", "multiclass": "softmax"}, set()),
    "sampling": ({"weights": "count", "weight_type": "sampling"}, NO_LIKELIHOOD),
    "cluster": ({"cluster": "site"}, NO_LIKELIHOOD),
    "firth cluster": ({"cluster": "site", "method": "firth"}, NO_LIKELIHOOD),
    "sandwich": ({"covariance": "HC1"}, NO_LIKELIHOOD),
    "class weights": ({"class_weight": "balanced"}, NO_LIKELIHOOD),
    "ovr": ({"target": "grade", "multiclass": "ovr"}, NO_LIKELIHOOD),
    "ridge": ({"penalty": oddsmith.Penalty("ridge", 0.01)}, NO_TESTS),
    "lasso": ({"penalty": oddsmith.Penalty("lasso", 0.01)}, NO_TESTS),
    "softmax ridge": (
        {"target": "grade", "multiclass": "softmax", "penalty": oddsmith.Penalty("ridge", 0.01)},
        NO_TESTS,
    ),
    "text": ({"text": "note", "penalty": oddsmith.Penalty("ridge", 0.01)}, NO_TESTS),
}


def table(*, gaps, rows=400):
    rng = np.random.default_rng(3)
    x, group = rng.standard_normal(rows), rng.integers(3, size=rows)
    y = rng.random(rows) < expit(x + group - 1)
    data = pl.DataFrame(
        {
            "x": x,
            "group": np.array(list("abc"))[group],
            "y": y.astype(int),
            "grade": np.where(y, "high", rng.choice(["low", "middle"], rows)),
            "count": rng.integers(1, 4, rows),
            "site": np.arange(rows) // 8,
            "prior": rng.normal(0, 0.2, rows),
            "note": rng.choice(["paid on time", "late again", "on hold"], rows),
        }
    )
    known = {name: pl.Series(rng.random(rows) > 0.15 * gaps) for name in ("x", "group")}
    return data.with_columns(pl.when(is_known).then(name).alias(name) for name, is_known in known.items())


def assert_answers(fit, refused):
    for name, question in QUESTIONS.items():
        if name in refused:
            with pytest.raises(oddsmith.OddsmithError, match=r"not valid|Use "):
                question(fit)
            continue
        answer = question(fit)
        assert len(answer), name
        for column in {"estimate", "statistic", "probability", "crude_odds_ratio"} & set(answer.columns):
            assert np.isfinite(answer[column].to_numpy()).all(), (name, column)
        if "ci_low" in answer.columns:
            assert (answer["ci_low"] < answer["ci_high"]).all(), name
    assert not confounding_findings(fit._fit_result)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_kind(kind, gaps, tmp_path):
    options, refused = KINDS[kind]
    options = {"target": "y", "features": ["x", "group"], "imputations": 3 if gaps else None} | options
    data = table(gaps=gaps)
    fit = oddsmith.fit(data, **options)
    assert_answers(fit, refused | (NO_LIKELIHOOD if gaps else set()))
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.coefficients().equals(fit.coefficients())
    assert model.predict(data).equals(fit.predict(data))


def test_scorecard():
    card = oddsmith.scorecard(table(gaps=True), "y", features=["x", "group"])
    assert_answers(card, {"marginal", "compare"})


def test_a_model_with_no_terms():
    fit = oddsmith.fit(table(gaps=False), formula="y ~ 1")
    for name in ("terms", "model", "odds", "crude", "marginal"):
        assert QUESTIONS[name](fit).is_empty()
    assert not confounding_findings(fit._fit_result)


@pytest.mark.parametrize("method", ["ml", "firth"])
def test_a_streamed_fit_gives_the_same_tests_and_intervals(tmp_path, method):
    table(gaps=False, rows=30_000).write_parquet(path := tmp_path / "rows.parquet")
    options = {"features": ["x", "group"], "method": method}
    whole, streamed = (oddsmith.fit(path, "y", memory=memory, **options) for memory in (None, "1MB"))
    assert streamed._fit_result.is_sampled
    for name, column in {"profile": "ci_low", "lr": "statistic", "contrast": "ci_low"}.items():
        assert QUESTIONS[name](streamed)[column].to_list() == pytest.approx(
            QUESTIONS[name](whole)[column].to_list()
        )
    assert_answers(streamed, {"compare"})
