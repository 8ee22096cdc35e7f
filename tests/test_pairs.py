"""Every pair of options goes through the whole product correctly, or is refused at once with the reason."""

import sqlite3
import zlib

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.progress import listen
from tests.pairs import (
    CARDS,
    FURTHER,
    GROUPED,
    IMPUTED,
    LEAST_PRO,
    OUT_OF_TIME,
    PENALISED,
    PREVALENCE,
    REFUSED,
    RIDGE,
    SAMPLED_SHARE,
    SELECTED,
    SEVERAL_CLASSES,
    WORKING,
    build,
    has,
    table,
    weights_of,
)
from tests.synthetic import assert_same_table

# A report's charts cost three times all the other checks together, so only some pairs get one.
REPORTS_FOR_EACH_OPTION = 3


def scores(frame):
    return frame.select(
        "odds_ratio" if "odds_ratio" in frame else pl.selectors.starts_with("probability")
    ).to_numpy()


def in_sqlite(query, data):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE data ({', '.join(data.columns)})")
    connection.executemany(f"INSERT INTO data VALUES ({', '.join('?' * data.width)})", data.rows())
    cursor = connection.execute(query)
    scored = pl.DataFrame(cursor.fetchall(), [column[0] for column in cursor.description], orient="row")
    connection.close()
    return scored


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


def with_nulls(data):
    return data.with_columns(pl.col("age").replace(1, None), pl.col("region").replace("?", None))


def fitted_rows(pair, data):
    if "missing_values" not in pair or has(pair, *IMPUTED, *CARDS, "indicator"):
        return data
    return data.filter(pl.col("age").ne_missing(1), pl.col("region") != "?")


def check_twins(pair, fit, data):
    """Many options have another way of saying the same."""
    ours = fit.coefficients()

    def check(rows, rel=1e-9, **changes):
        theirs = build(pair, rows, **changes).coefficients()
        assert_same_table(ours, theirs, rel, ["estimate"])
        np.testing.assert_allclose(ours["std_error"], theirs["std_error"], rtol=1e-6)

    if "streaming" in pair:
        check(data, 1e-7 if has(pair, "bounds") else 1e-9, memory=None)
    if "weights" in pair and not has(pair, *IMPUTED, "text"):
        # The safeguards would take the copies for clusters.
        safeguards = has(pair, "codes", "structural_gaps", "identifier")
        copies = data[np.repeat(np.arange(len(data)), data["count"])]
        repeated = build(pair, copies, weights=None, weight_type=None, safeguards=safeguards).coefficients()
        assert_same_table(ours, repeated, 1e-7, ["estimate"])
        if not has(pair, "codes", "structural_gaps", "trials"):  # Only a safeguard allows for dispersion.
            np.testing.assert_allclose(ours["std_error"], repeated["std_error"], rtol=1e-6)
    if "missing_values" in pair:
        check(with_nulls(data), missing_values=None, memory=None)
    if "identifier" in pair and not has(pair, *GROUPED, "strata", "fpc", "clusters", "no_safeguards"):
        check(data.drop("customer_id"), cluster="branch")
    if "no_safeguards" in pair and not has(pair, "codes", "structural_gaps"):
        check(data.drop("customer_id"), safeguards=True)
    if "out_of_time" in pair:
        check(data.filter(pl.col("opened") < OUT_OF_TIME), date=None, out_of_time=None)
    if "fpc" in pair and not has(pair, *IMPUTED, *PENALISED, *SELECTED):
        unbounded = build(pair, data.with_columns(sampled=0.0)).coefficients()["std_error"]
        np.testing.assert_allclose(ours["std_error"], unbounded * np.sqrt(1 - SAMPLED_SHARE), rtol=1e-6)
    if "auxiliary" in pair and not has(pair, *PENALISED, "indicator", "structural_gaps"):
        # The gaps are 15% of the ages, and the auxiliary column all but fills them.
        assert ours.filter(pl.col("level").is_null(), term="age")["missing_information"].max() < 0.08


def design_column(data, term, level):
    if term == "(Intercept)":
        return np.ones(len(data))
    return (data[term] if level is None else data[term] == level).cast(pl.Float64).to_numpy()


def check_optimum(pair, fit, data):
    """Where the objective is simple to write down, its gradient is zero, or points out of bounds."""
    others = (
        *IMPUTED,
        *CARDS,
        *SEVERAL_CLASSES,
        *GROUPED,
        "firth",
        "text",
        "indicator",
        "codes",
        "structural_gaps",
    )
    if has(pair, *others):
        return
    data = fitted_rows(pair, data)
    rows = fit.coefficients().select("term", "level", "estimate").rows()
    columns = np.array([design_column(data, term, level) for term, level, _ in rows])
    estimates = np.array([estimate for *_, estimate in rows])
    weights, shares = weights_of(pair, data)
    weights = weights / weights.sum()
    spreads = np.average((columns - (columns @ weights)[:, None]) ** 2, axis=1, weights=weights)
    of_events, of_others = weights * shares, weights * (1 - shares)
    if "class_weights" in pair:
        of_events, of_others = of_events / of_events.sum() / 2, of_others / of_others.sum() / 2
    risks = expit(estimates @ columns + (data["prior"].to_numpy() if "offset" in pair else 0))
    gradient = columns @ (of_others * risks - of_events * (1 - risks))
    factors = {"age": 0, "region": 3, "west": 0.5} if "penalty_factors" in pair else {}
    factors |= {"noise": 0} if "keep" in pair else {}
    for place, (term, level, estimate) in enumerate(rows):
        if has(pair, *PENALISED):
            gradient[place] += RIDGE * factors.get(level, factors.get(term, 1)) * spreads[place] * estimate
        if "bounds" in pair and level == "pro":
            assert gradient[place] > 0
            gradient[place] = 0
    np.testing.assert_allclose(gradient, 0, atol=1e-6)


def check_terms(pair, fit):
    coefficients = fit.coefficients()
    terms = set(coefficients["term"])
    assert ("noise" in terms) == ("keep" in pair)
    assert terms >= {"age", "plan"} and "stated_age" not in terms
    if "no_intercept" in pair:
        assert "(Intercept)" not in terms and len(coefficients.filter(term="region", level="east")) == 1
    if "bounds" in pair:
        held = coefficients.filter(term="plan", level="pro").row(0, named=True)
        assert held["estimate"] == pytest.approx(LEAST_PRO) and held["p_value"] is None
    if "codes" in pair and not has(pair, *CARDS):
        assert ("-999" in coefficients["level"]) == ("no_safeguards" not in pair)


def check_effects(pair, fit, data):
    """A level's effects are what `predict` gives when every row is moved to it."""
    ratios = fit.odds_ratios().filter(term="plan")
    if has(pair, *CARDS, "matched"):
        with pytest.raises(OddsmithError):
            fit.marginal_effects()
        return
    data = fitted_rows(pair, data)
    basic, pro = (scores(fit.predict(data.with_columns(plan=pl.lit(name)))) for name in ("basic", "pro"))
    effects = fit.marginal_effects().filter(term="plan", level="pro")["estimate"].to_numpy()
    assert np.isfinite([*effects, *ratios["odds_ratio"]]).all() and len(effects) == pro.shape[1]
    if has(pair, "calibration", *IMPUTED):  # These score otherwise than by the coefficients alone.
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
        if has(pair, *PENALISED):
            with pytest.raises(OddsmithError, match="penal"):
                test()
        else:
            p_values = test()["p_value"]
            assert p_values.is_between(0, 1).all() and p_values.min() < 0.01


def quick_validation(pair, fit):
    return fit.validate(**{} if "streaming" in pair else {"folds": 3, "repeats": 1})


def check_validation(pair, fit, new):
    validated = quick_validation(pair, fit)
    fresh = fit.evaluate(new, sampled_alike="prevalence" in pair)
    losses = [result.estimates["log_loss"].value for result in (validated, fresh)]
    # A matched loss is of a whole set, and has a standard error of about 0.08 here.
    assert losses[0] == pytest.approx(losses[1], abs=0.2 if "matched" in pair else 0.08)


def check_saved_model(pair, fit, new, path):
    fit.save(path)
    model, predicted = oddsmith.load(path), fit.predict(new)
    assert model.predict(new).equals(predicted)
    assert model.coefficients().equals(fit.coefficients())
    assert "plan" in str(model.summary())
    if "missing_values" in pair:
        np.testing.assert_array_equal(scores(model.predict(with_nulls(new))), scores(predicted))

    by_row = model.explain(new).group_by(pl.exclude("term", "contribution"), maintain_order=True)
    sums = by_row.agg(pl.sum("contribution"))["contribution"].to_numpy()
    if "ordinal" in pair:
        assert np.ptp(sums + logit(scores(predicted)[:, 0])) < 1e-9
    else:
        np.testing.assert_allclose(
            sums, (np.log if "matched" in pair else logit)(scores(predicted)).ravel(), atol=1e-10
        )
    if "text" in pair:
        with pytest.raises(OddsmithError, match="comment"):
            model.export("sql")
    else:
        inputs = new.select("age", "region", "plan", "noise", "prior", "ward")
        np.testing.assert_allclose(
            scores(in_sqlite(model.export("sql"), inputs)), scores(predicted), atol=1e-9
        )
    return model


def cases(pairs):
    return [
        pytest.param(pair, id="+".join(pair), marks=[pytest.mark.slow] if has(pair, *FURTHER) else [])
        for pair in pairs
    ]


@pytest.mark.parametrize("pair", cases(REFUSED))
def test_refused(pair, tmp_path):
    table(0, pair).write_parquet(tmp_path / "rows.parquet")
    steps = set()
    with listen(lambda task, *_: steps.add(str(task))), pytest.raises(OddsmithError, match=REFUSED[pair]):
        build(pair, tmp_path / "rows.parquet")
    if not has(pair, "calibration", "prevalence", "structural_gaps", "no_intercept"):
        assert not steps


@pytest.mark.thorough
@pytest.mark.parametrize("pair", cases(WORKING))
def test_works(pair, tmp_path):
    data, new = table(0, pair), table(1, pair).drop("stated_age")
    data.write_parquet(tmp_path / "rows.parquet")
    fit = build(pair, tmp_path / "rows.parquet")
    check_terms(pair, fit)
    check_twins(pair, fit, data)
    check_optimum(pair, fit, data)
    check_effects(pair, fit, data)
    check_tests(pair, fit)
    if WORKING.index(pair) % 3:
        check_validation(pair, fit, new)
    model = check_saved_model(pair, fit, new, tmp_path / "model.json")
    if "prevalence" in pair:
        new = of_the_population(new, data, pair)
    assert not model.monitor(new).alarm
    assert model.monitor(new.with_columns(pl.col("age") + 25)).alarm


def reported_pairs():
    chosen = [pair for pair in WORKING if not has(pair, *FURTHER)][::3]
    for pair in sorted(WORKING, key=lambda pair: zlib.crc32(repr(pair).encode())):
        fewest = min(sum(option in other for other in chosen) for option in pair)
        if fewest < REPORTS_FOR_EACH_OPTION and pair not in chosen:
            chosen.append(pair)
    return chosen


@pytest.mark.slow
@pytest.mark.parametrize("pair", reported_pairs(), ids="+".join)
def test_report(pair, tmp_path):
    table(0, pair).write_parquet(tmp_path / "rows.parquet")
    fit = build(pair, tmp_path / "rows.parquet")
    language = "zh" if len(pair[0]) % 2 else "en"
    quick_validation(pair, fit)
    fit.report(tmp_path / "report.html", language=language)
    assert "plan" in (tmp_path / "report.html").read_text(encoding="utf-8")
