"""Judges a batch, whole and by period, from one pass over its pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.design.sample import Sample
from oddsmith.findings import Finding, by_severity
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.subsampling import Reservoir
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.coefficient_drift import coefficient_changes, is_testable
from oddsmith.monitor.labelled_rows import LabelledRows
from oddsmith.monitor.performance_drift import PerformanceDrift, judge_performance, reference_kind
from oddsmith.monitor.periods import Every, check_period_count, natural_order, periods_of, rows_by_period
from oddsmith.monitor.population import DriftStatus, PopulationDrift, population_drift
from oddsmith.monitor.reading import header_of, read_batch
from oddsmith.monitor.tally import BatchTally, Grid, row_scores
from oddsmith.monitor.training_baseline import stored_baseline
from oddsmith.tables.table import Table

# From a file that comes in pieces, rows with outcomes are held up to this many values. Judging a row
# takes about ten beyond its own.
_MOST_HELD, _WORKING_VALUES = 10_000_000, 10
_PERIODS: dict[str, Any] = {
    "period": pl.String,
    "rows": pl.Int64,
    "alarm": pl.Boolean,
    "status": pl.String,
    "score_psi": pl.Float64,
    "mean_probability": pl.Float64,
    "cause": pl.String,
    "cause_psi": pl.Float64,
}
_PERIOD_OUTCOMES: dict[str, Any] = dict.fromkeys(("auc", "brier", "observed", "expected"), pl.Float64)


@dataclass(frozen=True)
class Assessment:
    """What was found in one batch or period. `performance` is None without outcomes."""

    tally: BatchTally
    population: PopulationDrift
    performance: PerformanceDrift | None

    @property
    def findings(self) -> list[Finding]:
        return (self.performance.findings if self.performance else []) + self.population.findings

    @property
    def status(self) -> DriftStatus:
        return _status(self.findings)


@dataclass(frozen=True)
class Drift:
    """A batch, judged whole and by period; `findings` cover both. `record` is the model with its baseline."""

    record: Record
    source: str | None
    whole: Assessment
    periods: dict[str, Assessment]
    coefficients: pl.DataFrame | None
    findings: list[Finding]

    @property
    def status(self) -> DriftStatus:
        return _status(self.findings)


def _status(findings: list[Finding]) -> DriftStatus:
    severities = {finding.severity for finding in findings}
    if "serious" in severities:
        return "alarm"
    if any(finding.code == "batch_too_small" for finding in findings):
        return "too_small"
    return "warning" if "warning" in severities else "stable"


def judge_drift(record: Record, tables: Iterable[Table], by: str | None, every: Every | None) -> Drift:
    scorer = Scorer(record)
    baseline = stored_baseline(scorer)
    grid = Grid.of(scorer, baseline)
    batch = _Accumulator(grid, Reservoir(np.random.default_rng(record.recipe.seed)))
    for table in tables:
        batch.add(table, by, every)
    share = batch.reservoir.share

    def assess(tally: BatchTally, predictions: Predictions | None, batches: int) -> Assessment:
        performance = judge_performance(record, predictions, share, batches) if predictions else None
        return Assessment(tally, population_drift(scorer, baseline, tally, batches), performance)

    total = reduce(add, batch.tallies.values())
    predictions, coefficients = None, None
    notes = batch.findings
    if by is not None and (undated := batch.tallies.get(None)) and undated.rows:
        notes.append(Finding("rows_undated", "info", [by], {"rows": undated.rows}))
    if batch.reservoir.pieces:
        rows = LabelledRows.concatenate(batch.reservoir.pieces)
        predictions = Predictions.of(rows.sample, scorer.final_scores(rows.log_odds), rows.periods)
        coefficients, changes = coefficient_changes(scorer, rows.sample)
        notes += changes + _outcome_findings(record, len(rows), share, total.rows)
    whole = assess(total, predictions, 1)
    codes = {name: code for code, name in enumerate(batch.tallies) if name is not None}
    periods = {
        name: assess(batch.tallies[name], _in_period(predictions, codes[name]), len(codes))
        for name in sorted(codes, key=natural_order)
    }
    findings = by_severity(whole.findings + _period_findings(periods) + notes)
    return Drift(record, batch.source, whole, periods, coefficients, findings)


def _in_period(predictions: Predictions | None, code: int) -> Predictions | None:
    return predictions and predictions.take(np.flatnonzero(predictions.subgroups == code))


@dataclass
class _Accumulator:
    """What is kept of the pieces so far. Tallies are by period, under None for rows that have none."""

    grid: Grid
    reservoir: Reservoir[LabelledRows]
    tallies: dict[str | None, BatchTally] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    source: str | None = None

    def add(self, table: Table, by: str | None, every: Every | None) -> None:
        scorer = self.grid.scorer
        most = _MOST_HELD / (len(scorer.design.variables) + len(scorer.coefficients) + _WORKING_VALUES)
        if not self.tallies:
            most = np.inf  # The first piece may be the only one, and it is in memory already.
            self.source = table.source
            self.findings = _table_findings(scorer.record, table)
        for period, sample in _by_period(read_batch(scorer, table), table, by, every):
            scores = row_scores(scorer, sample)
            tally = self.grid.tally(scores)
            self.tallies[period] = self.tallies[period] + tally if period in self.tallies else tally
            check_period_count(len(self.tallies.keys() - {None}), by)
            if (known := ~np.isnan(sample.outcome)).any():
                held = sample if is_testable(scorer.record) else replace(sample, columns={})
                codes = np.full(len(sample), list(self.tallies).index(period), np.int16)
                rows = LabelledRows(held, scores.log_odds, codes)
                self.reservoir.add(rows if known.all() else rows.take(np.flatnonzero(known)), most)


def _by_period(
    sample: Sample, table: Table, by: str | None, every: Every | None
) -> Iterator[tuple[str | None, Sample]]:
    labels = None if by is None else periods_of(table, by, every)
    if labels is None or not len(sample):
        yield None, sample
        return
    check_period_count(len(labels.names), by)
    for period, rows in rows_by_period(labels.codes[sample.row_numbers - 1], labels.names).items():
        yield period, sample.take(rows)


def _table_findings(record: Record, table: Table) -> list[Finding]:
    """The reader's notes, which never count as drift, and the optional columns that the table lacks."""
    used = {*record.design.variables, record.recipe.target}
    notes = [
        msgspec.structs.replace(finding, severity="info")
        for finding in table.findings
        if not finding.columns or used.intersection(finding.columns)
    ]
    return notes + [
        Finding("role_absent", "info", [name], variant=role)
        for role, name in record.recipe.roles.items()
        if role not in ("target", "offset") and header_of(table, name) is None
    ]


def _period_findings(periods: dict[str, Assessment]) -> list[Finding]:
    findings = []
    if alarms := {name: period.population for name, period in periods.items() if period.status == "alarm"}:
        columns = [name for drift in alarms.values() for name in drift.columns.filter("alarm")["column"]]
        values = {"periods": list(alarms), "count": len(alarms), "of": len(periods)}
        findings.append(Finding("period_alarm", "serious", list(dict.fromkeys(columns)), values))
    if small := [name for name, period in periods.items() if period.status == "too_small"]:
        findings.append(Finding("periods_too_small", "info", [], {"periods": small}))
    return findings


def _outcome_findings(record: Record, held: int, share: float, rows: int) -> list[Finding]:
    findings = [Finding("reference_apparent", "info")] if reference_kind(record) == "apparent" else []
    if share < 1:
        findings.append(Finding("outcomes_sampled", "info", [], {"rows": held}))
    elif held < rows:
        values = {"known": held, "rows": rows}
        findings.append(Finding("outcomes_partial", "info", [record.recipe.target], values))
    return findings


def period_table(drift: Drift) -> pl.DataFrame | None:
    """A row for each period, with its first-ranked column where that has really moved."""
    if not drift.periods:
        return None
    rows = [{"period": name} | _period_row(period) for name, period in drift.periods.items()]
    return pl.DataFrame(rows, _PERIODS if drift.whole.performance is None else _PERIODS | _PERIOD_OUTCOMES)


def _period_row(period: Assessment) -> dict[str, Any]:
    score, performance = period.population.score, period.performance
    row = {
        "rows": period.tally.rows,
        "alarm": period.status == "alarm",
        "status": period.status,
        "score_psi": score["psi"].max(),
        "mean_probability": score["probability_batch"].item() if len(score) == 1 else None,
    }
    moved = period.population.columns.filter(pl.col("status").is_in(["alarm", "warning"]))
    if len(moved):
        row |= {"cause": moved["column"][0], "cause_psi": moved["psi"][0]}
    if performance is not None:
        row |= dict(performance.metrics.select("metric", "estimate").rows())
    if performance is not None and len(score) == 1:
        row |= performance.events.select("observed", "expected").row(0, named=True)
    return row


def period_columns(drift: Drift) -> pl.DataFrame | None:
    tables = [
        period.population.columns.select(pl.lit(name).alias("period"), pl.all())
        for name, period in drift.periods.items()
    ]
    return pl.concat(tables) if tables else None
