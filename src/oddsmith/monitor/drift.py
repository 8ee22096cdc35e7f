"""Judges a batch, whole and by period, from one pass over its pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.findings import Finding, by_severity
from oddsmith.measures.subsampling import Reservoir
from oddsmith.model.baseline import Baseline
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.coefficient_drift import coefficient_changes, is_testable
from oddsmith.monitor.outcomes import Labelled, judged
from oddsmith.monitor.performance_drift import Performance, judge_performance, reference_kind
from oddsmith.monitor.periods import Every, check_period_count, in_time_order, periods_of, rows_by_period
from oddsmith.monitor.population import Population, Status, compare
from oddsmith.monitor.reading import Batch, header_of, read_batch
from oddsmith.monitor.tally import Grid, Tally, row_scores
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
class Judged:
    """One batch or period. `performance` is None without outcomes."""

    tally: Tally
    population: Population
    performance: Performance | None

    @property
    def findings(self) -> list[Finding]:
        return (self.performance.findings if self.performance else []) + self.population.findings

    @property
    def status(self) -> Status:
        return status_of(self.findings)


@dataclass(frozen=True)
class Drift:
    """`record` is the model with its baseline. `findings` cover the whole batch and its periods."""

    record: Record
    source: str | None
    whole: Judged
    periods: dict[str, Judged]
    coefficients: pl.DataFrame | None
    findings: list[Finding]

    @property
    def status(self) -> Status:
        return status_of(self.findings)


def status_of(findings: list[Finding]) -> Status:
    severities = {finding.severity for finding in findings}
    if "serious" in severities:
        return "alarm"
    if any(finding.code == "batch_too_small" for finding in findings):
        return "too_small"
    return "warning" if "warning" in severities else "stable"


def judge_drift(record: Record, tables: Iterable[Table], by: str | None, every: Every | None) -> Drift:
    scorer = Scorer(record)
    baseline = stored_baseline(scorer)
    reading = _Reading(_grid(scorer, baseline), Reservoir(np.random.default_rng(record.recipe.seed)))
    for table in tables:
        reading.add(table, by, every)
    pieces, share = reading.reservoir.pieces, reading.reservoir.share
    labelled = Labelled.joined(pieces) if pieces else None

    def judge(tally: Tally, rows: Labelled | None, batches: int) -> Judged:
        population = compare(scorer, baseline, tally, batches)
        if rows is None or not len(rows):
            return Judged(tally, population, None)
        scored = judged(scorer, rows.sample, rows.log_odds)
        return Judged(tally, population, judge_performance(record, scored, share, batches))

    whole = judge(reduce(add, reading.tallies.values()), labelled, 1)
    names = in_time_order([name for name in reading.tallies if name is not None])
    codes = {name: code for code, name in enumerate(reading.tallies)}
    periods = {
        name: judge(reading.tallies[name], _within(labelled, codes[name]), len(names)) for name in names
    }
    findings = whole.findings + _period_findings(periods) + reading.findings
    if by is not None and (undated := reading.tallies.get(None)) and undated.rows:
        findings.append(Finding("rows_undated", "info", [by], {"rows": undated.rows}))
    coefficients = None
    if labelled is not None:
        coefficients, noticed = coefficient_changes(scorer, labelled.sample)
        findings += noticed + _outcome_findings(record, len(labelled), share, whole.tally.rows)
    return Drift(record, reading.source, whole, periods, coefficients, by_severity(findings))


def _within(labelled: Labelled | None, period: int) -> Labelled | None:
    return (
        None
        if labelled is None
        else labelled.without_columns().take(np.flatnonzero(labelled.periods == period))
    )


def _grid(scorer: Scorer, baseline: Baseline) -> Grid:
    cuts = {name: np.array(own.cuts) for name, own in baseline.columns.items() if own.cuts is not None}
    return Grid(scorer, cuts, [np.array(own.cuts) for own in baseline.scores])


@dataclass
class _Reading:
    """What is kept of the pieces so far. Tallies are by period, under None for rows that have none."""

    grid: Grid
    reservoir: Reservoir[Labelled]
    tallies: dict[str | None, Tally] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    source: str | None = None

    def add(self, table: Table, by: str | None, every: Every | None) -> None:
        scorer = self.grid.scorer
        most = _MOST_HELD / (len(scorer.design.variables) + len(scorer.coefficients) + _WORKING_VALUES)
        if not self.tallies:
            most = np.inf
            self.source, self.findings = table.source, _table_findings(scorer.record, table)
        for period, batch in _by_period(read_batch(scorer, table), table, by, every):
            scores = row_scores(scorer, batch.sample)
            tally = self.grid.tally(scores, batch.cluster_keys)
            self.tallies[period] = self.tallies[period] + tally if period in self.tallies else tally
            check_period_count(len(self.tallies.keys() - {None}), str(by))
            sample = batch.sample.with_sampling(clusters=batch.cluster_keys)
            piece = Labelled(
                sample, scores.log_odds, np.full(len(sample), list(self.tallies).index(period), np.int16)
            )
            piece = piece if is_testable(scorer.record) else piece.without_columns()
            if (known := ~np.isnan(sample.outcome)).any():
                self.reservoir.add(piece if known.all() else piece.take(np.flatnonzero(known)), most)


def _by_period(
    batch: Batch, table: Table, by: str | None, every: Every | None
) -> Iterator[tuple[str | None, Batch]]:
    labels = None if by is None else periods_of(table, by, every)
    if labels is None or not len(batch.sample):
        yield None, batch
        return
    check_period_count(len(labels.names), str(by))
    codes = labels.codes if batch.rows is None else labels.codes[batch.rows]
    for period, rows in rows_by_period(codes, labels.names).items():
        yield period, batch.take(rows)


def _table_findings(record: Record, table: Table) -> list[Finding]:
    """The reader's own notes never count as drift."""
    recipe = record.recipe
    used = {*record.design.variables, recipe.target}
    noted = [
        msgspec.structs.replace(own, severity="info")
        for own in table.findings
        if not own.columns or used.intersection(own.columns)
    ]
    return noted + [
        Finding("role_absent", "info", [name], variant=role)
        for role in ("weights", "trials", "cluster")
        if (name := getattr(recipe, role)) and header_of(table, name) is None
    ]


def _period_findings(periods: dict[str, Judged]) -> list[Finding]:
    findings = []
    if alarmed := [name for name, own in periods.items() if own.status == "alarm"]:
        columns = [
            name for own in alarmed for name in periods[own].population.columns.filter("alarm")["column"]
        ]
        values = {"periods": alarmed, "count": len(alarmed), "of": len(periods)}
        findings.append(Finding("period_alarm", "serious", list(dict.fromkeys(columns)), values))
    if small := [name for name, own in periods.items() if own.status == "too_small"]:
        findings.append(Finding("periods_too_small", "info", [], {"periods": small}))
    return findings


def _outcome_findings(record: Record, held: int, share: float, rows: int) -> list[Finding]:
    findings = [Finding("reference_apparent", "info")] if reference_kind(record) == "apparent" else []
    if share < 1:
        findings.append(Finding("outcomes_sampled", "info", [], {"rows": held}))
    elif held < rows:
        findings.append(
            Finding("outcomes_partial", "info", [record.recipe.target], {"known": held, "rows": rows})
        )
    return findings


def period_table(drift: Drift) -> pl.DataFrame | None:
    """A row for each period, with its first-ranked column where that has really moved."""
    if not drift.periods:
        return None
    rows = [{"period": name} | _period_row(own) for name, own in drift.periods.items()]
    return pl.DataFrame(rows, _PERIODS if drift.whole.performance is None else _PERIODS | _PERIOD_OUTCOMES)


def _period_row(period: Judged) -> dict[str, Any]:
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
        own.population.columns.select(pl.lit(name).alias("period"), pl.all())
        for name, own in drift.periods.items()
    ]
    return pl.concat(tables) if tables else None
