"""One variable's effect as a whole: averaged over whatever it interacts with, and tested in one piece."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import linalg, sparse

from oddsmith.arrays import Floats
from oddsmith.design.factors import Category
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Term
from oddsmith.design.variables import as_labels, as_numbers
from oddsmith.engine.objective import dense_if_narrow
from oddsmith.engine.symmetric import as_array
from oddsmith.inference.effects.odds_ratios import Change, change_table, change_weights, is_unknown
from oddsmith.inference.effects.predictors import Predictors, Setting, is_estimable
from oddsmith.inference.hypotheses import constraint_test, hypothesis_table, uses_likelihood
from oddsmith.model.fitted import FitResult

# Beyond so many combinations of the other variables, evenly spaced ones stand for the rest.
_MOST_STRATA = 200
# About as many tests as a summary makes, which decides whether it can afford likelihood ratios.
_TESTS = 10
# Of the largest singular value. A direction below this is rounding.
_RANK_WITHIN = 1e-9
# Rows. With more, it pays to look first for a cheaper proof that they are independent.
_MOST_DECOMPOSED = 100


@dataclass(frozen=True)
class OverallEffect:
    """`sample` has no gaps that are to be imputed. A p-value is its base 10 logarithm, or None where there is none."""

    predictors: Predictors
    name: str
    sample: Sample

    @property
    def fitted(self) -> FitResult:
        return self.predictors.fitted

    @cached_property
    def partners(self) -> list[str]:
        return self.predictors.partners(self.name)

    @cached_property
    def _strata(self) -> tuple[list[dict[str, Setting]], Floats]:
        """The values that the partners take together, and the share of the rows at each."""
        if not self.partners:
            return [{}], np.ones(1)
        values = np.column_stack([self._numbers(name) for name in self.partners])
        distinct, members = np.unique(values, axis=0, return_inverse=True)
        shares = np.bincount(members.ravel(), self.sample.row_weights) / self.sample.row_weights.sum()
        if len(distinct) > _MOST_STRATA:
            distinct = distinct[shares.cumsum().searchsorted((np.arange(_MOST_STRATA) + 0.5) / _MOST_STRATA)]
            shares = np.full(_MOST_STRATA, 1 / _MOST_STRATA)
        return [dict(map(self._setting, self.partners, row)) for row in distinct.tolist()], shares

    def _numbers(self, name: str) -> Floats:
        """A category's are the places of its levels."""
        variable, values = self.predictors.design.variables[name], self.sample.columns[name]
        return np.asarray(
            variable.places(as_labels(values)) if variable.levels else as_numbers(values), np.float64
        )

    def _setting(self, name: str, number: float) -> tuple[str, Setting]:
        levels = self.predictors.design.variables[name].levels
        return name, levels[int(number)] if levels else number

    def weights(self, changes: Sequence[Change]) -> Any:
        """As `change_weights`, for the mean of the rows' own log odds ratios."""
        strata, shares = self._strata
        by_stratum = [replace(change, at=at) for change in changes for at in strata]
        means = sparse.kron(sparse.identity(len(changes)), shares[None], format="csr")
        return sparse.csr_array(means @ change_weights(self.fitted.record, by_stratum))

    def table(self, changes: Sequence[Change], level: float) -> pl.DataFrame:
        """As `odds_ratios`, with one row for a change however many strata it was given in."""
        distinct = list(
            {(change.before, change.after): replace(change, at={}) for change in changes}.values()
        )
        return change_table(self.fitted, distinct, level, self.weights(distinct))

    @property
    def contrasts(self) -> Floats:
        """The family's log-odds, as rows of weights on the equations."""
        record = self.fitted.record
        return record.family.odds_contrasts(len(record.coefficients))[0]

    @cached_property
    def interaction_p(self) -> float | None:
        """Of all the interactions that it is in."""
        terms = [term for term in self.predictors.terms_with(self.name) if set(term.columns) != {self.name}]
        return self.p_value(np.vstack([self._interaction_weights(term) for term in terms]), self.contrasts)

    def _interaction_weights(self, term: Term) -> Floats:
        """A factor with a column for every level also carries a main effect, so only its differences count."""
        design = self.fitted.record.design
        within: Floats = np.ones((1, 1))
        for factor in term.factors:
            columns = np.eye(len(design.factor_labels(factor)))
            has_every_level = isinstance(factor, Category) and factor.every_level
            within = np.kron(np.diff(columns, axis=0) if has_every_level else columns, within)
        weights = np.zeros((len(within), design.width))
        weights[:, design.spans[term.name]] = within
        return weights if len(within) == within.shape[1] else weights[is_estimable(self.fitted, weights)]

    def p_of_changes(self, changes: Sequence[Change]) -> float | None:
        """That none of them, of those that are known, moves any of the log-odds."""
        weights = self.weights(changes)
        return self.p_value(weights[~is_unknown(self.fitted, weights)], self.contrasts)

    def p_value(self, weights: Any, contrasts: Floats) -> float | None:
        """That the `weights` give zero in each of the `contrasts`. They need not be independent."""
        fitted, record = self.fitted, self.fitted.record
        used = np.setdiff1d(weights.nonzero()[1], record.aliased + record.on_bound)
        if record.statistics.method == "penalised" or not len(used):
            return None
        constraints = (
            _independent_rows(weights[:, used]) @ sparse.eye_array(record.design.width, format="csr")[used]
        )
        by_likelihood = uses_likelihood(fitted, "auto", _TESTS)
        # Models that were fitted apart have no joint test, so the least p-value takes Bonferroni's correction.
        by_model = [contrasts[contrasts[:, model].any(axis=1)] for model in record.model_equations]
        tests = [
            constraint_test(
                fitted,
                dense_if_narrow(sparse.kron(rows, sparse.csr_array(constraints), "csr")),
                by_likelihood,
            )
            for rows in by_model
            if len(rows)
        ]
        known = hypothesis_table(tests)["log10_p"].drop_nulls().to_list()
        return min(0.0, min(known) + math.log10(len(tests))) if known else None


def _independent_rows(weights: Any) -> Any:
    """With the same span. Rows that each have a column to themselves, as a category's levels do, are so already."""
    is_used = weights != 0
    if len(rows := np.flatnonzero(is_used.sum(axis=1))) > _MOST_DECOMPOSED:
        is_private = is_used.sum(axis=0) == 1
        if is_used[rows][:, is_private].sum(axis=1).all():
            return weights[rows]
    scale = np.abs(weights := as_array(weights)).max(axis=0)
    return linalg.orth((weights / scale).T, _RANK_WITHIN).T * scale
