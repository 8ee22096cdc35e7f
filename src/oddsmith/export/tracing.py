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
from oddsmith.design.factors import LARGEST, Category, Curve, Number, apply_function, factor_name
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Variable
from oddsmith.export.graph import NULL, Node, apply, choose, lookup, safe_call, step_function, total, within
from oddsmith.export.input_columns import InputColumn, finite_numbers
from oddsmith.model.scoring.unseen import bound_codes, shared_codes

# A value this many powers of ten below a column's usual size cannot change a sum of doubles.
NEGLIGIBLE_EXPONENT = -20
# The powers of ten that a double holds with room to spare, and the halvings that find one to its last digit.
_MOST_DIGITS = 300
_BISECTIONS = 60


class ColumnNodes:
    """A column as it is read. `value` is missing only for a gap, and `finite` also for an unusable number.

    `number` is missing for an unseen code too, and is a detection limit wherever it is past one.
    """

    def __init__(self, source: InputColumn) -> None:
        read = Node("input", data=source, name=f"in_{source.name}")
        self.input = source
        codes = finite_numbers(source.missing_words) if source.kind == "number" else []
        self.value = choose([(apply("equal", read, code), NULL) for code in codes], read)
        self.finite = within(self.value).with_name(f"finite_{source.name}")
        self.is_gap = apply("is_missing", self.value)
        self.number = _within_limits(source.variable, _without_unseen_codes(source.variable, self.finite))

    def by_level(self, values: Sequence[float]) -> Node:
        variable = self.input.variable
        gap = [(self.is_gap, values[variable.place_of(variable.gap_level)])] if variable.gap_level else []
        named = lookup(self.value, {key: values[place] for key, place in self.input.places.items()})
        if not variable.pooled_level:
            return choose(gap, named)
        pooled = (apply("is_missing", named), values[variable.place_of(variable.pooled_level)])
        is_unusable = self.is_gap if self.input.kind == "text" else apply("is_missing", self.finite)
        return choose([*gap, (is_unusable, NULL), pooled], named)

    def is_code(self, name: str) -> Node:
        code = self.input.variable.indicated[name]
        return self.is_gap if math.isnan(code) else apply("equal", self.number, code)

    def by_bin(self, bins: Bins, values: Sequence[float]) -> Node:
        cases = [(self.is_gap, values[-1])] if bins.has_missing_bin else []
        if self.input.variable.role == "category":
            return choose(cases, self.by_level([values[group] for group in bins.groups]))
        specials = zip(bins.specials, values[bins.ordinary :], strict=False)
        cases += [(apply("equal", self.number, special), value) for special, value in specials]
        return choose(cases, step_function(self.number, bins.cuts, values[: bins.ordinary]))


def _without_unseen_codes(variable: Variable, x: Node) -> Node:
    """The codes are looked for only outside the training range, which spares nearly every row."""
    if not variable.unseen_codes or variable.low is None:
        return x

    def unless_among(codes: list[float]) -> Node:
        return choose([(apply("is_missing", lookup(x, dict.fromkeys(codes, 1.0))), x)])

    cases = []
    if below := [code for code in variable.unseen_codes if code < variable.low]:
        cases.append((apply("at_most", x, below[-1]), unless_among(below)))
    if above := [code for code in variable.unseen_codes if code > variable.low]:
        cases.append((apply("at_most", above[0], x), unless_among(above)))
    return choose(cases, x).with_name(f"known_{variable.name}")


def _within_limits(variable: Variable, x: Node) -> Node:
    lower, upper = variable.outer_limits
    cases = [(apply("less", x, lower), lower)] if math.isfinite(lower) else []
    cases += [(apply("less", upper, x), upper)] if math.isfinite(upper) else []
    if not cases:
        return x
    further = [(apply("equal", x, code), code) for code in variable.codes if not lower <= code <= upper]
    return choose(further + cases, x).with_name(f"limited_{variable.name}")


@dataclass(frozen=True)
class TermNodes:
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
            return self._or_average(total([slope * (product - mean) for slope, product, mean in parts]), 0.0)
        by_cell = np.append(slopes, 0.0)[self.positions]
        average = float(slopes @ averages)
        if not self.products:
            return self._or_average(self._by_cell(by_cell[:, 0] - average), 0.0)
        pairs = zip(map(self._by_cell, by_cell.T), self.products, strict=True)
        return self._or_average(total([slope * product for slope, product in pairs]) - average, 0.0)

    def columns(self, averages: Floats) -> list[Node]:
        """Its design columns."""
        columns = self.products
        if self.cell is not None:
            places = sorted((position, *at) for at, position in np.ndenumerate(self.positions))
            products: Sequence[Node | float] = self.products or [1.0]
            combination = self._by_cell(np.arange(len(self.positions), dtype=np.float64))
            columns = [
                choose([(apply("equal", combination, cell), products[product])], 0.0)
                for position, cell, product in places
                if position >= 0
            ]
        return [self._or_average(column, mean) for column, mean in zip(columns, averages, strict=True)]

    def _or_average(self, value: Node, average: float) -> Node:
        refusals = [(refusal, NULL) for refusal in self.refusals]
        return choose([*refusals, *((gap, average) for gap in self.gaps)], value)

    def _by_cell(self, values: Floats) -> Node:
        assert self.cell is not None
        return lookup(self.cell, {key: values[cell] for key, cell in self.keys.items()})


class Tracer:
    """Keeps what terms share, so that each column is read once and each basis computed once."""

    def __init__(self, design: Design) -> None:
        self._design = design
        factors = [factor for term in design.terms for factor in term.factors]
        binned = [factor for factor in factors if isinstance(factor, Bins)]
        self._binned_gaps = {bins.column for bins in binned if bins.has_missing_bin}
        compared = {factor.column for factor in factors if isinstance(factor, Bins | Category)}
        compared |= {name for name, variable in design.variables.items() if variable.codes}
        inputs = {
            name: InputColumn(variable, variable.had_gaps or name in self._binned_gaps, name in compared)
            for name, variable in design.variables.items()
        }
        if offset := design.offset:
            variable = design.variables.get(offset.name, offset)
            inputs[offset.name] = InputColumn(variable, is_compared=offset.name in compared, is_offset=True)
        if (group := design.group) and group.levels:
            inputs[group.name] = InputColumn(group, allows_gaps=True, is_compared=True)
        self.columns = {name: ColumnNodes(source) for name, source in inputs.items()}
        # As in `predict`, but lower still where a product of that many numbers could overflow.
        curves = [sum(isinstance(factor, Curve) for factor in term.factors) for term in design.terms]
        self._largest = min(LARGEST, 10.0 ** (_MOST_DIGITS // max([1, *curves])))
        self._bases: dict[str, list[Node]] = {}

    def trace(self, term: Term) -> TermNodes:
        categories = [factor for factor in term.factors if isinstance(factor, Category)]
        bases = [self._basis(factor) for factor in term.factors if isinstance(factor, Curve | Bins)]
        combinations = itertools.product(*reversed(bases)) if bases else ()
        products = [reduce(operator.mul, factors) for factors in combinations]
        variables = [self._design.variables[name] for name in term.columns if name not in self._binned_gaps]
        averaged = [variable.name for variable in variables if variable.had_gaps and not variable.gap_level]
        gaps = {name: self.columns[name].is_gap for name in averaged}
        refusals = self._refusals(term, gaps) if gaps and len(term.factors) > 1 else []
        refusals += self._lone_codes(term)
        cell, keys = self._cell(categories, term.empty_cells)
        if gaps and term.empty_cells and cell is not None:
            refusals.append(apply("is_missing", choose(self._gap_cases(term, gaps), lookup(cell, keys))))
        return TermNodes(products, cell, keys, self._positions(term), refusals, [*gaps.values()])

    def _lone_codes(self, term: Term) -> list[Node]:
        """Conditions under which a column has a shared code that its partner lacks."""
        conditions = []
        for pair in shared_codes(self._design):
            if pair[0][0] in term.columns:
                has_code, other_has = (apply("equal", self.columns[name].number, code) for name, code in pair)
                cases = [(other_has, 0.0), (self.columns[pair[1][0]].is_gap, 0.0)]
                conditions.append(apply("is_missing", choose([*cases, (has_code, NULL)], 0.0)))
        for name, code, other, usual in bound_codes(self._design):
            if name in term.columns:
                partner, has_code = self.columns[other], apply("equal", self.columns[name].number, code)
                if isinstance(usual, list):
                    is_usual = apply("equal", partner.by_level(list(map(float, usual))), 1.0)
                else:
                    is_usual = apply("equal", partner.number, usual)
                cases = [(is_usual, 0.0)] + (
                    [] if partner.input.variable.gap_level else [(partner.is_gap, 0.0)]
                )
                conditions.append(apply("is_missing", choose([*cases, (has_code, NULL)], 0.0)))
        return conditions

    @staticmethod
    def _gap_cases(term: Term, gaps: dict[str, Node]) -> list[tuple[Node, float]]:
        return [(gaps[name], 0.0) for name in term.categories if name in gaps]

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

    def _cell(
        self, categories: list[Category], empty: list[list[str]]
    ) -> tuple[Node | None, dict[float, int]]:
        columns = [self.columns[factor.column] for factor in categories]
        if not columns:
            return None, {}
        first = columns[0].input.variable
        if len(columns) == 1 and not (first.gap_level or first.pooled_level):
            return columns[0].value, columns[0].input.places
        parts, stride, empty_cells = [], 1, np.zeros(len(empty), np.intp)
        for axis, column in enumerate(columns):
            variable = column.input.variable
            parts.append(column.by_level(range(0, len(variable.levels) * stride, stride)))
            empty_cells += stride * np.array([variable.place_of(cell[axis]) for cell in empty], np.intp)
            stride *= len(variable.levels)
        return total(parts), {float(cell): cell for cell in np.setdiff1d(range(stride), empty_cells).tolist()}

    def _positions(self, term: Term) -> np.ndarray:
        widths = [len(self._design.factor_labels(factor)) for factor in term.factors]
        grid = np.arange(math.prod(widths)).reshape(widths, order="F")
        skipped = [factor.first_level if isinstance(factor, Category) else 0 for factor in term.factors]
        grid = np.pad(grid, [(count, 0) for count in skipped], constant_values=-1)
        axes = [axis for axis, factor in enumerate(term.factors) if isinstance(factor, Category)]
        grid = np.moveaxis(grid, axes, range(len(axes)))
        return grid.reshape((math.prod(grid.shape[: len(axes)]), -1), order="F")

    def _basis(self, factor: Curve | Bins) -> list[Node]:
        key = repr(factor)
        if key not in self._bases:
            column = self.columns[factor.column]
            if isinstance(factor, Bins):
                woe = column.by_bin(factor, [bin.woe for bin in factor.bins])
                self._bases[key] = [woe.with_name(f"woe_{factor.column}")]
            else:
                self._bases[key] = self._curve(factor, column)
        return self._bases[key]

    def _curve(self, curve: Curve, column: ColumnNodes) -> list[Node]:
        variable = column.input.variable
        ends = apply_function(np.array([variable.low, variable.high]), curve.function)
        ends = np.where(np.isfinite(ends), ends, 0.0)
        x = column.value if column.number is column.finite and curve.function is None else column.number
        if variable.stand_in is not None:
            x = choose([(column.is_code(name), variable.stand_in) for name in variable.indicated], x)
        x = x if curve.function is None else safe_call(curve.function, x)
        x = within(x, self._largest).with_name(f"valid_{factor_name(curve.column, curve.function)}")
        shape = replace(curve, function=None)
        if not isinstance(shape, Number):
            low, high = _usable_range(shape, ends.mean(), self._largest)
            x = choose([(apply("less", x, low), NULL), (apply("at_most", x, high), x)])
        negligible = float(f"1e{round(math.log10(np.abs(ends).max() or 1.0)) + NEGLIGIBLE_EXPONENT}")
        indicators = [choose([(column.is_code(name), 1.0)], 0.0) for name in curve.indicators or ()]
        return [*shape.basis(apply("flush", x, data=negligible)), *indicators]


def _usable_range(curve: Curve, middle: float, largest: float) -> list[float]:
    """The lowest and highest values at which no column of the curve is beyond `largest`, by bisection."""
    sides = np.array([-1.0, 1.0])
    near, far = np.full(2, -_MOST_DIGITS), np.full(2, _MOST_DIGITS)
    with np.errstate(all="ignore"):
        for _ in range(_BISECTIONS):
            digits = (near + far) / 2
            fits = np.all(np.abs(curve.basis(middle + sides * 10**digits)) <= largest, axis=0)
            near, far = np.where(fits, digits, near), np.where(fits, far, digits)
    return list(middle + sides * 10**near)
