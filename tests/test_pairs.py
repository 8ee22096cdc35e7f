"""Every pair of options goes through the whole product correctly, or is refused at once with the reason."""

import itertools
import sqlite3
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.progress import listen
from tests.synthetic import assert_same_table, loans

OPTIONS = {
    "weights": {"weights": "count", "weight_type": "frequency"},
    "survey": {"weights": "survey", "weight_type": "sampling"},
    "offset": {"offset": "prior"},
    "clusters": {"cluster": "branch"},
    "imputation": {"missing": "impute", "imputations": 3},
    "firth": {"method": "firth"},
    "penalty": {"penalty": oddsmith.Penalty("ridge", 0.01)},
    "multiclass": {"target": "grade", "multiclass": "softmax"},
    "text": {"text": "comment"},
    "codes": {},
    "indicator": {"missing": "indicator"},
    "scorecard": {},
    "calibration": {},
    "streaming": {"memory": "100kB"},
    "prevalence": {},
    "class_weights": {"class_weight": "balanced"},
    "trials": {"target": "events", "trials": "trials"},
    "selection": {"select": "aic"},
    "one_vs_rest": {"target": "grade", "multiclass": "ovr"},
}
REFUSED = {
    ("offset", "multiclass"): "offset",
    ("imputation", "scorecard"): "is a bin of its own",
    ("imputation", "streaming"): "in memory",
    ("indicator", "scorecard"): "is a bin of its own",
    ("firth", "penalty"): "cannot go with",
    ("firth", "multiclass"): "two classes",
    ("firth", "text"): "cannot go with",
    ("penalty", "scorecard"): "scorecard",
    ("multiclass", "scorecard"): "scorecard",
    ("multiclass", "calibration"): "class",
    ("text", "scorecard"): "scorecard",
    ("text", "streaming"): "in memory",
    ("scorecard", "streaming"): "in memory",
    ("offset", "one_vs_rest"): "offset",
    ("firth", "one_vs_rest"): "two classes",
    ("penalty", "selection"): "cannot go with",
    ("multiclass", "prevalence"): "two classes",
    ("multiclass", "class_weights"): "two classes",
    ("multiclass", "trials"): "count of events",
    ("text", "selection"): "cannot go with",
    ("scorecard", "class_weights"): "scorecard",
    ("scorecard", "one_vs_rest"): "scorecard",
    ("calibration", "one_vs_rest"): "two classes",
    ("streaming", "selection"): "in memory",
    ("prevalence", "one_vs_rest"): "two classes",
    ("class_weights", "one_vs_rest"): "two classes",
    ("trials", "one_vs_rest"): "count of events",
}
PREVALENCE = 0.25
# With no true likelihood there is no AIC, so these select by the lasso.
WITHOUT_AIC = {"survey", "clusters", "class_weights", "one_vs_rest"}
# One pair in so many takes each costly step. Every option still meets each of them several times.
COSTLY_EVERY = 3
_ONE_KEYWORD = [("weights", "survey"), ("imputation", "indicator"), ("multiclass", "one_vs_rest")]
PAIRS = [pair for pair in itertools.combinations(OPTIONS, 2) if pair not in _ONE_KEYWORD]
WORKING = [pair for pair in PAIRS if pair not in REFUSED]


@cache
def table(seed, pair):
    data, rng = loans(900, seed), np.random.default_rng(seed)
    words = np.array(["paid on time", "called twice", "逾期 late again"])[
        rng.binomial(2, 0.4 + 0.2 * data["y"].to_numpy())
    ]
    data = data.with_columns(
        comment=np.char.add(words, [f" w{a} w{b}" for a, b in rng.integers(0, 30, (900, 2))]),
        branch=rng.integers(0, 150, 900),
    )
    if {"imputation", "indicator"} & set(pair):
        data = data.with_columns(age=pl.when(pl.Series(rng.random(900) > 0.15)).then("age"))
    if "codes" in pair:
        data = data.with_columns(age=pl.when(pl.Series(rng.random(900) < 0.1)).then(-999).otherwise("age"))
    return data


def build(pair, data, **changes):
    options = (
        {"target": "y", "features": ["age", "region", "plan"]} | OPTIONS[pair[0]] | OPTIONS[pair[1]] | changes
    )
    if "selection" in pair and WITHOUT_AIC & set(pair):
        options["select"] = "lasso"
    fit = (oddsmith.scorecard if "scorecard" in pair else oddsmith.fit)(data, **options)
    if "prevalence" in pair:
        fit.calibrate(prevalence=PREVALENCE)
    return fit.calibrate("platt") if "calibration" in pair else fit


def probabilities(frame):
    return frame.select(pl.selectors.starts_with("probability")).to_numpy()


def in_sqlite(query, data):
    connection = sqlite3.connect(":memory:")
    data.to_pandas().to_sql("data", connection)
    cursor = connection.execute(query)
    scored = pl.DataFrame(cursor.fetchall(), [column[0] for column in cursor.description], orient="row")
    connection.close()
    return scored


def weights_of(pair, data):
    """Of each row, and its share of events."""
    columns = [OPTIONS[name].get(role) for name in pair for role in ("weights", "trials")]
    weights = np.prod([np.ones(len(data)), *(data[name] for name in filter(None, columns))], axis=0)
    return weights, (data["events"] / data["trials"] if "trials" in pair else data["y"]).to_numpy()


def odds_to_population(pair, data):
    weights, shares = weights_of(pair, data)
    return np.exp(logit(PREVALENCE) - logit(np.average(shares, weights=weights)))


def of_the_population(new, data, pair):
    """With events dropped at random until the rate is the population's."""
    rng, kept = np.random.default_rng(0), odds_to_population(pair, data)
    if "trials" not in pair:
        return new.filter((new["y"].to_numpy() == 0) | (rng.random(len(new)) < kept))
    events = pl.Series(rng.binomial(new["events"], kept))
    return new.with_columns(events=events, trials=new["trials"] - new["events"] + events).filter(
        pl.col("trials") > 0
    )


def check_effects(pair, fit, data):
    """A level's effects are what `predict` gives when every row is moved to it."""
    basic, pro = (
        probabilities(fit.predict(data.with_columns(plan=pl.lit(name)))) for name in ("basic", "pro")
    )
    ratios = fit.odds_ratios().filter(term="plan")
    if "scorecard" in pair:
        with pytest.raises(OddsmithError):
            fit.marginal_effects()
        return
    effects = fit.marginal_effects().filter(term="plan", level="pro")["estimate"].to_numpy()
    assert np.isfinite([*effects, *ratios["odds_ratio"]]).all() and len(effects) == pro.shape[1]
    if {"calibration", "imputation"} & set(pair):  # These score otherwise than by the coefficients alone.
        return
    weights, shares = weights_of(pair, data)
    if "prevalence" in pair:
        weights = weights * (1 + shares * (odds_to_population(pair, data) - 1))
    np.testing.assert_allclose(effects, np.average(pro - basic, axis=0, weights=weights), atol=0.005)
    if pro.shape[1] == 1:
        expected = (logit(pro) - logit(basic)).mean()
        assert np.log(ratios.filter(level="pro")["odds_ratio"].item()) == pytest.approx(expected)


def check_tests(pair, fit):
    for test in (fit.model_test, fit.term_tests):
        if {"penalty", "text"} & set(pair):
            with pytest.raises(OddsmithError, match="penal"):
                test()
        else:
            p_values = test()["p_value"]
            assert p_values.is_between(0, 1).all() and p_values.min() < 0.01


@pytest.mark.parametrize("pair", REFUSED, ids="+".join)
def test_refused(pair, tmp_path):
    table(0, pair).write_parquet(tmp_path / "rows.parquet")
    steps = set()
    with listen(lambda task, *_: steps.add(str(task))), pytest.raises(OddsmithError, match=REFUSED[pair]):
        build(pair, tmp_path / "rows.parquet")
    assert steps <= ({"Reading", "Fitting"} if {"calibration", "prevalence"} & set(pair) else set())


@pytest.mark.parametrize("pair", WORKING, ids="+".join)
def test_works(pair, tmp_path):
    data, new = (table(seed, pair) for seed in (0, 1))
    data.write_parquet(tmp_path / "rows.parquet")
    fit = build(pair, tmp_path / "rows.parquet")

    if "streaming" in pair:
        assert_same_table(
            fit.coefficients(), build(pair, data, memory=None).coefficients(), 1e-9, ["estimate"]
        )
    elif "weights" in pair and not {"imputation", "text"} & set(pair):
        # The safeguards would take the copies for clusters, which have no AIC and make for coarser bins.
        plain = {
            "weights": None,
            "weight_type": None,
            "safeguards": not {"selection", "scorecard"} & set(pair),
        }
        repeated = build(pair, data[np.repeat(np.arange(len(data)), data["count"])], **plain)
        assert_same_table(fit.coefficients(), repeated.coefficients(), 1e-7, ["estimate"])

    check_effects(pair, fit, data)
    check_tests(pair, fit)
    turn = WORKING.index(pair) % COSTLY_EVERY
    if turn != 2:
        validated = fit.validate(**{} if "streaming" in pair else {"folds": 3, "repeats": 1})
        fresh = fit.evaluate(new, sampled_alike="prevalence" in pair)
        losses = [result.estimates["log_loss"].value for result in (validated, fresh)]
        assert losses[0] == pytest.approx(losses[1], abs=0.08)
    if turn == 0:
        fit.report(tmp_path / "report.html", language="zh" if len(pair[0]) % 2 else "en")
        assert "region" in (tmp_path / "report.html").read_text(encoding="utf-8")

    fit.save(tmp_path / "model.json")
    model, predicted = oddsmith.load(tmp_path / "model.json"), fit.predict(new)
    assert model.predict(new).equals(predicted)
    assert model.coefficients().equals(fit.coefficients())
    assert "region" in str(model.summary())

    sums = (
        model.explain(new)
        .group_by(pl.exclude("term", "contribution"), maintain_order=True)
        .agg(pl.sum("contribution"))
    )
    np.testing.assert_allclose(sums["contribution"], logit(probabilities(predicted)).ravel(), atol=1e-10)
    if "text" in pair:
        with pytest.raises(OddsmithError, match="comment"):
            model.export("sql")
    else:
        np.testing.assert_allclose(
            probabilities(in_sqlite(model.export("sql"), new)), probabilities(predicted), atol=1e-9
        )
    if "prevalence" in pair:
        new = of_the_population(new, data, pair)
    assert not model.monitor(new).alarm
    assert model.monitor(new.with_columns(pl.col("age") + 25)).alarm
