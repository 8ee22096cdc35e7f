"""Symmetric matrices whose size grows with the levels of a large category, and not with their square.

No row of data is in two levels, so a Gram matrix is diagonal among them. Its inverse there is diagonal plus low
rank, as are sums and products of such matrices. A matrix with no such levels is a plain array. The functions
here take either, and so does `cholesky`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.pattern import OnPattern

# A matrix is written out once its parts hold more than this share of its cells.
_MOST_STORED = 0.5


@dataclass(frozen=True, eq=False)
class DiagonalLowRank:
    """diag(`on_levels`) + U `core` U'. U has a unit column for each place of the `border`, and then the `factors`.

    It has an array's sums and products. `np.asarray` writes it out, at a cost in the square of its size.

    Attributes:
        levels: Their places, in order. `on_levels` and `factors` have a row for each, and are zero elsewhere.
    """

    levels: Ints
    on_levels: Floats
    factors: Floats
    core: Floats

    __array_ufunc__ = None  # An array on the left of an operator then leaves the work to this class.

    def __len__(self) -> int:
        return len(self.levels) + self.border_size

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    @cached_property
    def border(self) -> Ints:
        """The places that are not levels."""
        return np.delete(np.arange(len(self)), self.levels)

    @property
    def border_size(self) -> int:
        return len(self.core) - int(self.factors.shape[1])

    @property
    def corner(self) -> Floats:
        """The block of the border with itself."""
        return self.core[: self.border_size, : self.border_size]

    @cached_property
    def cross(self) -> Floats:
        """The block of the levels with the border."""
        mixing = self.core[self.border_size :, : self.border_size]
        is_identity = np.array_equal(mixing, np.eye(len(mixing)))  # As in an `arrowhead`.
        return self.factors if is_identity else self.factors @ mixing

    @property
    def among_factors(self) -> Floats:
        """Zero in an `arrowhead`."""
        return self.core[self.border_size :, self.border_size :]

    def diagonal(self) -> Floats:
        return self._diagonal.copy()

    @cached_property
    def _diagonal(self) -> Floats:
        if not self.among_factors.any():
            return self.join(self.corner.diagonal(), self.on_levels)
        low_rank = np.einsum("lr,lr->l", self.factors @ self.among_factors, self.factors)
        return self.join(self.corner.diagonal(), self.on_levels + low_rank)

    def join(self, by_border: Floats, by_level: Floats) -> Floats:
        """Along the first axis."""
        joined = np.empty((len(self), *by_level.shape[1:]))
        joined[self.border], joined[self.levels] = by_border, by_level
        return joined

    def onto_core(self, rows: Any) -> Floats:
        """`rows` @ U, for dense or sparse rows."""
        return np.hstack([as_array(rows[:, self.border]), rows[:, self.levels] @ self.factors])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return _keep_levels(self, self.levels[:0]).core

    def __matmul__(self, other: Any) -> Floats:
        columns = as_array(other).reshape(len(self), -1)
        by_border, by_factor = np.split(self.core @ self.onto_core(columns.T).T, [self.border_size])
        by_level = self.on_levels[:, None] * columns[self.levels] + self.factors @ by_factor
        return self.join(by_border, by_level).reshape(other.shape)

    def __rmatmul__(self, other: Any) -> Floats:
        return np.asarray(self @ other.T).T

    def __mul__(self, multiple: float) -> "DiagonalLowRank":
        return replace(self, on_levels=self.on_levels * multiple, core=self.core * multiple)

    __rmul__ = __mul__

    def __add__(self, other: "Symmetric | float") -> "Symmetric":
        if isinstance(other, DiagonalLowRank):
            return _sum(self, other)
        return self if np.ndim(other) == 0 and not other else np.asarray(self) + other

    __radd__ = __add__

    def __sub__(self, other: "Symmetric") -> "Symmetric":
        return self + other * -1.0


Symmetric: TypeAlias = Floats | DiagonalLowRank


def as_array(values: Any) -> Floats:
    """Of dense or sparse values."""
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def in_parts(matrix: Symmetric) -> DiagonalLowRank:
    """An array is all border."""
    if isinstance(matrix, DiagonalLowRank):
        return matrix
    return DiagonalLowRank(np.empty(0, np.intp), np.empty(0), np.empty((0, 0)), matrix)


def arrowhead(levels: Ints, on_levels: Floats, cross: Floats, corner: Floats) -> Symmetric:
    """The matrix that is diagonal among its levels."""
    if not len(levels):
        return corner
    count = len(corner)
    core = np.eye(2 * count, k=count) + np.eye(2 * count, k=-count)
    core[:count, :count] = corner
    matrix = DiagonalLowRank(levels, on_levels, cross, core)
    vars(matrix)["cross"] = cross  # Spares a product with the identity.
    return matrix


def low_rank(levels: Ints, columns: Floats, core: Floats) -> Symmetric:
    """`columns` @ `core` @ `columns`.T, to be added to a matrix with these levels."""
    if not len(levels):
        return columns @ core @ columns.T
    is_used = columns[levels].any(axis=0)
    onto = np.vstack([np.delete(columns, levels, axis=0), np.eye(len(core))[is_used]])
    return DiagonalLowRank(levels, np.zeros(len(levels)), columns[levels][:, is_used], onto @ core @ onto.T)


def _smallest_form(matrix: DiagonalLowRank) -> Symmetric:
    """Without the factors that add nothing, or written out where that takes little more room."""
    count = matrix.border_size
    is_used = matrix.factors.any(axis=0) & matrix.core[count:].any(axis=1)
    if not is_used.all():
        kept = np.append(np.arange(count), count + np.flatnonzero(is_used))
        matrix = replace(matrix, factors=matrix.factors[:, is_used], core=matrix.core[np.ix_(kept, kept)])
    is_large = matrix.factors.size + matrix.core.size > _MOST_STORED * len(matrix) ** 2
    return np.asarray(matrix) if is_large or not len(matrix.levels) else matrix


def _keep_levels(matrix: DiagonalLowRank, levels: Ints) -> DiagonalLowRank:
    if len(levels) == len(matrix.levels):
        return matrix
    stays = np.isin(matrix.levels, levels)
    count, moved = matrix.border_size, matrix.levels[~stays]
    order = np.argsort(np.append(matrix.border, moved))
    onto = scipy.linalg.block_diag(np.eye(count), matrix.factors[~stays])[order]
    factors = matrix.factors[stays] if len(levels) else np.empty((0, 0))
    onto = np.vstack([onto, np.eye(len(matrix.core))[count : count + factors.shape[1]]])
    core = onto @ matrix.core @ onto.T
    places = np.flatnonzero(order >= count)
    core[places, places] += matrix.on_levels[~stays]
    return DiagonalLowRank(matrix.levels[stays], matrix.on_levels[stays], factors, core)


def to_border(matrix: Symmetric, places: Ints) -> DiagonalLowRank:
    """The same matrix, with any of these places no longer among its levels."""
    parts = in_parts(matrix)
    return _keep_levels(parts, parts.levels[~np.isin(parts.levels, places)])


def _sum(first: DiagonalLowRank, second: DiagonalLowRank) -> Symmetric:
    if not np.array_equal(first.levels, second.levels):
        shared = np.intersect1d(first.levels, second.levels)
        first, second = _keep_levels(first, shared), _keep_levels(second, shared)
    on_levels, count = first.on_levels + second.on_levels, first.border_size
    if not (first.among_factors.any() or second.among_factors.any()):
        return arrowhead(first.levels, on_levels, first.cross + second.cross, first.corner + second.corner)
    core = scipy.linalg.block_diag(first.core, second.among_factors)
    core[:count, :count] += second.corner
    core[len(first.core) :, :count] = second.core[count:, :count]
    core[:count, len(first.core) :] = second.core[:count, count:]
    factors = np.hstack([first.factors, second.factors])
    return _smallest_form(DiagonalLowRank(first.levels, on_levels, factors, core))


def plus_diagonal(matrix: Symmetric, values: Floats) -> Symmetric:
    if isinstance(matrix, np.ndarray):
        out = np.array(matrix, np.float64, order="C")
        out.reshape(-1)[:: len(out) + 1] += values
        return out
    if isinstance(matrix, OnPattern):
        return matrix.plus_diagonal(values)
    core = matrix.core + np.diag(np.pad(values[matrix.border], (0, matrix.factors.shape[1])))
    return replace(matrix, on_levels=matrix.on_levels + values[matrix.levels], core=core)


def plus_low_rank(matrix: Symmetric, columns: Floats, core: Floats) -> Symmetric:
    return matrix + low_rank(in_parts(matrix).levels, columns, core)


def shear(matrix: Symmetric, targets: Floats, sources: Floats) -> Symmetric:
    """T M T' for T = I + `targets` @ `sources`.T, which have few columns."""
    moved, unit = matrix @ sources, np.eye(sources.shape[1])
    core = np.block([[sources.T @ moved, unit], [unit, 0 * unit]])
    return plus_low_rank(matrix, np.hstack([targets, moved]), core)


def bordered(matrix: Symmetric, rows: Floats) -> Symmetric:
    """With these further rows, which end in their own corner, and the columns that mirror them."""
    size, count = len(matrix), len(rows)
    if isinstance(matrix, np.ndarray):
        return np.vstack([np.hstack([matrix, rows[:, :size].T]), rows])
    columns = np.hstack([np.eye(size + count, count, -size), np.pad(rows[:, :size].T, [(0, count), (0, 0)])])
    swap = np.eye(2 * count, k=count) + np.eye(2 * count, k=-count)
    return plus_low_rank(block_diagonal([matrix, rows[:, size:]]), columns, swap)


def with_combinations(covariance: Symmetric, weights: Floats) -> Symmetric:
    """With further rows and columns, for the sums that these rows of `weights` take of its variables."""
    cross = weights @ covariance
    return bordered(covariance, np.hstack([cross, cross @ weights.T]))


def with_rows(gram: Symmetric, places: Ints, rows: Floats) -> Symmetric:
    """A Gram matrix with these rows, and the columns that mirror them, in place of its own."""
    parts = to_border(gram, places)
    corner, cross, among_border = parts.corner.copy(), parts.cross.copy(), parts.border.searchsorted(places)
    corner[among_border] = rows[:, parts.border]
    corner[:, among_border] = corner[among_border].T
    cross[:, among_border] = rows[:, parts.levels].T
    return arrowhead(parts.levels, parts.on_levels, cross, corner)


def is_finite(matrix: Symmetric) -> bool:
    if isinstance(matrix, OnPattern):
        return is_finite(matrix.values)
    stored = [matrix] if isinstance(matrix, np.ndarray) else [matrix.on_levels, matrix.factors, matrix.core]
    return all(np.isfinite(values).all() for values in stored)


def submatrix(matrix: Symmetric, places: Ints) -> Symmetric:
    """The rows and columns at these distinct places."""
    if isinstance(matrix, np.ndarray):
        return matrix.take(places, axis=0).take(places, axis=1)
    is_level = np.isin(places, matrix.levels)
    chosen = matrix.levels.searchsorted(places[is_level])
    kept = np.append(
        matrix.border.searchsorted(places[~is_level]), np.arange(matrix.border_size, len(matrix.core))
    )
    parts = matrix.on_levels[chosen], matrix.factors[chosen], matrix.core[np.ix_(kept, kept)]
    if not len(chosen):
        return parts[2][: len(places), : len(places)]
    return _smallest_form(DiagonalLowRank(np.flatnonzero(is_level), *parts))


def cells(matrix: Symmetric, rows: Ints, columns: Ints) -> Floats:
    """Written out, at the cost of whichever are fewer times the matrix's size."""
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix[np.ix_(rows, columns)])
    if np.array_equal(rows, matrix.levels) and np.array_equal(columns, matrix.border):
        return matrix.cross
    if len(rows) < len(columns):
        return cells(matrix, columns, rows).T
    if np.isin(rows, matrix.levels).all():
        return _cells_of_levels(matrix, rows, columns)
    return (matrix @ unit_columns(len(matrix), columns))[rows]


def _cells_of_levels(matrix: DiagonalLowRank, rows: Ints, columns: Ints) -> Floats:
    """Picks out what unit columns would multiply out."""
    is_level, by_core = np.isin(columns, matrix.levels), matrix.core[matrix.border_size :]
    by_factor = np.empty((len(by_core), len(columns)))
    by_factor[:, ~is_level] = by_core[:, matrix.border.searchsorted(columns[~is_level])]
    by_factor[:, is_level] = (
        matrix.among_factors @ matrix.factors[matrix.levels.searchsorted(columns[is_level])].T
    )
    chosen = matrix.levels.searchsorted(rows)
    out = matrix.factors[chosen] @ by_factor
    out[:, is_level] += matrix.on_levels[chosen, None] * (rows[:, None] == columns[is_level])
    return out


def unit_columns(size: int, places: Ints) -> Floats:
    units = np.zeros((size, len(places)))
    units[places, np.arange(len(places))] = 1.0
    return units


def plus_block(matrix: Symmetric, places: Ints, part: Symmetric) -> Symmetric:
    """With `part` added to the rows and columns at these places, which are in order."""
    if isinstance(matrix, DiagonalLowRank) and isinstance(part, np.ndarray):
        return plus_low_rank(matrix, unit_columns(len(matrix), places), part)
    return matrix + embed(part, places, len(matrix))


def cross_products(rows: Any, levels: Ints) -> Symmetric:
    """`rows`.T @ `rows`, for sparse rows. Each that is in several levels adds to the rank."""
    rows, width = rows.tocsr(), rows.shape[1]
    is_spread = np.diff(rows[:, levels].indptr) > 1
    if is_spread.sum() > _MOST_STORED * width:
        return as_array(rows.T @ rows)
    within, spread = rows[~is_spread], as_array(rows[is_spread])
    by_level, by_border = within[:, levels], as_array(within[:, np.delete(np.arange(width), levels)])
    gram = arrowhead(levels, by_level.power(2).sum(axis=0), by_level.T @ by_border, by_border.T @ by_border)
    return plus_low_rank(gram, spread.T, np.eye(len(spread)))


def embed(matrix: Symmetric, places: Ints, size: int) -> Symmetric:
    """A larger matrix of zeros with this one at these places, which are in order."""
    if isinstance(matrix, np.ndarray):
        larger = np.zeros((size, size))
        larger[np.ix_(places, places)] = matrix
        return larger
    levels = np.delete(np.arange(size), places[matrix.border])
    filled = levels.searchsorted(places[matrix.levels])
    on_levels, factors = np.zeros(len(levels)), np.zeros((len(levels), matrix.factors.shape[1]))
    on_levels[filled], factors[filled] = matrix.on_levels, matrix.factors
    return DiagonalLowRank(levels, on_levels, factors, matrix.core)


def block_diagonal(blocks: Sequence[Symmetric]) -> Symmetric:
    parts = list(map(in_parts, blocks))
    starts = np.cumsum([0, *map(len, parts)])
    levels = np.concatenate([part.levels + start for part, start in zip(parts, starts, strict=False)])
    core = scipy.linalg.block_diag(*(part.core for part in parts))
    if not len(levels):
        return np.asarray(core)
    is_factor = np.concatenate([np.arange(len(part.core)) >= part.border_size for part in parts])
    order = np.argsort(is_factor, kind="stable")
    factors = scipy.linalg.block_diag(*(part.factors for part in parts if len(part.levels)))
    on_levels = np.concatenate([part.on_levels for part in parts])
    return DiagonalLowRank(levels, on_levels, factors, core[np.ix_(order, order)])


def quadratic_forms(rows: Any, matrix: Symmetric) -> Floats:
    """The diagonal of `rows` @ M @ `rows`.T, for sparse rows."""
    if isinstance(matrix, np.ndarray):
        return np.asarray(rows.multiply(rows @ matrix).sum(axis=1))
    onto_core = matrix.onto_core(rows)
    by_level = rows[:, matrix.levels].power(2) @ matrix.on_levels
    return np.asarray(by_level + np.einsum("ir,ir->i", onto_core @ matrix.core, onto_core))


def congruence(rows: Any, matrix: Symmetric) -> Symmetric:
    """`rows` @ M @ `rows`.T, for dense or sparse rows. A row that has one level to itself is a level of the result."""
    if isinstance(matrix, np.ndarray):
        return np.asarray(rows @ matrix @ rows.T)
    if isinstance(matrix, OnPattern):
        return matrix.congruence(rows)
    from scipy import sparse

    rows = sparse.csr_array(rows)
    parts = to_border(matrix, np.flatnonzero((rows != 0).sum(axis=0) > 1))
    by_level = rows[:, parts.levels]
    levels = np.flatnonzero((by_level != 0).sum(axis=1) == 1)
    diagonal = by_level.power(2) @ parts.on_levels
    result = plus_diagonal(low_rank(levels, parts.onto_core(rows), parts.core), diagonal)
    return _smallest_form(in_parts(result))


def sandwich(bread: Symmetric, meat: Symmetric) -> Symmetric:
    """`bread` @ `meat` @ `bread`."""
    outer, inner = in_parts(bread), in_parts(meat)
    if not (len(outer.levels) and np.array_equal(outer.levels, inner.levels)):
        return np.asarray(bread @ (bread @ np.asarray(meat)).T)
    # With the bread as D + U C U', that is D M D + D M U C U' + its transpose + U C U' M U C U'.
    units = scipy.linalg.block_diag(np.eye(outer.border_size), outer.factors)
    columns = outer.join(*np.split(units, [outer.border_size]))
    through = inner @ columns
    scaled = outer.on_levels[:, None]
    # D M U lies in the span of these, which are fewer than its own columns and the meat's together.
    by_bread, by_meat = scaled * inner.on_levels[:, None] * outer.factors, scaled * inner.factors
    mixing = inner.core[inner.border_size :] @ inner.onto_core(columns.T).T
    mixed = np.vstack([np.eye(len(outer.core))[outer.border_size :], mixing]) @ outer.core
    beside = scipy.linalg.block_diag(0 * outer.among_factors, inner.among_factors)
    core = np.block([[outer.core @ (columns.T @ through) @ outer.core, mixed.T], [mixed, beside]])
    factors = np.hstack([outer.factors, by_bread, by_meat])
    return _smallest_form(DiagonalLowRank(outer.levels, outer.on_levels**2 * inner.on_levels, factors, core))
