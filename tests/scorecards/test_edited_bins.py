import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith import Binning, OddsmithError
from tests.scorecards.samples import dated_loans, draw_outcomes, loans

LOANS = loans()
HEADER = "column,bin,kind,low,high,value\n"


def card(binning, frame=LOANS, **options):
    return oddsmith.scorecard(frame, "y", binning=binning, **options)


def test_a_merged_bin_is_as_if_its_rows_held_that_value():
    cuts = {"income": [2000, 4000]}
    merged = card(Binning(cuts=cuts, merges={"income": {"missing": 1000, -999: 9000}}))
    filled = LOANS.with_columns(pl.col("income").fill_null(1000).replace(-999, 9000))
    expected = card(Binning(cuts=cuts), filled, safeguards=False)
    assert_frame_equal(merged.bins().drop("bin"), expected.bins().drop("bin"))
    assert "(-inf, 2000) | (Missing)" in merged.bins()["bin"]
    assert merged.predict(LOANS)["score"].equals(expected.predict(filled)["score"])


def test_gaps_that_training_lacked_can_be_given_a_bin():
    fit = card(Binning(merges={"age": {"missing": "riskiest"}, "home": {"missing": "rent"}}))
    rows = pl.DataFrame({"age": [None, 18], "income": 3000.0, "home": [None, "rent"]})
    assert fit.predict(rows)["score"].n_unique() == 1


def test_specials_for_all_columns_and_limits_by_column():
    binning = Binning(specials=[-999, 30], max_bins={"age": 3, "*": 5}, min_share={"home": 0.25})
    fit = card(binning, safeguards=False)
    points = fit.points()
    assert points.filter(kind="special").select("term", "low").rows() == [("age", 30), ("income", -999)]
    assert dict(points.filter(kind="range")["term"].value_counts().rows()) == {"age": 3, "income": 5}
    assert fit.bins().filter(term="home")["share"].min() >= 0.25


@pytest.mark.parametrize(("trend", "sign"), [("valley", 1), ("peak", -1)])
def test_a_peak_or_a_valley_turns_once_and_where_the_risk_does(trend, sign):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 6000)
    frame = pl.DataFrame({"x": x, "y": draw_outcomes(sign * (0.5 * (x - 0.5) ** 2 - 1), rng)})
    ranges = card(Binning(trends={"x": trend}), frame).points().filter(kind="range")
    steps = np.sign(np.diff(sign * ranges["woe"]))
    assert steps[0] == -1 and np.count_nonzero(np.diff(steps)) == 1
    turn = ranges.row((sign * ranges["woe"]).arg_min(), named=True)
    assert turn["low"] < 0.8 and turn["high"] > 0.2


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_saved_bins_give_the_same_card(suffix, tmp_path):
    frame = dated_loans(3000).with_columns(
        flag=pl.col("vendor") > 1, opened=pl.col("opened").dt.offset_by((pl.col("y") * 60).cast(str) + "d")
    )
    features = ["age", "income", "home", "flag", "opened"]
    first = card(Binning(merges={"income": {-999: "missing"}}), frame, features=features)
    assert len(first.information_values()) == 5
    first.save_bins(path := tmp_path / f"bins.{suffix}")
    assert_frame_equal(card(path, frame, features=features).points(), first.points())


def test_bins_are_learnt_without_a_model_and_edited(tmp_path):
    table = oddsmith.learn_bins(LOANS, "y", out=tmp_path / "bins.csv")
    assert_frame_equal(card(tmp_path / "bins.csv").points(), card(None).points())
    assert table.filter(kind="missing")["bin_rows"].item() == LOANS["income"].null_count()
    lines = "age,1,range,,30,\nage,2,range,30,45,\nage,2,range,45,,\nhome,a,level,,,own\nhome,a,missing,,,\n"
    (tmp_path / "edited.csv").write_text(HEADER.title() + lines)
    bins = card({"file": tmp_path / "edited.csv", "max_bins": 2}).bins()
    assert bins.filter(term="age")["bin"].to_list() == ["(-inf, 30)", "[30, inf)"]
    assert bins.filter(term="home")["bin"][0] == "own | (Missing)"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("age,1,range,,30,\nage,2,range,35,,", "row 2.*gap from 30 to 35"),
        ("age,1,range,,30,\nage,2,range,25,,", "row 2.*overlap"),
        ("age,1,range,18,30,\nage,2,range,30,,", "gap beyond 18"),
        ("age,1,range,,30,\nage,2,range,30,20,", "low must be below"),
        ("age,1,range,,30,\nage,2,range,30,40,\nage,1,range,40,,", "do not adjoin"),
        ("age,1,range,,thirty,", 'not "thirty"'),
        ("age,1,interval,,,", "a kind that is one of"),
        ("age,1,missing,,,", "either ranges"),
        ("age,1,range,,,\nage,2,special,,,5\nage,3,special,,,5", "more than once"),
        ("home,1,level,,,own\nhome,2,level,,,own", "two of your groups"),
        ("", "no rows"),
        ("agee,1,range,,,", 'Did you mean "age"'),
    ],
)
def test_a_faulty_file_is_refused(lines, message, tmp_path):
    (tmp_path / "bins.csv").write_text(f"{HEADER}{lines}\n")
    with pytest.raises(OddsmithError, match=message):
        card(tmp_path / "bins.csv")


@pytest.mark.parametrize("options", [{"exclude": "home"}, {"features": ["age", "income"]}])
def test_a_file_may_have_bins_for_columns_that_are_left_out(options, tmp_path):
    oddsmith.learn_bins(LOANS, "y", out=tmp_path / "bins.csv")
    assert_frame_equal(card(tmp_path / "bins.csv", **options).points(), card(None, **options).points())


def test_a_group_may_have_a_level_that_only_other_rows_hold():
    """The gaps go with that level's group all the same."""
    place = pl.int_range(pl.len())
    home = pl.when(place == 2999).then(pl.lit("boat")).when(place % 50 > 0).then("home")
    rows = LOANS.with_columns(home=home, period=place // 1000)
    options = {"date": "period", "keep": "home"}
    fit = card(
        Binning(groups={"home": [["boat", "rent"]]}, merges={"home": {"missing": "boat"}}), rows, **options
    )
    expected = card(
        Binning(groups={"home": [["rent"]]}, merges={"home": {"missing": "rent"}}), rows, **options
    )
    assert_frame_equal(fit.points(), expected.points())
    assert_frame_equal(*(model.update(rows.head(2500), "refit").points() for model in (fit, expected)))
    with pytest.raises(OddsmithError, match="boot"):
        card(Binning(groups={"home": [["boot", "rent"]]}), rows, **options)


def test_a_refit_does_without_a_binned_candidate_that_the_new_rows_lack():
    fit = card(Binning(cuts={"flat": [5]}), LOANS.with_columns(flat=1.0))
    assert_frame_equal(fit.update(LOANS, "refit").points(), card(None).points())


def test_bins_are_learnt_on_the_rows_that_the_card_will_be_fitted_to():
    rows = LOANS.with_columns(period=pl.int_range(pl.len()) // 1000)
    options = {"date": "period", "holdout": 0.3, "seed": 1}
    learnt = oddsmith.learn_bins(rows, "y", **options).filter(column="age")
    assert learnt["bin_rows"].sum() == 2000 * 0.7
    assert (
        learnt["bin_bads"].to_list()
        == card(None, rows, **options).bins().filter(term="age")["events"].to_list()
    )


def test_names_that_a_spreadsheet_would_run_come_back_from_a_csv_file(tmp_path):
    rows = LOANS.with_columns(pl.col("home").replace({"own": "=own", "rent": "'rent"})).rename(
        {"age": "@age"}
    )
    fit = card(None, rows)
    fit.save_bins(tmp_path / "bins.csv")
    assert ",'=own," in (tmp_path / "bins.csv").read_text(encoding="utf-8-sig")
    assert_frame_equal(card(tmp_path / "bins.csv", rows).points(), fit.points())


def test_a_trend_takes_the_place_of_a_files_cuts(tmp_path):
    (tmp_path / "bins.csv").write_text(HEADER + "age,1,range,,20,\nage,2,range,20,,\n")
    trends = {"trends": {"age": "falling"}}
    assert_frame_equal(card({"file": tmp_path / "bins.csv", **trends}).points(), card(trends).points())


@pytest.mark.parametrize(
    ("merges", "code"),
    [({"own": "rent"}, "merge_of_level"), ({"missing": "boat"}, "unknown_name"), ("own", "invalid_merges")],
)
def test_a_merge_that_a_category_cannot_take_is_refused(merges, code):
    with pytest.raises(OddsmithError) as raised:
        card({"merges": {"home": merges}})
    assert raised.value.code == code


@pytest.mark.parametrize(
    "options", [{"features": "age,income"}, {"features": ["age，income"]}, {"exclude": "home, income"}]
)
def test_a_files_bins_serve_names_that_are_typed_with_commas(options, tmp_path):
    card(Binning(cuts={"age": [33, 47]})).save_bins(tmp_path / "bins.csv")
    names = card(tmp_path / "bins.csv", **options).bins().filter(term="age")["bin"]
    assert names.to_list()[:3] == ["(-inf, 33)", "[33, 47)", "[47, inf)"]
