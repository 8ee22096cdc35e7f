"""Scores one plain row without a table's overhead. A row that needs reading, or earns a note, is declined."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.encoding import encode_term
from oddsmith.design.factors import LARGEST, Category, Number
from oddsmith.design.terms import Term
from oddsmith.design.variables import Columns, Values, Variable
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.model.scoring.inputs import usual_range
from oddsmith.model.scoring.scorer import Scorer, Scores
from oddsmith.tables.levels import Labels

_ONLY_CODE = np.zeros(1, np.int8)


@dataclass(frozen=True)
class SingleRow:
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
            if value is None or variable.type.missing or variable.type.kind == "date":
                return None
            values[variable.name] = value
        return values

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
        log_odds = (scorer.coefficients @ point)[:, None]
        form = scorer.covariance if variance else None
        spread = None if form is None else np.array([max(0.0, point @ form @ point)])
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
            (variable, *(usual_range(variable) if variable.role == "number" else (math.nan, math.nan)))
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


def _column(variable: Variable, value: Any) -> Values:
    if variable.role == "category":
        return Labels(_ONLY_CODE, (variable.levels[value],))
    return pl.Series([value]) if variable.role == "text" else np.array([float(value)])
