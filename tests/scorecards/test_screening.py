import datetime as dt

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from statsmodels.stats.outliers_influence import variance_inflation_factor

import oddsmith
from benchmarks.loan_book import loan_book
from oddsmith import OddsmithError
from tests.scorecards.samples import dated_loans, draw_outcomes, flagged_columns, loans, stability

DATED = dated_loans()


def reasons(table):
    return dict(table.select("column", "reason").rows())


def evidence(card, frame):
    """Each term's weights of evidence, from its contributions to the log-odds."""
    parts = card.explain(frame)
    parts = parts if isinstance(parts, pl.DataFrame) else pl.from_pandas(parts)
    return parts.pivot("term", index="row", values="contribution").drop("row", "(Baseline)")


def test_each_candidate_has_a_row_and_a_reason():
    rare = pl.when(pl.int_range(pl.len()) % 50 == 0).then("noise")
    frame = DATED.with_columns(loan_id=pl.int_range(pl.len()), same=1, rare=rare)
    table = oddsmith.screen(frame, "y", date="opened")
    found = reasons(table)
    assert {found.pop("age"), found.pop("birth_year")} == {None, "correlated"}
    expected = {"income": None, "home": None, "noise": "low_iv", "vendor": "unstable", "same": "constant"}
    assert found == expected | {"rare": "missing", "loan_id": "unsuitable"}
    by_column = {row["column"]: row for row in table.to_dicts()}
    assert by_column["income"]["missing"] == pytest.approx(frame["income"].is_null().mean())
    assert by_column["age"]["correlate"] == "birth_year"
    homes = [frame.filter(pl.col("opened").dt.month() == month)["home"].to_list() for month in range(1, 13)]
    assert by_column["home"]["psi"] == pytest.approx(max(stability(homes[0], later) for later in homes[1:]))


def test_the_limits_are_the_users_and_keep_overrides_them():
    limits = {"min_iv": 0.1, "max_missing": 0.05, "max_psi": 50, "max_correlation": 1}
    table = oddsmith.screen(DATED, "y", date="opened", screening=limits, keep="home")
    expected = {"income": "missing", "noise": "low_iv"}
    assert {name: why for name, why in reasons(table).items() if why} == expected


@pytest.fixture(scope="module")
def book():
    return loan_book(6000, 60, seed=1)


def test_a_wide_book_gives_a_card_within_every_limit(book):
    card = oddsmith.scorecard(book, "y", max_terms=7, screening={"max_p": 0.01, "max_vif": 1.5}, keep="x3")
    values = evidence(card, book)
    assert values.width == 7 and "x3" in values
    design = sm.add_constant(values.to_numpy())
    p_values = dict(zip(values.columns, sm.Logit(book["y"], design).fit(disp=False).pvalues[1:], strict=True))
    assert max(p for name, p in p_values.items() if name != "x3") < 0.01
    assert max(variance_inflation_factor(design, place) for place in range(1, 8)) < 1.5
    assert (card.coefficients()["estimate"][1:] > 0).all()
    assert set(card.screening().filter("kept")["column"]) == set(values.columns)
    assert len(card.screening()) == 60 and "term_limit" in card.screening()["reason"]


def test_forward_selection_takes_the_best_pair_and_not_the_two_best():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 5000))
    frame = pl.DataFrame(
        {"a": a, "echo": a + 0.7 * noise, "b": b, "y": draw_outcomes(1.2 * a + 0.5 * b - 1, rng)}
    )
    assert oddsmith.screen(frame, "y")["column"].to_list() == ["a", "echo", "b"]
    assert oddsmith.scorecard(frame, "y", max_terms=2).information_values()["term"].to_list() == ["a", "b"]


def test_by_default_there_are_at_most_20_terms_and_each_earns_points():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(25, 8000))
    frame = pl.DataFrame(x.T).with_columns(y=draw_outcomes(0.3 * x.sum(axis=0), rng))
    assert len(oddsmith.scorecard(frame, "y").information_values()) == 20
    coarse = oddsmith.scorecard(
        loans(), "y", scaling={"pdo": 1}, features=["age", "home"], binning={"max_bins": 2}
    )
    assert coarse.information_values()["range"].min() > 0
    assert "no_points" in coarse.screening()["reason"]


def test_validation_repeats_the_selection():
    rng = np.random.default_rng(2)
    frame = pl.DataFrame(rng.normal(size=(400, 120))).with_columns(y=rng.integers(0, 2, 400))
    area = oddsmith.scorecard(frame, "y", max_terms=8).validate(folds=4, repeats=1).metrics.row(0, named=True)
    assert area["apparent"] > 0.65 and area["estimate"] < 0.58


def test_a_column_that_only_tells_clusters_apart_is_not_kept():
    rng = np.random.default_rng(3)
    branch, x = np.repeat(np.arange(80), 40), rng.normal(size=3200)
    noise = {f"noise{place}": rng.normal(size=80)[branch] for place in range(6)}
    frame = pl.DataFrame({"x": x, **noise, "y": draw_outcomes(x + 1.5 * rng.normal(size=80)[branch], rng)})
    assert len(oddsmith.scorecard(frame, "y", safeguards=False).information_values()) > 4
    card = oddsmith.scorecard(frame.with_columns(branch=branch), "y", cluster="branch")
    assert card.information_values()["term"].to_list() == ["x"]


def test_a_kept_column_of_the_wrong_sign_is_reported():
    rng = np.random.default_rng(4)
    cause = rng.normal(size=4000)
    echo = 0.8 * cause + 0.6 * rng.normal(size=4000)
    frame = pl.DataFrame({"cause": cause, "echo": echo, "y": draw_outcomes(2 * cause - 0.8 * echo - 1, rng)})
    assert reasons(oddsmith.scorecard(frame, "y", keep="echo").screening())["cause"] == "wrong_sign"
    assert flagged_columns(oddsmith.scorecard(frame, "y", keep=["echo", "cause"]), "kept_sign_wrong") == [
        "echo"
    ]


def test_the_card_never_sees_the_rows_that_are_set_aside():
    card = oddsmith.scorecard(DATED, "y", date="opened")
    is_later = pl.col("opened") >= dt.date(2024, 10, 1)
    earlier = oddsmith.scorecard(DATED.filter(~is_later), "y", date="opened", out_of_time=False)
    assert_frame_equal(card.points(), earlier.points())
    later = DATED.filter(is_later)
    assert card.validation.rows == len(later)
    expected = roc_auc_score(later["y"], card.predict(later)["probability"])
    assert card.validation.metrics["estimate"][0] == pytest.approx(expected)
    split = oddsmith.scorecard(DATED, "y", date="opened", out_of_time="2024-11-15", holdout=0.25)
    sizes = {name: result.rows for name, result in split.validation.samples.items()}
    assert sizes["oot"] == (DATED["opened"] >= dt.date(2024, 11, 15)).sum()
    assert sum(sizes.values()) == len(DATED) and sizes["training"] == pytest.approx(3 * sizes["test"], abs=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"screening": {"min_iv": 5}}, "No column is left.*below the limit"),
        ({"screening": {"max_vif": 0.5}}, "max_vif must be from 1"),
        ({"min_iv": 0.1}, r"screening=oddsmith.Screening\(min_iv="),
        ({"max_terms": 0}, "max_terms"),
        ({"out_of_time": "2024-10"}, "needs date"),
        ({"date": "opened", "out_of_time": "2030-01"}, "2024-12-28"),
        ({"date": "opened", "out_of_time": "2024-12"}, "out-of-time sample would have no bads"),
        ({"date": "opened", "holdout": 1.5}, "holdout"),
        ({"keep": "same"}, "could earn no points"),
    ],
)
def test_bad_input_has_one_clear_message(options, message):
    frame = DATED.with_columns(y=pl.col("y") * (pl.col("opened").dt.month() < 12), same=1)
    with pytest.raises(OddsmithError, match=message):
        oddsmith.scorecard(frame, "y", **options)


def test_shared_gaps_bring_in_a_column_to_carry_them_where_its_numbers_say_nothing():
    rng = np.random.default_rng(0)
    is_gap = rng.random(3000) < 0.3
    flat = np.where(is_gap, np.nan, 1.0)
    rows = pl.DataFrame({"a": flat, "b": 2 * flat, "y": draw_outcomes(1.5 * is_gap - 2, rng)})
    card = oddsmith.scorecard(rows, "y")
    assert card.information_values()["term"].to_list() == ["a"]
    expected = rows.select(pl.col("y").mean().over(pl.col("a").is_nan()))["y"]
    assert card.predict(rows)["probability"].to_list() == pytest.approx(expected.to_list())


def test_a_column_whose_risk_reverses_beside_a_kept_one_does_not_enter():
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=(2, 4000))
    b = 0.7 * a + 0.7 * noise
    rows = pl.DataFrame({"a": a, "b": b, "y": draw_outcomes(2 * a - 0.7 * b - 1, rng)})
    assert reasons(oddsmith.scorecard(rows, "y", keep="a").screening()) == {"a": None, "b": "wrong_sign"}


def test_a_small_last_period_is_joined_to_the_one_before():
    x = np.r_[np.repeat([0, 1], [200, 200]), np.repeat([0, 1], [180, 120]), np.zeros(100)]
    rows = pl.DataFrame({"x": x, "period": np.repeat([1, 2, 3], [400, 300, 100]), "y": np.arange(800) % 2})
    psi = oddsmith.screen(rows, "y", date="period")["psi"].item()
    assert psi == pytest.approx(0.2 * np.log(0.7 / 0.5) - 0.2 * np.log(0.3 / 0.5))
