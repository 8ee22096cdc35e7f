"""Judges a batch, whole and by period, from one pass over its pieces."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.findings import Finding, by_severity
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.subsampling import Reservoir
from oddsmith.model.record import Record
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.coefficient_drift import coefficient_changes, is_testable
from oddsmith.monitor.performance_drift import PerformanceDrift, judge_performance, reference_kind
from oddsmith.monitor.periods import check_period_count, divide_by_period
from oddsmith.monitor.points_drift import PointsTally, band_shifts, bin_shifts
from oddsmith.monitor.population import PopulationDrift, population_drift, stored_baseline
from oddsmith.monitor.reading import header_of, read_batch
from oddsmith.monitor.rule import DriftStatus
from oddsmith.monitor.tally import BatchTally, Grid, row_scores
from oddsmith.tables.calendar_periods import Every, period_order
from oddsmith.tables.table import Table

# From a file that comes in pieces, rows with outcomes are held up to this many values. Judging a row
# takes about ten beyond its own.
_MOST_HELD, _WORKING_VALUES = 10_000_000, 10
_PERIODS = {"period": str, "rows": int, "alarm": bool, "status": str, "score_psi": float}
_PERIODS |= {"mean_probability": float, "cause": str, "cause_psi": float}
_PERIOD_OUTCOMES = {"auc": float, "brier": float, "observed": float, "expected": float}


@dataclass(frozen=True)
class Assessment:
    """What was found in one batch or period. `performance` is None without outcomes."""

    tally: BatchTally
    population: PopulationDrift
    performance: PerformanceDrift | None

    @property
    def findings(self) -> list[Finding]:
        return self.population.findings + (self.performance.findings if self.performance else [])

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
    record = msgspec.structs.replace(record, baseline=baseline)
    summaries = baseline.columns.items()
    cuts = {name: cells.grid for name, cells in summaries if cells.cuts is not None}
    grid = Grid(scorer, cuts, [cells.grid for cells in baseline.scores])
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
    if population_shift(record.calibration) and not baseline.in_population:
        notes.append(Finding("baseline_of_sample", "info"))
    if by is not None and (undated := batch.tallies.get(None)) and undated.rows:
        notes.append(Finding("rows_undated", "info", [by], {"rows": undated.rows}))
    if batch.reservoir.pieces:
        rows = _LabelledRows.concatenate(batch.reservoir.pieces)
        predictions = Predictions.of(
            rows.sample, scorer.final_scores(rows.log_odds), rows.periods, record.family.scale
        )
        coefficients, changes = coefficient_changes(scorer, rows.sample)
        notes += changes + _outcome_findings(record, len(rows), share, total.rows)
    whole = assess(total, predictions, 1)
    codes = {name: code for code, name in enumerate(batch.tallies) if name is not None}
    periods = {}
    for name in sorted(codes, key=period_order):
        in_period = predictions and predictions.take(np.flatnonzero(predictions.subgroups == codes[name]))
        periods[name] = assess(batch.tallies[name], in_period, len(codes))
    findings = by_severity(whole.findings + _period_findings(periods) + notes)
    return Drift(record, batch.source, whole, periods, coefficients, findings)


@dataclass(frozen=True)
class _LabelledRows:
    """Rows whose outcome is known, with their (equations, rows) log-odds, and a code for the period of each."""

    sample: Sample
    log_odds: Floats
    periods: Ints

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: Ints) -> "_LabelledRows":
        return _LabelledRows(self.sample.take(rows), self.log_odds[:, rows], self.periods[rows])

    @staticmethod
    def concatenate(pieces: list["_LabelledRows"]) -> "_LabelledRows":
        if len(pieces) == 1 and pieces[0].sample.sampling.clusters is None:
            return pieces[0]
        sample = Sample.concatenate([replace(piece.sample, places=None) for piece in pieces])
        log_odds = np.hstack([piece.log_odds for piece in pieces])
        return _LabelledRows(sample, log_odds, np.concatenate([piece.periods for piece in pieces]))


@dataclass
class _Accumulator:
    """What is kept of the pieces so far. Tallies are by period, under None for rows that have none."""

    grid: Grid
    reservoir: Reservoir[_LabelledRows]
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
        for period, sample in divide_by_period(read_batch(scorer, table), table, by, every):
            scores = row_scores(scorer, sample)
            tally = self.grid.tally(scores)
            if scorer.record.recipe.scaling:
                tally = replace(tally, points=PointsTally.of(scorer.record, sample))
            self.tallies[period] = self.tallies[period] + tally if period in self.tallies else tally
            check_period_count(len(self.tallies.keys() - {None}), by)
            if (known := ~np.isnan(sample.outcome)).any():
                held = sample if is_testable(scorer.record) else replace(sample, columns={})
                codes = np.full(len(sample), list(self.tallies).index(period), np.int16)
                rows = _LabelledRows(held, scores.log_odds, codes)
                self.reservoir.add(rows if known.all() else rows.take(np.flatnonzero(known)), most)


def _table_findings(record: Record, table: Table) -> list[Finding]:
    """The reader's notes, which never count as drift, and the optional columns that the table lacks."""
    used = {*record.design.variables, record.recipe.target}
    relevant = [note for note in table.findings if not note.columns or used.intersection(note.columns)]
    notes = [msgspec.structs.replace(note, severity="info") for note in relevant]
    for role, name in record.recipe.roles.items():
        if role not in ("target", "offset", "fpc") and header_of(table, name) is None:
            notes.append(Finding("role_absent", "info", [name], variant=role))
    return notes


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
    """A row for each period, with the column that best explains its status."""
    if not drift.periods:
        return None
    rows = [{"period": name} | _period_row(period) for name, period in drift.periods.items()]
    table = pl.DataFrame(rows, _PERIODS if drift.whole.performance is None else _PERIODS | _PERIOD_OUTCOMES)
    cutoff, tallies = (
        drift.record.threshold.cutoff,
        (period.tally.points for period in drift.periods.values()),
    )
    figures = [tally.figures(cutoff) for tally in tallies if tally]
    return table.hstack(pl.DataFrame(figures, dict.fromkeys(figures[0], float))) if figures else table


def points_tables(drift: Drift) -> dict[str, pl.DataFrame]:
    """A scorecard's "characteristics" and, unless its file is too old to hold them, its score "bands"."""
    baseline, tally = drift.record.baseline, drift.whole.tally
    if not (baseline and tally.points and tally.weight):
        return {}
    correlation = baseline.scores[0].correlation
    sizes = np.array(
        [[size.effective(correlation)] for size in (baseline.size, tally.size(baseline.cluster_size))]
    )
    tables = {"bands": band_shifts(baseline.score_bands, tally.points, sizes)} if baseline.score_bands else {}
    return tables | {"characteristics": bin_shifts(drift.record, tally.points, sizes)}


def _period_row(period: Assessment) -> dict[str, Any]:
    score, performance = period.population.score, period.performance
    row: dict[str, Any] = {"rows": period.tally.rows, "score_psi": score["psi"].max()}
    row |= {"alarm": period.status == "alarm", "status": period.status}
    if len(score) == 1:
        row["mean_probability"] = score["probability_batch"].item()
    if (cause := period.population.cause) is not None:
        row |= {"cause": cause, "cause_psi": period.population.columns.filter(column=cause)["psi"].item()}
    if performance is not None:
        row |= dict(performance.metrics.select("metric", "estimate").rows())
    if performance is not None and len(performance.events) == 1:
        row |= performance.events.select("observed", "expected").row(0, named=True)
    return row


def period_columns(drift: Drift) -> pl.DataFrame | None:
    columns = {name: period.population.columns for name, period in drift.periods.items()}
    tables = [table.select(pl.lit(name).alias("period"), pl.all()) for name, table in columns.items()]
    return pl.concat(tables) if tables else None
