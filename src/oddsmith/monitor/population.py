"""A tally against the baseline: which columns have moved, and what that did to the score."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.model.baseline import MISSING, UNUSABLE, Baseline, Summary
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.shift import LEAST_SHARE, shift_of
from oddsmith.monitor.tally import OFFSET, BatchTally, watched_variables

DriftStatus: TypeAlias = Literal["alarm", "warning", "stable", "too_small"]
_Row: TypeAlias = dict[str, Any]

WARNING_PSI, ALARM_PSI = 0.10, 0.25
# For each family of tests: the columns with the score, and the measures of performance.
SIGNIFICANCE = 0.01
LEAST_ROWS = 50
# A level has vanished only if this many of its rows were due.
_DUE_ROWS = 5.0
_MISSING_CHANGE = 0.01
_SEVERITIES: dict[DriftStatus, Severity] = {"alarm": "serious", "warning": "warning"}

_SHIFT = {"psi": float, "alarm": bool, "status": str, "log_odds_change": float}
_TESTS = {"ks": float, "chi_square": float, "p_value": float}
_GAPS = {"missing_baseline": float, "missing_batch": float, "unusable_batch": float}
_COLUMNS = {"column": str, **_SHIFT, **_TESTS, **_GAPS, "new_levels": list[str], "vanished_levels": list[str]}
_SCORE = {"class": str, **_SHIFT, **_TESTS, "probability_baseline": float, "probability_batch": float}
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

    def is_significant(self, p_value: float) -> bool:
        return not self.is_too_small and p_value * self.tests < SIGNIFICANCE

    def verdict(self, summary: Summary, counts: Floats) -> _Row:
        if not self.tally.weight:
            return {"alarm": False, "status": "too_small"}
        baseline_size = self.baseline.size.effective(summary.correlation)
        shift = shift_of(summary, counts, baseline_size, self.size(summary.correlation))
        status: DriftStatus = "too_small" if self.is_too_small else "stable"
        if self.is_significant(shift.p_value) and shift.psi >= WARNING_PSI:
            status = "alarm" if shift.psi >= ALARM_PSI else "warning"
        p_value = min(1.0, shift.p_value * self.tests)
        return asdict(shift) | {"alarm": status == "alarm", "status": status, "p_value": p_value}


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
    terms = [*design.spans, OFFSET] if design.offset else design.spans
    equations = {term: len(means) for term, means in baseline.contributions.items()}
    has_scores = len(baseline.scores) == len(scorer.record.family.probability_columns)
    if not (has_scores and cells == stored and equations == dict.fromkeys(terms, len(scorer.coefficients))):
        raise OddsmithError("baseline_mismatch")
    return baseline


def population_drift(scorer: Scorer, baseline: Baseline, tally: BatchTally, batches: int) -> PopulationDrift:
    """`batches` is the number of batches that are judged together, such as the months of one file."""
    record = scorer.record
    variables = watched_variables(scorer.design)
    comparison = _Comparison(baseline, tally, batches * (len(variables) + len(baseline.scores)))
    changes = _log_odds_changes(scorer, baseline, tally)
    equations: Sequence[str | None] = record.equation_labels or [None]
    rows: list[_Row] = []
    for name, variable in variables.items():
        equation = int(np.abs(changes[name]).argmax())
        row = {"column": name, "log_odds_change": changes[name][equation], "class": equations[equation]}
        verdict = comparison.verdict(baseline.columns[name], tally.columns[name])
        rows.append(row | verdict | _contents(comparison, variable))
    rows.sort(key=_order_of_blame)
    schema = _COLUMNS | {"class": str} if record.equation_labels else _COLUMNS
    score = _score_rows(record, comparison, changes)
    findings = _shift_findings(comparison, rows, score)
    if tally.weight:
        findings += _content_findings(comparison, rows)
    return PopulationDrift(pl.DataFrame(rows, schema), pl.DataFrame(score, _SCORE), findings)


def _order_of_blame(row: _Row) -> tuple[bool, float, float]:
    """A change that chance could have made accounts for nothing, however large the coefficient behind it."""
    return row.get("p_value", 1) >= SIGNIFICANCE, -abs(row["log_odds_change"]), -row.get("psi", 0)


def _log_odds_changes(scorer: Scorer, baseline: Baseline, tally: BatchTally) -> dict[str, Floats]:
    """Each column's part of the change in mean log-odds, by equation. An interaction is divided equally."""
    design, equations = scorer.design, len(scorer.coefficients)
    changes: dict[str, Floats] = {name: np.zeros(equations) for name in watched_variables(design)}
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


def _score_rows(record: Record, comparison: _Comparison, changes: dict[str, Floats]) -> list[_Row]:
    baseline, tally = comparison.baseline, comparison.tally
    names: Sequence[str | None] = record.family.labels or [record.family.event]
    equations = record.equation_labels or names
    totals = dict(zip(equations, sum(changes.values(), np.zeros(len(equations))), strict=True))
    rows = []
    for place, name in enumerate(names):
        now = tally.probabilities[place] / tally.weight if tally.weight else None
        means = {"probability_baseline": baseline.probabilities[place], "probability_batch": now}
        verdict = comparison.verdict(baseline.scores[place], tally.scores[place])
        rows.append({"class": name, "log_odds_change": totals.get(name), **means, **verdict})
    return rows


def _contents(comparison: _Comparison, variable: Variable) -> _Row:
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


def _shift_findings(comparison: _Comparison, rows: list[_Row], score: list[_Row]) -> list[Finding]:
    if comparison.is_too_small:
        sizes = {"rows": comparison.size(0.0), "least": LEAST_ROWS}
        return [Finding("batch_too_small", "warning", [], sizes)]
    findings = []
    for status, severity in _SEVERITIES.items():
        if moved := [row for row in rows if row["status"] == status]:
            values = {"moved": [f"{row['column']} (PSI {row['psi']:.2f})" for row in moved]}
            findings.append(Finding("drift", severity, [row["column"] for row in moved], values, status))
        facts = [{key: row[key] for key in _SCORE_FACTS} for row in score if row["status"] == status]
        findings += [Finding("score_drift", severity, [], values) for values in facts]
    if smoothed := [row["column"] for row in rows if row["status"] != "stable" and row["is_smoothed"]]:
        findings.append(Finding("psi_smoothed", "info", smoothed, {"least": LEAST_SHARE}))
    return findings


def _content_findings(comparison: _Comparison, rows: list[_Row]) -> Iterator[Finding]:
    for row in rows:
        name = row["column"]
        before, now, unusable = (float(row[key]) for key in _GAPS)
        if comparison.is_significant(row["missing_p_value"]) and abs(now - before) >= _MISSING_CHANGE:
            yield Finding("missing_rate_changed", "warning", [name], {"before": before, "now": now})
        if row["new_levels"]:
            yield Finding("new_levels", "warning", [name], {"levels": row["new_levels"], "share": unusable})
        elif unusable:
            yield Finding("unusable_values", "warning", [name], {"share": unusable})
        if row["vanished_levels"]:
            yield Finding("vanished_levels", "info", [name], {"levels": row["vanished_levels"]})
