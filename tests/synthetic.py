"""Seeded tables with a known model behind them."""

import numpy as np
import polars as pl
from scipy.special import expit


def loans(rows=600, seed=0):
    """Two numbers, two categories, the outcome `y`, and columns to use as weights, trials, offset and clusters."""
    rng = np.random.default_rng(seed)
    age, income = rng.uniform(18, 80, rows).round(), rng.lognormal(10, 0.6, rows)
    region, plan = rng.integers(0, 4, rows), rng.integers(0, 3, rows)
    prior = rng.normal(0, 0.4, rows)
    log_odds = 1 - 0.03 * age - 0.8 * (np.log(income) - 10) + 0.3 * region - 0.4 * plan + prior
    trials = rng.integers(1, 5, rows)
    noise = rng.gumbel(size=(3, rows)) + np.array([0 * age, log_odds, 0.02 * (age - 50)])
    return pl.DataFrame(
        {
            "age": age,
            "income": income,
            "region": np.array(["east", "north", "south", "west"])[region],
            "plan": np.array(["basic", "plus", "pro"])[plan],
            "y": (rng.random(rows) < expit(log_odds)).astype(int),
            "grade": np.array(["a", "b", "c"])[noise.argmax(axis=0)],
            "events": rng.binomial(trials, expit(log_odds)),
            "trials": trials,
            "count": rng.integers(1, 4, rows),
            "survey": rng.lognormal(3, 0.5, rows),
            "prior": prior,
            "branch": np.char.add("b", rng.integers(0, 60, rows).astype(str)),
        }
    )


FEATURES = ["age", "income", "region", "plan"]


def assert_same_table(first, second, rel=1e-8, columns=("estimate", "std_error")):
    """The same coefficients, in any order. Estimates are compared against their standard errors too."""
    keys = [name for name in ("class", "term", "level") if name in first.columns]
    first, second = first.sort(keys), second.sort(keys)
    assert first.select(keys).equals(second.select(keys))
    floor = rel * second["std_error"].fill_null(0).to_numpy()
    for name in columns:
        ours, theirs = first[name].to_numpy(), second[name].to_numpy()
        assert (np.abs(ours - theirs) <= rel * np.abs(theirs) + floor).all(), (name, ours, theirs)
