"""Seeded loans, and a scorer that reads only the points table, as a clerk would."""

import numpy as np
import polars as pl
from scipy.special import expit


def draw_outcomes(log_odds, rng):
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def loans(rows=3000, seed=0):
    """Risk falls with age and income. Income has gaps and the code -999."""
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 80, rows), rng.lognormal(8, 0.6, rows).round(2)
    home, kind = rng.choice(4, rows, p=[0.5, 0.3, 0.18, 0.02]), rng.choice(3, rows, p=[0.85, 0.08, 0.07])
    log_odds = -0.03 * (age - 20) + np.array([0, 0.5, 1, 1.1])[home] - 0.7
    log_odds += np.choose(kind, [8 - np.log(income), 0.8, -1.0])
    return pl.DataFrame(
        {
            "age": age,
            "income": pl.Series(np.choose(kind, [income, np.nan, -999.0]), nan_to_null=True),
            "home": np.array(["own", "rent", "family", "other"])[home],
            "y": draw_outcomes(log_odds, rng),
        }
    )


def flagged_columns(fit, code):
    return [column for finding in fit.findings if finding.code == code for column in finding.columns]


def by_hand(points, row):
    total = points.filter(kind="base")["points"].item()
    for (term,), lines in points.filter(~pl.col("kind").is_in(["base", "offset"])).group_by("term"):
        holding = {line["kind"]: line["points"] for line in lines.to_dicts() if _holds(line, row[term])}
        total += next(holding[kind] for kind in _PRECEDENCE if kind in holding)
    return total


_PRECEDENCE = ("missing", "special", "range", "levels", "unknown")


def _holds(line, value):
    if value is None or line["kind"] in ("missing", "unknown"):
        return line["kind"] == "unknown" or (value is None and line["kind"] == "missing")
    if line["kind"] == "levels":
        return value in line["levels"]
    if line["kind"] == "special":
        return value == line["low"]
    return (line["low"] is None or line["low"] <= value) and (line["high"] is None or value < line["high"])


def dated_loans(rows=6000, seed=0):
    """Twelve months of loans, with a copy of age, noise, and a score whose scale changes in July."""
    frame, rng = loans(rows, seed), np.random.default_rng([seed, 1])
    month = rng.integers(1, 13, rows)
    return frame.with_columns(
        opened=pl.date(2024, pl.Series(month), pl.Series(rng.integers(1, 29, rows))),
        birth_year=2024 - pl.col("age") + rng.integers(0, 2, rows),
        noise=rng.normal(size=rows),
        vendor=rng.normal(size=rows) - 0.7 * frame["y"].to_numpy() + 2.0 * (month >= 7),
    )


def kolmogorov_smirnov(scores, outcomes):
    from scipy.stats import ks_2samp

    scores, outcomes = np.asarray(scores), np.asarray(outcomes)
    return ks_2samp(scores[outcomes == 1], scores[outcomes == 0]).statistic


def stability(before, after):
    """The PSI of two lists of cells."""
    cells = np.unique(np.r_[before, after])
    first, second = (
        np.array([np.mean(np.asarray(side) == cell) for cell in cells]) for side in (before, after)
    )
    return float((second - first) @ np.log(second / first))
