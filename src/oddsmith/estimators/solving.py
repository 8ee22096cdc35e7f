"""Checked arrays as the engine's problems, and its results as coefficients in the columns' own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.array import ArrayMatrix, array_layout, dense_copy
from oddsmith.engine.matrices.by_column import assemble
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import sparse_layout, sparse_matrix
from oddsmith.engine.problem import Penalised, Result, against_the_rest
from oddsmith.engine.route import repays_numba
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.solvers.dispatch import solve_path
from oddsmith.estimators.arguments import TrainingArrays
from oddsmith.estimators.parameters import Settings, Strength

_WIDEST_BY_COLUMN = 499


@dataclass(frozen=True)
class PathPoint:
    """`coefficients` has a row for each equation, intercept first. `results` has one for each model fitted."""

    coefficients: Floats
    results: Sequence[Result]
    strength: Strength
    rows: int

    def for_storage(self) -> "StoredFit":
        return StoredFit(
            coefficients=self.coefficients,
            C=self.strength.C,
            l1_ratio=self.strength.l1_ratio,
            rows=self.rows,
            status=status_of(self.results),
        )


FitStatus: TypeAlias = Literal["converged", "separated", "unconverged", "averaged"]


class StoredFit(TypedDict):
    """What `summary` needs of a fit. It is a plain dict, so that a pickle names no internal class."""

    coefficients: Floats
    C: float
    l1_ratio: float
    rows: int
    status: FitStatus


def status_of(results: Sequence[Result]) -> FitStatus:
    """Coefficients that were averaged over folds have no results."""
    if not results:
        return "averaged"
    if any(result.separation is not None for result in results):
        return "separated"
    return "converged" if all(result.converged for result in results) else "unconverged"


@dataclass(frozen=True)
class Posed:
    settings: Settings
    rows: MemoryRows
    layout: Layout
    classes: int

    @cached_property
    def models(self) -> list[Rows]:
        """The rows of the one model, or of each class against the rest."""
        if not self.settings.one_against_rest:
            return [self.rows]
        return [against_the_rest(self.rows, chosen) for chosen in range(self.classes)]

    def problem(self, rows: Rows, strength: Strength) -> Penalised:
        width, scaling = self.layout.width, self.settings.intercept_scaling
        ridge = np.full(width, (1 - strength.l1_ratio) / strength.C)
        lasso = np.full(width, strength.l1_ratio / strength.C)
        ridge[0], lasso[0] = (0.0, 0.0) if scaling is None else (ridge[0] / scaling**2, lasso[0] / scaling)
        classes = 2 if self.settings.one_against_rest else self.classes
        return Penalised(rows, self.layout, classes, ridge, lasso, self.settings.intercept)

    def centred(self, coefficients: Floats) -> list[Floats]:
        """The point of each problem that these coefficients stand for."""
        moved = coefficients.copy()
        moved[:, 0] += coefficients @ self.layout.centre
        return list(moved) if self.settings.one_against_rest else [moved.ravel()]

    def path(self, strengths: Sequence[Strength], start: Floats | None = None) -> list[PathPoint]:
        """A solution for each strength. They are found from the strongest down, each begun from the last."""
        ordered, centre = sorted(set(strengths), key=lambda strength: strength.C), self.layout.centre
        starts: Sequence[Floats | None] = [None] * len(self.models) if start is None else self.centred(start)
        paths = [
            solve_path(map(partial(self.problem, rows), ordered), self.settings.solver, point)
            for rows, point in zip(self.models, starts, strict=True)
        ]
        found = {}
        for strength, results in zip(ordered, zip(*paths, strict=True), strict=True):
            coefficients = np.array([result.coefficients for result in results]).reshape(-1, len(centre))
            coefficients[:, 0] -= coefficients @ centre
            found[strength] = PathPoint(coefficients, results, strength, self.rows.shape[0])
        return [found[strength] for strength in strengths]


def pose(training: TrainingArrays, settings: Settings) -> Posed:
    matrix, layout = _matrix(training.values, settings, len(training.classes))
    rows = MemoryRows(Block(matrix, training.outcome, training.weights))
    return Posed(settings, rows, layout, len(training.classes))


def _matrix(values: Any, settings: Settings, classes: int) -> tuple[Matrix, Layout]:
    if sparse.issparse(values):
        matrix = sparse_matrix(values)
        return matrix, sparse_layout(matrix)
    method, layout = settings.solver.method, array_layout(values)
    # Centring moves the intercept, so it must be free. Gradient descent is left as the textbooks have it.
    if not settings.intercept or settings.intercept_scaling or method == "gd":
        layout = Layout(np.zeros(layout.width), np.maximum(layout.scale, np.abs(layout.centre)))
    centre = layout.centre[1:]
    if method in ("sag", "saga") or settings.solver.dual:
        return ArrayMatrix(np.ascontiguousarray(values), centre), layout
    if not repays_numba(cells=values.size):
        return DenseMatrix(dense_copy(values, centre)), layout
    by_column = values.strides[0] == values.itemsize
    if by_column and (classes == 2 or settings.one_against_rest) and len(centre) <= _WIDEST_BY_COLUMN:
        return assemble(layout, len(values), list(values.T), []), layout
    return ArrayMatrix(values, centre), layout
