import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import oddsmith
from oddsmith import OddsmithError
from tests.scorecards.samples import by_hand, kolmogorov_smirnov, loans

LOANS = loans()
NEW = loans(2000, seed=1)
CUTOFF = 520


@pytest.fixture
def card():
    return oddsmith.scorecard(LOANS, "y").set_cutoff(CUTOFF)


@pytest.fixture
def scored(card):
    return NEW.hstack(card.predict(NEW))


def test_the_decision_follows_the_whole_score_and_not_the_probability(card, scored, tmp_path):
    card.save(tmp_path / "card.json")
    loaded = oddsmith.load(tmp_path / "card.json")
    assert loaded.cutoff == CUTOFF and loaded.predict(NEW).equals(card.predict(NEW))
    differing = 0
    for cutoff in range(505, 535, 3):
        decisions = loaded.set_cutoff(cutoff).predict(NEW)["decision"]
        assert (decisions == (scored["score"] < cutoff)).all()
        differing += (decisions != (scored["probability"] >= loaded.threshold)).sum()
    assert differing
    for row in scored.drop_nulls("income").head(30).to_dicts():
        assert loaded.predict(row)["decision"].item() == (row["score"] < loaded.cutoff)
    refused = loaded.evaluate(NEW).confusion.filter(predicted="1")["count"].sum()
    assert refused == (scored["score"] < loaded.cutoff).sum()
    assert card.set_threshold(0.3).cutoff is None


def test_bands_count_the_scores(card, scored):
    bands = card.bands(NEW)
    assert CUTOFF in bands["low"] and len(bands) in (10, 11)
    for band in bands.to_dicts():
        low, high = band["low"] or -np.inf, band["high"] or np.inf
        inside = scored.filter(pl.col("score").is_between(low, high, closed="left"))
        assert (band["rows"], band["bads"], band["goods"]) == (
            len(inside),
            inside["y"].sum(),
            (1 - inside["y"]).sum(),
        )
        assert band["lift"] == pytest.approx(inside["y"].mean() / scored["y"].mean())
    finest = card.bands(NEW, scored["score"].unique())
    assert finest["ks"].max() == pytest.approx(kolmogorov_smirnov(scored["score"], scored["y"]))
    assert_frame_equal(card.bands(), card.bands(LOANS))
    card.validate(test=NEW)
    approved = card.cutoffs().filter(cutoff=CUTOFF)["approval_rate"].item()
    assert approved == pytest.approx(bands.filter(pl.col("low") >= CUTOFF)["share"].sum())


def test_counted_rows_give_the_tables_of_repeated_ones():
    frame = LOANS.with_columns(pl.col("income") // 2000, pl.col("age") // 10)
    counted = frame.group_by(pl.all()).len("n")
    plain = oddsmith.scorecard(frame, "y", safeguards=False)
    weighted = oddsmith.scorecard(counted, "y", weights="n", weight_type="frequency", safeguards=False)
    assert_frame_equal(weighted.bands(counted), plain.bands(frame))
    assert_frame_equal(weighted.grades(counted, [500, 520]), plain.grades(frame, [500, 520]))


def test_grades_have_the_exact_binomial_test_and_limits(card, scored):
    grades = card.grades(NEW, {"C": None, "A": 540, "B": 510})
    assert grades["grade"].to_list() == ["A", "B", "C"]
    middle, row = scored.filter(pl.col("score").is_between(510, 539)), grades.row(1, named=True)
    bads, count, expected = middle["y"].sum(), len(middle), middle["probability"].mean()
    tails = [stats.binomtest(bads, count, expected, side).pvalue for side in ("less", "greater")]
    assert row["p_value"] == pytest.approx(min(1, 2 * min(tails)))
    assert (row["bad_rate_low"], row["bad_rate_high"]) == pytest.approx(
        stats.binomtest(bads, count).proportion_ci()
    )


def test_swap_sets_approve_as_many_as_before(card, scored):
    frame = scored.with_columns(old=pl.col("age") + np.random.default_rng(0).random(len(NEW)))
    sets = {row["set"]: row for row in card.swap_sets(frame, "old").to_dicts()}
    assert sets["swap_in"]["rows"] == sets["swap_out"]["rows"] > 0
    swapped_in = frame.filter(pl.col("score") >= CUTOFF, pl.col("old") < 40)
    row = card.swap_sets(frame, "old", old_cutoff=40).row(1, named=True)
    assert (row["set"], row["rows"], row["bads"]) == ("swap_in", len(swapped_in), swapped_in["y"].sum())


def test_approval_by_group_needs_no_outcomes(card, scored):
    table = card.approval_by_group(NEW.drop("y"), "home", reference="own")
    approved = {home: rows["score"] >= CUTOFF for (home,), rows in scored.group_by("home")}
    rent, own = approved["rent"], approved["own"]
    expected = stats.contingency.relative_risk(rent.sum(), len(rent), own.sum(), len(own))
    row = table.filter(group="rent").row(0, named=True)
    assert row["impact_ratio"] == pytest.approx(expected.relative_risk)
    assert (row["impact_ratio_low"], row["impact_ratio_high"]) == pytest.approx(
        expected.confidence_interval()
    )
    assert table["bad_rate"].null_count() == len(table)
    with_outcomes = card.approval_by_group(NEW, "home").filter(group="rent")
    assert with_outcomes["expected_rate"].item() == pytest.approx(
        scored.filter(home="rent")["probability"].mean()
    )


def test_reasons_are_the_points_lost_worst_first(card):
    points, rows = card.points(), NEW.head(40)
    base, best = points["points"][0], dict(card.information_values()["term", "most_points"].rows())
    for row, reasons in zip(rows.to_dicts(), card.reasons(rows).rows(), strict=True):
        alone = {
            term: points.filter(pl.col("term").is_in([term, "(Base)"])) for term in ("age", "income", "home")
        }
        lost = {term: best[term] - (by_hand(table, row) - base) for term, table in alone.items()}
        expected = [(term, lost[term]) for term in sorted(lost, key=lambda term: -lost[term]) if lost[term]]
        assert [(text.split()[0], int(text.split()[-3])) for text in reasons if text] == expected


def test_columns_that_share_a_code_add_up(card, tmp_path):
    (tmp_path / "codes.csv").write_text("column,code,wording\nage,007,Means\nincome,007,Means\nhome,H,\n")
    row = pl.DataFrame(
        {"age": [18], "income": [None], "home": ["rent"]}, {"age": int, "income": float, "home": str}
    )
    apart = {text.split()[0]: int(text.split()[-3]) for text in card.reasons(row, 3).row(0)}
    reasons = card.set_reasons(tmp_path / "codes.csv").reasons(row, 3).row(0)
    first, second = (
        f"Means: {apart['age'] + apart['income']} points lost",
        f"home = rent: {apart['home']} points lost",
    )
    assert reasons == (first, second, None, "007", "H", None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda card: card.set_cutoff(900), "outside the scores, which run from"),
        (lambda card: card.set_cutoff(0.5), "whole score"),
        (lambda card: card.bands(NEW, 1), "bands"),
        (lambda card: card.grades(NEW, {"A": 500, "B": 500}), "a lowest score of its own"),
        (lambda card: card.swap_sets(NEW, "income"), "blank"),
        (lambda card: card.swap_sets(NEW.with_columns(old=-pl.col("age")), "old"), "higher is safer"),
        (lambda card: card.swap_sets(NEW, "home"), "home"),
        (lambda card: card.approval_by_group(NEW, "home", reference="onw"), 'Did you mean "own"'),
        (lambda card: card.set_reasons({"agee": "A"}), 'Did you mean "age"'),
        (lambda card: card.set_reasons({"age": ("A", "x"), "home": ("A", "y")}), "two different wordings"),
        (lambda card: oddsmith.scorecard(LOANS, "y").approval_by_group(NEW, "home"), "no cut-off yet"),
        (lambda card: oddsmith.fit(LOANS, "y", features="age").set_cutoff(500), "scorecard"),
    ],
)
def test_bad_input_changes_nothing(card, call, message):
    with pytest.raises(OddsmithError, match=message):
        call(card)
    assert card.cutoff == CUTOFF


def test_copies_in_one_cluster_narrow_no_limits():
    def tripled(rows):
        return pl.concat([rows.with_row_index("person")] * 3)

    card = oddsmith.scorecard(tripled(LOANS), "y", cluster="person")
    for row in card.grades(tripled(NEW), {"A": CUTOFF, "B": None}).to_dicts():
        limits = stats.binomtest(row["bads"] // 3, row["rows"] // 3).proportion_ci()
        assert (row["bad_rate_low"], row["bad_rate_high"]) == pytest.approx(limits, rel=1e-3)


def test_rows_that_cannot_be_scored_may_be_left_out(card):
    rows = pl.concat([NEW, NEW.head(5).with_columns(home=pl.lit("boat"))])
    assert_frame_equal(card.bands(rows, unseen="null"), card.bands(NEW))


def test_another_cutoff_may_be_tried_without_storing_it(card, scored):
    expected = scored.group_by("home").agg((pl.col("score") >= 530).mean()).sort("home")["score"]
    rates = card.approval_by_group(NEW, "home", cutoff=530)["approval_rate"]
    assert rates.to_list() == pytest.approx(expected.to_list()) and card.cutoff == CUTOFF
