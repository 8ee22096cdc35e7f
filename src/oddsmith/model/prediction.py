"""The table that `predict` returns."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.encoding import encode_term
from oddsmith.design.factors import Category, Number
from oddsmith.design.terms import Term
from oddsmith.design.variables import Columns, Values
from oddsmith.engine.columns import Coded
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.locales import Language, say
from oddsmith.measures.calibrators import calibrated
from oddsmith.model.inputs import Remark, Unseen, read_inputs, refuse_unknown, remarks_on, usual_range
from oddsmith.model.points import Points, points_of
from oddsmith.model.scoring import Scorer, Scores
from oddsmith.tables.levels import Labels
from oddsmith.tables.table import Table


@dataclass(frozen=True)
class Inputs:
    """New rows that a model has accepted. `unscored` marks those to be left null."""

    columns: Columns
    count: int
    offset: Floats | None
    remarks: list[Remark]
    unscored: Bools | None


def accepted(scorer: Scorer, table: Table, unseen: Unseen) -> Inputs:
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
        raise OddsmithError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return -(special.ndtri((1 - level) / 2) if df is None else special.stdtrit(df, (1 - level) / 2))


@dataclass(frozen=True)
class Predictor:
    scorer: Scorer

    def table(self, inputs: Inputs, level: float | None, unseen: Unseen, language: Language) -> pl.DataFrame:
        """`level` is that of the intervals; None leaves them out."""
        scores = self.scorer.scores(inputs.columns, inputs.count, inputs.offset, variance=level is not None)
        result = pl.DataFrame(
            self._results(scores, level) + self._points(inputs.columns, inputs.count, inputs.offset)
        )
        if inputs.unscored is not None:
            result = result.select(pl.when(~pl.Series(inputs.unscored)).then(pl.all()).name.keep())
        return result.hstack([_notes(inputs, unseen, language)])

    def _results(self, scores: Scores, level: float | None) -> list[pl.Series]:
        record, probabilities = self.scorer.record, self.scorer.probabilities(scores.log_odds)
        if record.outcome.link != "binary":
            named = zip(record.outcome.classes, probabilities, strict=True)
            return [
                *(pl.Series(f"probability_{name}", own) for name, own in named),
                self._decisions(probabilities.argmax(axis=0)),
            ]
        results = [pl.Series("probability", probabilities)]
        if level is not None:
            results += self._uncertainty(scores, level)
        return [*results, self._decisions((probabilities >= record.threshold.value).view(np.uint8))]

    def _points(self, columns: Columns, count: int, offset: Floats | None) -> list[pl.Series]:
        return [pl.Series("score", self._scorecard.scores(columns, count, offset))] if self._scorecard else []

    @cached_property
    def _scorecard(self) -> Points | None:
        return points_of(self.scorer.record) if self.scorer.record.recipe.scaling else None

    def _uncertainty(self, scores: Scores, level: float) -> list[pl.Series]:
        names, log_odds = ("ci_low", "ci_high", "similar_cases"), scores.log_odds[0]
        if scores.variance is None:
            return [pl.Series(name, dtype=pl.Float64).extend_constant(None, len(log_odds)) for name in names]
        reach = critical_value(level, self.df) * np.sqrt(scores.variance)
        calibration = self.scorer.record.calibration
        low, high = (
            special.expit(calibrated(limit, calibration)) for limit in (log_odds - reach, log_odds + reach)
        )
        # p (1 - p) / Var(p), where Var(p) = (p (1 - p))² Var(log-odds) and 1 / (p (1 - p)) = 2 + 2 cosh(log-odds).
        similar = (2 + 2 * np.cosh(np.minimum(np.abs(log_odds), 600.0))) / np.maximum(scores.variance, 1e-30)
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
        typed = [
            names.cast(dtype, strict=False)
            for dtype in (pl.Int64, pl.Float64)
            if outcome.type.kind == "number"
        ]
        return next((own for own in typed if not own.null_count()), names)

    def _decisions(self, chosen: Ints) -> pl.Series:
        if len(chosen) == 1:
            return self.classes.slice(int(chosen[0]), 1)
        return self.classes[chosen.astype(np.uint32)]

    def one(self, row: Mapping[str, Any], level: float | None) -> pl.DataFrame | None:
        """One plain row without a table's overhead. None for a row that needs reading or earns a note."""
        scorer, values = self.scorer, self._plain_values(row)
        if values is None or scorer.design.has_text or scorer.design.offset:
            return None
        point = np.zeros(len(scorer.centre))
        point[0] = 1.0
        for term, start, kind in self._steps:
            if kind is Number:
                point[start] = values[term.name]
            elif kind is Category:
                point[start + values[term.name] - 1 if values[term.name] else 0] = 1.0
            else:
                self._encode_one(term, values, point[start:])
        point -= scorer.centre
        log_odds = scorer.coefficients @ point
        if not math.isfinite(log_odds[0]):
            return None
        form = None if level is None else scorer.covariance
        scores = Scores(
            log_odds[:, None], None if form is None else np.array([max(0.0, point @ form @ point)])
        )
        points = self._points(self._as_columns(values, values), 1, None) if self._scorecard else []
        return pl.DataFrame([*self._results(scores, level), *points, _NO_NOTE])

    def _plain_values(self, row: Mapping[str, Any]) -> dict[str, Any] | None:
        """Numbers as they are, and levels as their places."""
        values = {}
        for name, levels, low, high in self._accepts:
            value = row.get(name)
            if levels is not None and isinstance(value, str | int):
                value = levels.get(str(value))
            elif levels is not None or not (
                isinstance(value, float | int | np.integer) and low <= value <= high
            ):
                return None
            if value is None:
                return None
            values[name] = value
        return values

    @cached_property
    def _accepts(self) -> list[tuple[str, dict[str, int] | None, float, float]]:
        # A number that the reader would take for missing, or would rescale, must go through the reader.
        return [
            (name, None, *usual_range(own))
            if own.role == "number" and own.type.kind != "date" and not own.type.missing
            else (name, own.level_index, 0.0, 0.0)
            for name, own in self.scorer.design.variables.items()
        ]

    @cached_property
    def _steps(self) -> list[tuple[Term, int, type | None]]:
        design = self.scorer.design

        def simple_kind(term: Term) -> type | None:
            return next((kind for kind in (Number, Category) if term.factors == [kind(term.name)]), None)

        return [(term, design.spans[term.name].start, simple_kind(term)) for term in design.terms]

    def _as_columns(self, names: Iterable[str], values: dict[str, Any]) -> Columns:
        columns: dict[str, Values] = {}
        for name in names:
            levels, value = self.scorer.design.variables[name].levels, values[name]
            columns[name] = Labels(_ONLY_CODE, (levels[value],)) if levels else np.array([float(value)])
        return columns

    def _encode_one(self, term: Term, values: dict[str, Any], point: Floats) -> None:
        encoded = encode_term(self.scorer.design, term, self._as_columns(term.columns, values))
        if not isinstance(encoded, Coded):
            point[: len(encoded)] = np.concatenate(encoded)
        elif (place := encoded.lookup[encoded.codes[0]]) >= 0:
            point[place] = 1.0


_ONLY_CODE = np.zeros(1, np.int8)
_NO_NOTE = pl.Series("notes", [""])


def _notes(inputs: Inputs, unseen: Unseen, language: Language) -> pl.Series:
    if not inputs.remarks:
        return _NO_NOTE.new_from_index(0, inputs.count)
    # Rows with the same remarks share a note, so each distinct note is worded once.
    notes, kinds = [""], np.zeros(inputs.count, np.uint32)
    for remark in inputs.remarks:
        rows = np.flatnonzero(remark.rows)
        earlier, places = np.unique(kinds[rows], return_inverse=True)
        kinds[rows], own = len(notes) + places, remark.note(unseen, language)
        notes += [say("note.separator", language).join(filter(None, (notes[kind], own))) for kind in earlier]
    return pl.Series("notes", notes)[kinds]
