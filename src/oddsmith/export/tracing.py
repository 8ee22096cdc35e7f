"""A design's terms as expressions of its input columns."""

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from msgspec.structs import replace

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import LARGEST, Category, Curve, Function, Number, apply_function, factor_name
from oddsmith.design.terms import Design, Term
from oddsmith.export.graph import HUGE, NULL, Node, Operand, apply, choose, node, steps, table, total, within
from oddsmith.export.input_columns import Input

# EXP of anything lower underflows, which some databases treat as an error.
LOWEST_EXPONENT = -700.0


@dataclass(frozen=True)
class Column:
    """`value` is missing only for a gap, and `finite` also for a number that cannot be used."""

    input: Input
    value: Node
    finite: Node

    def by_level(self, values: Sequence[float]) -> Node:
        return table(self.value, {key: values[place] for key, place in self.input.places.items()})

    def by_bin(self, bins: Bins, values: Sequence[float]) -> Node:
        cases = [(apply("is_missing", self.value), values[-1])] if bins.has_missing_bin else []
        if self.input.variable.role == "category":
            return choose(cases, self.by_level([values[group] for group in bins.groups]))
        ranges = len(bins.cuts) + 1
        specials = zip(bins.specials, values[ranges:], strict=False)
        cases += [(apply("equal", self.finite, special), value) for special, value in specials]
        return choose(cases, steps(self.finite, bins.cuts, values[:ranges]))


def column_of(source: Input) -> Column:
    read = Node("input", data=source, name=f"in_{source.name}")
    value = choose([(apply("equal", read, code), NULL) for code in source.missing_numbers], read)
    return Column(source, value, within(value).named(f"finite_{source.name}"))


@dataclass(frozen=True)
class Traced:
    """One term. A row has the numbers `products` in the design columns `positions[cell]`, and 0 in the rest.

    Attributes:
        cell: Which combination of its categories' levels the row has; None if the term has no categories.
        keys: The combination for each value of `cell`.
        positions: (combinations, products), within the term; -1 where a reference level leaves no column.
        refusals: Conditions under which the row has no score. They come before `gaps`.
        gaps: Conditions under which the term takes its training average.
    """

    products: list[Node]
    cell: Node | None
    keys: dict[float, int]
    positions: np.ndarray
    refusals: list[Node]
    gaps: list[Node]

    def contribution(self, slopes: Floats, averages: Floats) -> Node:
        """Its log-odds against its training average."""
        if self.cell is None:
            parts = zip(slopes.tolist(), self.products, averages.tolist(), strict=True)
            return self.or_average(total([slope * (own - mean) for slope, own, mean in parts]), 0.0)
        by_cell, average = np.append(slopes, 0.0)[self.positions], float(slopes @ averages)
        if not self.products:
            return self.or_average(self._by_cell(by_cell[:, 0] - average), 0.0)
        sloped = [self._by_cell(own) * product for own, product in zip(by_cell.T, self.products, strict=True)]
        return self.or_average(total(sloped) - average, 0.0)

    def columns(self, averages: Floats) -> list[Node]:
        """Its design columns."""
        columns = self.products
        if self.cell is not None:
            places = sorted(
                (position, *at) for at, position in np.ndenumerate(self.positions) if position >= 0
            )
            combination = self._by_cell(np.arange(len(self.positions), dtype=np.float64))
            columns = [
                choose([(apply("equal", combination, cell), (self.products or [node(1.0)])[product])], 0.0)
                for _, cell, product in places
            ]
        return [self.or_average(own, mean) for own, mean in zip(columns, averages, strict=True)]

    def or_average(self, value: Node, average: float) -> Node:
        cases: list[tuple[Node, Operand]] = [(own, NULL) for own in self.refusals]
        return choose(cases + [(gap, average) for gap in self.gaps], value)

    def _by_cell(self, values: Floats) -> Node:
        assert self.cell is not None
        return table(self.cell, {key: values[cell] for key, cell in self.keys.items()})


class Tracer:
    """Keeps what terms share, so that each column is read once and each basis computed once."""

    def __init__(self, design: Design) -> None:
        self._design = design
        factors = [factor for term in design.terms for factor in term.factors]
        self._binned_gaps = {own.column for own in factors if isinstance(own, Bins) and own.has_missing_bin}
        compared = {own.column for own in factors if isinstance(own, Bins | Category)}
        self.columns = {
            name: column_of(Input(own, own.had_gaps or name in self._binned_gaps, name in compared))
            for name, own in design.variables.items()
        }
        # As in `predict`, but lower still where a product of that many numbers could overflow.
        most = max((sum(isinstance(own, Curve) for own in term.factors) for term in design.terms), default=0)
        self._largest = min(LARGEST, 10.0 ** (300 // max(most, 1)))
        self._bases: dict[str, list[Node]] = {}

    def traced(self, term: Term) -> Traced:
        categories = [factor for factor in term.factors if isinstance(factor, Category)]
        bases = [self._basis(factor) for factor in term.factors if isinstance(factor, Curve | Bins)]
        combinations = itertools.product(*reversed(bases)) if bases else ()
        products = [reduce(operator.mul, factors) for factors in combinations]
        gaps = {
            name: apply("is_missing", self.columns[name].value)
            for name in term.columns
            if self._design.variables[name].had_gaps and name not in self._binned_gaps
        }
        refusals = self._refusals(term, gaps) if gaps and len(term.factors) > 1 else []
        return Traced(products, *self._cell(categories), self._positions(term), refusals, [*gaps.values()])

    def _refusals(self, term: Term, gaps: dict[str, Node]) -> list[Node]:
        """A gap in one factor must not hide an unusable value in another."""
        refusals = []
        for factor in term.factors:
            column = self.columns[factor.column]
            if isinstance(factor, Curve | Bins):
                probe = self._basis(factor)[0]
            else:
                probe = column.by_level([0.0] * len(column.input.variable.levels))
            excused = [(gaps[factor.column], 0.0)] if factor.column in gaps else []
            refusals.append(apply("is_missing", choose(excused, probe)))
        return refusals

    def _cell(self, categories: list[Category]) -> tuple[Node | None, dict[float, int]]:
        columns = [self.columns[factor.column] for factor in categories]
        if len(columns) < 2:
            return (columns[0].value, columns[0].input.places) if columns else (None, {})
        parts, stride = [], 1
        for column in columns:
            count = len(column.input.variable.levels)
            parts.append(column.by_level(range(0, count * stride, stride)))
            stride *= count
        return total(parts), {float(cell): cell for cell in range(stride)}

    def _positions(self, term: Term) -> np.ndarray:
        widths = [len(self._design.factor_labels(factor)) for factor in term.factors]
        grid = np.arange(math.prod(widths)).reshape(widths, order="F")
        skipped = [factor.first_level if isinstance(factor, Category) else 0 for factor in term.factors]
        grid = np.pad(grid, [(count, 0) for count in skipped], constant_values=-1)
        axes = [axis for axis, factor in enumerate(term.factors) if isinstance(factor, Category)]
        grid = np.moveaxis(grid, axes, range(len(axes)))
        return grid.reshape((math.prod(grid.shape[: len(axes)]), -1), order="F")

    def _basis(self, factor: Curve | Bins) -> list[Node]:
        key, column = repr(factor), self.columns[factor.column]
        if key not in self._bases:
            self._bases[key] = (
                [column.by_bin(factor, [own.woe for own in factor.bins]).named(f"woe_{factor.column}")]
                if isinstance(factor, Bins)
                else self._curve(factor, column)
            )
        return self._bases[key]

    def _curve(self, curve: Curve, column: Column) -> list[Node]:
        variable, shape = column.input.variable, replace(curve, function=None)
        ends = apply_function(np.array([variable.low, variable.high]), curve.function)
        ends = np.where(np.isfinite(ends), ends, 0.0)
        name = factor_name(curve.column, curve.function)
        x = column.value if curve.function is None else _applied(curve.function, column.finite)
        x = within(x, self._largest).named(f"valid_{name}")
        if not isinstance(shape, Number):
            low, high = _reach(shape, ends.mean(), self._largest)
            x = choose([(apply("less", x, low), NULL), (apply("at_most", x, high), x)])
        negligible = float(f"1e{round(math.log10(np.abs(ends).max() or 1.0)) - 20}")
        return shape.basis(apply("flush", x, data=negligible))


def _reach(curve: Curve, middle: float, largest: float) -> list[float]:
    """The lowest and highest values at which no column of the curve is beyond `largest`, by bisection."""
    sides, near, far = np.array([-1.0, 1.0]), np.full(2, -300.0), np.full(2, 300.0)
    with np.errstate(all="ignore"):
        for _ in range(60):
            digits = (near + far) / 2
            fits = np.all(np.abs(curve.basis(middle + sides * 10**digits)) <= largest, axis=0)
            near, far = np.where(fits, digits, near), np.where(fits, far, digits)
    return list(middle + sides * 10**near)


def _applied(function: Function, x: Node) -> Node:
    """Missing outside the function's domain, where the function itself is never called."""
    match function:
        case "abs":
            return apply("abs", x)
        case "sqrt":
            return apply("sqrt", choose([(apply("at_most", 0.0, x), x)]))
        case "exp":
            too_low, usable = apply("less", x, LOWEST_EXPONENT), apply("less", x, math.log(HUGE))
            return apply("exp", choose([(too_low, LOWEST_EXPONENT), (usable, x)]))
        case "log1p":
            # The second part restores the digits of a small x that 1 + x rounds away.
            shifted = choose([(apply("less", -1.0, x), x + 1.0)])
            return apply("log", shifted) + (x - (shifted - 1.0)) / shifted
        case _:
            natural = apply("log", choose([(apply("less", 0.0, x), x)]))
            return natural if function == "log" else natural / math.log(int(function.removeprefix("log")))
