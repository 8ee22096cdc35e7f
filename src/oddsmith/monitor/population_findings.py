"""What the rows of the tables of columns and scores show, as findings."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from oddsmith.design.variables import Variable
from oddsmith.findings import Finding, Severity
from oddsmith.measures.stability import LEAST_SHARE
from oddsmith.model.baseline import MISSING
from oddsmith.monitor.rule import DriftStatus

# A row of a table, with the workings behind it.
Row: TypeAlias = dict[str, Any]

# In the share of rows that are missing, or that hold a code.
_RATE_CHANGE = 0.01
_ROUNDING = 1e-12
_SEVERITIES: dict[DriftStatus, Severity] = {"alarm": "serious", "warning": "warning"}
_SCORE_FACTS = ("class", "psi", "probability_baseline", "probability_batch")


def shift_findings(rows: list[Row], score: list[Row], variables: Mapping[str, Variable]) -> list[Finding]:
    """A column is told of by the first measure of size that gave it its status."""
    findings = []
    for status, severity in _SEVERITIES.items():
        by_psi = []
        for row in (row for row in rows if row["status"] == status):
            if row["grades"].get("out_of_range") == status:
                if not _is_mostly_new_codes(row):
                    findings.append(_range_finding(row, variables[row["column"]], severity))
            elif row["grades"].get("psi") == status:
                by_psi.append(row)
            elif row["grades"].get("log_odds") == status:
                values = {"shift": row["log_odds_shift"], "psi": row["psi"]}
                findings.append(Finding("log_odds_moved", severity, [row["column"]], values))
        if by_psi:
            values = {"moved": [f"{row['column']} (PSI {row['psi']:.2f})" for row in by_psi]}
            findings.append(Finding("drift", severity, [row["column"] for row in by_psi], values, status))
        for row in (row for row in score if row["status"] == status):
            values = {key: row[key] for key in _SCORE_FACTS} | {"shift": row["log_odds_shift"]}
            variant = None if row["grades"].get("psi") == status else "log_odds"
            variant = "relative" if row["probability_baseline"] is None else variant
            if "points_change" in row:
                values, variant = values | {"points": row["points_change"]}, "points"
            findings.append(Finding("score_drift", severity, [], values, variant))
    if smoothed := [row["column"] for row in rows if "psi" in row["grades"] and row["is_smoothed"]]:
        findings.append(Finding("psi_smoothed", "info", smoothed, {"least": LEAST_SHARE}))
    return findings


def _is_mostly_new_codes(row: Row) -> bool:
    """Of the rows out of range. A change of units may hit on a code's number by chance."""
    return bool(2 * row["new_share"] > row["out_of_range_batch"])


def _range_finding(row: Row, variable: Variable, severity: Severity) -> Finding:
    assert variable.low is not None and variable.high is not None
    limits = {"low": variable.number_text(variable.low), "high": variable.number_text(variable.high)}
    return Finding("out_of_range", severity, [variable.name], {"share": row["out_of_range_batch"], **limits})


def content_findings(rows: list[Row], variables: Mapping[str, Variable]) -> Iterator[Finding]:
    """Of gaps, codes, levels and unusable values, whatever their column's status."""
    for row in rows:
        name, unusable = row["column"], float(row["unusable_batch"])
        if rates := _changed_rate(row, MISSING, row["missing_baseline"], row["missing_batch"]):
            yield Finding("missing_rate_changed", "warning", [name], rates)
        for cell, code, before, now in row["codes"]:
            if rates := _changed_rate(row, cell, before, now):
                severity: Severity = "serious" if "recoded" in row["grades"] and now < before else "warning"
                yield Finding("code_rate_changed", severity, [name], {"code": code, **rates})
        if row["new_levels"] and variables[name].role == "category":
            yield Finding("new_levels", "warning", [name], {"levels": row["new_levels"], "share": unusable})
            unusable = 0.0
        elif row["new_levels"]:
            is_alarm = row["grades"].get("out_of_range") == "alarm" and _is_mostly_new_codes(row)
            values = {"codes": row["new_levels"], "share": row["new_share"]}
            yield Finding("new_codes", "serious" if is_alarm else "warning", [name], values)
            unusable -= row["new_share"]
        if unusable > _ROUNDING:
            yield Finding("unusable_values", "warning", [name], {"share": unusable})
        if row["vanished_levels"]:
            yield Finding("vanished_levels", "info", [name], {"levels": row["vanished_levels"]})


def _changed_rate(row: Row, cell: int, before: float, now: float) -> dict[str, float] | None:
    # The cells with a bin of their own come last, so they are counted from the end.
    has_changed = row["is_changed"][cell] and abs(now - before) >= _RATE_CHANGE
    return {"before": float(before), "now": float(now)} if has_changed else None
