"""Applies a design to columns, giving the numbers and codes that the engine's matrices are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import Category, Factor
from oddsmith.design.terms import Design, Term
from oddsmith.design.text import Words
from oddsmith.design.variables import THREADED_ROWS, Columns, as_labels, as_numbers, as_text, is_among
from oddsmith.engine.layout import Layout, measure_layout
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.threads import map_threaded

# The lookup value of a row whose level is missing or unseen. Like the reference, it has no column.
NO_LEVEL = -2


@dataclass(frozen=True)
class TermValues:
    """Each term's values: a list of numeric columns (NaN where unknown), codes, or a CSR matrix for text."""

    design: Design
    count: int
    terms: list[Any]

    @property
    def numbers(self) -> list[Floats]:
        return [column for values in self.terms if isinstance(values, list) for column in values]

    @property
    def texts(self) -> list[Any]:
        return [values for term, values in zip(self.design.terms, self.terms, strict=True) if term.is_text]

    def layout(self) -> Layout:
        """The layout of the columns other than free text."""
        width = self.design.width - sum(text.shape[1] for text in self.texts)
        return measure_layout(width, self.design.groups, self.numbers)

    def matrix(self, layout: Layout) -> Matrix:
        """The columns other than free text."""
        coded = [values for values in self.terms if isinstance(values, Codes)]
        return assemble(layout, self.count, self.numbers, coded)


def encode(design: Design, columns: Columns, count: int) -> TermValues:
    threaded = count > THREADED_ROWS and not all(len(term.factors) == 1 for term in design.terms)
    values = map_threaded(lambda term: encode_term(design, term, columns), design.terms, threaded=threaded)
    return TermValues(design, count, values)


def encode_term(design: Design, term: Term, columns: Columns) -> Any:
    first = term.factors[0]
    if isinstance(first, Words):
        return first.matrix(as_text(columns[first.column]))
    if term.is_coded:
        return _codes(design, [factor for factor in term.factors if isinstance(factor, Category)], columns)
    products = _factor_columns(design, first, columns)
    for factor in term.factors[1:]:
        further = _factor_columns(design, factor, columns)
        products = [np.multiply(left, right, dtype=np.float64) for right in further for left in products]
    return products


def _codes(design: Design, factors: Sequence[Category], columns: Columns) -> Codes:
    parts = []
    for factor in factors:
        labels = as_labels(columns[factor.column])
        places = design.variables[factor.column].lookup(labels)
        parts.append(Codes(labels.codes, np.where(places < 0, NO_LEVEL, places - factor.first_level)))
    if len(parts) == 1:
        return parts[0]
    chosen = [part.lookup[part.codes] for part in parts]
    widths = [len(design.factor_labels(factor)) for factor in factors]
    strides = np.cumprod([1, *widths])
    cells = sum(codes * stride for codes, stride in zip(chosen, strides, strict=False))
    lowest = np.min(chosen, axis=0)
    return Codes(np.where(lowest < 0, lowest, cells), np.array([*range(strides[-1]), NO_LEVEL, -1]))


def _factor_columns(design: Design, factor: Factor, columns: Columns) -> list[Floats]:
    values, variable = columns[factor.column], design.variables[factor.column]
    if isinstance(factor, Bins):
        return [factor.evidence(values, variable)]
    if isinstance(factor, Category):
        places = variable.places(as_labels(values))
        levels = range(factor.first_level, len(variable.levels))
        return [np.where(places < 0, np.nan, places == level) for level in levels]
    assert not isinstance(factor, Words)
    if factor.indicators is None:
        return factor.basis(values)
    numbers = as_numbers(values)
    indicators = [is_among(numbers, [variable.indicated[name]]) for name in factor.indicators]
    return [*factor.basis(variable.with_stand_in(numbers)), *(rows.astype(np.float64) for rows in indicators)]
