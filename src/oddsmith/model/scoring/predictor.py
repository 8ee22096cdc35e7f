"""The table that `predict` returns, for many rows or for one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats
from oddsmith.design.encoding import encode_term
from oddsmith.design.factors import LARGEST, Category, Number
from oddsmith.design.terms import Term
from oddsmith.design.variables import Columns, Values, Variable, take
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.errors import require_choice
from oddsmith.measures.uncertainty import critical_value
from oddsmith.messages import Language, say
from oddsmith.model.scoring.inputs import Remark, Unseen, read_inputs, refuse_unknown, remarks_on, usual_range
from oddsmith.model.scoring.matched_sets import scores_in_sets
from oddsmith.model.scoring.points import Points, points_of
from oddsmith.model.scoring.recalibration import calibrated_limits, similar_cases_shift
from oddsmith.model.scoring.scorer import Scorer, Scores
from oddsmith.model.scoring.wald_limits import has_skewed_limits, skewed_limits
from oddsmith.tables.levels import Labels
from oddsmith.tables.table import Table

# Together these keep the number of similar cases from overflowing.
_MOST_LOG_ODDS, _LEAST_VARIANCE = 600.0, 1e-30
_ONLY_CODE = np.zeros(1, np.int8)
_NO_NUMBER = pl.Series([None], dtype=pl.Float64)
_EITHER_SIDE = np.array([[-1.0], [1.0]])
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
    telling = [name for shifts in scorer.blank_shifts.values() for name in shifts]
    remarks = remarks_on(scorer.design, columns, len(table.frame), telling)
    if unseen == "error":
        refuse_unknown(remarks, columns, table)
    unknown = [remark.rows for remark in remarks if remark.is_unknown and unseen == "null"]
    return Inputs(columns, len(table.frame), offset, remarks, np.any(unknown, axis=0) if unknown else None)


@dataclass(frozen=True)
class SingleRow:
    """Scores one plain row without a table's overhead. A row that needs reading, or earns a note, is declined."""

    scorer: Scorer

    def values(self, row: Mapping[str, Any]) -> dict[str, Any] | None:
        """Numbers and free text as they are, and levels as their places."""
        values = {}
        for variable, low, high in self._usual_ranges:
            value = row.get(variable.name)
            if variable.role == "category":
                value = variable.level_index.get(str(value)) if isinstance(value, str | int) else None
            elif variable.role == "text":
                value = value if isinstance(value, str) else None
            elif not (isinstance(value, float | int | np.integer) and low <= value <= high):
                return None
            if (
                value is None
                or value in variable.codes
                or variable.type.missing
                or variable.type.kind == "date"
            ):
                return None
            values[variable.name] = value
        for names, empty in self._empty_cells:
            if tuple(values[name] for name in names) in empty:
                return None
        return values

    @cached_property
    def _empty_cells(self) -> list[tuple[list[str], set[tuple[int, ...]]]]:
        design, found = self.scorer.design, []
        for term in (term for term in design.terms if term.empty_cells):
            variables = [design.variables[name] for name in term.categories]
            places = {tuple(map(Variable.place_of, variables, cell)) for cell in term.empty_cells}
            found.append((term.categories, places))
        return found

    @cached_property
    def _without_blanks(self) -> tuple[Floats, float]:
        """What is added to the log-odds and to the variance of a row in which nothing is blank."""
        shifts = [shift for by_column in self.scorer.blank_shifts.values() for shift in by_column.values()]
        log_odds = self.scorer.blanks_intercept - sum(
            shift.share * np.array(shift.log_odds) for shift in shifts
        )
        return log_odds, sum(shift.share**2 * shift.variances[0] for shift in shifts)

    def columns(self, values: dict[str, Any], names: Iterable[str] | None = None) -> Columns:
        variables = self.scorer.design.variables
        return {name: _column(variables[name], values[name]) for name in names or variables}

    def offset(self, values: dict[str, Any]) -> Floats | None:
        variable = self.scorer.design.offset
        return None if variable is None else np.array([float(values[variable.name])])

    def scores(self, values: dict[str, Any], *, variance: bool) -> Scores | None:
        scorer = self.scorer
        offset = self.offset(values)
        if scorer.design.has_text:  # A point as wide as the vocabulary would cost more than it saved.
            return None if self._has_function else scorer.scores(self.columns(values), 1, offset)
        point = self._point(values) - scorer.centre
        if self._has_function and not np.isfinite(point).all():
            return None
        shift, added_variance = self._without_blanks
        log_odds = (scorer.coefficients @ point + shift)[:, None]
        form = scorer.covariance if variance else None
        spread = None if form is None else np.array([max(0.0, float(point @ form @ point)) + added_variance])
        return Scores(log_odds if offset is None else log_odds + offset, spread)

    def _point(self, values: dict[str, Any]) -> Floats:
        point = np.zeros(len(self.scorer.centre))
        point[0] = 1.0
        for term, start, kind in self._steps:
            if kind is Number:
                point[start] = values[term.name]
            elif kind is Category:
                point[start + values[term.name] - 1 if values[term.name] else 0] = 1.0
            else:
                encoded = encode_term(self.scorer.design, term, self.columns(values, term.columns))
                if not isinstance(encoded, Codes):
                    point[start : start + len(encoded)] = np.concatenate(encoded)
                elif (place := encoded.lookup[encoded.codes[0]]) >= 0:
                    point[start + place] = 1.0
        return point

    @cached_property
    def _usual_ranges(self) -> list[tuple[Variable, float, float]]:
        design = self.scorer.design
        ranges = [
            (variable, *(_plain_range(variable) if variable.role == "number" else (math.nan, math.nan)))
            for variable in design.variables.values()
        ]
        return ranges + ([(design.offset, -LARGEST, LARGEST)] if design.offset else [])

    @cached_property
    def _has_function(self) -> bool:
        """Whether a value within the usual range could still be outside a transform's domain."""
        terms = self.scorer.design.terms
        return any(getattr(factor, "function", None) for term in terms for factor in term.factors)

    @cached_property
    def _steps(self) -> list[tuple[Term, int, type | None]]:
        design = self.scorer.design

        def simple_kind(term: Term) -> type | None:
            return next((kind for kind in (Number, Category) if term.factors == [kind(term.name)]), None)

        return [(term, design.spans[term.name].start, simple_kind(term)) for term in design.terms]


def _plain_range(variable: Variable) -> tuple[float, float]:
    """The part of the usual range that stops short of any unseen code or detection limit."""
    assert variable.low is not None
    low, high = np.clip(usual_range(variable), *variable.outer_limits).tolist()
    below = [math.nextafter(code, math.inf) for code in variable.unseen_codes if code < variable.low]
    above = [math.nextafter(code, -math.inf) for code in variable.unseen_codes if code > variable.low]
    return max([low, *below]), min([high, *above])


def _column(variable: Variable, value: Any) -> Values:
    if variable.role == "category":
        return Labels(_ONLY_CODE, (variable.levels[value],))
    return pl.Series([value]) if variable.role == "text" else np.array([float(value)])


@dataclass(frozen=True)
class Predictor:
    scorer: Scorer

    def table(self, inputs: Inputs, level: float | None, unseen: Unseen, language: Language) -> pl.DataFrame:
        """`level` is that of the intervals; None leaves them out."""
        scorer = (
            self.scorer if any(remark.is_unknown for remark in inputs.remarks) else self._for_known_values
        )
        scores = scorer.scores(inputs.columns, inputs.count, inputs.offset, variance=level is not None)
        points = self._points(inputs.columns, inputs.count, inputs.offset)
        if not scorer.record.family.supports("absolute_risk"):
            result = scores_in_sets(scorer, scores.log_odds, inputs.columns, inputs.unscored)
        else:
            result = pl.DataFrame(self._results(scores, level, points) + points)
        if inputs.unscored is not None:
            result = result.select(pl.when(~pl.Series(inputs.unscored)).then(pl.all()).name.keep())
        return result.hstack([_notes(inputs, unseen, language)])

    @cached_property
    def _for_known_values(self) -> Scorer:
        has_limits = any(variable.type.limits for variable in self.scorer.design.variables.values())
        return self.scorer if has_limits else Scorer(self.scorer.record, are_checked=True)

    def _results(self, scores: Scores, level: float | None, points: list[pl.Series]) -> list[pl.Series]:
        family, threshold = self.scorer.record.family, self.scorer.record.threshold.value
        probabilities = self.scorer.probabilities(scores.log_odds)
        results = [_series(name, probabilities[row]) for row, name in enumerate(family.probability_columns)]
        if level is not None and family.supports("prediction_intervals"):
            results += self._uncertainty(scores, level)
        chosen = family.decide(probabilities, threshold)
        if (cutoff := self.scorer.record.threshold.cutoff) is not None:
            chosen = (points[0].to_numpy() < cutoff).view(np.uint8)
        if len(chosen) == 1:
            return [*results, self.classes.slice(int(chosen[0]), 1)]
        return [*results, self.classes[chosen.astype(np.uint32)]]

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
        record = self.scorer.record
        if has_skewed_limits(record):
            ends = np.array(skewed_limits(log_odds, record.family.probabilities(scores.log_odds)[0], margin))
        else:
            ends = log_odds + _EITHER_SIDE * margin
        limits = record.family.probabilities(calibrated_limits(ends, record))
        # p (1 - p) / Var(p), where Var(p) = (p (1 - p))² Var(log-odds) and 1 / (p (1 - p)) = 2 + 2 cosh(log-odds).
        shifted = log_odds + similar_cases_shift(record)
        inverse_spread = 2 + 2 * np.cosh(np.minimum(np.abs(shifted), _MOST_LOG_ODDS))
        similar = inverse_spread / np.maximum(scores.variance, _LEAST_VARIANCE)
        return list(map(_series, names, (limits[0], limits[1], similar)))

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

    @cached_property
    def _single(self) -> SingleRow:
        return SingleRow(self.scorer)

    def score_row(self, row: Mapping[str, Any], level: float | None) -> pl.DataFrame | None:
        """None for a row that must go through `table`."""
        single = self._single
        values = None if self.scorer.design.group else single.values(row)
        if values is None or (scores := single.scores(values, variance=level is not None)) is None:
            return None
        points = self._points(single.columns(values), 1, single.offset(values)) if self._scorecard else []
        return pl.DataFrame([*self._results(scores, level, points), *points, _NO_NOTE])


def _series(name: str, values: Floats) -> pl.Series:
    # polars takes one number from a list in half the time.
    return pl.Series(name, values.tolist() if len(values) == 1 else values)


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
