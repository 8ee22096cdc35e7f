"""The columns that an article's tables share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.factors import Curve
from oddsmith.design.terms import Term
from oddsmith.inference.effects.odds_ratios import Change, change_table
from oddsmith.inference.hypotheses import constraint_test, hypothesis_table
from oddsmith.inference.validity import profiles_by_default
from oddsmith.model.fitted import FitResult


def ratio_table(fitted: FitResult, changes: Sequence[Change], level: float) -> pl.DataFrame:
    """As `odds_ratios`, with `ci_low` and `ci_high` on the scale of the odds ratio, and the fit's `method`."""
    table = change_table(fitted, changes, level)
    limits = {"ci_low": "odds_ratio_low", "ci_high": "odds_ratio_high"}
    ratios = table.select("term", "level", "step", "from", "odds_ratio", **limits)
    return ratios.with_columns(table["p_value"], method=pl.lit(fitted.record.statistics.method))


def block_test(fitted: FitResult, positions: Sequence[int]) -> dict[str, Any]:
    """That the coefficients at these places in the design are zero: `wald` on the chi-squared scale, `df`, `p_value`.

    The test is Wald's, as the intervals are, except where Firth's method calls for its penalised likelihood.
    """
    record = fitted.record
    places = [place for place in positions if place not in record.aliased]
    if not places or record.statistics.method == "penalised":
        return {"wald": None, "df": None, "p_value": None}
    constraints = np.kron(odds_contrast(fitted), np.eye(record.design.width)[places])
    test = constraint_test(fitted, constraints, profiles_by_default(record))
    p_value = hypothesis_table([test])["p_value"][0]
    wald = test.statistic if test.residual_df is None else test.statistic * test.df
    return {"wald": None if p_value is None else wald, "df": test.df, "p_value": p_value}


def code_indicators(term: Term) -> Sequence[str]:
    """The codes whose indicators are the last columns of a number's own term."""
    factor = term.factors[0]
    return (factor.indicators or ()) if isinstance(factor, Curve) and len(term.factors) == 1 else ()


def odds_contrast(fitted: FitResult) -> Floats:
    """The one log-odds that odds ratios are of, as a row of weights on the equations."""
    return fitted.record.family.odds_contrasts(len(fitted.record.coefficients))[0]


def count_columns(fitted: FitResult, events: Floats, rows: Floats) -> list[pl.Series]:
    """An ordinal outcome has no events to count."""
    counted = [None] * len(rows) if fitted.record.family.event is None else events.astype(np.int64)
    return [pl.Series("events", counted, pl.Int64), pl.Series("rows", rows.astype(np.int64))]
