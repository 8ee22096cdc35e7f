"""The design: which terms a model has, and which coefficients belong to each."""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import msgspec

from oddsmith.design.factors import Category, Factor
from oddsmith.design.text import Words
from oddsmith.design.variables import MISSING_LEVEL, Variable
from oddsmith.errors import unknown_name

INTERCEPT = "(Intercept)"


class Term(msgspec.Struct, frozen=True, omit_defaults=True):
    """A product of factors. Among its columns the first factor's vary fastest, as in R.

    `empty_cells` are the combinations of its `categories`' levels that no training row had.
    """

    name: str
    factors: list[Factor]
    empty_cells: list[list[str]] = []

    @property
    def categories(self) -> list[str]:
        return [factor.column for factor in self.factors if isinstance(factor, Category)]

    @property
    def columns(self) -> list[str]:
        return [factor.column for factor in self.factors]

    @property
    def is_coded(self) -> bool:
        """Whether a row has a 1 in at most one of the term's columns, and 0 in the rest."""
        return all(isinstance(factor, Category) for factor in self.factors)

    @property
    def is_text(self) -> bool:
        return isinstance(self.factors[0], Words)


class Coefficient(NamedTuple):
    term: str
    level: str | None

    def __str__(self) -> str:
        return self.term if self.level is None else f"{self.term} = {self.level}"


class Design(msgspec.Struct, frozen=True, dict=True):
    """A model's terms. Coefficient 0 is the intercept; the terms' follow in order, with free text last.

    `group` is the column of matched sets, or of a random intercept with its known levels. New rows may lack it.
    """

    variables: dict[str, Variable]
    terms: list[Term]
    offset: Variable | None = None
    group: Variable | None = None

    def factor_labels(self, factor: Factor) -> list[str | None]:
        if isinstance(factor, Category):
            return list(self.variables[factor.column].levels[factor.first_level :])
        return factor.labels

    def labels(self, term: Term) -> list[str | None]:
        if len(term.factors) == 1:
            return self.factor_labels(term.factors[0])
        combinations = itertools.product(*map(self.factor_labels, reversed(term.factors)))
        return [":".join(filter(None, reversed(labels))) or None for labels in combinations]

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        slopes = (Coefficient(term.name, label) for term in self.terms for label in self.labels(term))
        return [Coefficient(INTERCEPT, None), *slopes]

    @cached_property
    def spans(self) -> dict[str, range]:
        """The positions of each term's coefficients."""
        widths = (math.prod(map(len, map(self.factor_labels, term.factors))) for term in self.terms)
        limits = itertools.pairwise(itertools.accumulate(widths, initial=1))
        return {term.name: range(*span) for term, span in zip(self.terms, limits, strict=True)}

    @cached_property
    def width(self) -> int:
        return 1 + sum(map(len, self.spans.values()))

    @property
    def groups(self) -> tuple[range, ...]:
        return tuple(self.spans[term.name] for term in self.terms if term.is_coded)

    @cached_property
    def has_text(self) -> bool:
        return any(term.is_text for term in self.terms)

    def indicator_at(self, position: int) -> tuple[str, str] | None:
        """The column and the name of the code, or the gap, that a main effect's coefficient is for."""
        term, label = self.term_at(position), self.coefficients[position].level
        variable = self.variables[term.columns[0]]
        if len(term.factors) > 1 or label is None:
            return None
        is_gap = label == variable.gap_level == MISSING_LEVEL
        return (variable.name, label) if is_gap or label in variable.indicated else None

    def term(self, name: str) -> Term:
        for term in self.terms:
            if term.name == name:
                return term
        raise unknown_name("term", name, self.spans)

    def term_at(self, position: int) -> Term:
        return self.term(self.coefficients[position].term)

    def with_terms(self, terms: list[Term]) -> "Design":
        used = {column for term in terms for column in term.columns}
        variables = {name: variable for name, variable in self.variables.items() if name in used}
        return Design(variables, terms, self.offset, self.group)
