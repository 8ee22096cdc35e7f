"""Which terms are margins of which interactions."""

from collections.abc import Sequence

from oddsmith.design.factors import Curve, Factor, factor_name
from oddsmith.design.terms import Term


def higher_order_terms(terms: Sequence[Term]) -> dict[str, list[Term]]:
    """For each term, the interactions among `terms` of which it is a margin."""
    factors = {term.name: set(map(_name, term.factors)) for term in terms}
    interactions = [term for term in terms if len(term.factors) > 1]
    return {name: [term for term in interactions if factors[name] < factors[term.name]] for name in factors}


def _name(factor: Factor) -> str:
    return factor_name(factor.column, factor.function if isinstance(factor, Curve) else None)
