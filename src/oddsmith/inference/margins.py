"""Which terms are margins of which interactions."""

from collections.abc import Sequence

from oddsmith.design.factors import Curve, factor_name
from oddsmith.design.terms import Term


def higher_order_terms(terms: Sequence[Term]) -> dict[str, list[Term]]:
    """For each term, the interactions among `terms` of which it is a margin."""
    factors = {
        term.name: {
            factor_name(own.column, own.function if isinstance(own, Curve) else None) for own in term.factors
        }
        for term in terms
    }
    interactions = [term for term in terms if len(term.factors) > 1]
    return {
        name: [other for other in interactions if own < factors[other.name]] for name, own in factors.items()
    }
