"""A tally against the baseline: which columns have moved, and what that did to the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.variables import Variable
from oddsmith.findings import Finding, Severity
from oddsmith.model.baseline import MISSING, UNUSABLE, Baseline, Summary
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.shift import LEAST_SHARE, DistributionShift, shift_of
from oddsmith.monitor.tally import OFFSET, BatchTally, watched_variables

DriftStatus: TypeAlias = Literal["alarm", "warning", "stable", "too_small"]
_Shifts: TypeAlias = dict[str, DistributionShift | None]

WARNING_PSI, ALARM_PSI = 0.10, 0.25
# For each family of tests: the columns with the score, and the measures of performance.
SIGNIFICANCE = 0.01
LEAST_ROWS = 50
# A level has vanished only if this many of its rows were due.
_DUE_ROWS = 5.0
_MISSING_CHANGE = 0.01
_SEVERITIES: dict[DriftStatus, Severity] = {"alarm": "serious", "warning": "warning"}

_SHIFT: dict[str, Any] = {
    "psi": pl.Float64,
    "alarm": pl.Boolean,
    "status": pl.String,
    "log_odds_change": pl.Float64,
    "ks": pl.Float64,
    "chi_square": pl.Float64,
    "p_value": pl.Float64,
}
_COLUMNS: dict[str, Any] = (
    {"column": pl.String}
    | _SHIFT
    | {
        "missing_baseline": pl.Float64,
        "missing_batch": pl.Float64,
        "unusable_batch": pl.Float64,
        "new_levels": pl.List(pl.String),
        "vanished_levels": pl.List(pl.String),
    }
)
_SCORE = {"class": pl.String} | _SHIFT | {"probability_baseline": pl.Float64, "probability_batch": pl.Float64}
_SCORE_FACTS = ("class", "psi", "probability_baseline", "probability_batch")


@dataclass(frozen=True)
class PopulationDrift:
    """A table with a row for each column, another with a row for each score, and what they show."""

    columns: pl.DataFrame
    score: pl.DataFrame
    findings: list[Finding]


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

    def shift(self, summary: Summary, counts: Floats) -> DistributionShift | None:
        if not self.tally.weight:
            return None
        correlation = summary.correlation
        return shift_of(summary, counts, self.baseline.size.effective(correlation), self.size(correlation))

    def is_significant(self, p_value: float) -> bool:
        return not self.is_too_small and p_value * self.tests < SIGNIFICANCE

    def verdict(self, shift: DistributionShift | None) -> dict[str, Any]:
        if shift is None:
            return {"alarm": False, "status": "too_small"}
        status: DriftStatus = "too_small" if self.is_too_small else "stable"
        if self.is_significant(shift.p_value) and shift.psi >= WARNING_PSI:
            status = "alarm" if shift.psi >= ALARM_PSI else "warning"
        return {
            "psi": shift.psi,
            "alarm": status == "alarm",
            "status": status,
            "ks": shift.ks,
            "chi_square": shift.chi_square,
            "p_value": min(1.0, shift.p_value * self.tests),
        }


def population_drift(
    scorer: Scorer, baseline: Baseline, tally: BatchTally, batches: int = 1
) -> PopulationDrift:
    """`batches` is the number of batches that are judged together, such as the months of one file."""
    record = scorer.record
    variables = watched_variables(scorer.design)
    comparison = _Comparison(baseline, tally, batches * (len(variables) + len(baseline.scores)))
    shifts = {name: comparison.shift(baseline.columns[name], tally.columns[name]) for name in variables}
    changes = _log_odds_changes(scorer, baseline, tally)
    equations: Sequence[str | None] = record.equation_labels or [None]
    rows: list[dict[str, Any]] = []
    for name, variable in variables.items():
        equation = int(np.abs(changes[name]).argmax())
        row = {
            "column": name,
            "log_odds_change": changes[name][equation],
            "class": equations[equation],
        }
        rows.append(row | comparison.verdict(shifts[name]) | _contents(comparison, variable))
    # A change that chance could have made accounts for nothing, however large the coefficient behind it.
    rows.sort(
        key=lambda row: (
            row.get("p_value", 1) >= SIGNIFICANCE,
            -abs(row["log_odds_change"]),
            -row.get("psi", 0),
        )
    )
    schema: dict[str, Any] = _COLUMNS | {"class": pl.String} if record.equation_labels else _COLUMNS
    score = _score_rows(record, comparison, changes)
    findings = _shift_findings(comparison, rows, score, shifts) + _content_findings(comparison, rows, shifts)
    return PopulationDrift(pl.DataFrame(rows, schema), pl.DataFrame(score, _SCORE), findings)


def _log_odds_changes(scorer: Scorer, baseline: Baseline, tally: BatchTally) -> dict[str, Floats]:
    """Each column's part of the change in mean log-odds, by equation. An interaction is divided equally."""
    design = scorer.design
    changes: dict[str, Floats] = {
        name: np.zeros(len(scorer.coefficients)) for name in watched_variables(design)
    }
    if not tally.weight:
        return changes
    owners = {term.name: term.columns for term in design.terms}
    if design.offset:
        owners[OFFSET] = [design.offset.name]
    for term, columns in owners.items():
        change = tally.contributions[term] / tally.weight - baseline.contributions[term]
        for name in columns:
            changes[name] += change / len(columns)
    return changes


def _score_rows(record: Record, comparison: _Comparison, changes: dict[str, Floats]) -> list[dict[str, Any]]:
    baseline, tally = comparison.baseline, comparison.tally
    names: Sequence[str | None] = record.family.labels or [record.family.event]
    equations = record.equation_labels or names
    totals = dict(zip(equations, sum(changes.values(), np.zeros(len(equations))), strict=True))
    return [
        {
            "class": name,
            "log_odds_change": totals.get(name),
            "probability_baseline": baseline.probabilities[place],
            "probability_batch": tally.probabilities[place] / tally.weight if tally.weight else None,
            **comparison.verdict(comparison.shift(baseline.scores[place], tally.scores[place])),
        }
        for place, name in enumerate(names)
    ]


def _contents(comparison: _Comparison, variable: Variable) -> dict[str, Any]:
    summary, tally = comparison.baseline.columns[variable.name], comparison.tally
    before = np.array(summary.counts) / sum(summary.counts)
    if not tally.weight:
        return {"missing_baseline": before[MISSING], "new_levels": [], "vanished_levels": []}
    now = tally.columns[variable.name] / tally.weight
    vanished = (now == 0) & (before * comparison.size(summary.correlation) >= _DUE_ROWS)
    return {
        "missing_baseline": before[MISSING],
        "missing_batch": now[MISSING],
        "unusable_batch": now[UNUSABLE],
        "new_levels": [name for name, _ in tally.new_levels[variable.name].most_common()],
        "vanished_levels": [level for level, gone in zip(variable.levels, vanished, strict=False) if gone],
    }


def _shift_findings(
    comparison: _Comparison, rows: list[dict[str, Any]], score: list[dict[str, Any]], shifts: _Shifts
) -> list[Finding]:
    if comparison.is_too_small:
        return [
            Finding("batch_too_small", "warning", [], {"rows": comparison.size(0.0), "least": LEAST_ROWS})
        ]
    findings = []
    for status, severity in _SEVERITIES.items():
        if moved := [row for row in rows if row["status"] == status]:
            values = {"moved": [f"{row['column']} (PSI {row['psi']:.2f})" for row in moved]}
            findings.append(Finding("drift", severity, [row["column"] for row in moved], values, status))
        findings += [
            Finding("score_drift", severity, [], {key: row[key] for key in _SCORE_FACTS})
            for row in score
            if row["status"] == status
        ]
    smoothed = [
        row["column"]
        for row in rows
        if row["status"] != "stable" and (shift := shifts[row["column"]]) and shift.is_smoothed
    ]
    if smoothed:
        findings.append(Finding("psi_smoothed", "info", smoothed, {"least": LEAST_SHARE}))
    return findings


def _content_findings(comparison: _Comparison, rows: list[dict[str, Any]], shifts: _Shifts) -> list[Finding]:
    findings = []
    for row in rows:
        name = row["column"]
        if (shift := shifts[name]) is None:
            continue
        before, now = float(row["missing_baseline"]), float(row["missing_batch"])
        unusable = float(row["unusable_batch"])
        if comparison.is_significant(shift.missing_p_value) and abs(now - before) >= _MISSING_CHANGE:
            findings.append(
                Finding("missing_rate_changed", "warning", [name], {"before": before, "now": now})
            )
        if row["new_levels"]:
            findings.append(
                Finding("new_levels", "warning", [name], {"levels": row["new_levels"], "share": unusable})
            )
        elif unusable:
            findings.append(Finding("unusable_values", "warning", [name], {"share": unusable}))
        if row["vanished_levels"]:
            findings.append(Finding("vanished_levels", "info", [name], {"levels": row["vanished_levels"]}))
    return findings
