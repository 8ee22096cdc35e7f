"""Cholesky factors straight from LAPACK, whose SciPy wrappers cost more than the work on a small matrix."""

from dataclasses import dataclass
from typing import Any, TypeAlias, overload
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import blas, block_diag, lapack, solve_triangular

from oddsmith.arrays import Floats
from oddsmith.engine.pattern import OnPattern, Pattern
from oddsmith.engine.symmetric import DiagonalLowRank, Symmetric, to_border
from oddsmith.threads import map_in_order, single_threaded_blas

# A level whose own part of the diagonal is a smaller share than this would lose too many digits as a pivot.
_LEAST_OWN_SHARE = 1e-6
_LEAST_FOR_TRSV = 150  # Columns. LAPACK packs the factor even for one vector, which triples the time.
# Columns. LAPACK inverts on one thread, and from this size panels are as quick on one and quicker on two.
_LEAST_FOR_PANELS, _PANEL = 500, 96


@dataclass(frozen=True)
class Cholesky:
    lower: Floats

    def solve(self, values: Floats) -> Floats:
        if values.ndim == 1 and len(values) >= _LEAST_FOR_TRSV:
            forward = blas.dtrsv(self.lower, values, lower=1)
            return np.asarray(blas.dtrsv(self.lower, forward, lower=1, trans=1))
        return np.asarray(lapack.dpotrs(self.lower, values, lower=1)[0]) if len(values) else values

    def inverse(self) -> Floats:
        if not len(self.lower):  # LAPACK would print a complaint.
            return self.lower
        if len(self.lower) >= _LEAST_FOR_PANELS:
            with single_threaded_blas():
                return _inverse_by_panels(self.lower)
        lower = lapack.dpotri(self.lower, lower=1)[0]
        inverse = lower + lower.T
        np.fill_diagonal(inverse, lower.diagonal())
        return np.asarray(inverse)

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def smallest_root(self) -> float:
        return float(self.lower.diagonal().min())

    def smallest_pivot(self) -> float:
        """The least share of a column's squared length that the columns before it leave unexplained."""
        return float((self.lower.diagonal() ** 2 / np.einsum("ij,ij->i", self.lower, self.lower)).min())


def _inverse_by_panels(lower: Floats) -> Floats:
    """As LAPACK does, it inverts the factor and multiplies out, but in NumPy's products, which free other threads."""
    size = len(lower)
    panels = [slice(start, min(start + _PANEL, size)) for start in range(0, size, _PANEL)]
    corners = [lapack.dtrtri(lower[panel, panel], lower=1)[0] for panel in panels]
    root, inverse = np.empty((size, size)), np.empty((size, size))

    def invert_rows(last: int) -> None:
        """By rows, the root times the factor stays near the identity, on which a leverage's accuracy rests."""
        rows = panels[last]
        root[rows, rows] = corners[last]
        for place in reversed(range(last)):
            columns, known = panels[place], slice(panels[place].stop, rows.stop)
            root[rows, columns] = -(root[rows, known] @ lower[known, columns]) @ corners[place]

    def multiply_rows(rows: slice) -> None:
        columns, earlier = root[rows.start :, rows], slice(rows.start)
        inverse[earlier, rows] = np.matmul(
            columns.T, root[rows.start :, earlier], out=inverse[rows, earlier]
        ).T
        inverse[rows, rows] = columns.T @ columns

    list(map_in_order(invert_rows, range(len(panels))[::-1]))
    list(map_in_order(multiply_rows, panels))
    return inverse


@dataclass(frozen=True)
class _LevelBlock:
    """R (I + Q (K - I) Q') R, for a diagonal R of `roots`, `orthogonal` columns Q, and K factorised as `inner`."""

    roots: Floats
    orthogonal: Floats
    inner: Cholesky | None = None

    def solve(self, columns: Floats) -> Floats:
        roots, orthogonal = self.roots[:, None], self.orthogonal
        if self.inner is None:
            return columns / roots**2
        along = orthogonal.T @ (across := columns / roots)
        # The second round takes out rounding, which could swamp what is left along Q where K is large.
        for _ in range(2):
            across = across - orthogonal @ (orthogonal.T @ across)
        return (across + orthogonal @ self.inner.solve(along)) / roots

    def inverse_core(self) -> Floats:
        return (
            np.empty((0, 0)) if self.inner is None else self.inner.inverse() - np.eye(len(self.inner.lower))
        )

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.roots).sum()) + (self.inner.log_determinant() if self.inner else 0.0)


@dataclass(frozen=True)
class LevelsFirst:
    """A factorisation that eliminates the levels, and leaves the border a small Schur `complement`.

    Attributes:
        regression: The inverse of the levels' block, times the block of the levels with the border.
    """

    matrix: DiagonalLowRank
    among_levels: _LevelBlock
    regression: Floats
    complement: Cholesky

    def solve(self, values: Floats) -> Floats:
        matrix, columns = self.matrix, values.reshape(len(values), -1)
        by_level = columns[matrix.levels]
        by_border = self.complement.solve(columns[matrix.border] - self.regression.T @ by_level)
        by_level = self.among_levels.solve(by_level) - self.regression @ by_border
        return matrix.join(by_border, by_level).reshape(values.shape)

    def inverse(self) -> DiagonalLowRank:
        matrix, block = self.matrix, self.among_levels
        corner = self.complement.inverse()
        core = block_diag(np.block([[corner, -corner], [-corner, corner]]), block.inverse_core())
        factors = np.hstack([self.regression, block.orthogonal / block.roots[:, None]])
        return DiagonalLowRank(matrix.levels, 1 / matrix.on_levels, factors, core)

    def log_determinant(self) -> float:
        return self.among_levels.log_determinant() + self.complement.log_determinant()

    def inverse_root(self) -> Any:
        """Of an arrowhead: a sparse R whose R R' is its inverse."""
        from scipy import sparse

        matrix, lower = self.matrix, self.complement.lower
        root = solve_triangular(lower, np.eye(len(lower)), lower=True, trans="T")
        by_level = sparse.csr_array(
            (1 / self.among_levels.roots, (matrix.levels, np.arange(len(matrix.levels)))),
            (len(matrix), len(matrix.levels)),
        )
        return sparse.hstack([sparse.csr_array(matrix.join(root, -self.regression @ root)), by_level], "csr")

    def smallest_root(self) -> float:
        return float(self.complement.lower.diagonal().min(initial=self.among_levels.roots.min()))

    def smallest_pivot(self) -> float:
        """As for `Cholesky`, with the levels before all other columns."""
        return float((self.complement.lower.diagonal() ** 2 / self.matrix.corner.diagonal()).min(initial=1.0))


@dataclass(frozen=True)
class PatternFactor:
    """As `LevelsFirst`, with a sparse `regression`. The levels' block is the diagonal `on_levels`."""

    pattern: Pattern
    on_levels: Floats
    regression: Any
    complement: "Cholesky | PatternFactor"

    def solve(self, values: Floats) -> Floats:
        levels, border, out = self.pattern.levels, self.pattern.border, np.empty(len(values))
        out[border] = self.complement.solve(values[border] - values[levels] @ self.regression)
        out[levels] = values[levels] / self.on_levels - self.regression @ out[border]
        return out

    def inverse(self) -> OnPattern:
        """Only its cells on the pattern (Takahashi's equations), which are all that a leverage needs."""
        pattern, regression, pairs = self.pattern, self.regression, self.pattern.cross_pairs
        inverse = self.complement.inverse()
        corner = inverse.values if isinstance(inverse, OnPattern) else inverse.ravel()
        # Each level's regression times the corner, at that level's own cells.
        triangle = pairs.triangle(corner.take(pairs.cells))
        on_diagonal = corner.take(pattern.corner_diagonal).take(regression.indices) * regression.data
        through = triangle @ regression.data + regression.data @ triangle - on_diagonal
        values = np.empty(pattern.size)
        values[pattern.corner.numbers] = corner.take(pattern.corner.cells)
        values[pattern.cross.data] = -through
        by_level = np.bincount(pattern.cross_levels, through * regression.data, len(self.on_levels))
        values[pattern.diagonal[pattern.levels]] = 1 / self.on_levels + by_level
        return OnPattern(pattern, values)

    def log_determinant(self) -> float:
        return float(np.log(self.on_levels).sum()) + self.complement.log_determinant()

    def smallest_root(self) -> float:
        return min(self.complement.smallest_root(), float(np.sqrt(self.on_levels.min(initial=np.inf))))


# Firth's loss factorises the information, and then the search steps by that same matrix.
_PATTERN_FACTORS: WeakKeyDictionary[OnPattern, PatternFactor | None] = WeakKeyDictionary()


def _on_pattern(matrix: OnPattern) -> PatternFactor | None:
    pattern, on_levels = matrix.pattern, matrix.diagonal()[matrix.pattern.levels]
    if not (on_levels > 0).all():
        return None
    cross, pairs, size = matrix.values[pattern.cross.data], pattern.cross_pairs, len(pattern.border)
    regression = pattern.cross.copy()
    regression.data = cross / on_levels[pattern.cross_levels]
    corner = pairs.fill(-cross, regression.data, size**2 if pattern.inner is None else pattern.inner.size)
    corner[pattern.corner.cells] += matrix.values[pattern.corner.numbers]
    if pattern.inner is not None:
        complement = _on_pattern(OnPattern(pattern.inner, corner))
        return complement and PatternFactor(pattern, on_levels, regression, complement)
    lower, failed = lapack.dpotrf(corner.reshape(size, size, order="F"), lower=1, clean=0, overwrite_a=1)
    if failed or not np.isfinite(lower.diagonal()).all():
        return None
    return PatternFactor(pattern, on_levels, regression, Cholesky(lower))


Factorisation: TypeAlias = Cholesky | LevelsFirst


def _levels_first(matrix: DiagonalLowRank) -> Factorisation | None:
    is_arrowhead = not matrix.among_factors.any()
    least = 0.0 if is_arrowhead else _LEAST_OWN_SHARE * np.abs(matrix.diagonal()[matrix.levels])
    if (is_weak := ~(matrix.on_levels > least)).any():
        return None if is_arrowhead else cholesky(to_border(matrix, matrix.levels[is_weak]))
    roots = np.sqrt(matrix.on_levels)
    block = _LevelBlock(roots, np.empty((len(roots), 0)))
    if not is_arrowhead:
        orthogonal, triangle = np.linalg.qr(matrix.factors / roots[:, None])
        if (inner := cholesky(np.eye(len(triangle)) + triangle @ matrix.among_factors @ triangle.T)) is None:
            return None
        block = _LevelBlock(roots, orthogonal, inner)
    regression = block.solve(matrix.cross)
    complement = cholesky(matrix.corner - matrix.cross.T @ regression)
    return complement and LevelsFirst(matrix, block, regression, complement)


@overload
def cholesky(matrix: Floats) -> Cholesky | None: ...
@overload
def cholesky(matrix: DiagonalLowRank) -> Factorisation | None: ...
@overload
def cholesky(matrix: OnPattern) -> PatternFactor | None: ...
def cholesky(matrix: Symmetric | OnPattern) -> Factorisation | PatternFactor | None:
    """None where the matrix is not positive definite to working precision."""
    if isinstance(matrix, OnPattern):
        if matrix not in _PATTERN_FACTORS:
            _PATTERN_FACTORS[matrix] = _on_pattern(matrix)
        return _PATTERN_FACTORS[matrix]
    if isinstance(matrix, DiagonalLowRank):
        return _levels_first(matrix) if len(matrix.levels) else cholesky(matrix.core)
    lower, failed = lapack.dpotrf(matrix, lower=1, clean=1)
    return None if failed else Cholesky(lower)


def solve(matrix: Symmetric, values: Floats) -> Floats:
    """For a matrix that should be positive definite, but that rounding may have left just short of it."""
    factor = cholesky(matrix)
    return np.linalg.solve(np.asarray(matrix), values) if factor is None else factor.solve(values)


def log_determinant(matrix: Symmetric) -> float:
    """Likewise."""
    factor = cholesky(matrix)
    return float(np.linalg.slogdet(np.asarray(matrix))[1]) if factor is None else factor.log_determinant()
