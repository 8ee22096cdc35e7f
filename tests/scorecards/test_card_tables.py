import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import logit

import oddsmith
from oddsmith import Binning, Scaling
from tests.scorecards.samples import by_hand, loans

LOANS = loans()


def card(frame=LOANS, **options):
    return oddsmith.scorecard(frame, "y", binning=Binning(specials={"income": [-999]}), **options)


def assert_on_scale(fit, frame, scaling):
    """Rounding each part moves a score by at most half a point for each."""
    scored = fit.predict(frame)
    doublings = (-logit(scored["probability"].to_numpy()) - math.log(scaling.base_odds)) / math.log(2)
    error = scored["score"].to_numpy() - (scaling.base_score + scaling.pdo * doublings)
    assert np.abs(error).max() <= fit.points()["term"].n_unique() / 2


def test_the_table_adds_up_to_the_score_on_edges_gaps_and_unknown_values(tmp_path):
    fit = card()
    points = fit.points()
    edges = [
        LOANS.head(1).cast({term: float}).with_columns(pl.lit(value).alias(term))
        for term, cut in points.filter(kind="range").drop_nulls("low").select("term", "low").iter_rows()
        for value in (cut, math.nextafter(cut, 0))
    ]
    unknown = LOANS.head(2).with_columns(home=pl.Series(["boat", None]), age=pl.Series([30, None]))
    rows = pl.concat([LOANS.head(200), *edges, unknown], how="vertical_relaxed")
    expected = [by_hand(points, row) for row in rows.to_dicts()]
    fit.save(tmp_path / "model.json")
    loaded = oddsmith.load(tmp_path / "model.json")
    for model in (fit, loaded):
        assert model.predict(rows, unseen="average")["score"].to_list() == expected
    assert [fit.predict(row, unseen="average")["score"].item() for row in rows.to_dicts()] == expected
    assert_frame_equal(loaded.points(), points)
    assert_frame_equal(loaded.bins(), fit.bins())


def test_a_value_with_no_bin_stops_scoring_or_is_left_null():
    fit = card()
    for change in ({"home": pl.lit("boat")}, {"age": pl.lit(None, pl.Int64)}):
        row = LOANS.head(1).with_columns(**change)
        with pytest.raises(oddsmith.OddsmithError, match=next(iter(change))):
            fit.predict(row)
        assert fit.predict(row, unseen="null")["score"].item() is None


@pytest.mark.parametrize("scaling", [Scaling(), Scaling(1000, 19, 200)])
def test_scores_follow_the_scale(scaling):
    assert_on_scale(card(scaling=scaling), LOANS, scaling)


def test_points_include_firths_intercept():
    frame, scaling = loans(150), Scaling(pdo=5000)
    assert_on_scale(card(frame, scaling=scaling, method="firth"), frame, scaling)


@pytest.mark.parametrize("options", [{"method": "platt"}, {"prevalence": 0.02}])
def test_points_include_a_straight_calibration(options):
    scaling = Scaling(pdo=5000)
    fit = card(scaling=scaling)
    before = fit.points()["points"][0]
    assert_on_scale(fit.calibrate(**options), LOANS, scaling)
    assert fit.points()["points"][0] != before


def test_isotonic_calibration_leaves_the_score_alone():
    fit = card()
    points, cutoffs = fit.points(), fit.cutoffs()
    fit.calibrate(method="isotonic")
    assert_frame_equal(fit.points(), points)
    assert_frame_equal(fit.cutoffs(), cutoffs)


def test_an_offset_adds_its_own_rounded_points():
    frame = LOANS.with_columns(prior=np.random.default_rng(0).normal(size=len(LOANS)))
    fit = card(frame, offset="prior")
    points = fit.points()
    assert points.filter(kind="offset")["bin"].item() == "prior × -28.8539"  # 20 / ln 2
    rows = frame.head(50)
    expected = [by_hand(points, row) + math.floor(-28.8539 * row["prior"] + 0.5) for row in rows.to_dicts()]
    assert fit.predict(rows)["score"].to_list() == expected
    assert_on_scale(fit, frame, Scaling())


@pytest.mark.parametrize("method", ["points", "bins", "information_values", "cutoffs"])
def test_other_models_are_refused_with_the_way_out(method):
    with pytest.raises(oddsmith.OddsmithError, match=r"oddsmith\.scorecard"):
        getattr(oddsmith.fit(LOANS, "y", features="age"), method)()


def test_under_sampling_weights_cases_are_counted_whole_and_rates_weighted(tmp_path):
    table = {"plan": list("aabb"), "y": [0, 1, 0, 1], "n": [300, 20, 100, 60], "w": [2.5, 1.0, 7.3, 1.0]}
    frame = pl.DataFrame(table).select(pl.exclude("n").repeat_by("n").explode())
    oddsmith.scorecard(frame, "y", weights="w", weight_type="sampling").save(tmp_path / "card.json")
    bins = oddsmith.load(tmp_path / "card.json").bins().sort("bin")
    assert bins.select("cases", "events", "non_events").rows() == [(320, 20, 300), (160, 60, 100)]
    assert bins["event_rate"].to_list() == pytest.approx([20 / 770, 60 / 790])
    assert bins["share"].to_list() == pytest.approx([770 / 1560, 790 / 1560])
