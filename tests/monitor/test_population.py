import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import logit

import oddsmith
from tests.monitor.books import book, codes, finding, row_of
from tests.support import HARD_CASES, hard_cases

CASES = {case["id"]: case for case in hard_cases("drift")}


def case_frames(name):
    return [pl.read_csv(HARD_CASES / CASES[name]["files"][side]) for side in ("reference", "current")]


def with_outcome(frame):
    return frame.with_columns(y=pl.int_range(pl.len()) % 2)


def test_a_new_level_gives_a_finite_psi_both_names_and_the_smoothing_rule():
    reference, current = case_frames("psi-empty-bin")
    result = oddsmith.fit(with_outcome(reference), "y").monitor(current)
    row = row_of(result, "source")
    assert result.alarm
    assert 0.25 < row["psi"] < np.inf
    assert (row["new_levels"], row["vanished_levels"]) == (["app"], ["broker"])
    messages = " ".join(finding.message for finding in result.findings)
    assert all(word in messages for word in ("broker", "app", "half a row"))


@pytest.mark.parametrize("form", ["repeated", "fitted weights", "batch weights"])
def test_a_negligible_shift_in_a_large_sample_is_no_alarm(form):
    reference, current = case_frames("drift-large-sample")

    def repeated(frame):
        return pl.DataFrame({"score": np.repeat(frame["score"], frame["count"])})

    if form == "fitted weights":
        halves = pl.concat(reference.with_columns(pl.col("count") // 2, y=y) for y in (0, 1))
        result = oddsmith.fit(halves, "y", weights="count", weight_type="frequency").monitor(current)
    else:
        fit = oddsmith.fit(with_outcome(repeated(reference)), "y")
        result = (
            fit.monitor(repeated(current)) if form == "repeated" else fit.monitor(current, weights="count")
        )
    row, expected = row_of(result, "score"), CASES["drift-large-sample"]["expected"]["values"]
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6)
    assert row["p_value"] < 1e-30
    assert result.status == "stable"


def test_the_statistics_agree_with_their_textbook_forms(model, training):
    batch = book(1500, 1, debt=0.3)
    result = model.monitor(batch.drop("y"))
    deciles = [-99, *np.quantile(training["debt"], np.arange(1, 10) / 10), 99]
    before, now = (np.histogram(frame["debt"], deciles)[0] / len(frame) for frame in (training, batch))
    assert row_of(result, "debt")["psi"] == pytest.approx((now - before) @ np.log(now / before), abs=2e-3)
    exact = stats.ks_2samp(training["debt"], batch["debt"]).statistic
    assert exact - 0.01 <= row_of(result, "debt")["ks"] <= exact + 1e-12
    counts = [frame["plan"].value_counts().sort("plan")["count"] for frame in (training, batch)]
    assert row_of(result, "plan")["chi_square"] == pytest.approx(stats.chi2_contingency(counts).statistic)


def test_columns_are_ranked_by_their_part_of_the_change_in_log_odds(model, training):
    batch = book(3000, 1, debt=0.4, age=1.0).with_columns(pl.col("noise") + 3)
    result = model.monitor(batch.drop("y"))
    assert result.columns["column"].to_list() == ["debt", "age", "noise", "plan"]
    assert result.columns["status"].to_list() == ["warning", "alarm", "alarm", "stable"]
    before, now = (
        logit(model.predict(frame)["probability"].to_numpy()).mean() for frame in (training, batch)
    )
    assert result.columns["log_odds_change"].sum() == pytest.approx(now - before)
    assert result.score["log_odds_change"].item() == pytest.approx(now - before)


def test_a_real_shift_outranks_chance_in_stronger_columns(model):
    result = model.monitor(book(1000, 1).drop("y").with_columns(pl.col("noise") + 0.75))
    assert result.alarm
    assert result.columns["column"][0] == "noise"


def test_the_textbook_rules_fire_on_clean_batches_and_ours_does_not(model, training):
    batches = [book(100, seed).drop("y") for seed in range(1, 101)]
    results = [model.monitor(batch) for batch in batches]
    by_ks = [
        min(
            stats.ks_2samp(training[name], batch[name], method="asymp").pvalue
            for name in ("noise", "age", "debt")
        )
        for batch in batches
    ]
    assert sum(p < 0.05 for p in by_ks) > 5
    assert sum(result.columns["psi"].max() > 0.1 for result in results) > 50
    assert sum(result.status != "stable" for result in results) <= 2


def test_a_small_baseline_is_a_sample_too():
    batch = book(20_000, 0).drop("y")
    results = [oddsmith.fit(book(60, seed), "y").monitor(batch) for seed in range(1, 31)]
    assert sum(result.alarm for result in results) <= 1


def test_an_empty_batch_is_an_error_so_that_a_broken_feed_is_noticed(model):
    with pytest.raises(oddsmith.OddsmithError, match="no rows"):
        model.monitor(book(0, 1))


@pytest.mark.parametrize("rows", [1, 49])
def test_a_small_batch_is_called_that(model, rows):
    result = model.monitor(book(rows, 1, debt=3))
    assert (result.status, result.alarm) == ("too_small", False)
    assert "too small to judge" in finding(result, "batch_too_small").message
    assert "too small to judge" in str(result)


def test_missing_values_are_a_result(model):
    batch = book(1000, 1).drop("y").with_columns(pl.when(pl.int_range(1000) >= 300).then("age"), plan=None)
    result = model.monitor(batch)
    assert [row_of(result, name)["missing_batch"] for name in ("age", "plan", "debt")] == [0.3, 1, 0]
    assert set(result.columns.filter("alarm")["column"]) == {"age", "plan"}
    assert "missing_rate_changed" in codes(result)


def test_words_and_infinities_among_numbers_are_a_result(model, tmp_path):
    batch = book(1000, 1).drop("y")
    texts = batch["debt"].cast(pl.String).scatter(range(200), "n.k.").scatter(range(200, 300), "")
    ages = batch["age"].clone().scatter([0, 1, 2], [np.inf, -np.inf, 1e308])
    batch.with_columns(texts, ages).write_csv(tmp_path / "new.csv")
    result = model.monitor(tmp_path / "new.csv")
    debt = row_of(result, "debt")
    assert (debt["unusable_batch"], debt["missing_batch"], debt["alarm"]) == (0.2, 0.1, True)
    assert row_of(result, "age")["unusable_batch"] == 0.003
    assert np.isfinite(result.score["log_odds_change"].item())


def test_a_number_outside_its_transform_is_a_result(training):
    fit = oddsmith.fit(training.with_columns(pl.col("debt").exp()), formula="y ~ log(debt) * plan + age")
    batch = book(1000, 1)
    result = fit.monitor(batch)
    assert row_of(result, "debt")["unusable_batch"] == (batch["debt"] <= 0).mean()


def test_a_column_that_has_become_identifiers_names_only_its_commonest_values(model):
    names = pl.Series("plan", ["app"] * 500 + [f"id{number}" for number in range(4500)])
    row = row_of(model.monitor(book(5000, 1).with_columns(names)), "plan")
    assert (row["new_levels"][0], row["unusable_batch"], row["alarm"]) == ("app", 1, True)
    assert len(row["new_levels"]) <= 50


def test_many_levels_are_not_taken_for_drift():
    def branches(rows, seed):
        return book(rows, seed).with_columns(
            plan=np.random.default_rng(seed).integers(300, size=rows).astype(str)
        )

    fit = oddsmith.fit(branches(6000, 0), "y", categorical="plan", penalty=oddsmith.Penalty("ridge", 0.1))
    assert row_of(fit.monitor(branches(1000, 1).drop("y")), "plan")["psi"] < 0.1
    crowded = (
        branches(200, 1)
        .drop("y")
        .with_columns(pl.when(pl.col("age") > 0).then("plan").otherwise(pl.lit("7")))
    )
    assert row_of(fit.monitor(crowded), "plan")["alarm"]


def test_an_absent_column_is_bad_input(model):
    with pytest.raises(oddsmith.OddsmithError, match='no column "debt"'):
        model.monitor(book(100, 1).drop("debt"))


def test_a_file_in_pieces_gives_the_same_result(model, tmp_path):
    batch = book(6000, 1, debt=0.7).with_columns(month=pl.int_range(6000) % 3).sort("plan")
    batch.with_columns(pl.col("plan").replace("pro", "new")).write_csv(path := tmp_path / "new.csv")
    whole, pieces = (model.monitor(path, by="month", memory=memory) for memory in (None, "100kB"))
    for name in ("columns", "score", "metrics", "events", "coefficients", "periods"):
        assert_frame_equal(getattr(pieces, name), getattr(whole, name))


def test_flags_and_dates_may_hold_strays_too(training):
    def typed(frame):
        day = (pl.col("age") * 100 + 20_000).cast(pl.Int32).cast(pl.Date)
        return frame.select("y", day=day, flag=pl.col("debt") > 0)

    fit, batch = oddsmith.fit(typed(training), "y", features=["day", "flag"]), typed(book(1000, 1))
    assert fit.monitor(batch).status == "stable"
    spoilt = batch.with_columns(
        batch[name].cast(pl.String).scatter(range(100), "later") for name in ("day", "flag")
    )
    assert fit.monitor(spoilt).columns["unusable_batch"].to_list() == [0.1, 0.1]


def test_a_model_without_predictors_is_judged_on_its_outcomes(training, tmp_path):
    fit = oddsmith.fit(training, formula="y ~ 1")
    assert fit.monitor(book(1000, 1).to_pandas()).status == "stable"
    result = fit.monitor(book(1000, 1, intercept=0))
    result.report(tmp_path / "report.html")
    assert (result.alarm, len(result.columns)) == (True, 0)
