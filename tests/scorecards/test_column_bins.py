import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import oddsmith
from oddsmith import Binning
from tests.scorecards.samples import draw_outcomes, flagged_columns
from tests.support import HARD_CASES

RARE_FLAG = HARD_CASES.parent / "traps" / "card-rare-flag.csv"


def with_background(rows, effect, rng, **columns):
    x = rng.normal(size=rows)
    frame = pl.DataFrame({"x": x, **columns, "y": draw_outcomes(x - 2.5 + effect, rng)})
    return frame.fill_nan(None)


def test_a_strong_rare_flag_earns_the_points_of_its_odds_ratio():
    frame = pl.read_csv(RARE_FLAG).to_pandas()
    plain = sm.Logit(frame.pop("y"), sm.add_constant(frame)).fit(disp=False)
    points = oddsmith.scorecard(RARE_FLAG, "y").points()
    without, flagged = points.filter(term="past_bankruptcy", kind="range")["points"]
    assert without - flagged == pytest.approx(plain.params["past_bankruptcy"] * 20 / np.log(2), abs=3)


def test_a_least_share_is_obeyed_however_strong_the_evidence():
    fit = oddsmith.scorecard(RARE_FLAG, "y", binning=Binning(min_share=0.05))
    assert flagged_columns(fit, "no_information") == ["past_bankruptcy"]


@pytest.mark.parametrize("rows", [2000, 40_000])
@pytest.mark.parametrize("kind", ["flag", "level", "amount", "low tail", "mostly blank"])
def test_a_strong_signal_in_few_rows_is_kept(kind, rows):
    rng = np.random.default_rng(0)
    share = 40 / rows
    draw = rng.permutation(rows) / rows
    is_risky = draw < share
    column = {
        "flag": is_risky,
        "level": np.where(is_risky, "court", rng.choice(["a", "b", "c"], rows)),
        "amount": np.where(is_risky, rng.lognormal(5, 1, rows), 0.0),
        "low tail": draw,
        "mostly blank": np.where(draw < 2.5 * share, draw, np.nan),
    }[kind]
    frame = with_background(rows, 4 * is_risky, rng, rare=column)
    predicted = oddsmith.scorecard(frame, "y").predict(frame)["probability"]
    assert predicted.filter(is_risky).mean() == pytest.approx(frame["y"].filter(is_risky).mean(), abs=0.2)


def test_noise_in_few_rows_seldom_earns_a_bin():
    rng, rows = np.random.default_rng(1), 2000
    flags = {f"flag{index}": rng.random(rows) < rng.uniform(0.005, 0.03) for index in range(100)}
    sparse = {
        f"few{index}": np.where(rng.random(rows) < 0.04, rng.random(rows), np.nan) for index in range(100)
    }
    points = oddsmith.scorecard(with_background(rows, 0, rng, **flags, **sparse), "y").points()
    ranges = points.filter(pl.col("kind") == "range", pl.col("term") != "x")["term"]
    assert ranges.filter(ranges.is_duplicated()).n_unique() <= 2
