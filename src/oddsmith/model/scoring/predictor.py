"""The table that `predict` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.variables import Columns, take
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.messages import Language, say
from oddsmith.model.scoring.inputs import Remark, Unseen, read_inputs, refuse_unknown, remarks_on
from oddsmith.model.scoring.points import Points, points_of
from oddsmith.model.scoring.scorer import Scorer, Scores
from oddsmith.model.scoring.single_row import SingleRow
from oddsmith.tables.table import Table

# Together these keep the number of similar cases from overflowing.
_MOST_LOG_ODDS, _LEAST_VARIANCE = 600.0, 1e-30
_NO_NUMBER = pl.Series([None], dtype=pl.Float64)
_NO_NOTE = pl.Series("notes", [""])


@dataclass(frozen=True)
class Inputs:
    """New rows that a model has accepted. `unscored` marks those to be left null."""

    columns: Columns
    count: int
    offset: Floats | None
    remarks: list[Remark]
    unscored: Bools | None

    def slice(self, start: int, stop: int) -> "Inputs":
        """Some of the rows, without remarks."""
        columns = {name: take(values, slice(start, stop)) for name, values in self.columns.items()}
        offset = None if self.offset is None else self.offset[start:stop]
        unscored = None if self.unscored is None else self.unscored[start:stop]
        return Inputs(columns, stop - start, offset, [], unscored)


def accept_rows(scorer: Scorer, table: Table, unseen: Unseen) -> Inputs:
    require_choice("unseen", unseen, ("error", "average", "null"))
    columns, offset = read_inputs(scorer.design, table)
    remarks = remarks_on(scorer.design, columns, len(table.frame))
    if unseen == "error":
        refuse_unknown(remarks, columns, table)
    unknown = [remark.rows for remark in remarks if remark.is_unknown and unseen == "null"]
    return Inputs(columns, len(table.frame), offset, remarks, np.any(unknown, axis=0) if unknown else None)


def critical_value(level: float, df: Any = None) -> Any:
    """The two-sided normal quantile or, with degrees of freedom, Student's."""
    if not 0 < level < 1:
        raise OddsmithError("invalid_confidence_level", value=repr(level))
    return -(special.ndtri((1 - level) / 2) if df is None else special.stdtrit(df, (1 - level) / 2))


@dataclass(frozen=True)
class Predictor:
    scorer: Scorer

    def table(self, inputs: Inputs, level: float | None, unseen: Unseen, language: Language) -> pl.DataFrame:
        """`level` is that of the intervals; None leaves them out."""
        scores = self.scorer.scores(inputs.columns, inputs.count, inputs.offset, variance=level is not None)
        points = self._points(inputs.columns, inputs.count, inputs.offset)
        result = pl.DataFrame(self._results(scores, level) + points)
        if inputs.unscored is not None:
            result = result.select(pl.when(~pl.Series(inputs.unscored)).then(pl.all()).name.keep())
        return result.hstack([_notes(inputs, unseen, language)])

    def _results(self, scores: Scores, level: float | None) -> list[pl.Series]:
        family, threshold = self.scorer.record.family, self.scorer.record.threshold.value
        probabilities = self.scorer.probabilities(scores.log_odds)
        results = [pl.Series(name, probabilities[row]) for row, name in enumerate(family.probability_columns)]
        if level is not None and family.supports("prediction_intervals"):
            results += self._uncertainty(scores, level)
        return [*results, self._decisions(family.decide(probabilities, threshold))]

    def _points(self, columns: Columns, count: int, offset: Floats | None) -> list[pl.Series]:
        return [pl.Series("score", self._scorecard.scores(columns, count, offset))] if self._scorecard else []

    @cached_property
    def _scorecard(self) -> Points | None:
        return points_of(self.scorer.record) if self.scorer.record.recipe.scaling else None

    def _uncertainty(self, scores: Scores, level: float) -> list[pl.Series]:
        names = ("ci_low", "ci_high", "similar_cases")
        log_odds = scores.log_odds[0]
        if scores.variance is None:
            return [_NO_NUMBER.new_from_index(0, len(log_odds)).alias(name) for name in names]
        margin = critical_value(level, self.df) * np.sqrt(scores.variance)
        low, high = (self.scorer.probabilities(scores.log_odds + shift)[0] for shift in (-margin, margin))
        # p (1 - p) / Var(p), where Var(p) = (p (1 - p))² Var(log-odds) and 1 / (p (1 - p)) = 2 + 2 cosh(log-odds).
        inverse_spread = 2 + 2 * np.cosh(np.minimum(np.abs(log_odds), _MOST_LOG_ODDS))
        similar = inverse_spread / np.maximum(scores.variance, _LEAST_VARIANCE)
        return [pl.Series(name, values) for name, values in zip(names, (low, high, similar), strict=True)]

    @cached_property
    def df(self) -> float | None:
        uncertainty = self.scorer.record.uncertainty
        return None if uncertainty is None or uncertainty.df is None else float(np.nanmedian(uncertainty.df))

    @cached_property
    def classes(self) -> pl.Series:
        """In the outcome's own type, so that decisions compare equal to it."""
        outcome = self.scorer.record.outcome
        names = pl.Series("decision", outcome.classes)
        if outcome.type.kind == "boolean" and set(outcome.classes) == {"true", "false"}:
            return names == "true"
        dtypes = (pl.Int64, pl.Float64) if outcome.type.kind == "number" else ()
        casts = (names.cast(dtype, strict=False) for dtype in dtypes)
        return next((numbers for numbers in casts if not numbers.null_count()), names)

    def _decisions(self, chosen: Ints) -> pl.Series:
        if len(chosen) == 1:
            return self.classes.slice(int(chosen[0]), 1)
        return self.classes[chosen.astype(np.uint32)]

    @cached_property
    def _single(self) -> SingleRow:
        return SingleRow(self.scorer)

    def score_row(self, row: Mapping[str, Any], level: float | None) -> pl.DataFrame | None:
        """None for a row that must go through `table`."""
        single = self._single
        values = single.values(row)
        if values is None or (scores := single.scores(values, variance=level is not None)) is None:
            return None
        points = self._points(single.columns(values), 1, single.offset(values)) if self._scorecard else []
        return pl.DataFrame([*self._results(scores, level), *points, _NO_NOTE])


def _notes(inputs: Inputs, unseen: Unseen, language: Language) -> pl.Series:
    if not inputs.remarks:
        return _NO_NOTE.new_from_index(0, inputs.count)
    # Rows with the same remarks share a note, so each distinct note is worded once.
    notes = [""]
    kinds = np.zeros(inputs.count, np.uint32)
    for remark in inputs.remarks:
        rows = np.flatnonzero(remark.rows)
        earlier, places = np.unique(kinds[rows], return_inverse=True)
        kinds[rows] = len(notes) + places
        note = remark.note(unseen, language)
        notes += [say("note.separator", language).join(filter(None, (notes[kind], note))) for kind in earlier]
    return pl.Series("notes", notes)[kinds]
