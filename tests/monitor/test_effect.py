"""Changes that the PSI of deciles misses: other units, codes, and few rows that move far."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import oddsmith
from tests.monitor.books import book, codes, finding, row_of
from tests.support import DATA

TRAINING, CENTS = (
    pl.read_csv(DATA / "traps" / f"drift-unit-change.{side}.csv") for side in ("train", "batch")
)
BUILDERS = pytest.mark.parametrize("build", [oddsmith.fit, oddsmith.scorecard])


def bureau(rows, seed, share=0.08):
    """The code -999 is for no record, and is safer than a low score."""
    rng = np.random.default_rng(seed)
    score, has_code = rng.normal(600, 70, rows).round(), rng.random(rows) < share
    log_odds = np.where(has_code, -2.5, (520 - score) / 60)
    return pl.DataFrame({"score": np.where(has_code, -999, score), "y": rng.random(rows) < expit(log_odds)})


def card_with_code(training):
    return oddsmith.scorecard(training, "y", binning={"specials": {"score": [-999]}})


def as_format_1(fit, path, columns=None):
    """The model with only what format 1 kept of a baseline."""
    fit.save(path)
    content = json.loads(path.read_text())
    baseline = content["baseline"]
    baseline["columns"] |= columns or {}
    for part in (baseline, *baseline["columns"].values()):
        for key in ("effect", "outside", "in_population"):
            part.pop(key, None)
    path.write_text(json.dumps(content))
    return oddsmith.load(path)


@BUILDERS
def test_a_mostly_zero_amount_in_cents_is_the_alarm(build):
    result = build(TRAINING, "y").monitor(CENTS)
    assert result.columns.filter("alarm")["column"].to_list() == ["arrears"]
    assert row_of(result, "arrears")["out_of_range_batch"] == (CENTS["arrears"] > 1.25 * 1278).mean()
    assert "Alarm. arrears is far outside its training range, 0 to 1278" in str(result)


@BUILDERS
@pytest.mark.parametrize("factor", [0, 0.001, 0.1, -1, 12, 1000])
def test_so_is_any_other_change_of_units(build, factor):
    fit, clean = build(TRAINING, "y"), CENTS.with_columns(pl.col("arrears") / 100)
    assert fit.monitor(clean).status == "stable"
    result = fit.monitor(clean.with_columns(pl.col("arrears") * factor))
    assert result.columns.filter("alarm")["column"].to_list() == ["arrears"]


def test_the_shift_is_how_far_a_change_of_units_moves_the_rows(training):
    fit = oddsmith.fit(training, "y")
    slope = fit.coefficients().filter(term="debt")["estimate"].item()
    result = fit.monitor(training.with_columns(pl.col("debt") * 1.3 + 0.1))
    moves = slope * (0.3 * training["debt"].to_numpy() + 0.1)
    assert row_of(result, "debt")["log_odds_shift"] == pytest.approx(np.sqrt(np.mean(moves**2)))


def test_a_small_shift_in_a_strong_column_is_an_alarm_and_in_a_weak_one_is_not():
    fit = oddsmith.fit(book(8000, 0, slope=2.5), "y")
    result = fit.monitor(book(8000, 1, debt=0.25, age=0.25).drop("y"))
    assert result.columns["psi"].max() < 0.1
    assert [row_of(result, name)["status"] for name in ("debt", "age")] == ["alarm", "stable"]
    assert finding(result, "log_odds_moved").columns == ["debt"]


def test_one_wild_row_does_not_make_a_slight_shift_an_alarm(model):
    batch = book(20_000, 1, debt=0.12).drop("y")
    result = model.monitor(batch.with_columns(batch["debt"].clone().scatter(0, 1e7)))
    assert row_of(result, "debt")["p_value"] < 0.01
    assert not result.alarm


@BUILDERS
@pytest.mark.parametrize(
    ("code", "told_by"), [(-999, "new_codes"), (9999, "new_codes"), (-4321, "out_of_range")]
)
def test_a_new_code_is_the_alarm(build, training, code, told_by):
    batch = book(1000, 1).with_columns(age=pl.when(pl.int_range(1000) < 30).then(code).otherwise("age"))
    result = build(training, "y").monitor(batch)
    assert result.columns.filter("alarm")["column"].to_list() == ["age"]
    assert row_of(result, "age")["out_of_range_batch"] == 0.03
    assert (result.findings[0].code, result.findings[0].columns) == (told_by, ["age"])
    assert ("never saw, in 3.00% of the rows" in str(result)) == (told_by == "new_codes")


def test_a_new_code_in_one_row_warns_even_outside_a_transform():
    fit = oddsmith.fit(bureau(2000, 0, share=0), formula="y ~ log(score)")
    batch = bureau(1000, 1, share=0)
    result = fit.monitor(batch.with_columns(batch["score"].clone().scatter(0, -999)))
    assert (result.status, finding(result, "new_codes").values) == (
        "warning",
        {"codes": ["-999"], "share": 0.001},
    )
    assert "unusable_values" not in codes(result)


@pytest.mark.parametrize("formula", ["y ~ score", "y ~ log(score)", "y ~ spline(score, 3)"])
def test_a_code_that_the_fit_found_has_a_bin_of_its_own(formula):
    training, batch = bureau(4000, 0, share=0.03), bureau(3000, 1, share=0.03)
    fit = oddsmith.fit(training, formula=formula)
    assert fit.monitor(batch).status == "stable"
    result = fit.monitor(batch.with_columns(pl.col("score").replace(-999, 400)))
    assert result.alarm
    before = (training["score"] == -999).mean()
    assert finding(result, "code_rate_changed").values == {"code": "-999", "before": before, "now": 0}


@pytest.mark.parametrize("missing", ["auto", "indicator"])
def test_blanks_that_tell_of_the_outcome_are_watched_as_they_are_scored(missing):
    def applicants(seed, share):
        is_blank = np.random.default_rng(seed + 50).random(4000) < share
        frame = book(4000, seed, intercept=np.where(is_blank, 1.0, -2.0))
        return frame.with_columns(pl.when(pl.Series(~is_blank)).then(pl.col("age", "plan")))

    fit, batch = oddsmith.fit(applicants(0, 0.2), "y", missing=missing), applicants(1, 0.2)
    result = fit.monitor(batch)
    assert result.status == "stable"
    assert (result.coefficients is None) == (missing == "auto")
    assert result.events["expected"].item() == pytest.approx(fit.predict(batch)["probability"].sum())
    assert row_of(result, "plan")["missing_batch"] == batch["plan"].is_null().mean()
    more_blanks = fit.monitor(applicants(2, 0.5))
    assert more_blanks.alarm
    assert not more_blanks.events["alarm"].item()


def test_a_scorecard_is_watched_on_its_own_bins():
    training, batch = bureau(4000, 0), bureau(3000, 1, share=0.12)
    card = card_with_code(training)
    edges = [-1000, 0, *card.points().filter(kind="range")["high"].drop_nulls(), 9999]
    before, now = (np.histogram(frame["score"], edges)[0] / len(frame) for frame in (training, batch))
    result = card.monitor(batch)
    assert row_of(result, "score")["psi"] == pytest.approx((now - before) @ np.log(now / before))
    change = card.predict(batch)["score"].mean() - card.predict(training)["score"].mean()
    assert row_of(result, "score")["points_change"] == pytest.approx(change, abs=0.2)
    assert finding(result, "code_rate_changed").values["code"] == "-999"


def test_levels_that_a_scorecard_groups_are_one_bin(training):
    card = oddsmith.scorecard(training, "y", binning={"groups": {"plan": [["basic", "plus"]]}})
    result = card.monitor(training.with_columns(pl.col("plan").replace("plus", "basic")))
    assert row_of(result, "plan")["psi"] == pytest.approx(0)
    assert row_of(result, "plan")["vanished_levels"] == ["plus"]


@pytest.mark.parametrize(("share", "recoded"), [(0.08, 0), (0.02, 0), (0.02, 600)])
def test_a_code_that_arrives_as_another_value_is_the_alarm(share, recoded):
    card, batch = card_with_code(bureau(4000, 0, share)), bureau(3000, 1, share)
    assert card.monitor(batch).status == "stable"
    assert card.monitor(batch.with_columns(pl.col("score").replace(-999, recoded)).drop("y")).alarm


def test_a_baseline_of_format_1_still_sees_other_units(tmp_path):
    model = as_format_1(oddsmith.fit(TRAINING, "y"), tmp_path / "model.json")
    assert model.monitor(TRAINING).status == "stable"
    row = row_of(model.monitor(CENTS), "arrears")
    assert (row["alarm"], row["log_odds_shift"]) == (True, row["log_odds_change"])


def test_a_scorecard_of_format_1_is_watched_on_its_own_bins_too(tmp_path):
    training, batch = bureau(4000, 0), bureau(3000, 1, share=0.0)
    card, halves = card_with_code(training), np.histogram(training["score"], [-1000, 600, 9999])[0].tolist()
    old = as_format_1(card, tmp_path / "model.json", {"score": {"cuts": [600], "counts": [*halves, 0, 0]}})
    assert old.monitor(batch).columns["psi"].item() == pytest.approx(
        card.monitor(batch).columns["psi"].item()
    )


def test_a_baseline_of_format_1_says_that_it_ignores_a_population(training, tmp_path):
    fit = oddsmith.fit(training, "y")
    fit.calibrate(prevalence=0.05)
    assert "baseline_of_sample" not in codes(fit.monitor(training))
    assert "baseline_of_sample" in codes(as_format_1(fit, tmp_path / "model.json").monitor(training))
