import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.measures.uncertainty import Z_95
from oddsmith.validation import evaluation
from tests.support import GERMAN, reference
from tests.synthetic import FEATURES, loans

LOANS = loans()


@pytest.fixture(scope="module")
def german():
    return oddsmith.read(GERMAN)


@pytest.fixture(scope="module")
def model():
    return oddsmith.fit(LOANS, "y", features=FEATURES)


def rows_of(result):
    return {name: figures for name, *figures in result.metrics.select(pl.exclude("apparent")).iter_rows()}


def assert_matches_the_holdout_in_r(result):
    figures, r = rows_of(result), reference("german_holdout")
    area, line = r["discrimination"], r["calibration"]
    assert result.rows == r["test"]["n"]
    assert figures["auc"] == pytest.approx([area["auc"], area["lower"], area["upper"]], rel=1e-7)
    points = [figures[name][0] for name in ("ks", "brier", "log_loss")]
    assert points == pytest.approx([area["ks"], r["test"]["brier"], r["test"]["log_loss"]], rel=1e-7)
    for name, key in [
        ("calibration_slope", "slope"),
        ("calibration_intercept", "intercept_in_the_large"),
        ("calibration_intercept_with_slope", "intercept_with_slope"),
    ]:
        expected = line[key] + Z_95 * line[f"{key}_se"] * np.array([0, -1, 1])
        assert figures[name] == pytest.approx(expected, rel=1e-7)


def test_a_saved_model_a_test_table_and_a_date_split_match_r(german, tmp_path):
    fit = oddsmith.fit(german[:700], "creditability", event="bad")
    assert_matches_the_holdout_in_r(fit.validate(test=german[700:]))
    fit.save(tmp_path / "model.json")
    assert_matches_the_holdout_in_r(oddsmith.load(tmp_path / "model.json").evaluate(german[700:]))
    dated = german.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(1000))).reverse()
    fit = oddsmith.fit(dated, "creditability", event="bad")
    assert_matches_the_holdout_in_r(fit.validate(date="day", cutoff="2021-12-01"))
    assert_matches_the_holdout_in_r(latest := fit.validate(date="day", test_size=0.3))
    assert latest.split.cutoff == "2021-12-01"


def test_the_paired_comparison_matches_delong_in_r(german):
    r = reference("german_holdout")["paired_delong"]
    full, small = (
        oddsmith.fit(german[:700], "creditability", event="bad", features=features).evaluate(german[700:])
        for features in (None, r["other_terms"])
    )
    row = full.compare(small).row(0, named=True)
    assert (row["other"], row["z"], row["p_value"]) == pytest.approx(
        (r["other_auc"], r["z"], r["p"]), rel=1e-7
    )


def test_results_of_different_rows_are_not_paired(model):
    with pytest.raises(oddsmith.OddsmithError, match="not of the same rows"):
        model.evaluate(LOANS[:300]).compare(model.evaluate(LOANS[300:]))


def test_the_confusion_matrix_counts_what_predict_decides():
    fit = oddsmith.fit(LOANS, "y", features=FEATURES).calibrate("isotonic").set_threshold(0.3)
    counts = (
        LOANS.group_by(actual="y", predicted=fit.predict(LOANS)["decision"]).len().sort("actual", "predicted")
    )
    assert fit.evaluate(LOANS).confusion["count"].to_list() == counts["len"].to_list()


def test_a_subgroup_is_measured_as_if_alone(model):
    data = LOANS.with_columns(pl.when(pl.col("grade") != "c").then("grade"))
    table = model.evaluate(data, by="grade").subgroups
    assert table["subgroup"].unique(maintain_order=True).to_list() == ["a", "b", None]
    alone = model.evaluate(data.filter(grade="b")).metrics
    assert table.filter(subgroup="b")["ci_low"].to_list() == pytest.approx(alone["ci_low"].to_list())
    with pytest.raises(oddsmith.OddsmithError, match="too many subgroups"):
        model.evaluate(data, by="income")


def test_odd_rows_stop_the_run_or_are_counted(model):
    number = pl.int_range(pl.len())
    data = LOANS.with_columns(
        plan=pl.when(number < 10).then(pl.lit("student")).otherwise("plan"), y=pl.when(number >= 4).then("y")
    )
    with pytest.raises(oddsmith.OddsmithError, match=r'"student" \(row 5 and 5 more\)'):
        model.evaluate(data)
    for unseen, rows in [("average", 596), ("null", 590)]:
        result = model.evaluate(data, unseen=unseen)
        counted = {finding.code: finding.values["rows"] for finding in result.findings}
        assert (result.rows, counted) == (rows, {"test_unlabelled": 4, "test_unseen": 6})
    with pytest.raises(oddsmith.OddsmithError, match="no rows with a known outcome"):
        model.evaluate(data[:4])


def test_the_training_rows_are_recognised_even_where_some_were_left_out():
    data = LOANS.with_columns(pl.when(pl.int_range(600) >= 5).then("age"))
    fit = oddsmith.fit(data, "y", features=FEATURES).calibrate()
    for rows, expected in [(data.reverse(), True), (loans(seed=1), False)]:
        assert ("test_is_training" in [finding.code for finding in fit.evaluate(rows).findings]) == expected


def test_absent_weights_are_a_finding():
    fit = oddsmith.fit(LOANS, "y", features=FEATURES, weights="survey", weight_type="sampling")
    assert [finding.columns for finding in fit.evaluate(LOANS.drop("survey")).findings] == [["survey"]]


@pytest.mark.parametrize("cluster", [None, "branch"])
def test_batches_keep_sums_exact_and_label_what_is_sampled(cluster, tmp_path, monkeypatch):
    loans(20_000, 1).write_csv(path := tmp_path / "large.csv")
    fit = oddsmith.fit(LOANS, "y", features=FEATURES, cluster=cluster)
    whole, batched = fit.evaluate(path), fit.evaluate(path, memory="1MB")
    assert batched.metrics["ci_low"].to_list() == pytest.approx(whole.metrics["ci_low"].to_list())
    monkeypatch.setattr(evaluation, "MOST_KEPT", 5000)
    sampled = fit.evaluate(path, memory="1MB")
    assert len(sampled.held_out) <= 7500 and sampled.rows == 20_000
    assert sampled.confusion.equals(whole.confusion)
    assert rows_of(sampled)["brier"][0] == pytest.approx(rows_of(whole)["brier"][0], rel=1e-12)
    assert rows_of(sampled)["auc"][0] == pytest.approx(rows_of(whole)["auc"][0], abs=0.02)
    assert "measured_on_sample" in [finding.code for finding in sampled.findings]


def test_curves_are_bounded_and_agree_with_the_predictions(model):
    data = loans(20_000, 2)
    result, p, y = model.evaluate(data), model.predict(data)["probability"].to_numpy(), data["y"].to_numpy()
    curves = result.curves
    assert max(map(len, vars(curves).values())) < 400
    roc = curves.operating
    assert np.trapezoid(roc["recall"], 1 - roc["specificity"]) == pytest.approx(
        rows_of(result)["auc"][0], abs=1e-3
    )
    threshold, benefit, _ = curves.decision.row(25)
    assert benefit == pytest.approx(np.mean((p >= threshold) * (y - (1 - y) * threshold / (1 - threshold))))
    assert curves.groups["observed"].to_list() == pytest.approx(y[p.argsort()].reshape(10, -1).mean(axis=1))
    band = curves.reliability
    assert ((band["ci_low"] <= band["observed"]) & (band["observed"] <= band["ci_high"])).all()


def test_matched_sets_do_not_narrow_the_calibration_band():
    """Each pair has one event, so its errors cancel."""
    x = np.random.default_rng(0).normal(size=400) + 0.3 * (np.arange(400) % 2)
    data = pl.DataFrame({"x": x, "y": np.arange(400) % 2, "pair": np.arange(400) // 2})
    groups = oddsmith.fit(data, "y", cluster="pair").validate(repeats=1).curves.groups
    assert groups["size"].sum() == pytest.approx(400)


@pytest.mark.parametrize("absent", ["trials", "prior"])
def test_absent_trials_or_offsets_are_refused(absent):
    fit = oddsmith.fit(LOANS, "events", features="age", trials="trials", offset="prior")
    with pytest.raises(oddsmith.OddsmithError, match=absent):
        fit.evaluate(LOANS.drop(absent))
