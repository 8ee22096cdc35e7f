"""Models with codes, limits, blanks, indicators of gaps, pooled levels and empty cells."""

from functools import cache

import numpy as np
import polars as pl

import oddsmith
from tests.export.cases import ODD_LEVELS, ODD_NUMBERS, ROWS, training, with_changes

NUMBERS = [*ODD_NUMBERS, -999.0, -99.0, 999.0, 999.9, 9999.0]


def some(share, seed):
    return pl.Series(np.random.default_rng(seed).random(ROWS) < share)


def coded():
    return training().with_columns(
        x=pl.when(some(0.1, 1)).then(-999).when(some(0.1, 2)).then(999.9).otherwise("x"),
        amount=pl.when(some(0.15, 3)).then(-1).otherwise("amount"),
    )


def codes():
    fit = oddsmith.fit(coded(), formula="y ~ spline(x, 3) + log(amount) * flag + z")
    return fit, with_changes(coded(), dict.fromkeys(["x", "amount", "z"], NUMBERS))


def codes_on_a_card():
    card = oddsmith.scorecard(coded(), "y", features=["x", "amount", "z"])
    return card, with_changes(coded(), dict.fromkeys(["x", "amount", "z"], NUMBERS))


def shared_codes():
    frame = training().with_columns(
        pl.when(some(0.2, 1)).then(-99).otherwise(name).alias(name) for name in ("x", "z")
    )
    frame = frame.with_columns(x=pl.when(pl.row_index() > 1).then("x"))
    rows = with_changes(frame, {"x": NUMBERS, "z": [-99.0, 0.0] * 9})
    rows = pl.concat([rows, rows.with_columns(x=None)], how="vertical_relaxed")
    return oddsmith.fit(frame, "y", features=["x", "z"]), rows


def bound_codes():
    frame = training().with_columns(
        x=pl.when(pl.col("colour") == "red").then(-99).otherwise("x"),
        z=pl.when(pl.col("flag")).then(-99).otherwise("z"),
    )
    rows = with_changes(frame, {"x": [-99.0, 0.0] * 9, "z": [-99.0, 0.0] * 9, "colour": ODD_LEVELS})
    return oddsmith.fit(frame, "y", features=["x", "colour", "z", "flag"]), rows


def limits():
    frame = training().with_columns(pl.col("x").round(2))
    typed = pl.when(pl.col("x") < -1).then(pl.lit("<-1")).when(some(0.1, 1)).then(pl.lit(">5"))
    fit = oddsmith.fit(
        frame.with_columns(x=typed.otherwise(pl.col("x").cast(pl.String))), "y", features=["x", "z"]
    )
    return fit, with_changes(frame, {"x": [*NUMBERS, -1.01, 5.0, 5.01]})


def gappy():
    is_blank = some(0.15, 4) | (some(0.4, 5) & (pl.col("y") == "yes"))
    return coded().with_columns(x=pl.when(~is_blank).then("x"), colour=pl.when(~some(0.2, 6)).then("colour"))


def telling_blanks(**options):
    fit = oddsmith.fit(gappy(), imputations=2, **{"formula": "y ~ x + colour + z"} | options)
    assert "telling_blanks" in [finding.code for finding in fit.findings]
    return fit, with_changes(gappy(), {"x": NUMBERS, "colour": ODD_LEVELS})


def gap_indicators():
    fit = oddsmith.fit(gappy(), formula="y ~ x * flag + colour + colour:z", missing="indicator")
    return fit, with_changes(gappy(), {"x": NUMBERS, "colour": ODD_LEVELS})


def pooled_levels():
    rare = pl.int_range(ROWS) % 12 + 100
    frame = training().with_columns(
        colour=pl.when(some(0.1, 1)).then(rare.cast(pl.String)).otherwise("colour"),
        code=pl.when(some(0.1, 2)).then(rare).otherwise("code"),
    )
    fit = oddsmith.fit(frame, formula="y ~ colour + C(code) + x:colour", pool_rare=15)
    return fit, with_changes(frame, {"colour": [*ODD_LEVELS, "101"], "code": [None, 3, 101]})


def empty_cells():
    frame = training(gaps=["x", "size"])
    is_empty = (pl.col("colour") == "red") & (pl.col("size") == frame["size"].min())
    fit = oddsmith.fit(
        frame.filter(~is_empty.fill_null(False)), formula="y ~ colour * size * x", missing="drop"
    )
    rows = pl.concat(
        [with_changes(frame.filter(~is_empty), {"size": [None, "XL"]}), frame.filter(is_empty).head(3)]
    )
    return fit, pl.concat([rows, rows.with_columns(x=None)], how="vertical_relaxed")


def skewed_intervals():
    fit = oddsmith.fit(training(), formula="y ~ x + colour", method="firth")
    return fit, with_changes(training(), {"x": NUMBERS, "colour": ODD_LEVELS})


_BUILDERS = [
    codes,
    codes_on_a_card,
    shared_codes,
    bound_codes,
    limits,
    telling_blanks,
    gap_indicators,
    pooled_levels,
    empty_cells,
    skewed_intervals,
]
CASES = {build.__name__: cache(build) for build in _BUILDERS}
CASES["telling_blanks_by_class"] = cache(
    lambda: telling_blanks(formula="kind ~ x + colour", multiclass="softmax")
)
