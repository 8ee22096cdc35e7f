import datetime as dt

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith import Binning, OddsmithError
from tests.scorecards.samples import draw_outcomes, flagged_columns, loans
from tests.support import GERMAN, HARD_CASES, hard_cases

LOANS = loans()
SPECIAL = Binning(specials={"income": [-999]})


def card(frame=LOANS, **options):
    return oddsmith.scorecard(frame, "y", **options)


def test_a_bin_of_events_alone_is_the_riskiest():
    (case,) = hard_cases("woe")
    path = HARD_CASES / case["files"]["train"]
    fit = card(path)
    bins = {row["bin"]: row for row in fit.bins().to_dicts()}
    for right in case["expected"]["values"]["bins"]:
        row = bins[right["level"] or "(Missing)"]
        for name in ("events", "non_events", "event_rate"):
            assert row[name] == pytest.approx(right[name])
        # Half a non-event, and the 0.5 * 87 / 273 events that go with it.
        lent = np.log((20 + 0.5 * 87 / 273) / 87 / (0.5 / 273))
        assert row["woe"] == pytest.approx(right["woe_unsmoothed"] or lent, rel=1e-12)
    scored = fit.predict(pl.DataFrame({"job": ["employed", "retired", "self", None]}))
    assert scored["probability"].arg_max() == scored["score"].arg_min() == 3
    assert flagged_columns(fit, "one_class_bin") == ["job"]


def test_one_harmless_gap_among_rare_events_is_only_slightly_safe():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    y = draw_outcomes(1.2 * x - 7.6, rng)
    x[y.argmin()] = np.nan
    assert y.mean() < 0.0015
    fit = card(pl.DataFrame({"x": x, "y": y}))
    *ranges, gap = fit.bins()["woe"]
    assert -0.01 < gap < 0
    assert len(ranges) > 2 and ranges == sorted(ranges)
    assert fit.predict(pl.DataFrame({"x": x}))["probability"].mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("gaps", [1, 40])
def test_harmless_gaps_earn_the_best_points_only_beyond_chance(gaps):
    """One good row once made every applicant lose points against it, and so gave them all a false reason."""
    rows = pl.DataFrame(
        {"x": [0, 0, 1, 1, None], "y": [0, 1, 0, 1, 0], "n": [1500, 500, 1400, 600, gaps]}
    ).select(pl.col("x", "y").repeat_by("n").explode())
    fit = card(rows, binning={"cuts": {"x": [1]}})
    low, _, gap = fit.bins()["woe"]
    assert low == pytest.approx(np.log(500 / 1100 / (1500 / (2900 + gaps))))
    lent = np.log(0.5 / 1100 / (gaps / (2900 + gaps) + 0.5 / 1100))
    assert gap == pytest.approx(low if gaps == 1 else lent)
    assert (fit.reasons(pl.DataFrame({"x": [0]}))["reason_1"].item() is None) == (gaps == 1)


def test_a_gap_that_columns_share_leaves_each_its_own_information_value():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 4000))
    is_gap = rng.random(4000) < 0.3
    y = draw_outcomes(np.where(is_gap, 0.0, 0.8 * (a + b)) + c - 1.5, rng)
    a[is_gap] = b[is_gap] = np.nan
    fit = card(pl.DataFrame({"a": a, "b": b, "c": c, "y": y}))
    assert 0.0 in fit.bins().filter(bin="(Missing)")["woe"]
    bads, goods = (pl.col(name) / pl.col(name).sum().over("term") for name in ("events", "non_events"))
    bins = fit.bins().with_columns(counted=(bads - goods) * (bads / goods).log())
    assert bins["information_value"].to_list() == pytest.approx(bins["counted"].to_list())
    by_column = dict(fit.information_values().select("term", "information_value").rows())
    assert by_column == pytest.approx(dict(fit.screening().select("column", "iv").rows()))


@pytest.mark.parametrize(("share", "most"), [(0.05, 8), (0.2, 3), (0.01, 20)])
def test_bins_keep_their_size_number_and_direction(share, most):
    fit = oddsmith.scorecard(GERMAN, "creditability", event="bad", binning=Binning(share, most))
    assert fit.bins()["share"].min() >= share
    assert fit.information_values()["bins"].max() <= most
    for _, ranges in fit.points().filter(kind="range").group_by("term"):
        steps = np.diff(ranges["woe"])
        assert (steps > 0).all() or (steps < 0).all()


def test_counts_evidence_and_coefficients_match_a_separate_computation():
    cuts = [30, 45, 60]
    groups = [["own"], ["rent"], ["family", "other"]]
    fit = card(features=["age", "home"], binning=Binning(cuts={"age": cuts}, groups={"home": groups}))
    frame, columns = LOANS.to_pandas(), []
    for name, bins in (
        ("age", np.digitize(frame.age, cuts)),
        ("home", frame.home.replace("other", "family")),
    ):
        by_bin = frame.y.groupby(bins)
        bads, goods = by_bin.sum() / frame.y.sum(), (by_bin.size() - by_bin.sum()) / (1 - frame.y).sum()
        columns.append(np.log(bads / goods)[bins].to_numpy())
        information = fit.information_values().filter(term=name)["information_value"].item()
        assert information == pytest.approx(((bads - goods) * np.log(bads / goods)).sum())
    expected = sm.Logit(frame.y, sm.add_constant(np.column_stack(columns))).fit(disp=False)
    np.testing.assert_allclose(fit.coefficients()["estimate"], expected.params, rtol=1e-7)
    np.testing.assert_allclose(fit.coefficients()["std_error"], expected.bse, rtol=1e-6)
    names = ["(-inf, 30)", "[30, 45)", "[45, 60)", "[60, inf)", "own", "rent", "family | other"]
    assert fit.bins()["bin"].to_list() == names
    assert "optimistic" in " ".join(finding.message for finding in fit.findings)


def test_special_and_missing_values_have_bins_of_their_own():
    bins = card(binning=SPECIAL).bins().filter(term="income")
    assert bins["bin"][-2:].to_list() == ["-999", "(Missing)"]
    assert bins["cases"][-2:].to_list() == [(LOANS["income"] == -999).sum(), LOANS["income"].null_count()]


def test_bins_that_no_row_falls_in_are_reported():
    fit = card(binning=Binning(cuts={"age": [np.inf, 200, 40]}, specials={"age": -1}))
    _, older, beyond, special = fit.bins().filter(term="age")["woe"]
    assert (beyond, special) == (older, 0)
    assert flagged_columns(fit, "empty_bin") == ["age"]


def test_row_order_changes_nothing():
    frame = LOANS.with_columns(w=np.random.default_rng(1).choice([0.1, 0.7, 3.3], len(LOANS)))
    for options in ({"exclude": "w"}, {"weights": "w", "weight_type": "sampling"}):
        expected = card(frame, **options).points()
        for other in (frame.reverse(), frame.sort("y", "age")):
            assert_frame_equal(card(other, **options).points(), expected)


def test_frequency_weights_and_trials_equal_repeated_rows():
    frame = LOANS.with_columns(pl.col("income").round(0) // 500)
    counted = frame.group_by(pl.all()).len("n")
    grouped = frame.group_by("age", "income", "home").agg(pl.sum("y"), n=pl.len())
    expected = card(frame)
    for fit in (card(counted, weights="n", weight_type="frequency"), card(grouped, trials="n")):
        assert_frame_equal(fit.bins(), expected.bins())


def test_weights_that_undo_undersampling_move_only_the_base_points():
    frame = LOANS.with_columns(w=pl.when(y=0).then(32.0).otherwise(1.0))
    options = {"features": "age", "binning": Binning(cuts={"age": [30, 50]})}
    plain, weighted = card(**options), card(frame, weights="w", weight_type="sampling", **options)
    shifts = weighted.points()["points"] - plain.points()["points"]
    assert shifts[:4].to_list() == [5 * 20, 0, 0, 0]
    assert card(frame, weights="w", weight_type="sampling").information_values()["bins"].min() >= 3


def test_clusters_change_the_errors_and_not_the_points():
    frame = LOANS.with_columns(branch=pl.int_range(pl.len()) % 50)
    fit = card(frame, cluster="branch")
    assert fit.statistics()["covariance"] == "cluster"
    assert_frame_equal(fit.points(), card().points())


def test_columns_without_information_are_left_out():
    noise = np.random.default_rng(2).normal(size=30_000)
    fit = card(loans(30_000).with_columns(noise=noise, same=1, word=pl.lit("a")))
    assert sorted(flagged_columns(fit, "no_information")) == ["noise", "same", "word"]
    assert fit.predict(LOANS.head(3))["score"].null_count() == 0
    with pytest.raises(OddsmithError, match=r"No column is left.*same"):
        card(LOANS.with_columns(same=1), features="same")


def test_a_term_of_the_wrong_sign_is_dropped_and_the_rest_refitted():
    rng = np.random.default_rng(3)
    cause = rng.normal(size=5000)
    echo = 0.8 * cause + 0.6 * rng.normal(size=5000)
    frame = pl.DataFrame({"cause": cause, "echo": echo, "y": draw_outcomes(2 * cause - 0.8 * echo - 1, rng)})
    fit = card(frame)
    assert flagged_columns(fit, "wrong_sign_dropped") == ["echo"]
    assert fit.coefficients()["estimate"][1] == pytest.approx(1)  # As it must be for a lone column.


def test_a_repeated_column_earns_its_points_once():
    fit = card(LOANS.with_columns(again="age"))
    assert fit.screening().filter(kept=False).select("column", "correlate", "reason").rows() == [
        ("again", "age", "correlated")
    ]
    assert_frame_equal(fit.points(), card().points())


def test_a_turn_in_the_risk_is_reported_and_can_be_allowed():
    rng = np.random.default_rng(4)
    x = rng.uniform(-2, 2, 4000)
    frame = pl.DataFrame({"x": x, "y": draw_outcomes((x - 0.1) ** 2 - 2, rng)})
    assert flagged_columns(card(frame), "not_monotone") == ["x"]
    for binning in (Binning(monotone=False), Binning(trends={"x": "free"})):
        woe = card(frame, binning=binning).bins()["woe"]
        assert woe[0] > 0 < woe[-1] and woe.min() < 0
    for trend, sign in (("rising", 1), ("falling", -1)):
        assert (sign * np.diff(card(frame, binning=Binning(trends={"x": trend})).bins()["woe"]) > 0).all()


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_two_thousand_levels_are_used_only_if_they_differ(spread):
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(5)
    effects, codes, x = rng.normal(0, spread, 2000), rng.integers(0, 2000, 80_000), rng.normal(size=80_000)
    log_odds = effects[codes] + x - 1.5
    frame = pl.DataFrame({"shop": [f"s{code}" for code in codes], "x": x, "y": draw_outcomes(log_odds, rng)})
    fit = card(frame[:60_000])
    assert flagged_columns(fit, "no_information") == ([] if spread else ["shop"])
    y, risk = frame["y"][60_000:], -fit.predict(frame[60_000:])["score"]
    assert roc_auc_score(y, risk) > roc_auc_score(y, log_odds[60_000:]) - (0.035 if spread else 0.01)


def test_float32_values_fall_in_the_bins_that_their_digits_say():
    rng = np.random.default_rng(6)
    x = rng.integers(1, 10, 3000) / 10
    frame = pl.DataFrame({"x": x, "y": draw_outcomes(2.0 * (x >= 0.7) - 1, rng)})
    fit = card(frame.cast({"x": pl.Float32}))
    assert 0.7 in fit.points()["low"]
    assert_frame_equal(fit.bins(), card(frame).bins())


def test_dates_and_truth_values_are_named_as_such():
    rng = np.random.default_rng(7)
    days, flag = rng.integers(0, 700, 2000), rng.random(2000) < 0.4
    opened = [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days]
    frame = pl.DataFrame({"opened": opened, "flag": flag, "y": draw_outcomes(days / 300 + flag - 2, rng)})
    names = card(frame, features=["opened", "flag"]).bins()["bin"]
    assert names[1:-3].str.contains(r"^\[202\d-\d\d-\d\d, 202\d-\d\d-\d\d\)$").all()
    assert names[-2:].to_list() == ["false", "true"]


@pytest.mark.slow
def test_the_auc_is_within_reach_of_optbinning():
    from benchmarks.simulations.scorecard_auc import ALLOWED_SHORTFALL, data_sets, fold_aucs, ours

    optbinning = {"German credit": 0.7922, "credit_data": 0.8299}  # On the same folds.
    for name, frame in data_sets():
        assert fold_aucs(frame, ours).mean() >= optbinning[name] - ALLOWED_SHORTFALL


def test_the_reasons_that_no_column_is_left_follow_the_language():
    with pytest.raises(OddsmithError) as refusal:
        card(LOANS.with_columns(same=1), features="same")
    assert "已排除 same" in refusal.value.text("zh")


def test_a_long_group_is_named_without_words_of_any_language():
    frame = LOANS.with_columns(shop=(pl.int_range(pl.len()).clip(upper_bound=5) + 10).cast(pl.String))
    fit = card(frame, categorical="shop", keep="shop", binning=Binning(groups={"shop": [range(10, 15)]}))
    (finding,) = (
        finding for finding in fit.findings if "shop" in finding.columns and "bins" in finding.values
    )
    assert finding.values["bins"][0].startswith("shop = 10, 11, 12, +2 (")
