"""A tally against the baseline: which columns have moved, and what that did to the score."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.model.baseline import MISSING, UNUSABLE, Baseline, Moments, Summary
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import points_of, straight_calibration
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.binning import bin_groups, on_own_bins, own_bins
from oddsmith.monitor.effect import effect_distance, effect_of, term_columns
from oddsmith.monitor.points_drift import band_summary
from oddsmith.monitor.population_findings import Row, content_findings, shift_findings
from oddsmith.monitor.rule import LEAST_ROWS, SIGNIFICANCE, DriftStatus, grades, worst
from oddsmith.monitor.shift import shift_of
from oddsmith.monitor.tally import BatchTally, watched_variables

# A level has vanished only if this many of its rows were due.
_DUE_ROWS = 5.0
# A code that keeps less than this part of its share is taken to arrive as some other value.
_CODE_KEPT = 0.1

_SHIFT = {"psi": float, "alarm": bool, "status": str, "log_odds_change": float, "log_odds_shift": float}
_TESTS = {"ks": float, "chi_square": float, "p_value": float}
_SHARES = dict.fromkeys(("missing_baseline", "missing_batch", "unusable_batch", "out_of_range_batch"), float)
_LEVELS = {"new_levels": list[str], "vanished_levels": list[str]}
_COLUMNS = {"column": str, **_SHIFT, **_TESTS, **_SHARES, **_LEVELS}
_SCORE = {"class": str, **_SHIFT, **_TESTS, "probability_baseline": float, "probability_batch": float}


@dataclass(frozen=True)
class PopulationDrift:
    """A table with a row for each column, another with a row for each score, and what they show.

    `cause` is the column that best explains the status, if any has moved.
    """

    columns: pl.DataFrame
    score: pl.DataFrame
    findings: list[Finding]
    cause: str | None


@dataclass(frozen=True)
class _Comparison:
    """A batch beside the baseline. `tests` is the number that each p-value is corrected for."""

    baseline: Baseline
    tally: BatchTally
    tests: int

    @property
    def is_too_small(self) -> bool:
        return self.size(0.0) < LEAST_ROWS

    def size(self, correlation: float) -> float:
        return self.tally.size(self.baseline.cluster_size).effective(correlation)

    def is_significant(self, p_value: float) -> bool:
        return not self.is_too_small and p_value * self.tests < SIGNIFICANCE

    def log_odds_shifts(self, before: Moments | None, sums: Floats, changes: Floats) -> Floats:
        """By equation. A baseline that holds no spread leaves the change in the mean."""
        if before is None or not self.tally.weight:
            return np.abs(changes)
        return effect_distance(before, effect_of(sums, self.tally.weight))

    def verdict(
        self, summary: Summary, counts: Floats, log_odds: float | None, bins: Bins | None, outside: float
    ) -> Row:
        """`grades` has the status that each measure of size gives, where the change is significant."""
        row: Row = {"alarm": False, "status": "too_small", "log_odds_shift": log_odds, "grades": {}}
        if not self.tally.weight:
            return row
        sizes = self.baseline.size.effective(summary.correlation), self.size(summary.correlation)
        shift = shift_of(summary, counts, bin_groups(summary, bins), outside, *sizes)
        row["is_changed"] = list(map(self.is_significant, shift.cell_p_values))
        if self.is_significant(shift.p_value):
            share = outside / self.tally.weight if self.is_significant(shift.outside_p_value) else 0.0
            recoded = _recoded_share(summary, counts, row["is_changed"])
            row["grades"] = grades(
                psi=shift.psi, log_odds=log_odds or 0.0, out_of_range=share, recoded=recoded
            )
        status: DriftStatus = "too_small" if self.is_too_small else worst(row["grades"].values())
        p_value = min(1.0, shift.p_value * self.tests)
        return row | asdict(shift) | {"alarm": status == "alarm", "status": status, "p_value": p_value}


def _recoded_share(summary: Summary, counts: Floats, is_changed: list[bool]) -> float:
    before, now = (
        np.divide(side[summary.ordinary : UNUSABLE], sum(side)) for side in (summary.counts, counts)
    )
    is_gone = np.array(is_changed[:UNUSABLE], bool) & (now < _CODE_KEPT * before)
    return float((before - now)[is_gone].sum())


def stored_baseline(scorer: Scorer) -> Baseline:
    """The record's baseline, checked against its design."""
    baseline, design = scorer.record.baseline, scorer.design
    if baseline is None:
        raise OddsmithError("baseline_absent")
    # After its levels, a category has a cell for unusable values and one for missing ones.
    cells = {
        name: len(variable.levels) + 2 if variable.role == "category" else None
        for name, variable in watched_variables(design).items()
    }
    summaries = baseline.columns.items()
    stored = {name: len(summary.counts) if summary.cuts is None else None for name, summary in summaries}
    effects = filter(None, (baseline.effect, *(summary.effect for _, summary in summaries)))
    by_equation = [*baseline.contributions.values(), *(effect.means for effect in effects)]
    holds = (
        len(baseline.scores) == len(scorer.record.family.probability_columns)
        and cells == stored
        and baseline.contributions.keys() == term_columns(design).keys()
        and all(len(means) == len(scorer.coefficients) for means in by_equation)
    )
    if not holds:
        raise OddsmithError("baseline_mismatch")
    bins = own_bins(design)
    columns = {name: on_own_bins(summary, bins.get(name)) for name, summary in summaries}
    return msgspec.structs.replace(baseline, columns=columns)


def population_drift(scorer: Scorer, baseline: Baseline, tally: BatchTally, batches: int) -> PopulationDrift:
    """`batches` is the number of batches that are judged together, such as the months of one file."""
    record = scorer.record
    variables = watched_variables(scorer.design)
    comparison = _Comparison(baseline, tally, batches * (len(variables) + len(baseline.scores)))
    changes = _log_odds_changes(scorer, baseline, tally)
    equations: Sequence[str | None] = record.equation_labels or [None]
    bins = own_bins(scorer.design)
    rows: list[Row] = []
    for name, variable in variables.items():
        summary, equation = baseline.columns[name], int(np.abs(changes[name]).argmax())
        row = {"column": name, "log_odds_change": changes[name][equation], "class": equations[equation]}
        moved = float(comparison.log_odds_shifts(summary.effect, tally.effects[name], changes[name]).max())
        row |= comparison.verdict(summary, tally.columns[name], moved, bins.get(name), tally.outside[name])
        rows.append(row | _contents(comparison, variable))
    rows.sort(key=_order_of_blame)
    score = _score_rows(record, comparison, changes)
    if comparison.is_too_small:
        findings = [
            Finding("batch_too_small", "warning", [], {"rows": comparison.size(0), "least": LEAST_ROWS})
        ]
    else:
        findings = shift_findings(rows, score, variables)
    if tally.weight:
        findings += content_findings(rows, variables)
    schema = _COLUMNS | {"class": str} if record.equation_labels else _COLUMNS
    columns, scores = pl.DataFrame(rows, schema), pl.DataFrame(score, _SCORE)
    return PopulationDrift(
        _with_points(columns, record), _with_points(scores, record), findings, _cause(rows)
    )


def _with_points(table: pl.DataFrame, record: Record) -> pl.DataFrame:
    if (scaling := record.recipe.scaling) is None:
        return table
    per_log_odds = -straight_calibration(record)[1] * scaling.pdo / math.log(2)
    points = (pl.col("log_odds_change") * per_log_odds).alias("points_change")
    # To a scorecard's user, KS is the separation of goods from bads.
    table = table.rename({"ks": "largest_gap"})
    return table.insert_column(table.get_column_index("log_odds_shift") + 1, points)


def _order_of_blame(row: Row) -> tuple[bool, float, float]:
    """A change that chance could have made accounts for nothing, however large the coefficient behind it."""
    return row.get("p_value", 1) >= SIGNIFICANCE, -abs(row["log_odds_change"]), -row.get("psi", 0)


def _cause(rows: list[Row]) -> str | None:
    """Signs of a broken feed come first. Then the PSI, since a column moves further than those that follow it."""

    def rank(row: Row) -> tuple[Any, ...]:
        reasons = {name for name, status in row["grades"].items() if status == row["status"]}
        size = row["psi"] if "psi" in reasons else row["log_odds_shift"]
        return row["alarm"], bool(reasons & {"out_of_range", "recoded"}), "psi" in reasons, size

    moved = [row for row in rows if row["grades"]]
    return str(max(moved, key=rank)["column"]) if moved else None


def _log_odds_changes(scorer: Scorer, baseline: Baseline, tally: BatchTally) -> dict[str, Floats]:
    """Each column's part of the change in mean log-odds, by equation. An interaction is divided equally."""
    design, equations = scorer.design, len(scorer.coefficients)
    changes: dict[str, Floats] = {name: np.zeros(equations) for name in watched_variables(design)}
    if not tally.weight:
        return changes
    for term, columns in term_columns(design).items():
        change = tally.contributions[term] / tally.weight - baseline.contributions[term]
        for name in columns:
            changes[name] += change / len(columns)
    return changes


def _score_rows(record: Record, comparison: _Comparison, changes: dict[str, Floats]) -> list[Row]:
    baseline, tally = comparison.baseline, comparison.tally
    names: Sequence[str | None] = record.family.labels or [record.family.event]
    # Ordered classes share one equation, which bears on the highest as it does on an event.
    equations = record.equation_labels or names[-1:]
    total = sum(changes.values(), np.zeros(len(equations)))
    totals = dict(zip(equations, total, strict=True))
    moves = comparison.log_odds_shifts(baseline.effect, tally.effects[None], total).tolist()
    # Where the scores come from refits, the contributions still overstate how sure the model is of new rows.
    is_from_refits = baseline.held_out and record.statistics.method not in ("updated", "given")
    shifts = {} if is_from_refits else dict(zip(equations, moves, strict=True))
    rows = []
    for place, name in enumerate(names):
        now = tally.probabilities[place] / tally.weight if tally.weight else None
        means = {"probability_baseline": baseline.probabilities[place], "probability_batch": now}
        means = means if record.family.supports("absolute_risk") else dict.fromkeys(means)
        summary, counts = baseline.scores[place], tally.scores[place]
        if baseline.score_bands and tally.points:
            summary, counts = band_summary(baseline.score_bands, tally.points, summary.correlation)
        verdict = comparison.verdict(summary, counts, shifts.get(name), None, 0.0)
        if record.recipe.scaling:
            verdict["points_change"] = float(totals[name] * points_of(record).per_offset)
        rows.append({"class": name, "log_odds_change": totals.get(name), **means, **verdict})
    return rows


def _contents(comparison: _Comparison, variable: Variable) -> Row:
    summary, tally = comparison.baseline.columns[variable.name], comparison.tally
    before = np.array(summary.counts) / sum(summary.counts)
    if not tally.weight:
        return {"missing_baseline": before[MISSING], "new_levels": [], "vanished_levels": []}
    now = tally.columns[variable.name] / tally.weight
    vanished = (now == 0) & (before * comparison.size(summary.correlation) >= _DUE_ROWS)
    codes = enumerate(summary.codes, UNUSABLE - len(summary.codes))
    return {
        "missing_baseline": before[MISSING],
        "missing_batch": now[MISSING],
        "unusable_batch": now[UNUSABLE],
        "out_of_range_batch": tally.outside[variable.name] / tally.weight,
        "new_levels": [name for name, _ in tally.new_levels[variable.name].most_common()],
        "new_share": tally.new_levels[variable.name].total() / tally.weight,
        "vanished_levels": [level for level, gone in zip(variable.levels, vanished, strict=False) if gone],
        "codes": [(cell, variable.number_text(code), before[cell], now[cell]) for cell, code in codes],
    }
