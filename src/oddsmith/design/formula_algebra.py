"""formulaic's algebra of terms, with products that stop at a limit and that refuse what looks like arithmetic."""

from collections.abc import Iterable
from dataclasses import dataclass

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Term

from oddsmith.errors import OddsmithError


def expand(right: str, dot: list[str], most_terms: int) -> list[list[str]]:
    """The factors of each term of a formula's right side, main effects first. The intercept has none."""
    parser = DefaultFormulaParser(
        operator_resolver=_BoundedOperators(most_terms=most_terms),
        feature_flags=DefaultFormulaParser.FeatureFlags.TWOSIDED,
    )
    try:
        parsed = parser.get_terms(f"outcome ~ {right}", context={"__formulaic_variables_available__": dot})
    except FormulaicError as error:
        raise ValueError(str(error).replace("outcome ~ ", "")) from None
    terms = [[factor.expr for factor in term.factors] for term in parsed.rhs]
    return sorted(([] if term == ["1"] else term for term in terms), key=len)


@dataclass
class _BoundedOperators(DefaultOperatorResolver):  # type: ignore[misc]
    most_terms: int = 0

    @property
    def operators(self) -> list[Operator]:
        replaced = {":": self._interact, "*": self._cross, "^": self._power, "**": self._power}
        return [
            Operator(
                old.symbol,
                arity=old.arity,
                precedence=old.precedence,
                associativity=old.associativity,
                to_terms=replaced[old.symbol],
            )
            if old.symbol in replaced
            else old
            for old in super().operators
        ]

    def _interact(self, left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
        if len(left) == 1 and list(left) == list(right):
            _refuse_power_of_one_term(left, "2")
        return self._products(left, right)

    def _cross(self, left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
        return OrderedSet([*left, *right, *self._interact(left, right)])

    def _power(self, base: OrderedSet[Term], exponent: OrderedSet[Term]) -> OrderedSet[Term]:
        order = " + ".join(map(str, exponent))
        if order != "1":
            _refuse_power_of_one_term(base, order)
        if not (order.isdecimal() and int(order)):
            raise OddsmithError("formula_order")
        terms = base
        for _ in range(int(order) - 1):
            before, terms = terms, self._products(terms, base)
            if len(terms) == len(before):
                break
        return terms

    def _products(self, left: Iterable[Term], right: Iterable[Term]) -> OrderedSet[Term]:
        """Most products repeat an earlier one, so none is made until all are counted."""
        pairs: dict[frozenset[str], tuple[Term, Term]] = {}
        others = [(_names(term), term) for term in right]
        for term in left:
            names = _names(term)
            for other_names, other in others:
                pairs.setdefault(names | other_names, (term, other))
            if len(pairs) > self.most_terms:
                raise OddsmithError("formula_too_many_terms", most=self.most_terms)
        return OrderedSet(term * other for term, other in pairs.values())


def _names(term: Term) -> frozenset[str]:
    return frozenset(factor.expr for factor in term.factors)


def _refuse_power_of_one_term(base: Iterable[Term], order: str) -> None:
    """A term crossed with itself is that term. One that a dot brought in has no token, and was not meant as a power."""
    terms = [term for term in base if term.degree]
    if len(terms) != 1 or terms[0].factors[0].token is None:
        return
    factors: tuple[Factor, ...] = terms[0].factors
    term = ":".join(factor.expr for factor in factors)
    has_poly = len(factors) == 1 and order.isdecimal() and not term.startswith(("C(", "poly(", "spline("))
    raise OddsmithError("formula_power" if has_poly else "formula_other_power", term=term, order=order)
