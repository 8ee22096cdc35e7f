"""A tally against the baseline: which columns have moved, and what that did to the score."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.variables import Variable
from oddsmith.findings import Finding
from oddsmith.model.baseline import MISSING, UNUSABLE, Baseline, Summary
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.shift import LEAST_SHARE, Shift, shift_of
from oddsmith.monitor.tally import OFFSET, Tally, watched

Status: TypeAlias = Literal["alarm", "warning", "stable", "too_small"]

WARNING_PSI, ALARM_PSI = 0.10, 0.25
# For each family of tests: the columns with the score, and the measures of performance.
SIGNIFICANCE = 0.01
LEAST_ROWS = 50
# A level has vanished only if this many of its rows were due.
_DUE_ROWS = 5.0
_MISSING_CHANGE = 0.01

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
class Population:
    columns: pl.DataFrame
    score: pl.DataFrame
    findings: list[Finding]


@dataclass(frozen=True)
class _Judge:
    """`tests` is the number that each p-value is corrected for."""

    baseline: Baseline
    tally: Tally
    tests: int

    @property
    def too_small(self) -> bool:
        return self.size(0.0) < LEAST_ROWS

    def size(self, correlation: float) -> float:
        return self.tally.size(self.baseline.cluster_size).effective(correlation)

    def shift(self, summary: Summary, counts: Floats) -> Shift | None:
        if not self.tally.weight:
            return None
        correlation = summary.correlation
        return shift_of(summary, counts, self.baseline.size.effective(correlation), self.size(correlation))

    def is_real(self, p_value: float) -> bool:
        return not self.too_small and p_value * self.tests < SIGNIFICANCE

    def verdict(self, shift: Shift | None) -> dict[str, Any]:
        if shift is None:
            return {"alarm": False, "status": "too_small"}
        status: Status = "too_small" if self.too_small else "stable"
        if self.is_real(shift.p_value) and shift.psi >= WARNING_PSI:
            status = "alarm" if shift.psi >= ALARM_PSI else "warning"
        return {
            "psi": shift.psi,
            "alarm": status == "alarm",
            "status": status,
            "ks": shift.ks,
            "chi_square": shift.chi_square,
            "p_value": min(1.0, shift.p_value * self.tests),
        }


def compare(scorer: Scorer, baseline: Baseline, tally: Tally, batches: int = 1) -> Population:
    """`batches` is the number of batches that are judged together, such as the months of one file."""
    record, variables = scorer.record, watched(scorer.design)
    judge = _Judge(baseline, tally, batches * (len(variables) + len(baseline.scores)))
    shifts = {name: judge.shift(baseline.columns[name], tally.columns[name]) for name in variables}
    changes = _log_odds_changes(scorer, baseline, tally)
    rows: list[dict[str, Any]] = []
    for name, variable in variables.items():
        equation = int(np.abs(changes[name]).argmax())
        change = {"log_odds_change": changes[name][equation], "class": record.equations[equation]}
        rows.append({"column": name} | judge.verdict(shifts[name]) | change | _contents(judge, variable))
    # A change that chance could have made accounts for nothing, however large the coefficient behind it.
    rows.sort(
        key=lambda row: (
            row.get("p_value", 1) >= SIGNIFICANCE,
            -abs(row["log_odds_change"]),
            -row.get("psi", 0),
        )
    )
    schema: dict[str, Any] = _COLUMNS if record.outcome.link == "binary" else _COLUMNS | {"class": pl.String}
    score = _score_rows(scorer, judge, changes)
    findings = _shift_findings(judge, rows, score, shifts) + _content_findings(judge, rows, shifts)
    return Population(pl.DataFrame(rows, schema), pl.DataFrame(score, _SCORE), findings)


def _log_odds_changes(scorer: Scorer, baseline: Baseline, tally: Tally) -> dict[str, Floats]:
    """Each column's part of the change in mean log-odds, by equation. An interaction is divided equally."""
    design = scorer.design
    changes: dict[str, Floats] = {name: np.zeros(len(scorer.coefficients)) for name in watched(design)}
    owners = {term.name: term.columns for term in design.terms}
    if design.offset:
        owners[OFFSET] = [design.offset.name]
    for term, columns in owners.items() if tally.weight else ():
        change = tally.contributions[term] / tally.weight - baseline.contributions[term]
        for name in columns:
            changes[name] += change / len(columns)
    return changes


def _score_rows(scorer: Scorer, judge: _Judge, changes: dict[str, Floats]) -> list[dict[str, Any]]:
    baseline, tally, equations = judge.baseline, judge.tally, scorer.record.equations
    totals = dict(zip(equations, sum(changes.values(), np.zeros(len(equations))), strict=True))
    return [
        {
            "class": name,
            "log_odds_change": totals.get(name),
            "probability_baseline": baseline.probabilities[place],
        }
        | {"probability_batch": tally.probabilities[place] / tally.weight if tally.weight else None}
        | judge.verdict(judge.shift(baseline.scores[place], tally.scores[place]))
        for place, name in enumerate(scorer.record.outcome.classes[-len(baseline.scores) :])
    ]


def _contents(judge: _Judge, variable: Variable) -> dict[str, Any]:
    summary, tally = judge.baseline.columns[variable.name], judge.tally
    before = np.array(summary.counts) / sum(summary.counts)
    if not tally.weight:
        return {"missing_baseline": before[MISSING], "new_levels": [], "vanished_levels": []}
    now = tally.columns[variable.name] / tally.weight
    vanished = (now == 0) & (before * judge.size(summary.correlation) >= _DUE_ROWS)
    return {
        "missing_baseline": before[MISSING],
        "missing_batch": now[MISSING],
        "unusable_batch": now[UNUSABLE],
        "new_levels": [name for name, _ in tally.new_levels[variable.name].most_common()],
        "vanished_levels": [level for level, gone in zip(variable.levels, vanished, strict=False) if gone],
    }


def _shift_findings(
    judge: _Judge, rows: list[dict[str, Any]], score: list[dict[str, Any]], shifts: dict[str, Shift | None]
) -> list[Finding]:
    if judge.too_small:
        return [Finding("batch_too_small", "warning", [], {"rows": judge.size(0.0), "least": LEAST_ROWS})]
    findings = []
    for status in ("alarm", "warning"):
        severity: Any = "serious" if status == "alarm" else "warning"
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
        if row["status"] != "stable" and (own := shifts[row["column"]]) and own.smoothed
    ]
    if smoothed:
        findings.append(Finding("psi_smoothed", "info", smoothed, {"least": LEAST_SHARE}))
    return findings


def _content_findings(
    judge: _Judge, rows: list[dict[str, Any]], shifts: dict[str, Shift | None]
) -> list[Finding]:
    findings = []
    for row in rows:
        name = row["column"]
        if (shift := shifts[name]) is None:
            continue
        before, now, unusable = (
            float(row[key]) for key in ("missing_baseline", "missing_batch", "unusable_batch")
        )
        if judge.is_real(shift.missing_p_value) and abs(now - before) >= _MISSING_CHANGE:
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
