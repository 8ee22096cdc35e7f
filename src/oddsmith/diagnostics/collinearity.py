"""Variance inflation by term, generalised to terms of several columns as by Fox and Monette (1992)."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Design
from oddsmith.diagnostics.working_fit import NotApplicableError, WorkingFit
from oddsmith.engine.conditioning import Basis, find_basis, weighted_gram
from oddsmith.engine.optimum import inverse_information
from oddsmith.engine.rows import MemoryRows
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import model_matrix
from oddsmith.model.fitted import FitResult

_INFLATED = 10.0
_WIDEST_PENALISED = 1000


@dataclass(frozen=True)
class _Spread:
    """The centred Gram matrix of the design's columns at `positions`, and its inverse."""

    positions: Ints
    gram: Floats
    inverse: Floats
    basis: Basis

    @staticmethod
    def of(gram: Floats, basis: Basis) -> "_Spread":
        """`gram` is in the solver's basis, where it can be inverted however collinear the columns are."""
        inverse = inverse_information(gram)
        if basis.replaced:
            forward = basis.matrix[basis.kept]
            back = np.linalg.inv(forward)
            gram, inverse = back.T @ gram @ back, forward @ inverse @ forward.T
        centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / gram[0, 0])
        return _Spread(basis.kept[1:], centred, inverse[1:, 1:], basis)

    def places(self, positions: list[int]) -> Ints:
        found = np.minimum(self.positions.searchsorted(positions), len(self.positions) - 1)
        return found[self.positions[found] == positions] if len(self.positions) else found[:0]

    def inflation(self, places: Ints) -> float:
        block = np.ix_(places, places)
        with np.errstate(over="ignore"):
            logarithm = np.linalg.slogdet(self.gram[block])[1] + np.linalg.slogdet(self.inverse[block])[1]
            return max(1.0, float(np.exp(logarithm)))

    def per_column(self, positions: list[int]) -> float:
        """On the scale of an ordinary VIF, whatever the number of columns."""
        places = self.places(positions)
        return float(self.inflation(places) ** (1 / len(places))) if len(places) else 1.0

    def without(self, positions: list[int]) -> "_Spread":
        gone = self.places(positions)
        kept = np.setdiff1d(np.arange(len(self.positions)), gone)
        cross, rest = self.inverse[np.ix_(gone, kept)], np.ix_(kept, kept)
        inverse = self.inverse[rest] - cross.T @ np.linalg.lstsq(self.inverse[np.ix_(gone, gone)], cross)[0]
        return _Spread(self.positions[kept], self.gram[rest], inverse, self.basis)


def _from_rows(fitted: FitResult, weights: Floats | None) -> _Spread:
    if fitted.optima and isinstance(rows := fitted.optima[0].problem.rows, MemoryRows):
        basis = fitted.optima[0].problem.basis
        return _Spread.of(MemoryRows(replace(rows.whole, weights=weights)).fold(weighted_gram), basis)
    posed = model_matrix(Job.resample_of(fitted), fitted.record.design, fitted.sample)
    weighted = posed.rows.map_blocks(lambda block: replace(block, weights=weights))
    basis = find_basis(weighted, posed.layout)
    return _Spread.of(basis.apply(weighted).fold(weighted_gram), basis)


def _unweighted(fitted: FitResult) -> _Spread:
    return _from_rows(fitted, fitted.sample.weights)


def _weighted(fitted: FitResult) -> _Spread:
    """By p (1 - p), as in the coefficients' covariance. Several classes have no one such weight."""
    if fitted.record.outcome.link != "binary":
        return _unweighted(fitted)
    if fitted.optima:
        return _Spread.of(fitted.optima[0].information, fitted.optima[0].problem.basis)
    return _from_rows(fitted, WorkingFit.of(fitted).working_weights)


def vif_table(fitted: FitResult) -> pl.DataFrame:
    fitted = fitted.complete
    design, rows = fitted.record.design, []
    if not fitted.optima and (design.has_text or design.width > min(_WIDEST_PENALISED, len(fitted.sample))):
        raise NotApplicableError(
            "Variance inflation is not computed for free text, or for more columns than "
            f"{_WIDEST_PENALISED:,} or than there are rows. The model's penalty is already the remedy for "
            "collinearity."
        )
    weighted, unweighted = _weighted(fitted), _unweighted(fitted)
    # A penalised fit keeps columns that repeat each other exactly.
    kept_anyway = {
        own: others for own, others in weighted.basis.aliased.items() if own not in fitted.record.aliased
    }
    endless = {place for own, others in kept_anyway.items() if others for place in (own, *others)}
    for name, span in design.spans.items():
        places = weighted.places(list(span))
        if endless.intersection(span):
            rows.append((name, len(span), np.inf, np.inf, np.inf))
        elif len(places):
            gvif, plain = weighted.inflation(places), unweighted.inflation(unweighted.places(list(span)))
            rows.append((name, len(places), gvif, gvif ** (0.5 / len(places)), plain))
    figures = dict.fromkeys(("gvif", "gvif_adjusted", "gvif_unweighted"), pl.Float64)
    return pl.DataFrame(rows, {"term": pl.String, "df": pl.Int64, **figures}, orient="row")


def _linked_terms(design: Design) -> dict[tuple[str, ...], list[int]]:
    """Terms that share a column, such as x and x:z, overlap by construction, so they are judged as one."""
    linked: dict[str, tuple[str, ...]] = {}
    for term in design.terms:
        columns = tuple(
            dict.fromkeys(own for column in term.columns for own in linked.get(column, (column,)))
        )
        linked |= dict.fromkeys(columns, columns)
    positions: dict[tuple[str, ...], list[int]] = {}
    for term in design.terms:
        positions.setdefault(linked[term.columns[0]], []).extend(design.spans[term.name])
    return positions


def collinearity_findings(fitted: FitResult) -> list[Finding]:
    fitted = fitted.complete
    if not fitted.optima:
        return []
    spread, groups = _weighted(fitted), _linked_terms(fitted.record.design)
    inflated = {own: size for own in groups if (size := spread.per_column(groups[own])) > _INFLATED}
    if inflated:
        # Near separation the weights alone can make unrelated columns look alike.
        plain = _unweighted(fitted)
        inflated = {
            own: size for own, size in inflated.items() if plain.per_column(groups[own]) > _INFLATED / 2
        }
    if not inflated:
        return []
    surplus, left = list[str](), dict(inflated)
    while left and max(left.values()) > 0.9 * _INFLATED:
        worst = max(reversed(left), key=left.__getitem__)
        surplus += worst
        spread = spread.without(groups[worst])
        left = {own: spread.per_column(groups[own]) for own in left if own != worst}
    values = {"vif": min(max(inflated.values()), 1e300), "surplus": surplus}
    columns, variant = (
        [name for own in inflated for name in own],
        "scorecard" if fitted.record.recipe.binning else None,
    )
    return [Finding("collinear", "warning", columns, values, variant)]
