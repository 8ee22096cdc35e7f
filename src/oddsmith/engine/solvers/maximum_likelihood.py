"""From rows to the maximum of their likelihood in few full passes, with aliasing and separation settled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Bools, Floats
from oddsmith.engine.bernoulli import Binary
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.conditioning import Basis, find_basis, identity, is_well_conditioned, weighted_gram
from oddsmith.engine.firth import Firth
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.objective import Objective, Ridge
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.separation import Separation, find_separation
from oddsmith.engine.softmax import Multinomial
from oddsmith.engine.solvers.newton import Solution, Stopping, newton

_SAMPLE_SHARE = 12
_MOST_SAMPLED = 250_000
_LEAST_SAMPLED = 3000
_SAMPLED_PER_COEFFICIENT = 30
_WIDEST_EXACT_FIRTH = 150
_EXACT = 1e-9
_ROUGH = Stopping(tolerance=0.05, most_iterations=15)


@dataclass(frozen=True)
class Problem:
    """Rows in the layout's columns, and the basis in which they are solved."""

    source: Rows
    layout: Layout
    basis: Basis
    classes: int
    rows: Rows

    @staticmethod
    def of(source: Rows, layout: Layout, basis: Basis, classes: int = 2) -> "Problem":
        return Problem(source, layout, basis, classes, basis.applied(source))

    @property
    def estimated(self) -> Bools:
        return np.isin(np.arange(self.layout.width), self.basis.kept)

    def likelihood(self) -> Objective:
        return likelihood_of(self.rows, self.basis.scale, self.classes)

    def firth(self) -> Firth:
        return Firth(Binary(self.rows, self.basis.scale))


@dataclass(frozen=True)
class Maximum:
    """Where `separation` is set, the solution is only where the search stopped."""

    problem: Problem
    solution: Solution
    separation: Separation | None = None


def likelihood_of(rows: Rows, scale: Floats, classes: int) -> Objective:
    return Binary(rows, scale) if classes == 2 else Multinomial(rows, scale, classes)


def maximise(rows: Rows, layout: Layout, classes: int = 2, *, decide_separation: bool = True) -> Maximum:
    """Maximum likelihood. Without `decide_separation`, divergence alone counts as separation, unnamed."""
    problem, start, hessian = prepare(rows, layout, classes)
    solution = newton(problem.likelihood(), start, Stopping(watch_divergence=True), hessian=hessian)
    if hessian is not None and problem.basis.is_identity and _nearly_singular(solution.hessian):
        # The sample looked sound, but rows outside it can still make two columns all but the same.
        basis = find_basis(rows, layout)
        if not basis.is_identity:
            problem = Problem.of(rows, layout, basis, classes)
            solution = newton(
                problem.likelihood(), null_start(problem.rows, classes), Stopping(watch_divergence=True)
            )
    if solution.status == "converged":
        return Maximum(problem, solution)
    separation = (
        find_separation(rows, layout, classes, problem.estimated) if decide_separation else Separation()
    )
    if separation is not None:
        return Maximum(problem, solution, separation)
    further = newton(problem.likelihood(), solution.coefficients)
    if further.status != "converged" and (columns := _undetermined(problem, further.hessian)):
        return Maximum(problem, further, Separation(columns=columns, together=True, exact=False))
    return Maximum(
        problem, replace(further.require_convergence(), history=solution.history + further.history[1:])
    )


def _undetermined(problem: Problem, hessian: Floats) -> tuple[int, ...]:
    """The columns of a direction that moves only rows whose probabilities have rounded to 0 or 1."""
    scale = problem.likelihood().scale
    curvatures, directions = np.linalg.eigh(hessian / np.outer(scale, scale))
    if curvatures[0] > 1e-9:
        return ()
    by_class = (directions[:, 0] / scale).reshape(problem.classes - 1, -1) @ problem.basis.matrix.T
    reach = np.abs(by_class * problem.layout.scale).max(axis=0)[1:]
    return tuple(int(column) + 1 for column in np.flatnonzero(reach > 0.01 * reach.max()))


def maximise_firth(
    problem: Problem, start: Floats | None = None, hessian: Floats | None = None, tolerance: float = _EXACT
) -> Solution:
    """Firth's estimate. The solution's Hessian is not the information; evaluate the likelihood for that."""
    # A lightly ridged likelihood has its optimum close by, and costs a fraction as much for each step.
    steadied = _steadied(problem.rows, problem.basis.scale, 2, 1.0)
    start = null_start(problem.rows, 2) if start is None else start
    start = newton(
        steadied, start, Stopping(1e-3, final_hessian=False, most_iterations=15), hessian=hessian
    ).coefficients
    stopping = Stopping(tolerance, final_hessian=False)
    solutions = [solve_firth(problem, start, stopping)]
    # With wild values the penalty can make several peaks, or that start can lie where the information has
    # rounded to nothing. A second start is cheap on few rows, which is where that happens.
    if solutions[0].status != "converged" or (
        tolerance <= _EXACT and problem.rows.shape[0] <= _LEAST_SAMPLED
    ):
        solutions.append(solve_firth(problem, null_start(problem.rows, 2), stopping))
    return min(
        solutions, key=lambda solution: (solution.status != "converged", solution.loss)
    ).require_convergence()


def solve_firth(
    problem: Problem,
    start: Floats,
    stopping: Stopping,
    held: Callable[[Objective], Objective] = lambda own: own,
) -> Solution:
    """`held` may constrain the objective. Heavy tails can defeat the cheap Hessian, and then the exact one is used."""
    affordable = len(problem.basis.kept) <= _WIDEST_EXACT_FIRTH
    first_try = replace(stopping, most_iterations=30) if affordable else stopping
    solution = newton(held(problem.firth()), start, first_try, exact_hessian=False)
    if solution.status == "converged" or not affordable:
        return solution
    exact = newton(held(replace(problem.firth(), exact=True)), solution.coefficients, stopping)
    return replace(exact, history=solution.history + exact.history[1:])


def prepare(rows: Rows, layout: Layout, classes: int) -> tuple[Problem, Floats, Floats | None]:
    """The problem in a sound basis, a starting point, and a guess at the Hessian there if one comes free."""
    samples = subsamples(rows, classes)
    sound = any(is_well_conditioned(sample.fold(weighted_gram)) for sample in samples)
    gram = None if sound else rows.fold(weighted_gram)
    problem = Problem.of(rows, layout, identity(layout) if sound else find_basis(rows, layout, gram), classes)
    start, hessian = null_start(problem.basis.applied(samples[0]) if samples else problem.rows, classes), None
    for sample in samples:
        rows_stood_for = rows.shape[0] / sample.shape[0]
        objective = _steadied(problem.basis.applied(sample), problem.basis.scale, classes, rows_stood_for)
        solution = newton(objective, start, _ROUGH, hessian=hessian)
        start, hessian = solution.coefficients, solution.hessian
    if not samples and gram is not None and classes == 2 and problem.basis.is_identity:
        hessian = gram * expit(start[0]) * expit(-start[0])
    return problem, start, hessian


def subsamples(rows: Rows, classes: int) -> list[MemoryRows]:
    """Ever larger samples on which to approach the optimum; none where the data is small."""
    least = max(_LEAST_SAMPLED, _SAMPLED_PER_COEFFICIENT * rows.shape[1] * (classes - 1))
    samples: list[MemoryRows] = []
    while rows.shape[0] >= 4 * least:
        samples.insert(0, rows.sample(max(least, min(_MOST_SAMPLED, rows.shape[0] // _SAMPLE_SHARE))))
        rows = samples[0]
    return samples


def _steadied(rows: Rows, scale: Floats, classes: int, rows_stood_for: float) -> Ridge:
    """A sample may miss a level or be separated. A ridge worth a few of its rows keeps it solvable."""
    objective = likelihood_of(rows, scale, classes)
    precision = rows_stood_for * objective.scale**2
    precision[:: len(scale)] = 0.0
    return Ridge(objective, precision)


def _nearly_singular(hessian: Floats) -> bool:
    factor = cholesky(hessian)
    return factor is None or factor.smallest_pivot() < 1e-7


def null_start(rows: Rows, classes: int) -> Floats:
    """Intercepts at the classes' shares, less the mean offset, and all else zero."""
    totals, offset = rows.fold(partial(_block_totals, classes))
    start = np.zeros((classes - 1, rows.shape[1]))
    totals = np.maximum(totals, 1e-9 * totals.sum())
    start[:, 0] = np.log(totals[1:] / totals[0]) - offset / totals.sum()
    return start.ravel()


def class_totals(outcome: Floats, weights: Floats | None, classes: int) -> Floats:
    if classes > 2:
        return np.bincount(outcome.astype(np.intp), weights, classes).astype(np.float64)
    if weights is None:
        return np.array([len(outcome) - (events := outcome.sum()), events])
    return np.array([((1 - outcome) * weights).sum(), (outcome * weights).sum()])


def _block_totals(classes: int, block: Block) -> tuple[Floats, float]:
    offset = 0.0 if block.offset is None else float(block.weigh(block.offset).sum())
    return class_totals(block.outcome, block.weights, classes), offset


def intercept_only(rows: Rows, coefficients: Floats | None = None) -> Solution:
    """The best binary intercept on top of the offset and of any `coefficients`' linear predictor."""
    bare = rows.map_blocks(partial(_without_columns, coefficients))
    start = null_start(bare, 2) if coefficients is None else np.zeros(1)
    return newton(Binary(bare, np.ones(1)), start, Stopping(final_hessian=False)).require_convergence()


def _without_columns(coefficients: Floats | None, block: Block) -> Block:
    offset = block.offset if coefficients is None else block.linear_predictor(coefficients)
    return replace(block, matrix=DenseMatrix(np.ones((len(block), 1))), offset=offset)
