"""Monitoring from start to finish: reading, judging and, on request, refitting."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from oddsmith.errors import OddsmithError, require_choice
from oddsmith.findings import Finding, by_severity
from oddsmith.fitting.prepare.extraction import types_with_outcome
from oddsmith.fitting.prepare.roles import code_columns
from oddsmith.memory import Memory
from oddsmith.messages import in_every_language
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import tables_for
from oddsmith.monitor.drift import Drift, judge_drift
from oddsmith.monitor.maturity import MaturityWindow
from oddsmith.monitor.reading import header_of
from oddsmith.tables.calendar_periods import Every
from oddsmith.tables.table import Table
from oddsmith.tables.text_columns import TEXT
from oddsmith.tables.types import ReadOptions

if TYPE_CHECKING:
    from oddsmith.monitor.refit import Challenge


@dataclass(frozen=True)
class MonitorOptions:
    """The keywords of `Model.monitor`."""

    by: str | None
    every: Every | None
    weights: str | None
    refit: bool
    read: ReadOptions | None
    memory: Memory
    maturity: int | None = None
    as_of: Any = None


def monitor(record: Record, data: Any, request: MonitorOptions) -> "tuple[Drift, Challenge | None]":
    if request.every is not None:
        require_choice("every", request.every, get_args(Every))
        if request.by is None:
            raise OddsmithError("every_needs_dates")
    if request.weights:
        recipe = msgspec.structs.replace(record.recipe, weights=request.weights, weight_type="frequency")
        record = msgspec.structs.replace(record, recipe=recipe)
    window, tables = (
        MaturityWindow.of(request.maturity, request.by, request.as_of),
        _tables(record, data, request),
    )
    if window:
        tables = (window.apply(table, record.recipe.target) for table in tables)

    def judge(tables: Iterable[Table]) -> Drift:
        drift = judge_drift(record, tables, request.by, request.every)
        if not (window and window.findings):
            return drift
        others = [finding for finding in drift.findings if finding.code != "outcomes_partial"]
        return replace(drift, findings=others + window.findings)

    if not request.refit:
        return judge(tables), None
    table, *more = itertools.islice(tables, 2)
    if header_of(table, record.recipe.target) is None:
        raise OddsmithError("refit_needs_outcomes", column=record.recipe.target)
    if more:
        raise OddsmithError("refit_needs_memory")
    drift = judge([table])
    challenge = None
    finding = Finding("refit_unneeded", "info")
    if drift.status == "alarm":
        from oddsmith.monitor.refit import challenge_model

        try:
            challenge = challenge_model(record, table, request.read)
            finding = challenge.finding
        except OddsmithError as error:
            finding = Finding("refit_failed", "warning", [], {"reason": in_every_language(error)})
    return replace(drift, findings=by_severity([*drift.findings, finding])), challenge


def _tables(record: Record, data: Any, request: MonitorOptions) -> Iterator[Table]:
    types = dict.fromkeys(code_columns(record.recipe), TEXT) | types_with_outcome(record)
    rows = 0
    for table in tables_for(record, data, request.read, request.memory, types):
        rows += len(table.frame)
        if request.weights:
            table.resolve(request.weights)
        yield table
    if not rows:
        raise OddsmithError("batch_empty")
