"""Variance inflation by term, generalised to terms of several columns as by Fox and Monette (1992)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Design
from oddsmith.diagnostics.working_fit import NotApplicableError, WorkingFit
from oddsmith.engine.cholesky import log_determinant, solve
from oddsmith.engine.conditioning import Basis, find_basis, weighted_gram
from oddsmith.engine.optimum import inverse_information
from oddsmith.engine.rows import MemoryRows
from oddsmith.engine.symmetric import Symmetric, cells, plus_low_rank, submatrix
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import model_matrix
from oddsmith.model.fitted import FitResult

_INFLATED = 10.0  # The customary limit.
_CLEARED = 9.0  # A little under it, so that the refit, with its other weights, is under it too.
_WIDEST_PENALISED = 1000  # Such a fit has no Gram matrix, so one must be formed and inverted.


@dataclass(frozen=True)
class _Gram:
    """The Gram matrix of the intercept and of the design's columns at `positions`, and its inverse among those."""

    positions: Ints
    gram: Symmetric
    inverse: Symmetric
    basis: Basis

    @staticmethod
    def of(gram: Symmetric, basis: Basis, inverse: Symmetric | None = None) -> "_Gram":
        """`gram` is in the solver's basis, where it can be inverted however collinear the columns are."""
        inverse = inverse_information(gram) if inverse is None else inverse
        inverse = submatrix(basis.covariance_in_layout(inverse), basis.kept[1:])
        return _Gram(basis.kept[1:], basis.gram_in_layout(gram), inverse, basis)

    def places(self, positions: Sequence[int]) -> Ints:
        """Where those of the design's columns that are not aliased stand in the matrix."""
        found = np.minimum(self.positions.searchsorted(positions), len(self.positions) - 1)
        return found[self.positions[found] == positions] if len(self.positions) else found[:0]

    @cached_property
    def _column_inflations(self) -> Floats:
        sums = np.eye(1, len(self.gram))[0] @ self.gram
        centred = self.gram.diagonal()[1:] - sums[1:] ** 2 / sums[0]
        with np.errstate(over="ignore"):
            return np.asarray(np.abs(centred * self.inverse.diagonal()))

    def inflation(self, places: Ints) -> float:
        if len(places) == 1:
            return max(1.0, float(self._column_inflations[places[0]]))
        centred = log_determinant(self._with_intercept(places)) - math.log(self.gram.diagonal()[0])
        logarithm = centred + log_determinant(submatrix(self.inverse, places))
        with np.errstate(over="ignore"):
            return max(1.0, float(np.exp(logarithm)))

    def _with_intercept(self, places: Ints) -> Symmetric:
        return submatrix(self.gram, np.append(0, places + 1))

    def per_column(self, positions: list[int]) -> float:
        """On the scale of an ordinary VIF, whatever the number of columns."""
        places = self.places(positions)
        return float(self.inflation(places) ** (1 / len(places))) if len(places) else 1.0

    def among(self, positions: list[int]) -> "_Gram":
        """Enough to judge these columns and to take some out. The others are still in the model."""
        kept = self.places(sorted(positions))
        return _Gram(
            self.positions[kept], self._with_intercept(kept), submatrix(self.inverse, kept), self.basis
        )

    def without(self, positions: list[int]) -> "_Gram":
        gone = self.places(positions)
        kept = np.setdiff1d(np.arange(len(self.positions)), gone)
        cross, rest, among_gone = (
            cells(self.inverse, gone, kept),
            submatrix(self.inverse, kept),
            submatrix(self.inverse, gone),
        )
        if isinstance(among_gone, np.ndarray):
            inverse = plus_low_rank(rest, cross.T, -np.linalg.pinv(among_gone))
        else:
            inverse = rest - cross.T @ solve(among_gone, cross)
        return _Gram(self.positions[kept], self._with_intercept(kept), inverse, self.basis)


def _has_usable_optimum(fitted: FitResult) -> bool:
    return bool(fitted.optima) and fitted.optima[0].problem.layout.has_intercept


def _gram_of_rows(fitted: FitResult, weights: Floats | None) -> _Gram:
    """Inflation is defined about the means, so a model without an intercept is given one."""
    if _has_usable_optimum(fitted) and isinstance(rows := fitted.optima[0].problem.rows, MemoryRows):
        basis = fitted.optima[0].problem.basis
        return _Gram.of(MemoryRows(replace(rows.whole, weights=weights)).fold(weighted_gram), basis)
    matrix = model_matrix(Job.resample_of(fitted).with_intercept(), fitted.record.design, fitted.sample)
    weighted = matrix.rows.map_blocks(lambda block: replace(block, weights=weights))
    basis = find_basis(weighted, matrix.layout)
    return _Gram.of(basis.apply(weighted).fold(weighted_gram), basis)


def _design_gram(fitted: FitResult) -> _Gram:
    return _gram_of_rows(fitted, fitted.sample.weights)


def _information_gram(fitted: FitResult) -> _Gram:
    """Weighted by p (1 - p), as in the coefficients' covariance. Several classes have no one such weight."""
    if not fitted.record.family.supports("residuals"):
        return _design_gram(fitted)
    if _has_usable_optimum(fitted):
        optimum = fitted.optima[0]
        return _Gram.of(optimum.information, optimum.problem.basis, optimum.covariance)
    return _gram_of_rows(fitted, WorkingFit.of(fitted).working_weights)


def vif_table(fitted: FitResult) -> pl.DataFrame:
    fitted = fitted.complete
    design = fitted.record.design
    if not fitted.optima and (design.has_text or design.width > min(_WIDEST_PENALISED, len(fitted.sample))):
        raise NotApplicableError("vif_too_wide", most=_WIDEST_PENALISED)
    weighted, unweighted = _information_gram(fitted), _design_gram(fitted)
    # A penalised fit keeps columns that repeat each other exactly.
    repeating: set[int] = set()
    for position, originals in weighted.basis.aliased.items():
        if originals and fitted.record.has_intercept and position not in fitted.record.aliased:
            repeating.update([position, *originals])
    rows = []
    for name, span in design.spans.items():
        places = weighted.places(span)
        if repeating.intersection(span):
            rows.append((name, len(span), np.inf, np.inf, np.inf))
        elif len(places):
            gvif, plain = weighted.inflation(places), unweighted.inflation(unweighted.places(span))
            rows.append((name, len(places), gvif, gvif ** (0.5 / len(places)), plain))
    schema = {"term": str, "df": int, "gvif": float, "gvif_adjusted": float, "gvif_unweighted": float}
    return pl.DataFrame(rows, schema, orient="row")


def _linked_terms(design: Design) -> dict[tuple[str, ...], list[int]]:
    """Terms that share a column, such as x and x:z, overlap by construction, so they are judged as one."""
    linked: dict[str, tuple[str, ...]] = {}
    for term in design.terms:
        reached = [name for column in term.columns for name in linked.get(column, [column])]
        columns = tuple(dict.fromkeys(reached))
        linked |= dict.fromkeys(columns, columns)
    positions: dict[tuple[str, ...], list[int]] = {}
    for term in design.terms:
        positions.setdefault(linked[term.columns[0]], []).extend(design.spans[term.name])
    return positions


def collinearity_findings(fitted: FitResult) -> list[Finding]:
    fitted = fitted.complete
    if not fitted.optima:
        return []
    gram = _information_gram(fitted)
    groups = _linked_terms(fitted.record.design)
    vifs = {group: vif for group in groups if (vif := gram.per_column(groups[group])) > _INFLATED}
    if vifs:
        # Near separation the weights alone can make unrelated columns look alike.
        plain = _design_gram(fitted)
        vifs = {group: vifs[group] for group in vifs if plain.per_column(groups[group]) > _INFLATED / 2}
    if not vifs:
        return []
    columns = [name for group in vifs for name in group]
    largest = min(max(vifs.values()), 1e300)  # JSON has no infinity.
    surplus: list[str] = []
    gram = gram.among([position for group in vifs for position in groups[group]])
    while vifs and max(vifs.values()) > _CLEARED:
        worst = max(reversed(vifs), key=vifs.__getitem__)
        surplus += worst
        gram = gram.without(groups[worst])
        vifs = {group: gram.per_column(groups[group]) for group in vifs if group != worst}
    variant = "scorecard" if fitted.record.recipe.binning else None
    variant = variant if fitted.record.family.supports("penalty") else "unpenalised"
    return [Finding("collinear", "warning", columns, {"vif": largest, "surplus": surplus}, variant)]
