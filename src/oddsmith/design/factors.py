"""The allow-listed transforms of one column. A term is one factor or the product of several.

Each `basis` uses only arithmetic and NumPy's ufuncs, so an export can trace it with a symbolic operand.

A curve has `indicators` where its variable has a `stand_in`: the names of the codes that each add a column after
those of the basis. The list lacks any code whose rows the model already singles out.
"""

from typing import Any, Literal, TypeAlias

import msgspec
import numpy as np

from oddsmith.design.bins import Bins
from oddsmith.design.text import Words

Function: TypeAlias = Literal["log", "log2", "log10", "log1p", "sqrt", "exp", "abs"]

# Products of larger numbers overflow.
LARGEST = 1e150


def apply_function(values: Any, function: Function | None) -> Any:
    if function is None:
        return values
    if isinstance(values, np.ndarray):
        values = values.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):  # Whoever encodes reports the rows that fall outside the domain.
        return getattr(np, function)(values)


def factor_name(column: str, function: Function | None) -> str:
    return column if function is None else f"{function}({column})"


class Number(msgspec.Struct, frozen=True, omit_defaults=True, tag="number", tag_field="kind"):
    """A column as a straight line, perhaps after a function."""

    column: str
    function: Function | None = None
    indicators: list[str] | None = None

    @property
    def labels(self) -> list[str | None]:
        return [None, *(self.indicators or ())]

    def basis(self, values: Any) -> list[Any]:
        return [apply_function(values, self.function)]


class Spline(msgspec.Struct, frozen=True, omit_defaults=True, tag="spline", tag_field="kind"):
    """A natural cubic spline; `knots` include both boundaries. Its first column is the straight line."""

    column: str
    knots: list[float]
    function: Function | None = None
    indicators: list[str] | None = None

    @property
    def labels(self) -> list[str | None]:
        return [*(f"spline {index}" for index in range(1, len(self.knots))), *(self.indicators or ())]

    def basis(self, values: Any) -> list[Any]:
        operand = apply_function(values, self.function)
        *inner, before, last = self.knots
        span = np.float64(last - self.knots[0])
        # Past the last knot the cubes cancel to a straight line, which is written out to spare the rounding.
        within, beyond = np.minimum(operand, np.float64(last)), np.maximum(operand - np.float64(last), 0.0)

        def cube(knot: float) -> Any:
            past = np.maximum(within - np.float64(knot), 0.0) / span
            return past * past * past * span + beyond * (3 * ((last - knot) / span) ** 2)

        tail = cube(before)
        return [operand, *(cube(knot) - tail * ((last - knot) / (last - before)) for knot in inner)]


class Polynomial(msgspec.Struct, frozen=True, omit_defaults=True, tag="polynomial", tag_field="kind"):
    """Orthonormal polynomials on the training rows, as R's `poly`, by their three-term recurrence."""

    column: str
    centres: list[float]
    lengths: list[float]
    function: Function | None = None
    indicators: list[str] | None = None

    @property
    def labels(self) -> list[str | None]:
        degrees = range(1, len(self.centres) + 1)
        return [*(f"degree {degree}" for degree in degrees), *(self.indicators or ())]

    def basis(self, values: Any) -> list[Any]:
        operand = apply_function(values, self.function)
        columns: list[Any] = [0.0, 1 / self.lengths[0]]
        for degree, centre in enumerate(self.centres):
            raised = (operand - np.float64(centre)) * columns[-1] - self.lengths[degree] * columns[-2]
            columns.append(raised / self.lengths[degree + 1])
        return columns[2:]


class Category(msgspec.Struct, frozen=True, omit_defaults=True, tag="category", tag_field="kind"):
    """An indicator for each of the variable's levels after the reference or, with `every_level`, for all."""

    column: str
    every_level: bool = False

    @property
    def first_level(self) -> int:
        return 0 if self.every_level else 1


Curve: TypeAlias = Number | Spline | Polynomial
Factor: TypeAlias = Number | Spline | Polynomial | Category | Bins | Words


def is_straight(factor: Factor) -> bool:
    """Whether it is a straight line in its column's own units, whatever its codes."""
    return isinstance(factor, Number) and factor.function is None
