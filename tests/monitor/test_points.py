import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith import OddsmithError
from tests.scorecards.samples import dated_loans, kolmogorov_smirnov, loans, stability

LOANS = loans()
BATCH = dated_loans(4000, seed=1).with_columns(pl.col("age").clip(upper_bound=50))


@pytest.fixture(scope="module")
def card():
    return oddsmith.scorecard(LOANS, "y").set_cutoff(520)


def test_the_psi_is_on_score_bands_and_the_shifts_add_up(card):
    result = card.monitor(BATCH)
    before, now = (card.predict(frame)["score"] for frame in (LOANS, BATCH))
    edges = card.bands()["low"].drop_nulls()
    assert result.bands["share_batch"].to_list() == pytest.approx(card.bands(BATCH, edges)["share"].to_list())
    assert result.score["psi"].item() == pytest.approx(result.bands["psi"].sum())
    shares = result.bands.filter(pl.col("share_batch") > 0)
    before_shares, now_shares = shares["share_baseline"].to_numpy(), shares["share_batch"].to_numpy()
    assert before_shares == pytest.approx(card.bands()["share"][: len(shares)])
    assert shares["psi"].to_numpy() == pytest.approx(
        (now_shares - before_shares) * np.log(now_shares / before_shares)
    )
    bins = result.characteristics
    assert bins["points_change"].sum() == pytest.approx(now.mean() - before.mean())
    homes = stability(*(card.explain(frame).filter(term="home")["contribution"] for frame in (LOANS, BATCH)))
    assert bins.filter(column="home")["csi"].sum() == pytest.approx(homes)
    assert result.columns.filter(column="home")["psi"].item() == pytest.approx(homes)
    assert "ks" not in result.columns and "稳定性监控" in repr(result.summary("zh"))


def test_ks_by_month_counts_only_mature_outcomes(card, tmp_path):
    scored = BATCH.hstack(card.predict(BATCH))
    result = card.monitor(BATCH, by="opened", maturity=3, as_of="2024-12-31")
    for month, row in enumerate(result.periods.to_dicts(), 1):
        rows = scored.filter(pl.col("opened").dt.month() == month)
        assert row["mean_score"] == pytest.approx(rows["score"].mean())
        assert row["approval_rate"] == pytest.approx((rows["score"] >= 520).mean())
        assert row["ks"] == (
            pytest.approx(kolmogorov_smirnov(rows["score"], rows["y"])) if month <= 9 else None
        )
    assert (
        result.events["observed"].item() == BATCH.filter(pl.col("opened") < dt.date(2024, 10, 1))["y"].sum()
    )
    BATCH.write_parquet(path := tmp_path / "batch.parquet", row_group_size=500)
    streamed = card.monitor(path, by="opened", maturity=3, as_of="2024-12-31", memory="100kB")
    assert_frame_equal(streamed.periods, result.periods)
    with pytest.raises(OddsmithError, match="as_of"):
        card.monitor(path, by="opened", maturity=3, memory="100kB")
    with pytest.raises(OddsmithError, match="column of dates"):
        card.monitor(BATCH, maturity=3)


@pytest.mark.parametrize("method", ["intercept", "refit"])
def test_an_updated_card_keeps_its_policy_and_is_watched_against_its_new_rows(method):
    card = oddsmith.scorecard(LOANS, "y").set_cutoff(520).set_reasons({"age": "A1"})
    updated = card.update(BATCH, method)
    assert updated.cutoff == 520 and "A1" in updated.reasons(BATCH.head(20))["reason_code_1"]
    assert updated.monitor(BATCH).characteristics["points_change"].abs().max() < 1e-9


def book(seed, strength=1.0):
    """One real column among forty of noise, with about 250 bads."""
    rng = np.random.default_rng(seed)
    columns = {f"x{place}": rng.normal(size=3000).round(2) for place in range(41)}
    return pl.DataFrame(columns | {"y": strength * columns["x0"] + rng.logistic(size=3000) > 2.8})


def changed_terms(card, batch):
    return card.monitor(batch).coefficients.filter("changed")["term"].to_list()


def test_a_card_that_overfits_has_not_changed_on_more_rows_of_the_same_kind():
    cards = [
        oddsmith.scorecard(book(seed), "y", screening={"max_p": 1}, keep="x1,x2,x3") for seed in range(5)
    ]
    batch = pl.concat([book(seed) for seed in range(10, 13)])
    assert [changed_terms(card, batch) for card in cards] == [[]] * 5


def test_a_column_that_has_lost_or_gained_strength_has_changed():
    card = oddsmith.scorecard(book(0), "y")
    assert "x0" in changed_terms(card, book(1, strength=0.0))
    assert "x0" in changed_terms(card, book(1, strength=2.0))


def test_a_maturity_changes_nothing_where_there_are_no_outcomes(card):
    rows = BATCH.drop("y")
    assert_frame_equal(*(card.monitor(rows, by="opened", maturity=months).periods for months in (6, None)))


@pytest.mark.parametrize(
    ("options", "code"),
    [({"maturity": 0}, "invalid_count"), ({"maturity": 6, "as_of": "soon"}, "as_of_not_a_date")],
)
def test_a_maturity_needs_months_and_a_date(card, options, code):
    with pytest.raises(OddsmithError) as raised:
        card.monitor(BATCH, by="opened", **options)
    assert raised.value.code == code


def test_rows_without_weight_are_too_few_to_judge(card):
    result = card.monitor(BATCH.with_columns(n=0), weights="n")
    assert result.status == "too_small" and result.columns["psi"].is_null().all()
