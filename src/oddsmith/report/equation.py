"""The whole scoring rule in print, from which a reader can work out any prediction."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.factors import Category, Curve, Factor, Polynomial, Spline, factor_name
from oddsmith.design.terms import Term
from oddsmith.errors import OddsmithError
from oddsmith.inference.coefficients import is_symmetric
from oddsmith.measures.calibrators import Isotonic
from oddsmith.messages import Language, Option, phrases, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.formats import escape_unprintable

# A sum of products: the multiplier of each, by the texts of its parts.
_SumOfProducts: TypeAlias = dict[tuple[str, ...], float]

# A curve's powers nearly cancel, so their coefficients need more digits for the same accuracy.
_MORE_FOR_CURVES = 3


def equation_text(record: Record, language: Language, digits: int = 6) -> str:
    if not (isinstance(digits, int) and 2 <= digits <= 14):
        raise OddsmithError("invalid_count", option=Option("digits"), least=2, most=14, value=repr(digits))
    if (
        record.design.has_text
        or record.recipe.binning
        or f"equation.link.{record.family.name}" not in phrases()
    ):
        raise OddsmithError("no_equation")
    return "\n".join(map(escape_unprintable, _Equation(Scorer(record), language, digits).lines()))


@dataclass(frozen=True)
class _Equation:
    scorer: Scorer
    language: Language
    digits: int

    def say(self, key: str, /, **values: object) -> str:
        return say(f"equation.{key}", self.language, **values)

    def number(self, value: float, more: int = 0) -> str:
        return f"{value:z.{self.digits + more}g}"

    def lines(self) -> Iterator[str]:
        record = self.scorer.record
        labels = record.equation_labels
        for place, coefficients in enumerate(record.coefficients):
            name = f"LP[{labels[place]}]" if labels else "LP"
            first, *rest = self._predictor(coefficients, place)
            yield f"{name} = {first}"
            yield from (f"{' ' * len(name)} {line}" for line in rest)
        yield ""
        yield from self._calibration()
        values = {
            "target": record.outcome.column,
            "event": record.family.event,
            "first": record.outcome.classes[0],
        }
        kind = "symmetric" if is_symmetric(record) else record.family.name
        if record.family.supports("order"):
            for name, gap in zip(record.outcome.classes[1:], [0.0, *record.nuisance], strict=True):
                yield self.say(
                    "link.ordinal",
                    target=record.outcome.column,
                    name=name,
                    log_odds=_less("LP", float(self.number(gap))),
                )
        else:
            yield self.say(f"link.{kind}", **values)
        if notes := list(self._notes()):
            yield from ("", *notes)

    def _predictor(self, coefficients: Floats, equation: int) -> list[str]:
        record = self.scorer.record
        constant, lines = float(coefficients[0]), []
        for term in self.scorer.design.terms:
            total: _SumOfProducts = defaultdict(float)
            for coefficient, column in zip(
                coefficients[record.design.spans[term.name]], self._columns(term), strict=True
            ):
                for parts, multiplier in column.items():
                    total[parts] += coefficient * multiplier
            constant += total.pop((), 0.0)
            is_curved = any(isinstance(factor, Spline | Polynomial) for factor in term.factors)
            more = _MORE_FOR_CURVES if is_curved else 0
            lines += [self._summand(value, parts, more) for parts, value in total.items() if value]
        if record.design.offset:
            lines.append(f"+ {record.design.offset.name}")
        if blanks := record.blanks:
            constant += blanks.intercept[equation]
            for name, shift in blanks.columns.items():
                constant -= shift.share * shift.log_odds[equation]
                lines.append(self._summand(shift.log_odds[equation], (self.say("is_blank", name=name),)))
        return [self.number(constant), *lines]

    def _summand(self, value: float, parts: tuple[str, ...], more: int = 0) -> str:
        return f"{'-' if value < 0 else '+'} {' × '.join([self.number(abs(value), more), *parts])}"

    def _columns(self, term: Term) -> Iterator[_SumOfProducts]:
        """In the design's order, with the first factor varying fastest."""
        for combination in itertools.product(
            *(self._factor_columns(factor) for factor in reversed(term.factors))
        ):
            product: _SumOfProducts = {(): 1.0}
            for column in reversed(combination):
                product = {left + right: a * b for left, a in product.items() for right, b in column.items()}
            yield product

    def _factor_columns(self, factor: Factor) -> list[_SumOfProducts]:
        variable = self.scorer.design.variables[factor.column]
        if isinstance(factor, Category):
            return [
                {(f"[{variable.name} = {level}]",): 1.0} for level in variable.levels[factor.first_level :]
            ]
        assert isinstance(factor, Curve)
        operand = factor_name(factor.column, factor.function)
        columns: list[_SumOfProducts] = [{(operand,): 1.0}]
        if isinstance(factor, Spline):
            columns += _truncated_cubes(operand, factor.knots)
        elif isinstance(factor, Polynomial):
            columns = _powers(operand, factor)
        for code in factor.indicators or ():
            text = (
                self.say("is_blank", name=variable.name)
                if code == variable.gap_level
                else f"[{variable.name} = {code}]"
            )
            columns.append({(text,): 1.0})
        return columns

    def _calibration(self) -> Iterator[str]:
        for step in self.scorer.record.calibration:
            if isinstance(step, Isotonic):
                yield self.say("isotonic")
                yield from (
                    f"    {self.number(knot)} → {self.number(value)}"
                    for knot, value in zip(step.knots, step.values, strict=True)
                )
            else:
                slope = "" if step.slope == 1 else f"{self.number(step.slope)} × "
                yield f"LP ← {self.number(step.intercept)} + {slope}LP    ({self.say(f'step.{step.reason}')})"

    def _notes(self) -> Iterator[str]:
        scorer, record = self.scorer, self.scorer.record
        variables = scorer.design.variables.values()
        if record.blanks or any(variable.levels or variable.indicated for variable in variables):
            yield self.say("brackets")
        if references := [
            f"{found.name} = {found.levels[0]}"
            for found in variables
            if found.levels and record.has_intercept
        ]:
            yield self.say("references", levels=say("list.separator", self.language).join(references))
        splines = (
            factor for term in scorer.design.terms for factor in term.factors if isinstance(factor, Spline)
        )
        for name, knots in {
            factor_name(spline.column, spline.function): spline.knots for spline in splines
        }.items():
            yield self.say(
                "knots", name=name, knots=say("list.separator", self.language).join(map(_exact, knots))
            )
        for variable in variables:
            if variable.type.kind == "date":
                yield self.say("date", name=variable.name)
            if variable.pooled_level:
                yield self.say("pooled", name=variable.name, level=variable.pooled_level)
            if variable.levels and variable.gap_level:
                yield self.say("gap_level", name=variable.name, level=variable.gap_level)
            if variable.stand_in is not None and variable.indicated:
                yield self.say(
                    "stand_in",
                    name=variable.name,
                    codes=list(variable.indicated),
                    value=_exact(variable.stand_in),
                )
        for term in scorer.design.terms:
            gappy = [name for name in term.columns if scorer.design.variables[name].had_gaps]
            gappy = [name for name in gappy if not scorer.design.variables[name].gap_level]
            span = record.design.spans[term.name]
            if gappy and record.coefficients[:, span].any():
                centre = sum(
                    column.get((), 0.0) * record.coefficients[:, place]
                    for column, place in zip(self._columns(term), span, strict=True)
                )
                averages = record.coefficients[:, span] @ record.averages[span] - centre
                yield self.say("gap", names=gappy, term=term.name, values=list(map(self.number, averages)))


def _exact(value: float) -> str:
    return f"{value:z.11g}"


def _less(operand: str, value: float) -> str:
    return f"{operand} {'+' if value < 0 else '-'} {_exact(abs(value))}" if value else operand


def _truncated_cubes(operand: str, knots: list[float]) -> list[_SumOfProducts]:
    """The columns of `Spline.basis` after the straight line, in the form that Harrell prints."""
    *inner, before, last = knots
    scale = (last - knots[0]) ** -2

    def cube(knot: float) -> tuple[str]:
        return (f"max({_less(operand, knot)}, 0)^3",)

    def column(knot: float) -> _SumOfProducts:
        # Every knot is in every column, so that the sum has them in order.
        weights = dict.fromkeys(inner, 0.0) | {
            knot: 1.0,
            before: (knot - last) / (last - before),
            last: (before - knot) / (last - before),
        }
        return {cube(place): scale * weight for place, weight in weights.items()}

    return list(map(column, inner))


def _powers(operand: str, polynomial: Polynomial) -> list[_SumOfProducts]:
    """The orthogonal polynomials as plain powers, about a round number near the middle of the data."""
    middle = float(f"{polynomial.centres[0]:.4g}")
    shifted = Polynomial(polynomial.column, polynomial.centres, polynomial.lengths)
    base = f"({_less(operand, middle)})"
    texts = [(), (base,), *((f"{base}^{power}",) for power in range(2, len(polynomial.centres) + 1))]
    columns = shifted.basis(np.polynomial.Polynomial([middle, 1.0]))
    return [dict(zip(texts, column.coef.tolist(), strict=False)) for column in columns]
