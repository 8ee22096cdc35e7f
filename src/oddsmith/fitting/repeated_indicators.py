"""Takes out an indicator of a code, or of gaps, whose rows the model already singles out.

So it is with one code in the same rows of many columns, and with a column that is blank for exactly one level of
another. Left to the solver, the later of the two would go, which may be the user's own column.
"""

from msgspec.structs import replace

from oddsmith.design.factors import Curve, Factor
from oddsmith.design.terms import Design
from oddsmith.findings import Finding
from oddsmith.model.fitted import FitResult


def repeated_indicators(fitted: FitResult) -> tuple[set[tuple[str, str]], list[Finding]]:
    """Each one's column and name, and a finding that says what it repeats."""
    design, optima = fitted.record.design, fitted.complete.optima
    if not (fitted.record.aliased and optima):
        return set(), []
    repeats: dict[int, list[int]] = {}
    for position, sources in optima[0].problem.basis.aliased.items():
        related = sorted([position, *sources])
        indicators = [place for place in related if _is_removable(design, place)]
        # A slope that is aliased stays so without the indicator, save for the rounding of a stand-in.
        others = (design.term_at(place) for place in related if not design.indicator_at(place))
        if indicators and not any(
            getattr(factor, "indicators", None) for term in others for factor in term.factors
        ):
            repeats.setdefault(indicators[-1], [place for place in related if place != indicators[-1]])
    if not repeats:
        return set(), []
    indicators_of = {found for place in repeats if (found := design.indicator_at(place))}
    counted = sorted({place for sources in repeats.values() for place in sources} - repeats.keys())
    names = [[str(design.coefficients[place]) for place in places] for places in (repeats, counted)]
    columns = list(dict.fromkeys(design.term_at(place).columns[0] for place in repeats))
    finding = Finding("shared_rows", "info", columns, dict(zip(("repeats", "counted"), names, strict=True)))
    return indicators_of, [finding] if counted else []


def _is_removable(design: Design, position: int) -> bool:
    """A category of one level and gaps would have no column left."""
    found = design.indicator_at(position)
    return found is not None and len(design.variables[found[0]].levels) != 2


def without_indicators(design: Design, indicators: set[tuple[str, str]]) -> Design:
    """A category's gaps then count as its reference level."""

    def prune(factor: Factor) -> Factor:
        if not (isinstance(factor, Curve) and factor.indicators):
            return factor
        return replace(
            factor, indicators=[name for name in factor.indicators if (factor.column, name) not in indicators]
        )

    variables = dict(design.variables)
    for column, name in indicators:
        if levels := [level for level in variables[column].levels if level != name]:
            variables[column] = replace(variables[column], levels=levels, gap_level=levels[0])
    terms = [replace(term, factors=list(map(prune, term.factors))) for term in design.terms]
    return replace(design, variables=variables, terms=terms)
