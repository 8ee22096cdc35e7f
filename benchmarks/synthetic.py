"""Seeded data that is correlated, skewed and imbalanced, as real tables are."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit


def numbers(rows, columns, rng, *, raw_units=False, correlated=True):
    """A Fortran-ordered array: standardised, or spread over six orders of magnitude."""
    values = rng.standard_normal((columns, rows))
    if correlated:
        for index in range(1, columns):
            values[index] = 0.8 * values[index - 1] + 0.6 * values[index]
        values[::3] = np.exp(0.7 * values[::3])
    values -= values.mean(axis=1, keepdims=True)
    values /= values.std(axis=1, keepdims=True)
    if raw_units:
        values += rng.uniform(0, 5, (columns, 1))
        values *= 10.0 ** rng.uniform(-2, 4, (columns, 1))
    return values.T


def codes(rows, levels, rng):
    """Level k is 1/k as common as the first."""
    shares = 1 / np.arange(1, levels + 1)
    return rng.choice(levels, rows, p=shares / shares.sum())


def signal(values, rng):
    slopes = rng.standard_normal(values.shape[1]) / values.std(axis=0)
    log_odds = values @ slopes
    return 1.2 * (log_odds - log_odds.mean()) / log_odds.std()


def outcome(log_odds, rng, event_rate=0.15):
    shift = brentq(lambda intercept: expit(log_odds + intercept).mean() - event_rate, -30, 30, xtol=1e-3)
    return (rng.random(len(log_odds)) < expit(log_odds + shift)).astype(np.int64)


def table(rows, numeric, levels=(), *, event_rate=0.15, correlated=True, seed=0):
    """A pandas frame with columns x0.., categoricals c0.. of the given numbers of levels, and the outcome y."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    values = numbers(rows, numeric, rng, raw_units=True, correlated=correlated)
    log_odds, frame = signal(values, rng), pd.DataFrame(values).add_prefix("x")
    for index, count in enumerate(levels):
        chosen = codes(rows, count, rng)
        log_odds += rng.normal(0, 0.25, count)[chosen]
        frame[f"c{index}"] = pd.Categorical.from_codes(chosen, [f"level {code:04}" for code in range(count)])
    frame["y"] = outcome(log_odds, rng, event_rate)
    return frame


def as_polars(frame):
    import polars as pl

    return pl.from_pandas(frame)
