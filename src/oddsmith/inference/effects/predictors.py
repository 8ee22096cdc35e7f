"""The values at which variables are held while an effect is read off, and the design's rows at those values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from scipy import linalg

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.encoding import encode
from oddsmith.design.factors import Curve, Factor, Number
from oddsmith.design.reweighting import in_population
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import Distribution, LevelTally
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Columns, Values, Variable, as_labels, as_numbers, is_among, take
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels, label_of
from oddsmith.tables.table import match_names

Setting: TypeAlias = float | str

# Enough rows to place a median or a quartile.
_SUBSAMPLE_ROWS = 50_000
# Most numbers show a third value within so many rows.
_FIRST_ROWS = 200
# A function that moves by less than this share of its size with the choice of dropped columns is estimable.
_ESTIMABLE = 1e-6


@dataclass(frozen=True)
class Predictors:
    """The variables that have an effect in a fit, and how their training values are spread."""

    fitted: FitResult

    @cached_property
    def design(self) -> Design:
        return Scorer(self.fitted.record).design

    @cached_property
    def names(self) -> list[str]:
        """In the order of the terms, without free text."""
        return [name for name, terms in self._terms.items() if not terms[0].is_text]

    @cached_property
    def _terms(self) -> dict[str, list[Term]]:
        terms: dict[str, list[Term]] = {}
        for term in self.design.terms:
            for name in dict.fromkeys(term.columns):
                terms.setdefault(name, []).append(term)
        return terms

    def terms_with(self, name: str) -> list[Term]:
        return self._terms[name]

    def factors_of(self, name: str) -> list[Factor]:
        return [factor for term in self._terms[name] for factor in term.factors if factor.column == name]

    def partners(self, name: str) -> list[str]:
        """The variables that it interacts with."""
        columns = dict.fromkeys(column for term in self._terms[name] for column in term.columns)
        return [column for column in columns if column != name]

    def can_turn(self, name: str) -> bool:
        """Whether a number's log-odds may change direction, as a line's or a logarithm's cannot."""
        curves = [factor for factor in self.factors_of(name) if isinstance(factor, Curve)]
        functions = {curve.function for curve in curves}
        return (
            len(functions) > 1 or "abs" in functions or not all(isinstance(curve, Number) for curve in curves)
        )

    def variable(self, name: str) -> Variable:
        found = match_names([name], self.design.variables).get(name)
        if found is None:
            raise unknown_name("model_predictor", name, self.names)
        if self.design.variables[found].role == "text":
            raise OddsmithError("effect_of_text", column=found)
        return self.design.variables[found]

    def select(self, names: str | Sequence[str] | None) -> list[Variable]:
        asked = [names] if isinstance(names, str) else names
        return [self.variable(name) for name in (self.names if asked is None else asked)]

    def settings(self, at: Mapping[str, Any] | None) -> dict[str, Setting]:
        """The user's values, checked and in the model's spelling."""
        asked = [(self.variable(name), value) for name, value in (at or {}).items()]
        return {variable.name: _setting(variable, value) for variable, value in asked}

    @cached_property
    def sample(self) -> Sample:
        """The training rows, weighted to the population's event rate if one was given."""
        return in_population(self.fitted.sample, self.fitted.sample.sampling.population)

    @cached_property
    def complete_sample(self) -> Sample:
        """The same, with any gaps imputed."""
        if not self.fitted.imputed:
            return self.sample
        return in_population(self.fitted.complete.sample, self.fitted.sample.sampling.population)

    @cached_property
    def _subsample(self) -> tuple[Ints, Floats | None]:
        rows, weights = some_rows(len(self.sample), _SUBSAMPLE_ROWS), self.sample.weights
        return rows, None if weights is None else weights[rows]

    def quantities(self, name: str) -> Floats:
        """A number's training values, with NaN for gaps and codes."""
        return self.design.variables[name].quantities(as_numbers(self.fitted.sample.columns[name]))

    def is_two_valued(self, name: str) -> bool:
        """Whether a number takes no values but its lowest and its highest, apart from gaps and codes."""
        variable = self.design.variables[name]
        numbers = as_numbers(self.fitted.sample.columns[name])
        allowed = [variable.low or 0.0, variable.high or 0.0, math.nan, *variable.codes]
        return all(is_among(part, allowed).all() for part in (numbers[:_FIRST_ROWS], numbers))

    def distribution(self, name: str) -> Distribution:
        rows, weights = self._subsample
        values = self.quantities(name)
        found = Distribution.of(values[rows], weights, exact=True)
        return found if len(found.values) else Distribution.of(values, exact=True)

    def quantiles(self, name: str, shares: Sequence[float]) -> list[float]:
        return list(map(float, self.distribution(name).observed_quantiles(shares)))

    def typical(self, name: str) -> Setting:
        """The median, or the commonest level, or no text."""
        variable = self.design.variables[name]
        if variable.role == "text":
            return ""
        if variable.role == "number":
            return self.quantiles(name, [0.5])[0]
        rows, weights = self._subsample
        labels = as_labels(take(self.fitted.sample.columns[name], rows))
        return variable.levels[int(variable.level_counts(LevelTally.of(labels, weights)).argmax())]

    def held_value(self, name: str, held: Mapping[str, Setting]) -> Setting:
        return held[name] if name in held else self.typical(name)

    def deviation(self, name: str) -> float:
        """The standard deviation among the individuals whose value is known."""
        values, weights = self.quantities(name), self.sample.weights
        known = ~np.isnan(values)
        values, weights = values[known].astype(np.float64), None if weights is None else weights[known]
        total = len(values) if weights is None else float(weights.sum())
        squares = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
        return math.sqrt(squares * total / (total - 1)) if total > 1 else 0.0


def _setting(variable: Variable, value: Any) -> Setting:
    if variable.role == "number":
        if isinstance(value, str) and value in variable.indicated:
            return value
        return finite_number(value, Message("quantity.setting", column=variable.name))
    label = label_of(value) or ""
    place = int(variable.lookup_named(Labels(np.zeros(1, np.intp), (label,)))[0])
    if place < 0:
        raise unknown_name("level", label, variable.levels, column=variable.name)
    return variable.levels[place]


def finite_number(value: Any, quantity: Message) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise OddsmithError("quantity_not_a_number", quantity=quantity, value=repr(value))
    return number


def as_column(variable: Variable, settings: Sequence[Any]) -> Values:
    if variable.role == "number":
        return np.array([variable.indicated.get(setting, setting) for setting in settings], dtype=np.float64)
    if variable.role == "text":
        return pl.Series(settings, dtype=pl.String)
    return Labels(np.array([variable.level_index[level] for level in settings]), tuple(variable.levels))


def centred_matrix(record: Record, design: Design, columns: Columns, count: int) -> Matrix:
    """The matrix of a `design` that has some of the record's terms."""
    layout = Layout(record.centre[record.positions(design)], np.ones(design.width), design.groups)
    return encode(design, columns, count).matrix(layout.absorbing())


def is_estimable(fitted: FitResult, weights: Any) -> Bools:
    """Which rows of weights the data decides. An empty cell of an interaction leaves some undecided.

    Dropping a column sets an arbitrary zero, so a function is decided only if it is the same for any other.
    """
    record = fitted.record
    interactions = {term.name for term in Scorer(record).design.terms if len(term.factors) > 1}
    dropped = [place for place in record.aliased if record.design.coefficients[place].term in interactions]
    if not dropped:
        return np.ones(weights.shape[0], bool)
    sample = fitted.complete.sample
    matrix = centred_matrix(record, record.design, sample.columns, len(sample))
    gram = np.asarray(MemoryRows(Block(matrix, sample.outcome)).fold(weighted_gram))
    kept = record.estimated
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1.0
    gram /= np.outer(lengths, lengths)
    unseen = np.eye(len(gram))[:, dropped]
    unseen[kept] = -linalg.lstsq(gram[kept][:, kept], gram[kept][:, dropped])[0]
    equations = weights.shape[1] // len(gram)
    changes = np.abs(weights @ np.kron(np.eye(equations), unseen / lengths[:, None])).max(axis=1)
    return np.asarray(changes <= _ESTIMABLE * (abs(weights) @ np.tile(1 / lengths, equations)))
