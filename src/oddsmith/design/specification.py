"""The terms that were asked for, before anything is learnt from the rows."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from oddsmith.design.factors import Function, factor_name


@dataclass(frozen=True)
class FactorSpec:
    """One factor. `size` is a spline's number of columns or a polynomial's degree."""

    column: str
    shape: Literal["plain", "spline", "poly"] = "plain"
    function: Function | None = None
    size: int | None = None
    knots: tuple[float, ...] | None = None
    boundary: tuple[float, ...] | None = None

    @property
    def name(self) -> str:
        return factor_name(self.column, self.function)


TermSpec: TypeAlias = tuple[FactorSpec, ...]


def term_name(term: TermSpec) -> str:
    return ":".join(factor.name for factor in term)
