"""What a scorecard does to a book of applicants: score bands, grades, swap sets, and approval by group.

Counts are whole and unweighted. Shares and rates take any weights, and bad rates are of the rows with outcomes.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.measures.predictions import Z_95
from oddsmith.messages import Option
from oddsmith.model.record import Record, Threshold
from oddsmith.model.scoring.points import log_odds_at, scaling_of
from oddsmith.scorecards.cutoffs import check_cutoffs
from oddsmith.scorecards.scored_rows import ScoredRows
from oddsmith.tables.levels import labels_of, match_value, numbers_of

BANDS = 10
_MOST_BANDS = 1000
_MOST_GROUPS = 100
# A smaller group's approval rate is too unsteady to measure the others by.
_LEAST_REFERENCE_SHARE = 0.02
_TAIL = 0.025
SWAP_SETS = ("both_approve", "swap_in", "swap_out", "both_refuse")


def check_cutoff(score: Any, lowest: float, highest: float) -> int:
    """One that is outside the scores would approve everyone or no one."""
    if isinstance(score, bool) or not isinstance(score, Real) or not float(score).is_integer():
        raise OddsmithError("invalid_score_cutoff", value=repr(score))
    if not lowest <= float(score) <= highest:
        raise OddsmithError("cutoff_outside_scores", cutoff=int(float(score)), low=lowest, high=highest)
    return int(float(score))


def cutoff_threshold(record: Record, cutoff: int) -> Threshold:
    """With the probability at which the unrounded score would round to below the cut-off."""
    log_odds = log_odds_at(np.array(cutoff - 0.5), scaling_of(record))
    return Threshold(float(special.expit(log_odds)), "score", cutoff)


def band_edges(rows: ScoredRows, count: int = BANDS) -> list[int]:
    """The lowest score of each band but the first, for about equal shares. Any cut-off is one of them."""
    if isinstance(count, bool) or not isinstance(count, Integral) or not 2 <= count <= _MOST_BANDS:
        raise OddsmithError(
            "invalid_count", option=Option("bands"), least=2, most=_MOST_BANDS, value=repr(count)
        )
    distinct, places = np.unique(rows.scores, return_inverse=True)
    running = np.bincount(places, rows.weights.sum(axis=0)).cumsum()
    below, edges = running[:-1] / running[-1], set()
    if len(below):
        edges = {
            int(distinct[1 + np.abs(below - step / count).round(9).argmin()]) for step in range(1, count)
        }
    cutoff = rows.record.threshold.cutoff
    return sorted(edges if cutoff is None else edges | {cutoff})


def band_names(edges: Sequence[int]) -> list[str]:
    limits = itertools.pairwise(["-inf", *edges, "inf"])
    return [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in limits]


def _ratio(part: Any, whole: Any) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.where(whole > 0, np.divide(part, whole), np.nan))


def _frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(dict(columns), nan_to_null=True)


def _limits(edges: Sequence[int]) -> dict[str, pl.Series]:
    return {
        "low": pl.Series([None, *edges], dtype=pl.Int64),
        "high": pl.Series([*edges, None], dtype=pl.Int64),
    }


def _counts(rows: ScoredRows, groups: Ints, size: int) -> dict[str, Any]:
    counted, weights = rows.sums(groups, size, weighted=False).astype(np.int64), rows.sums(groups, size)
    known = weights[0] + weights[1]
    return {
        "rows": counted.sum(axis=0),
        "share": weights.sum(axis=0) / weights.sum(),
        "goods": counted[0],
        "bads": counted[1],
        "bad_rate": _ratio(weights[1], known),
    }


def band_table(rows: ScoredRows, edges: Sequence[int]) -> pl.DataFrame:
    """From the lowest scores up, so that the cumulative figures are those of refusing a band and all below it."""
    groups, size = np.searchsorted(edges, rows.scores, side="right"), len(edges) + 1
    columns = {"band": band_names(edges), **_limits(edges), **_counts(rows, groups, size)}
    goods, bads, _ = rows.sums(groups, size)
    caught, lost = _ratio(bads.cumsum(), bads.sum()), _ratio(goods.cumsum(), goods.sum())
    columns["lift"] = _ratio(columns["bad_rate"], _ratio(bads.sum(), (goods + bads).sum()))
    columns |= {"cumulative_share": columns["share"].cumsum(), "cumulative_bads": caught}
    return _frame(columns | {"cumulative_goods": lost, "ks": np.abs(caught - lost)})


def _calibration(rows: ScoredRows, groups: Ints, size: int) -> dict[str, Floats]:
    """Clopper and Pearson's limits on each bad rate, and the two-sided binomial test of its mean probability."""
    figures = np.full((size, 4), np.nan)
    for group in range(size):
        goods, bads, _ = rows.weights * (groups == group)
        if not (known := goods + bads).any():
            continue
        expected = float(known @ rows.probabilities / known.sum())
        cases = rows.effective_size(bads, known, float(rows.counts[:2, groups == group].sum()))
        events = cases * bads.sum() / known.sum()
        others = max(cases - events, 0.0)
        low = special.betaincinv(events, others + 1, _TAIL) if bads.any() else 0.0
        high = special.betaincinv(events + 1, others, 1 - _TAIL) if goods.any() else 1.0
        as_many = special.betainc(events, others + 1, expected) if bads.any() else 1.0
        as_few = special.betainc(others, events + 1, 1 - expected) if goods.any() else 1.0
        figures[group] = low, high, expected, min(1.0, 2 * min(as_many, as_few))
    return dict(zip(("bad_rate_low", "bad_rate_high", "expected_rate", "p_value"), figures.T, strict=True))


def grade_table(rows: ScoredRows, grades: Mapping[str, float | None] | Sequence[float]) -> pl.DataFrame:
    """The best grade first. The lowest takes every score below the others, whatever limit it was given."""
    if isinstance(grades, Mapping):
        floors = {str(name): -math.inf if low is None else low for name, low in grades.items()}
        if len(set(map(repr, floors.values()))) < max(len(floors), 2):
            raise OddsmithError("invalid_grades")
        check_cutoffs([low for low in floors.values() if low != -math.inf])
        names = sorted(floors, key=floors.__getitem__)
        edges = [int(floors[name]) for name in names[1:]]
    else:
        edges = check_cutoffs(grades).tolist()
        names = band_names(edges)
    groups = np.searchsorted(edges, rows.scores, side="right")
    columns = {"grade": names, **_limits(edges), **_counts(rows, groups, len(names))}
    return _frame(columns | _calibration(rows, groups, len(names))).reverse()


def _approved(rows: ScoredRows, cutoff: Any) -> Bools:
    if cutoff is not None:
        return rows.scores >= check_cutoff(cutoff, int(rows.scores.min()), int(rows.scores.max()))
    threshold = rows.record.threshold
    if threshold.rule == "default":
        raise OddsmithError("needs_score_cutoff")
    return (
        rows.probabilities < threshold.value if threshold.cutoff is None else rows.scores >= threshold.cutoff
    )


def swap_table(rows: ScoredRows, cutoff: Any, old_cutoff: float | None) -> pl.DataFrame:
    """`rows.beside` is the old score. By default its cut-off is that which approves most nearly as many."""
    old, approved = numbers_of(rows.beside).astype(np.float64), _approved(rows, cutoff)
    if blank := int((~np.isfinite(old)).sum()):
        raise OddsmithError("old_score_blank", column=rows.beside.name, count=blank)
    if np.cov(old, rows.scores, ddof=0)[0, 1] < 0:
        raise OddsmithError("old_score_reversed", column=rows.beside.name)
    if old_cutoff is None:
        distinct, places = np.unique(old, return_inverse=True)
        weights = rows.weights.sum(axis=0)
        at_or_above = np.bincount(places, weights)[::-1].cumsum()[::-1]
        old_cutoff = float(distinct[np.abs(at_or_above - weights[approved].sum()).argmin()])
    elif not (isinstance(old_cutoff, Real) and old.min() <= old_cutoff <= old.max()):
        raise OddsmithError("cutoff_outside_scores", cutoff=old_cutoff, low=old.min(), high=old.max())
    groups = 2 * ~approved + (old < old_cutoff)
    table = _frame({"set": SWAP_SETS, **_counts(rows, groups, len(SWAP_SETS))})
    return table.with_columns(old_cutoff=pl.lit(float(old_cutoff)))


def group_table(rows: ScoredRows, cutoff: Any, reference: Any) -> pl.DataFrame:
    """`rows.beside` is the group. The limits of a ratio are Katz's, on effective sizes."""
    labels, approved = labels_of(rows.beside), _approved(rows, cutoff)
    if len(labels.names) > _MOST_GROUPS:
        raise OddsmithError("too_many_subgroups", column=rows.beside.name, most=_MOST_GROUPS)
    present, groups = np.unique(labels.codes, return_inverse=True)
    names = [[*labels.names, None][code] for code in present]
    columns = {"group": pl.Series(names, dtype=pl.String), **_counts(rows, groups, len(names))}
    weights = rows.weights.sum(axis=0)
    rates = np.bincount(groups, weights * approved) / np.bincount(groups, weights)
    members = (weights * (groups == group) for group in range(len(names)))
    sizes = [
        rows.effective_size(part * approved, part, n)
        for part, n in zip(members, columns["rows"], strict=True)
    ]
    base = _reference(names, rates, columns["share"], reference, rows.beside.name)
    variances = _ratio(1 - rates, rates * sizes)
    margin = np.exp(Z_95 * np.sqrt(variances + variances[base]))
    margin[base] = np.nan
    ratios = _ratio(rates, rates[base])
    impact = {"approval_rate": rates, "impact_ratio": ratios}
    impact |= {"impact_ratio_low": ratios / margin, "impact_ratio_high": ratios * margin}
    first = {name: columns.pop(name) for name in ("group", "rows", "share")}
    table = _frame(first | impact | columns | _calibration(rows, groups, len(names)))
    return table.sort("group", nulls_last=True)


def _reference(names: list[str | None], rates: Floats, shares: Floats, given: Any, column: str) -> int:
    known = [name for name in names if name is not None]
    if given is None:
        is_eligible = (shares >= min(_LEAST_REFERENCE_SHARE, shares.max())) & [
            name is not None for name in names
        ]
        return int(np.where(is_eligible, rates, -1.0).argmax())
    if (name := match_value(str(given), known)) is None:
        raise unknown_name("level", str(given), known, column=column)
    return names.index(name)
