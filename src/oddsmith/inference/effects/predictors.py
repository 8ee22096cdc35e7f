"""The values at which variables are held while an effect is read off, and the design's rows at those values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from scipy import linalg, sparse

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.encoding import encode, encode_term
from oddsmith.design.tallies import Distribution, LevelTally
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Columns, Values, Variable, as_labels, as_numbers, take
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels, label_of
from oddsmith.tables.table import match_names

Setting: TypeAlias = float | str

_MOST_GLANCED = 50_000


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
        return list(
            dict.fromkeys(name for term in self.design.terms if not term.is_text for name in term.columns)
        )

    @cached_property
    def _terms(self) -> dict[str, list[Term]]:
        terms: dict[str, list[Term]] = {}
        for term in self.design.terms:
            for name in dict.fromkeys(term.columns):
                terms.setdefault(name, []).append(term)
        return terms

    def terms_with(self, name: str) -> list[Term]:
        return self._terms[name]

    def variable(self, name: str) -> Variable:
        found = match_names([name], self.design.variables).get(name)
        if found is None:
            raise unknown_name("model_predictor", name, self.names)
        if self.design.variables[found].role == "text":
            raise OddsmithError(
                f'"{found}" is free text, which has no single effect. See its words in coefficients().'
            )
        return self.design.variables[found]

    def chosen(self, names: str | Sequence[str] | None) -> list[Variable]:
        asked = self.names if names is None else [names] if isinstance(names, str) else names
        return [self.variable(name) for name in asked]

    def settings(self, at: Mapping[str, Any] | None) -> dict[str, Setting]:
        """The user's values, checked and in the model's spelling."""
        asked = [(self.variable(name), value) for name, value in (at or {}).items()]
        return {variable.name: _setting(variable, value) for variable, value in asked}

    @cached_property
    def _glanced(self) -> tuple[Ints, Floats | None]:
        rows, weights = some_rows(len(self.fitted.sample), _MOST_GLANCED), self.fitted.sample.weights
        return rows, None if weights is None else weights[rows]

    def distribution(self, name: str) -> Distribution:
        rows, weights = self._glanced
        values = as_numbers(self.fitted.sample.columns[name])
        found = Distribution.of(values[rows], weights)
        return found if len(found.values) else Distribution.of(values)

    def quantiles(self, name: str, shares: Sequence[float]) -> list[float]:
        return list(map(float, self.distribution(name).observed_quantiles(shares)))

    def typical(self, name: str) -> Setting:
        """The median, or the commonest level."""
        variable, (rows, weights) = self.design.variables[name], self._glanced
        if variable.role == "number":
            return self.quantiles(name, [0.5])[0]
        labels = as_labels(take(self.fitted.sample.columns[name], rows))
        counts = LevelTally.of(labels, weights).merge(variable.merged).counts
        return max(variable.levels, key=lambda level: counts.get(level, 0.0))

    def deviation(self, name: str) -> float:
        """The standard deviation among the individuals whose value is known."""
        values, weights = as_numbers(self.fitted.sample.columns[name]), self.fitted.sample.weights
        known = ~np.isnan(values)
        values, weights = values[known].astype(np.float64), None if weights is None else weights[known]
        total = len(values) if weights is None else float(weights.sum())
        squares = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
        return math.sqrt(squares * total / (total - 1)) if total > 1 else 0.0


def _setting(variable: Variable, value: Any) -> Setting:
    if variable.role == "number":
        return finite_number(value, f'The value of "{variable.name}"')
    label = label_of(value) or ""
    place = int(variable.lookup(Labels(np.zeros(1, np.intp), (label,)))[0])
    if place < 0:
        raise unknown_name("level", label, variable.levels, column=variable.name)
    return variable.levels[place]


def finite_number(value: Any, what: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise OddsmithError(f"{what} must be a number, not {value!r}.")
    return number


def as_column(variable: Variable, settings: Sequence[Any]) -> Values:
    if variable.role == "number":
        return np.array(settings, dtype=np.float64)
    if variable.role == "text":
        return pl.Series(settings, dtype=pl.String)
    return Labels(np.array([variable.level_index[level] for level in settings]), tuple(variable.levels))


def design_rows(design: Design, terms: Sequence[Term], settings: Mapping[str, Sequence[Any]]) -> Any:
    """A sparse row of the design for each setting, with only the columns of `terms` filled."""
    columns = {name: as_column(design.variables[name], own) for name, own in settings.items()}
    count = len(next(iter(settings.values())))
    rows, places, values = [], [], []
    for term in terms:
        encoded, span = encode_term(design, term, columns), design.spans[term.name]
        if isinstance(encoded, Codes):
            chosen = encoded.lookup[encoded.codes]
            rows.append(np.flatnonzero(chosen >= 0))
            places.append(span.start + chosen[rows[-1]])
            values.append(np.ones(len(rows[-1])))
        else:
            rows.append(np.tile(np.arange(count), len(span)))
            places.append(np.repeat(span, count))
            values.append(np.concatenate(encoded))
    cells = np.concatenate(values), (np.concatenate(rows), np.concatenate(places))
    return sparse.csr_array(cells, shape=(count, design.width))


def centred_matrix(record: Record, design: Design, columns: Columns, count: int) -> tuple[Matrix, Ints]:
    """The matrix of some of the record's terms, and where its columns are in the record."""
    positions = np.array([0, *(place for term in design.terms for place in record.design.spans[term.name])])
    layout = Layout(record.centre[positions], np.ones(len(positions)), design.groups)
    return encode(design, columns, count).matrix(layout), positions


def is_estimable(fitted: FitResult, weights: Any) -> Bools:
    """Which rows of weights the data decides. An empty cell of an interaction leaves some undecided.

    Dropping a column sets an arbitrary zero, so a function is decided only if it is the same for any other.
    """
    record, design = fitted.record, Scorer(fitted.record).design
    interactions = {term.name for term in design.terms if len(term.factors) > 1}
    dropped = [place for place in record.aliased if record.design.coefficients[place].term in interactions]
    if not dropped:
        return np.ones(weights.shape[0], bool)
    sample = fitted.complete.sample
    matrix = centred_matrix(record, record.design, sample.columns, len(sample))[0]
    gram = MemoryRows(Block(matrix, sample.outcome)).fold(weighted_gram)
    kept, lengths = np.setdiff1d(np.arange(len(gram)), record.aliased), np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1.0
    gram /= np.outer(lengths, lengths)
    unseen = np.eye(len(gram))[:, dropped]
    unseen[kept] = -linalg.lstsq(gram[kept][:, kept], gram[kept][:, dropped])[0]
    equations = weights.shape[1] // len(gram)
    changes = np.abs(weights @ np.kron(np.eye(equations), unseen / lengths[:, None])).max(axis=1)
    return np.asarray(changes <= 1e-6 * (abs(weights) @ np.tile(1 / lengths, equations)))
