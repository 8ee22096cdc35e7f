"""Checked arrays as the engine's problems, and its solutions as coefficients in the columns' own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.array import ArrayMatrix, array_layout, dense_copy
from oddsmith.engine.matrices.by_column import assemble
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.matrices.sparse import centre_full_columns, compress, sparse_layout, sparse_matrix
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.route import is_large
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.separation import Separation
from oddsmith.engine.solvers.dispatch import solve_path, stack_equations
from oddsmith.engine.solvers.solution import Solution
from oddsmith.estimators.arguments import TrainingArrays
from oddsmith.estimators.parameters import Settings, Strength

_WIDEST_BY_COLUMN = 499  # The column kernels suit Newton's method, which wider problems do not get.
# With fewer cells or columns, SciPy's calls and rows cost more than the zeros do.
_FEWEST_COMPRESSED, _NARROWEST_COMPRESSED = 100_000, 150
_MOST_ROUNDING = 1e-3  # Of a typical row's log-odds. It costs about a millionth of the loss.
ONE_CLASS = Separation(complete=True)


@dataclass(frozen=True)
class PathPoint:
    """The fit at one strength: a row of `coefficients` for each equation, and a solution for each model."""

    coefficients: Floats
    solutions: Sequence[Solution]
    strength: Strength
    rows: int

    def for_storage(self, *, keeps_coefficients: bool) -> "StoredFit":
        C, share = self.strength.C, self.strength.l1_ratio
        status, exact = _status(self.solutions), self.coefficients if keeps_coefficients else None
        return StoredFit(coefficients=exact, C=C, l1_ratio=share, rows=self.rows, status=status)


FitStatus: TypeAlias = Literal["converged", "separated", "unconverged", "averaged", "one_class"]


class StoredFit(TypedDict):
    """What `summary` needs of a fit. It is a plain dict, so that a pickle names no internal class.

    `coefficients` are kept only where `coef_` is rounded to float32.
    """

    coefficients: Any
    C: float
    l1_ratio: float
    rows: int
    status: FitStatus


def _status(solutions: Sequence[Solution]) -> FitStatus:
    """Coefficients that were averaged over folds have no solutions."""
    if not solutions:
        return "averaged"
    if solutions[0].separation is ONE_CLASS:
        return "one_class"
    if any(solution.separation is not None for solution in solutions):
        return "separated"
    return "converged" if all(solution.converged for solution in solutions) else "unconverged"


def problems_of(training: TrainingArrays, settings: Settings, sampling: Any = None) -> list[Problem]:
    matrix, layout = _matrix(training.values, settings)
    rows = MemoryRows(Block(matrix, training.outcome, training.weights, sampling=sampling))
    problems = settings.family.problems(rows, layout, for_penalty=True, intercept=settings.intercept)
    return problems if settings.bounds is None else [replace(one, bounds=settings.bounds) for one in problems]


def penalty_of(strength: Strength, settings: Settings, width: int) -> ElasticNet:
    ridge = np.full(width, (1 - strength.l1_ratio) / strength.C)
    lasso = np.full(width, strength.l1_ratio / strength.C)
    if settings.factors is not None:
        ridge, lasso = ridge * settings.factors, lasso * settings.factors
    scaling = settings.intercept_scaling
    ridge[0], lasso[0] = (0.0, 0.0) if scaling is None else (ridge[0] / scaling**2, lasso[0] / scaling)
    return ElasticNet(ridge, lasso)


def fit_path(
    problems: list[Problem], settings: Settings, strengths: Sequence[Strength], start: Floats | None = None
) -> list[PathPoint]:
    """A fit for each strength. They are found from the strongest down, each begun from the last."""
    layout, rows = problems[0].layout, problems[0].source.shape[0]
    ordered = sorted(set(strengths), key=lambda strength: strength.C)
    penalties = (penalty_of(strength, settings, layout.width) for strength in ordered)
    start = None if start is None else layout.centre_intercepts(start)
    path = solve_path(problems, penalties, settings.solver, start)
    points = {}
    for strength, solutions in zip(ordered, path, strict=True):
        coefficients = layout.uncentre_intercepts(stack_equations(solutions, layout.width))
        points[strength] = PathPoint(coefficients, solutions, strength, rows)
    return [points[strength] for strength in strengths]


def survives_rounding(coefficients: Floats, layout: Layout, kind: Any) -> bool:
    """Large terms that cancel, as on columns far from zero, need more digits than float32 has."""
    terms = coefficients * (np.abs(layout.centre) + layout.scale)
    return bool(np.linalg.norm(terms) * np.finfo(kind).eps < _MOST_ROUNDING)


def fit_one_class(problems: list[Problem], strength: Strength) -> PathPoint:
    """Where no other class has any weight, free intercepts would run off. They stop at all but certainty."""
    layout, rows = problems[0].layout, problems[0].source.shape[0]
    points = (problem.box.clip(problem.null_start()) for problem in problems)
    solutions = [replace(Solution.at(point, [0.0], "diverging"), separation=ONE_CLASS) for point in points]
    return PathPoint(
        layout.uncentre_intercepts(stack_equations(solutions, layout.width)), solutions, strength, rows
    )


def _matrix(values: Any, settings: Settings) -> tuple[Matrix, Layout]:
    method = settings.solver.method
    # Centring moves the intercept, so it must be free. Gradient descent is left as the textbooks have it.
    may_centre = settings.has_free_intercept and method != "gd"
    if sparse.issparse(values):
        matrix = sparse_matrix(values, in_any_order=method == "auto")
        matrix, centre = centre_full_columns(matrix) if may_centre else (matrix, np.zeros(matrix.shape[1]))
        return matrix, Layout(centre, sparse_layout(matrix).scale)
    layout = array_layout(values)
    if not may_centre:
        layout = Layout(np.zeros(layout.width), np.maximum(layout.scale, np.abs(layout.centre)))
    centre = layout.centre[1:]
    if method in ("sag", "saga") or settings.solver.dual:
        return ArrayMatrix(np.ascontiguousarray(values), centre), layout
    may_compress = (
        method == "auto" and values.size > _FEWEST_COMPRESSED and len(centre) > _NARROWEST_COMPRESSED
    )
    if may_compress and (compressed := compress(values, centre)):
        return compressed, layout
    if not is_large(cells=values.size):
        return DenseMatrix(dense_copy(values, centre)), layout
    by_column = values.strides[0] == values.itemsize
    if by_column and settings.family.loss == BERNOULLI and len(centre) <= _WIDEST_BY_COLUMN:
        return assemble(layout, len(values), list(values.T), []), layout
    return ArrayMatrix.of(values, layout), layout
