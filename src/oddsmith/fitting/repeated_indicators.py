"""Takes out an indicator of a code, or of gaps, whose rows the model already singles out.

So it is with one code in the same rows of many columns, and with a column that is blank for exactly one level of
another. Left to the solver, the later of the two would go, which may be the user's own column.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from oddsmith.design.factors import Curve, Factor
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.design.variables import as_labels, as_numbers, is_among
from oddsmith.engine.conditioning import find_basis
from oddsmith.findings import Finding
from oddsmith.fitting.impute.gap_design import filled_at_random
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import model_matrix
from oddsmith.model.fitted import FitResult


class Repetition(NamedTuple):
    """What an indicator repeats, where that is a single other `indicator`, or some `values` of one plain column."""

    indicator: tuple[str, str] | None
    values: tuple[str, list[str] | float] | None


# By each indicator's column and name.
Repeated: TypeAlias = dict[tuple[str, str], Repetition]


def repeated_indicators(fitted: FitResult) -> tuple[Repeated, list[Finding]]:
    """With a finding for each set of columns that they repeat."""
    design, optima = fitted.record.design, fitted.complete.optima
    if not (fitted.record.aliased and optima):
        return {}, []
    held = fitted.complete.record.on_bound  # These are out of the basis too, but repeat nothing.
    aliased = {
        place: sources for place, sources in optima[0].problem.basis.aliased.items() if place not in held
    }
    return _among_aliased(design, fitted.complete.sample, aliased)


def repeated_however_imputed(job: Job, design: Design, sample: Sample) -> tuple[Repeated, list[Finding]]:
    """Those that still repeat with the gaps filled at random, which take no imputation to find. Others may too."""
    has_own_basis = job.recipe.select or not job.is_newton or job.outcome.family.supports("groups")
    if has_own_basis or not any(map(design.indicator_at, range(1, design.width))):
        return {}, []
    matrix = model_matrix(job, design, filled_at_random(design, sample, job.recipe.seed))
    return _among_aliased(design, matrix.sample, find_basis(matrix.rows, matrix.layout).aliased)


def _among_aliased(
    design: Design, sample: Sample, aliased: Mapping[int, Sequence[int]]
) -> tuple[Repeated, list[Finding]]:
    repeats: dict[int, list[int]] = {}
    for position, sources in aliased.items():
        related = sorted([position, *sources])
        indicators = [place for place in related if _is_removable(design, place)]
        # A slope that is aliased stays so without the indicator, save for the rounding of a stand-in.
        others = (design.term_at(place) for place in related if not design.indicator_at(place))
        if indicators and not any(
            getattr(factor, "indicators", None) for term in others for factor in term.factors
        ):
            repeats.setdefault(indicators[-1], [place for place in related if place != indicators[-1]])
    repeated: Repeated = {}
    by_sources: dict[tuple[int, ...], list[int]] = {}
    for place, sources in repeats.items():
        indicator = design.indicator_at(place)
        assert indicator is not None
        kept = {final for source in sources for final in repeats.get(source, [source])}
        twin = design.indicator_at(sources[0]) if len(sources) == 1 else None
        repeated[indicator] = Repetition(twin, _partner_values(design, sample, indicator, kept))
        by_sources.setdefault(tuple(sorted(kept)), []).append(place)
    return repeated, [_finding(design, places, sources) for sources, places in by_sources.items() if sources]


def _partner_values(
    design: Design, sample: Sample, indicator: tuple[str, str], sources: set[int]
) -> tuple[str, list[str] | float] | None:
    """The one column that singles out a code's rows, with its levels or its value there."""
    terms = {design.coefficients[place].term for place in sources if place}
    code = design.variables[indicator[0]].indicated.get(indicator[1], math.nan)
    if len(terms) != 1 or (name := terms.pop()) not in design.variables or math.isnan(code):
        return None
    partner, rows = (
        design.variables[name],
        np.flatnonzero(is_among(as_numbers(sample.columns[indicator[0]]), [code])),
    )
    if not len(rows) or partner.indicated:
        return None
    if partner.role == "number":
        return (
            (name, float(as_numbers(sample.columns[name])[rows[0]])) if len(design.spans[name]) == 1 else None
        )
    # The code's rows are those of the repeated levels or, with the intercept, all the others.
    levels = {design.coefficients[place].level for place in sources}
    is_within = partner.levels[partner.places(as_labels(sample.columns[name]))[rows[0]]] in levels
    return name, [level for level in partner.levels if (level in levels) == is_within]


def _finding(design: Design, places: Sequence[int], sources: Sequence[int]) -> Finding:
    repeats, counted = ([str(design.coefficients[place]) for place in some] for some in (places, sources))
    columns = list(dict.fromkeys(design.term_at(place).columns[0] for place in places))
    return Finding("shared_rows", "info", columns, {"repeats": repeats, "counted": counted})


def _is_removable(design: Design, position: int) -> bool:
    """A category of one level and gaps would have no column left."""
    found = design.indicator_at(position)
    return found is not None and len(design.variables[found[0]].levels) != 2


def without_indicators(design: Design, indicators: Repeated) -> Design:
    """A category's gaps then count as its reference level."""

    def prune(factor: Factor) -> Factor:
        if not (isinstance(factor, Curve) and factor.indicators):
            return factor
        return replace(
            factor, indicators=[name for name in factor.indicators if (factor.column, name) not in indicators]
        )

    variables = dict(design.variables)
    for (column, name), (source, values) in indicators.items():
        variable = variables[column]
        code = variable.indicated.get(name, math.nan)
        other = variables[source[0]].indicated.get(source[1], math.nan) if source else math.nan
        if source and not math.isnan(code + other):
            variables[column] = replace(
                variable, shared_codes=[*variable.shared_codes, (code, source[0], other)]
            )
        if values:
            bound = [*variable.bound_codes, (code, *values)]
            variables[column] = replace(variables[column], bound_codes=bound)
        if levels := [level for level in variables[column].levels if level != name]:
            variables[column] = replace(variables[column], levels=levels, gap_level=levels[0])
    terms = [replace(term, factors=list(map(prune, term.factors))) for term in design.terms]
    return replace(design, variables=variables, terms=terms)
