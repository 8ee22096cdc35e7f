"""From rows to the maximum of their likelihood in few full passes, with aliasing and separation settled."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.conditioning import find_basis, is_well_conditioned, weighted_gram
from oddsmith.engine.firth import (
    AMPLE_ROWS,
    SMALL_WORK,
    Firth,
    evaluation_work,
    has_stored_pairs,
    in_quickest_form,
    with_pseudo_counts,
)
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import Loss, OneEquationLoss
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.objective import Objective, Restriction
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.separation import Separation, find_separation, is_complete, moving_columns, pure_levels
from oddsmith.engine.solvers.discriminant import start_from_gram
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import Symmetric, in_parts

EXACT = Stopping(watch_divergence=True)
EXACT_FIRTH_STEP = 1e-9
# These two only find a start for the next search.
ON_A_SAMPLE = Stopping(step=0.05, max_iterations=15)
# Under separation each step takes 1 off the log of the curvature.
_UNTIL_FLAT = Stopping(max_iterations=25, every_hessian=True)
_ALONE_UNTIL_FLAT = Stopping(max_iterations=45, every_hessian=True)
_MOST_TRIED_ALONE = 5  # Those that ran furthest.
_MOST_NAMING_WORK = 1e8  # Of an evaluation. Each column that is tried takes a dozen.
_NEAR_FIRTH = Stopping(step=1e-3, final_hessian=False, max_iterations=15)
_NEAR_HELD_LEVERAGES = Stopping(step=0.3, final_hessian=False, max_iterations=15)
_CHEAP_FIRTH_ITERATIONS = 80  # The cheap Hessian converges within these, or hardly at all.
# Each of many rare columns can add a saddle to pass, and the next resort would write the rows out.
_SPARSE_FIRTH_ITERATIONS = 400
# In a wide model the cheap Hessian is too stiff, and scaling it saves a third of the steps.
_LEAST_RESCALED_WORK = 5e7
_PAIRED_FIRTH_ITERATIONS = 60  # With more, only rounding is keeping it from the optimum.
# Rows. A boundary needs some for each column, and the sum over their pairs takes time and memory in their square.
_LEAST_PAIRED, _PAIRED_PER_COLUMN, _MOST_PAIRED = 400, 15, 1500
# Of one evaluation: in a fit by itself, and in each later one of those that are pooled.
_MOST_SECOND_START_WORK, _MOST_REPEATED_START_WORK = 1e9, 1e7

_SAMPLE_SHARE = 12  # One row in so many, so that a whole fit on the sample costs less than a pass over all.
# Past so many times the least sample, a thinner one saves as many passes.
_AMPLE_MULTIPLE, _AMPLE_SHARE = 250, 18
_MOST_SAMPLED = 250_000  # A sample is held in memory, wherever the rows are.
_LEAST_SAMPLED, _SAMPLED_PER_COEFFICIENT = 3000, 30  # Fewer rows give too poor a start and Hessian.
_LEAST_SAVING = 4  # A sample must be this many times smaller than the rows to repay its fit.

_LEAST_SPARSE_WIDTH = 1000  # From here a few dense factorisations cost more than finding the pairs of values.
_BEFORE_COUNTING = 8  # Iterations, within which most searches that have an end reach it.
_NEARLY_SINGULAR = 1e-7  # A Cholesky pivot that leaves the inverse only half of its digits.
_FLAT = 1e-9  # Curvature, by log-odds squared, of a direction that no row in doubt feels.
_NOTABLE_MOVE = 0.01  # Of the longest move along it. A column that moves less is not named.


class Start(NamedTuple):
    """A problem in a sound basis, where to begin, and a guess at the Hessian there if one comes free."""

    problem: Problem
    point: Floats
    hessian: Symmetric | None = None


def find_start(problem: Problem) -> Start:
    samples = subsamples(problem)
    gram = None
    if not any(is_well_conditioned(sample.fold(weighted_gram)) for sample in samples):
        gram = problem.source.fold(weighted_gram)
        problem = replace(problem, conditioning=find_basis(problem.source, problem.layout, gram))
    if samples:
        return start_from_samples(problem, samples)
    return (
        Start(problem, problem.null_start())
        if gram is None
        else Start(problem, *start_from_gram(problem, gram))
    )


def start_from_samples(problem: Problem, samples: list[MemoryRows]) -> Start:
    point, hessian = replace(problem, source=samples[0]).null_start(), None
    for sample in samples:
        solution = newton(problem.with_stabiliser(sample, 1.0), point, ON_A_SAMPLE, hessian=hessian)
        point, hessian = solution.coefficients, solution.hessian
    return Start(problem, point, hessian)


def subsamples(problem: Problem) -> list[MemoryRows]:
    """Ever larger samples on which to approach the optimum; none where the data is small."""
    rows = problem.source
    least = max(
        _LEAST_SAMPLED, _SAMPLED_PER_COEFFICIENT * rows.shape[1] * problem.loss.with_reference().equations
    )
    samples: list[MemoryRows] = []
    while rows.shape[0] >= _LEAST_SAVING * least:
        share = _AMPLE_SHARE if rows.shape[0] > _AMPLE_MULTIPLE * least else _SAMPLE_SHARE
        sample = rows.sample(max(least, min(_MOST_SAMPLED, rows.shape[0] // share)))
        if sample.shape[0] == rows.shape[0]:  # They are all one group.
            break
        samples.insert(0, rows := sample)
    return samples


def maximise(
    start: Start, stopping: Stopping = EXACT, *, name_separation: bool = True
) -> tuple[Problem, Solution]:
    """Maximum likelihood, with the problem as it was solved. Unless it is to be named, divergence is separation."""
    problem = start.problem
    solution = _search(start, stopping)
    if isinstance(problem.loss, OneEquationLoss):
        return problem, _settle_by_curvature(problem, solution)
    is_unchecked = start.hessian is not None and not problem.basis.is_mended
    if is_unchecked and not is_well_conditioned(solution.hessian, _NEARLY_SINGULAR):
        # The sample looked sound, but rows outside it can still make two columns all but the same.
        basis = find_basis(problem.source, problem.layout)
        if basis.is_mended:
            problem = replace(problem, conditioning=basis)
            solution = newton(problem, problem.null_start(), stopping)
    if solution.converged:
        return problem, solution
    if separation := find_separation(problem) if name_separation else Separation():
        return problem, replace(solution, separation=separation)
    further = newton(problem, solution.coefficients)
    if not further.converged and (columns := _undetermined_columns(problem, np.asarray(further.hessian))):
        return problem, replace(further, separation=Separation(columns=columns, together=True, exact=False))
    return problem, further.require_convergence().after(solution)


def _search(start: Start, stopping: Stopping) -> Solution:
    """Hundreds of levels that lack a class would take dozens of steps to run off, and counts show them at once."""
    problem = start.problem
    is_wide = problem.width >= _LEAST_SPARSE_WIDTH and problem.layout.absorbed is None
    is_plain = problem.loss is BERNOULLI and problem.is_unpenalised
    if is_wide and is_plain and has_stored_pairs(quick := in_quickest_form(problem)):
        found = newton(quick, start.point, stopping)
        return replace(found, hessian=np.asarray(found.hessian))
    if problem.layout.absorbed is None or isinstance(problem.loss, OneEquationLoss):
        return newton(problem, start.point, stopping, hessian=start.hessian)
    brief = newton(
        problem, start.point, replace(stopping, max_iterations=_BEFORE_COUNTING), hessian=start.hessian
    )
    if brief.status != "stalled" or pure_levels(problem)[0]:
        return brief
    return newton(problem, brief.coefficients, stopping).after(brief)


def completing_column(problem: Problem, separation: Separation, diverged: Floats) -> int | None:
    """A number that, with the columns that separate some rows by themselves, leaves no row in doubt."""
    if evaluation_work(problem) > _MOST_NAMING_WORK or problem.layout.absorbed:
        return None
    kept, size = problem.basis.kept, problem.size
    causes = [0, *separation.columns, *(place for level in separation.levels for place in level.group)]
    is_cause = np.isin(kept, causes)
    by_reach = np.argsort(-np.abs(diverged * problem.scale))
    # A column that was replaced by its residual would bring others with it.
    is_candidate = (
        np.isin(kept, problem.layout.numeric) & ~np.isin(kept, list(problem.basis.replaced)) & ~is_cause
    )
    for place in by_reach[is_candidate[by_reach]][:_MOST_TRIED_ALONE]:
        free = is_cause | (np.arange(size) == place)
        plane = Restriction(problem, np.zeros(size), np.eye(size)[:, free], np.flatnonzero(free))
        found = newton(plane, np.zeros(len(plane.scale)), replace(_UNTIL_FLAT, watch_divergence=True))
        if is_complete(problem, plane.point(found.coefficients)):
            return int(kept[place])
    return None


def _settle_by_curvature(problem: Problem, solution: Solution) -> Solution:
    """With no score for each class there is no linear programme, but a search that runs off leaves the loss flat."""
    if solution.converged:
        return solution
    further = newton(problem, solution.coefficients, _UNTIL_FLAT)
    # An absorbed level that is flat by itself spares the eigenvectors, which cost the cube of the levels.
    parts = in_parts(further.hessian)
    if len(flat := parts.levels[parts.on_levels <= _FLAT]):
        columns = problem.basis.kept[flat].tolist()
        return replace(further, separation=Separation(columns=tuple(columns), complete=further.loss < _FLAT))
    curvatures, directions = np.linalg.eigh(
        np.asarray(further.hessian) / np.outer(problem.scale, problem.scale)
    )
    if curvatures[0] > _FLAT:
        return further.require_convergence().after(solution)
    moves = (problem.in_layout(direction / problem.scale) for direction in directions.T[curvatures <= _FLAT])
    columns = sorted(
        {column for move in moves for column in moving_columns(move, problem.layout, _NOTABLE_MOVE)}
    )
    separation = Separation(columns=tuple(columns), together=len(columns) > 1, complete=further.loss < _FLAT)
    if separation.together and (losses := _separating_alone(problem, further.coefficients)):
        separation = Separation(columns=tuple(sorted(losses)), complete=min(losses.values()) < _FLAT)
    return replace(further, separation=separation)


def _separating_alone(problem: Problem, diverged: Floats) -> dict[int, float]:
    """The loss left by each column that separates by itself. Once one leaves none, every direction is flat."""
    kept, size = problem.basis.kept, problem.size
    is_slope = np.append(kept > 0, np.zeros(size - len(kept), bool))
    by_reach = np.argsort(-np.abs(diverged * problem.scale))
    start, losses = problem.null_start(), {}
    for place in by_reach[is_slope[by_reach]][:_MOST_TRIED_ALONE]:
        free = ~is_slope | (np.arange(size) == place)
        alone = Restriction(problem, np.zeros(size), np.eye(size)[:, free], np.flatnonzero(free))
        found = newton(alone, start[free], _ALONE_UNTIL_FLAT)
        if np.linalg.eigvalsh(np.asarray(found.hessian) / np.outer(alone.scale, alone.scale))[0] <= _FLAT:
            losses[int(kept[place])] = found.loss
    return losses


def _undetermined_columns(problem: Problem, hessian: Floats) -> tuple[int, ...]:
    """Those of a direction that moves only rows whose probabilities have rounded to 0 or 1."""
    curvatures, directions = np.linalg.eigh(hessian / np.outer(problem.scale, problem.scale))
    if curvatures[0] > _FLAT:
        return ()
    return moving_columns(problem.in_layout(directions[:, 0] / problem.scale), problem.layout, _NOTABLE_MOVE)


def maximise_firth(start: Start, step: float = EXACT_FIRTH_STEP, earlier: Floats | None = None) -> Solution:
    """Firth's estimate, perhaps after an `earlier` one for like rows. The solution's Hessian is not the information."""
    problem, stopping = start.problem, Stopping(step, final_hessian=False)
    quick = in_quickest_form(problem)
    point = _near_firth(start, quick)
    if earlier is not None and len(earlier) == len(point):
        point = min(point, earlier, key=lambda guess: Firth(quick).evaluate(guess, False).loss)
    solutions = [firth_from(problem, point, stopping, quick)]
    # With wild values the penalty can make several peaks, or that start can lie where the information has
    # rounded to nothing. A second start is cheap on few rows, which is where that happens.
    most_work = _MOST_SECOND_START_WORK if earlier is None else _MOST_REPEATED_START_WORK
    is_cheap = problem.rows.shape[0] <= _LEAST_SAMPLED and evaluation_work(problem) <= most_work
    if not solutions[0].converged or (step <= EXACT_FIRTH_STEP and is_cheap):
        solutions.append(firth_from(problem, problem.null_start(), stopping, quick))
    return min(solutions, key=lambda solution: (not solution.converged, solution.loss)).require_convergence()


def firth_from(problem: Problem, point: Floats, stopping: Stopping, quick: Problem | None = None) -> Solution:
    """`quick` is the problem `in_quickest_form`."""
    quick = quick or problem
    iterations = _SPARSE_FIRTH_ITERATIONS if has_stored_pairs(quick) else _CHEAP_FIRTH_ITERATIONS
    first_try = replace(stopping, max_iterations=iterations)
    rescale = evaluation_work(problem) > _LEAST_RESCALED_WORK
    solution = newton(Firth(quick), point, first_try, exact_hessian=False, rescale=rescale)
    if solution.converged:
        return solution
    if problem.layout.absorbed:  # Whitening would fill in the zeros between its levels.
        return solve_firth(problem, solution.coefficients, stopping).after(solution)
    return _firth_in_whitened_columns(problem, solution, stopping)


def _firth_in_whitened_columns(problem: Problem, stalled: Solution, stopping: Stopping) -> Solution:
    """Among the few rows that are left in doubt, sound columns can be all but collinear.

    Rounding in the determinant then hides the optimum. Firth's estimate does not depend on the basis, so the search
    goes on in one where the information is the identity.
    """
    information = problem.evaluate(stalled.coefficients, True).hessian
    if information is None or (factor := cholesky(np.asarray(information))) is None:
        return stalled
    inverse = solve_triangular(factor.lower, np.eye(problem.width), lower=True, check_finite=False)
    rows = problem.rows.map_blocks(partial(_combine_columns, inverse))
    whitened = Problem(rows, Layout.of_scale(np.ones(problem.width)), problem.loss)
    found = solve_firth(whitened, stalled.coefficients @ factor.lower, stopping)
    shift = factor.log_determinant() / 2
    history = [*stalled.history, *(loss - shift for loss in found.history[1:])]
    return Solution(found.coefficients @ inverse, found.loss - shift, found.status, history, information)


def _combine_columns(combinations: Floats, block: Block) -> Block:
    return replace(block, matrix=DenseMatrix(block.matrix.matvec(combinations).T))


def _near_firth(start: Start, quick: Problem) -> Floats:
    """The optimum of a convex likelihood that is close by, and costs a fraction as much for each step."""
    problem = start.problem
    count, width = problem.rows.shape
    is_ridge_enough = count >= AMPLE_ROWS * width or evaluation_work(problem) < SMALL_WORK
    if is_ridge_enough or (factor := cholesky(quick.rows.fold(weighted_gram))) is None:
        ridged = problem.with_stabiliser(problem.source, 1.0)
        return newton(ridged, start.point, _NEAR_FIRTH, hessian=start.hessian).coefficients
    # A ridge would leave rare levels far from Firth's estimate, and the design's own leverages do not. The
    # curvature is greatest at zero, so no step from there overshoots.
    rows = quick.rows.map_blocks(partial(_with_design_leverages, factor.inverse()))
    held = Problem(rows, Layout.of_scale(problem.scale), problem.loss)
    return newton(held, np.zeros(width), _NEAR_HELD_LEVERAGES).coefficients


def _with_design_leverages(inverse_gram: Symmetric, block: Block) -> Block:
    return with_pseudo_counts(
        block, block.weigh(np.maximum(block.matrix.compact_quadratic(inverse_gram), 0.0))
    )


def solve_firth(
    problem: Problem, point: Floats, stopping: Stopping, plane: Restriction | None = None
) -> Solution:
    """Heavy tails can defeat the cheap Hessian, and then that with the pairs of rows is used."""

    def objective(paired: int) -> Objective:
        return replace(plane, inner=Firth(problem, paired)) if plane else Firth(problem, paired)

    first_try = replace(stopping, max_iterations=_CHEAP_FIRTH_ITERATIONS)
    solution = newton(objective(0), point, first_try, exact_hessian=False)
    if solution.converged:
        return solution
    second_try = replace(stopping, max_iterations=min(stopping.max_iterations, _PAIRED_FIRTH_ITERATIONS))
    paired = min(_MOST_PAIRED, max(_LEAST_PAIRED, _PAIRED_PER_COLUMN * problem.width))
    is_exact = problem.rows.shape[0] <= paired
    further = newton(objective(paired), solution.coefficients, second_try, exact_hessian=is_exact)
    return further.after(solution)


def intercept_only(
    rows: Rows, loss: Loss, coefficients: Floats | None = None, step: float = EXACT.step
) -> Solution:
    """The best intercept on top of the offset and of any `coefficients`' linear predictor."""
    offsets = rows.map_blocks(partial(_without_columns, coefficients))
    problem = Problem(offsets, Layout.of_scale(np.ones(1)), loss)
    start = problem.null_start() if coefficients is None else np.zeros(problem.size)
    return newton(problem, start, Stopping(step, final_hessian=False)).require_convergence()


def _without_columns(coefficients: Floats | None, block: Block) -> Block:
    offset = block.offset if coefficients is None else block.linear_predictor(coefficients)
    return replace(block, matrix=DenseMatrix(np.ones((len(block), 1))), offset=offset)
