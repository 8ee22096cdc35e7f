"""Finds aliased columns, and replaces nearly collinear ones by what is new in them.

A Gram matrix squares the condition number, so it cannot tell a column that is 1e-9 from the span of the others
from one inside it. It can tell which columns are suspect. Each of those is replaced by its residual on the
columns before it, computed from the rows, and the Gram matrix is formed again. This is Cholesky QR, repeated for
the suspects alone, so it gives the QR diagonal without ever expanding a category.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.group_sums import group_sums, sparse_group_sums
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.precision import TINY
from oddsmith.engine.rows import Block, Rows
from oddsmith.engine.symmetric import (
    DiagonalLowRank,
    Symmetric,
    cells,
    embed,
    in_parts,
    shear,
    submatrix,
    to_border,
    unit_columns,
    with_rows,
)

_ALIASED_BELOW = 1e-9  # The QR diagonal, on centred columns of unit length.
_SUSPECT_BELOW = 1e-5  # Its square. Above this, a Gram matrix keeps ten digits.
_RESOLVED = 1e-6  # The smallest diagonal that one Gram matrix can be trusted on.
_NO_SPREAD = 1e-14  # A spread in the last digits of the values is rounding, not information.
_LEAST_PART = 1e-6  # Of an aliased column's length. A column that supplies less is not named as its source.
_PANEL = 64  # Columns that are brought up to date by one product.

_Residuals: TypeAlias = dict[int, Floats]


@dataclass(frozen=True)
class Basis:
    """The solver's columns in terms of the layout's: those `kept`, with some `replaced` by combinations.

    `aliased` gives, for each dropped column, the columns that it repeats (none if it is constant).
    """

    width: int
    kept: Ints
    scale: Floats
    replaced: dict[int, Floats] = field(default_factory=dict)
    aliased: dict[int, list[int]] = field(default_factory=dict)

    @property
    def is_identity(self) -> bool:
        return len(self.kept) == self.width and not self.replaced

    @property
    def is_mended(self) -> bool:
        return bool(self.replaced or self.aliased)

    @property
    def sparse_matrix(self) -> Any:
        """Maps the solver's coefficients to the layout's."""
        from scipy import sparse

        units, changes = map(sparse.csr_array, self._shear)
        return (sparse.eye_array(self.width, format="csr") + changes @ units.T)[:, self.kept]

    def in_layout(self, coefficients: Floats) -> Floats:
        """`sparse_matrix` applied along the last axis."""
        if self.is_identity:
            return coefficients
        moved = np.zeros((*coefficients.shape[:-1], self.width))
        moved[..., self.kept] = coefficients
        units, changes = self._shear
        return moved + moved @ units @ changes.T

    def covariance_in_layout(self, covariance: Symmetric, equations: int = 1) -> Symmetric:
        """That of so many equations end to end, and then of any nuisance parameters."""
        if self.is_identity:
            return covariance
        nuisance = len(covariance) - equations * len(self.kept)
        places = np.append(
            self.kept + self.width * np.arange(equations)[:, None],
            equations * self.width + np.arange(nuisance),
        )
        covariance = embed(covariance, places, equations * self.width + nuisance)
        if not self.replaced:
            return covariance
        units, changes = (
            np.pad(np.kron(np.eye(equations), part), [(0, nuisance), (0, 0)]) for part in self._shear
        )
        return shear(covariance, changes, units)

    def gram_in_layout(self, gram: Symmetric) -> Symmetric:
        """That of the kept columns, as they were before any was replaced."""
        if not self.replaced:
            return gram
        units, changes = (part[self.kept] for part in self._shear)
        return shear(gram, units, -changes @ np.linalg.inv(np.eye(len(self.replaced)) + units.T @ changes))

    @cached_property
    def _shear(self) -> tuple[Floats, Floats]:
        """For each replaced column, a column that picks it out and one of what its combination adds to it."""
        units = unit_columns(self.width, np.array(list(self.replaced), np.intp))
        return units, np.reshape(list(self.replaced.values()), (-1, self.width)).T - units

    def apply(self, rows: Rows) -> Rows:
        return rows if self.is_identity else rows.map_blocks(self.block)

    def block(self, block: Block) -> Block:
        matrix = _MatrixInBasis(block.matrix, self)
        is_dense = isinstance(block.matrix, DenseMatrix)
        return replace(block, matrix=DenseMatrix(matrix.dense()) if is_dense else matrix)


@dataclass(frozen=True)
class _MatrixInBasis(Matrix):
    inner: Matrix
    basis: Basis

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape[0], len(self.basis.kept)

    @property
    def row_bytes(self) -> int:
        return self.inner.row_bytes + 8 * len(self.basis.replaced)

    @property
    def gram_cost(self) -> float:
        return self.inner.gram_cost

    @property
    def gram_cells(self) -> int:
        return min(self.inner.gram_cells, self.shape[1] ** 2)

    def __getitem__(self, rows: slice | Ints) -> "_MatrixInBasis":
        return _MatrixInBasis(self.inner[rows], self.basis)

    def _residuals(self) -> tuple[Ints, Floats]:
        """The replaced columns' positions among those kept, and their values as rows."""
        replaced = self.basis.replaced
        if not replaced:
            return np.empty(0, np.intp), np.empty((0, self.shape[0]))
        places = np.searchsorted(self.basis.kept, list(replaced))
        return places, self.inner.matvec(np.array(list(replaced.values())))

    def matvec(self, coefficients: Floats) -> Floats:
        places, residuals = self._residuals()
        plain = np.zeros((*coefficients.shape[:-1], self.basis.width))
        plain[..., self.basis.kept] = coefficients
        plain[..., self.basis.kept[places]] = 0.0
        out = self.inner.matvec(plain)
        if len(places):
            out += coefficients[..., places] @ residuals
        return out

    def transpose_matvec(self, values: Floats) -> Floats:
        places, residuals = self._residuals()
        out = self.inner.transpose_matvec(values)[..., self.basis.kept]
        out[..., places] = values @ residuals.T
        return out

    def gram(self, weights: Floats) -> Floats:
        return np.asarray(self.compact_gram(weights))

    def compact_gram(self, weights: Floats) -> Symmetric:
        places, residuals = self._residuals()
        gram = submatrix(self.inner.compact_gram(weights), self.basis.kept)
        return with_rows(gram, places, self.transpose_matvec(residuals * weights)) if len(places) else gram

    def quick_group_sums(self, groups: Ints, count: int, weights: Floats) -> Floats:
        places, residuals = self._residuals()
        out = group_sums(self.inner, groups, count, weights).take(self.basis.kept, axis=2)
        if len(places):
            out[..., places] = group_sums(DenseMatrix(residuals.T), groups, count, weights)
        return out

    def sparse_group_sums(self, groups: Ints, count: int, weights: Floats) -> Any:
        from scipy import sparse

        places, residuals = self._residuals()
        plain = sparse_group_sums(self.inner, groups, count, weights)
        replaced = (
            group_sums(DenseMatrix(residuals.T), groups, count, weights[None])[0]
            if len(places)
            else plain[:, :0]
        )
        columns = self.basis.kept.copy()
        columns[places] = self.basis.width + np.arange(len(places))
        return sparse.hstack([plain, sparse.csr_array(replaced)], "csr")[:, columns]

    def row_quadratic(self, form: Floats) -> Floats:
        return self.compact_quadratic(form)

    def compact_quadratic(self, form: Symmetric) -> Floats:
        places, residuals = self._residuals()
        plain = np.delete(np.arange(len(form)), places)
        out = self.inner.compact_quadratic(
            embed(submatrix(form, plain), self.basis.kept[plain], self.basis.width)
        )
        if len(places):
            rows = cells(form, places, np.arange(len(form)))
            cross = 2 * self.matvec(rows) - rows[:, places] @ residuals
            out += (cross * residuals).sum(axis=0)
        return out

    def dense(self, columns: Ints | None = None) -> Floats:
        places, residuals = self._residuals()
        wanted = np.arange(self.shape[1]) if columns is None else columns
        out = self.inner.dense(self.basis.kept[wanted])
        is_replaced = np.isin(wanted, places)
        out[:, is_replaced] = residuals[places.searchsorted(wanted[is_replaced])].T
        return out


def identity(layout: Layout) -> Basis:
    first = 0 if layout.has_intercept else 1
    return Basis(layout.width, np.arange(first, layout.width), layout.scale[first:])


def is_well_conditioned(gram: Symmetric, least_pivot: float = _SUSPECT_BELOW) -> bool:
    factor = cholesky(gram)
    return factor is not None and factor.smallest_pivot() > least_pivot


def weighted_gram(block: Block) -> Symmetric:
    return block.matrix.compact_gram(block.row_weights())


def centred_squares(sums: Floats, squares: Floats, layout: Layout) -> tuple[Floats, Bools]:
    """Each column's sum of squares about its mean, and whether it is constant, which the intercept is not."""
    total = sums[0]
    centred = np.maximum(squares - sums**2 / total, 0.0)
    is_constant = centred <= _NO_SPREAD * squares + total * (_NO_SPREAD * layout.centre) ** 2
    is_constant[0] = False
    return centred, is_constant


def find_basis(
    rows: Rows, layout: Layout, gram: Symmetric | None = None, left_out: Sequence[int] = ()
) -> Basis:
    """A well-conditioned basis of the columns not `left_out`. Of those that repeat each other, the later is dropped."""
    basis = identity(layout)
    gram = rows.fold(weighted_gram) if gram is None else gram
    squares, constant = centred_squares(np.eye(1, len(gram))[0] @ gram, gram.diagonal(), layout)
    total = squares[0] = gram.diagonal()[0]
    if not layout.has_intercept:  # A constant is then a column like any other, unless it is zero.
        squares, constant = gram.diagonal(), gram.diagonal() == 0
    constant[list(left_out)] = True
    if not constant.any() and is_well_conditioned(gram):
        return basis
    lengths = np.sqrt(squares)
    basis = _drop_columns(basis, {int(position): [] for position in np.flatnonzero(constant)})
    gram = submatrix(gram, basis.kept)
    while True:
        is_replaced = np.isin(basis.kept, list(basis.replaced))
        scale = np.where(is_replaced, np.sqrt(gram.diagonal() / total), basis.scale)
        gone, suspects = _weak_columns(gram, _ALIASED_BELOW * lengths[basis.kept])
        kept = basis.kept.tolist()
        aliased = {kept[at]: _sources(basis.in_layout(gone[at]), kept[at], lengths, layout) for at in gone}
        replaced = {kept[at]: basis.in_layout(suspects[at]) for at in suspects}
        basis = _drop_columns(replace(basis, scale=scale, replaced=basis.replaced | replaced), aliased)
        if not suspects:
            return basis
        gram = basis.apply(rows).fold(weighted_gram)


def _weak_columns(gram: Symmetric, least_lengths: Floats) -> tuple[_Residuals, _Residuals]:
    """The columns that are surely aliased, and those in doubt, each with the combination that is its residual.

    Levels are eliminated first, which changes no verdict so long as each would have been kept in its own turn.
    A first round finds those that would not. The heaviest stays too, so that the intercept is never in doubt.
    """
    parts = in_parts(gram)
    if len(parts.levels):
        parts = to_border(parts, parts.levels[[parts.on_levels.argmax()]])
        gone, suspects = _weak_in_border(parts, least_lengths)
        shares = np.reshape([*gone.values(), *suspects.values()], (-1, len(gram))) * np.sqrt(gram.diagonal())
        parts = to_border(parts, _last_columns(shares))
    return _weak_in_border(parts, least_lengths)


def _last_columns(combinations: Floats) -> Ints:
    """Those in which some combination of these rows ends: the pivots of their echelon form, taken from the right."""
    rows, ends = combinations / np.abs(combinations).max(axis=1, keepdims=True, initial=TINY), []
    while (columns := np.flatnonzero((np.abs(rows) > _LEAST_PART).any(axis=0))).size:
        ends.append(end := columns[-1])
        pivot = np.abs(rows[:, end]).argmax()
        rows = np.delete(rows - np.outer(rows[:, end] / rows[pivot, end], rows[pivot]), pivot, axis=0)[
            :, :end
        ]
    return np.array(ends, np.intp)


def _weak_in_border(gram: DiagonalLowRank, least_lengths: Floats) -> tuple[_Residuals, _Residuals]:
    regression, border = gram.cross / gram.on_levels[:, None], gram.border
    complement = gram.corner - gram.cross.T @ regression
    gone, suspects = (
        {int(border[place]): gram.join(part, -regression @ part) for place, part in residuals.items()}
        for residuals in _weak_in_order(complement, gram.corner.diagonal(), least_lengths[border])
    )
    return gone, suspects


def _weak_in_order(gram: Floats, squares: Floats, least_lengths: Floats) -> tuple[_Residuals, _Residuals]:
    """A Cholesky factorisation in column order, which passes over both kinds. `squares` are the whole columns'."""
    lower = np.zeros_like(gram)
    sound: list[int] = []
    is_gone_at: dict[int, bool] = {}
    for start in range(0, len(gram), _PANEL):
        earlier, stop = len(sound), min(start + _PANEL, len(gram))
        panel = gram[start:, start:stop] - lower[start:, :earlier] @ lower[start:stop, :earlier].T
        for place in range(start, stop):
            recent = lower[place:, earlier : len(sound)]
            unshared = panel[place - start :, place - start] - recent @ recent[0]
            left, square = unshared[0], squares[place]
            is_gone = max(left, _RESOLVED**2 * square) < least_lengths[place] ** 2
            if is_gone or left < _SUSPECT_BELOW * square:
                is_gone_at[place] = is_gone
            else:
                lower[place:, len(sound)] = unshared / np.sqrt(left)
                sound.append(place)
    gone: _Residuals = {}
    suspects: _Residuals = {}
    if weak := list(is_gone_at):
        residuals, factor = unit_columns(len(gram), np.array(weak)), lower[:, : len(sound)]
        residuals[sound] = -solve_triangular(factor[sound], factor[weak].T, lower=True, trans="T")
        for place, residual in zip(weak, residuals.T, strict=True):
            (gone if is_gone_at[place] else suspects)[place] = residual
    return gone, suspects


def _sources(residual: Floats, position: int, lengths: Floats, layout: Layout) -> list[int]:
    """A group that stands in for the intercept is no more a source of the constant part than that is."""
    if not layout.has_intercept and layout.groups and position >= (group := layout.groups[0]).stop:
        residual[group] -= residual[group.start]
    shares = np.abs(residual) * lengths / lengths[position]
    return [int(other) for other in np.flatnonzero(shares > _LEAST_PART) if other not in (0, position)]


def _drop_columns(basis: Basis, aliased: dict[int, list[int]]) -> Basis:
    stays = ~np.isin(basis.kept, list(aliased))
    replaced = {position: basis.replaced[position] for position in sorted(basis.replaced.keys() - aliased)}
    all_aliased = dict(sorted((basis.aliased | aliased).items()))
    return Basis(basis.width, basis.kept[stays], basis.scale[stays], replaced, all_aliased)
