import numpy as np
import polars as pl
import pytest

import oddsmith
from tests.scorecards.samples import draw_outcomes, loans
from tests.support import GERMAN

LOANS = loans(1500)


def test_apparent_rates_are_those_of_the_scores():
    frame = LOANS.with_columns(n=pl.int_range(pl.len()) % 3 + 1)
    fit = oddsmith.scorecard(frame, "y", weights="n", weight_type="frequency")
    score, y, weights = fit.predict(frame)["score"].to_numpy(), frame["y"].to_numpy(), frame["n"].to_numpy()
    everyone, *rows = fit.cutoffs(apparent=True).to_dicts()
    assert (everyone["approval_rate"], everyone["refused_bad_rate"]) == (1, None)
    assert 5 <= len(rows) <= 20
    for row in rows:
        approved = score >= row["cutoff"]
        assert row == {
            "cutoff": row["cutoff"] // 5 * 5,
            "approval_rate": pytest.approx(np.average(approved, weights=weights)),
            "bad_rate": pytest.approx(np.average(y, weights=weights * approved)),
            "refused_bad_rate": pytest.approx(np.average(y, weights=weights * ~approved)),
            "bads_refused": pytest.approx(np.average(~approved, weights=weights * y)),
            "basis": "apparent",
        }


def test_chosen_cutoffs_may_approve_everyone_or_nobody():
    fit = oddsmith.scorecard(LOANS, "y")
    table = fit.cutoffs([9999, 0], apparent=True)
    assert table.select("approval_rate", "bad_rate").rows() == [(1, LOANS["y"].mean()), (0, None)]
    for wrong in ([500.5], ["high"], [np.inf]):
        with pytest.raises(oddsmith.OddsmithError, match="whole scores"):
            fit.cutoffs(wrong, apparent=True)


def test_out_of_fold_rates_are_not_fooled_by_noise():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(400, 30))).with_columns(y=draw_outcomes(np.full(400, -0.5), rng))
    fit, rate = oddsmith.scorecard(frame, "y"), frame["y"].mean()

    def at_half(table):
        return table.row((table["approval_rate"] - 0.5).abs().arg_min(), named=True)

    honest = at_half(fit.cutoffs())
    assert honest["basis"] == "out-of-fold"
    assert honest["bad_rate"] == pytest.approx(rate, abs=0.05)
    assert at_half(fit.cutoffs(apparent=True))["bad_rate"] < rate - 0.1


def test_rates_follow_a_population_rate_and_a_test_set():
    fit = oddsmith.scorecard(LOANS, "y").calibrate(prevalence=0.03)
    for apparent in (True, False):
        assert fit.cutoffs(apparent=apparent)["bad_rate"][0] == pytest.approx(0.03)
    later = loans(500, seed=1)
    fit.validate(test=later)
    assert fit.cutoffs().select("bad_rate", "basis").row(0) == (pytest.approx(later["y"].mean()), "held-out")


@pytest.mark.parametrize("calibration", ["none", "platt", "isotonic"])
def test_on_a_test_file_the_rates_are_those_of_the_whole_number_scores(calibration, tmp_path):
    rows = pl.read_csv(GERMAN)
    card = oddsmith.scorecard(rows.head(600), "creditability", event="bad").calibrate(calibration)
    test = rows.tail(400).with_columns(pl.when(pl.int_range(400) % 9 > 0).then("creditability"))
    test.write_csv(tmp_path / "test.csv")
    card.validate(test=tmp_path / "test.csv")
    (tmp_path / "test.csv").unlink()
    known = test.drop_nulls("creditability")
    scores, is_bad = card.predict(known, unseen="average")["score"], known["creditability"] == "bad"
    for cutoff, approved, bad_rate in card.cutoffs(list(range(480, 560)))[:, :3].iter_rows():
        assert approved == pytest.approx((scores >= cutoff).mean())
        assert bad_rate == pytest.approx(is_bad.filter(scores >= cutoff).mean())
