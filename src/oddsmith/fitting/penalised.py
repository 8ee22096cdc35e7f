"""Ridge, lasso and elastic net for a model matrix."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.sparse import sparse_matrix, to_csr
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.dispatch import WIDEST_LASSO_HESSIAN, Solver, solve, stack_equations
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.estimate import Estimation
from oddsmith.fitting.model_matrix import ModelMatrix
from oddsmith.fitting.named_limits import bound_findings
from oddsmith.fitting.solver_findings import aliased_findings
from oddsmith.fitting.strength import StandardisedPenalty, StrengthChoice, choose_strength
from oddsmith.model.record import Uncertainty
from oddsmith.threads import single_threaded_blas

_RESAMPLE = Solver(stopping=Stopping(distance=1e-3, max_iterations=1000, in_bulk=True))
_FINAL = Solver(stopping=Stopping(distance=1e-6, max_iterations=1000))


def penalised_estimate(matrix: ModelMatrix) -> Estimation:
    with single_threaded_blas():  # Refits come here too, from outside `fit_training`.
        penalty = StandardisedPenalty.of(matrix)
        if penalty.l1_share or matrix.job.recipe.bounds:
            matrix = with_columns_to_walk(matrix)
        choice = choose_strength(matrix, penalty)
        problems = [replace(problem, penalty=penalty.at(choice.strength)) for problem in matrix.problems()]
        solver = _RESAMPLE if matrix.job.quick else _FINAL
        starts = zip_longest(problems, choice.starts or ())
        solutions = [solve(problem, solver, start) for problem, start in starts]
        _refuse_separation(matrix, solutions)
        bounds, point = problems[0].bounds, solutions[0].coefficients
        held = np.flatnonzero(bounds.holds(point) & ~penalty.is_constant).tolist() if bounds else []
        uncertainty = None if held else _posterior(matrix, problems, solutions)
    if not all(solution.converged for solution in solutions):
        raise ConvergenceError("penalised_not_converged", strength=choice.strength)
    centred = stack_equations(solutions, matrix.layout.width)
    centred[:, penalty.is_constant] = 0.0
    constant = np.flatnonzero(penalty.is_constant).tolist()
    findings = aliased_findings({position: [] for position in constant}, matrix.design)
    findings += _penalty_findings(matrix, choice, centred, uncertainty)
    findings += bound_findings(matrix.design, centred, held)
    loss = sum(map(_unpenalised_loss, problems, solutions))
    estimation = Estimation(centred, loss, solutions[0].history, constant, findings, uncertainty)
    return replace(estimation, strength=choice.strength, path=choice.path, on_bound=held)


def _refuse_separation(matrix: ModelMatrix, solutions: list[Solution]) -> None:
    for solution in solutions:
        if solution.separation is not None:
            terms = (matrix.design.term_at(place).name for place in solution.separation.columns)
            raise OddsmithError("unpenalised_separate", terms=list(dict.fromkeys(terms)))


def with_columns_to_walk(matrix: ModelMatrix) -> ModelMatrix:
    """Too wide for a Hessian, a lasso or a search within bounds walks down columns, which category codes lack."""
    size = matrix.layout.width * matrix.family.loss.for_penalty().equations
    if size <= WIDEST_LASSO_HESSIAN or not (
        matrix.in_memory and isinstance(matrix.whole.matrix, ColumnMatrix)
    ):
        return matrix
    by_column = sparse_matrix(to_csr(matrix.whole.matrix, matrix.layout))
    return matrix.with_block(replace(matrix.whole, matrix=by_column))


def _unpenalised_loss(problem: Problem, solution: Solution) -> float:
    penalised = Evaluation(solution.loss, np.zeros(problem.size), None)
    return problem.remove_penalty(solution.coefficients, penalised).loss


def _posterior(matrix: ModelMatrix, problems: list[Problem], solutions: list[Solution]) -> Uncertainty | None:
    """Only where no sandwich is called for is the ridge a prior."""
    if matrix.job.quick or matrix.job.recipe.covariance_kind != "model":
        return None
    pairs = zip(problems, solutions, strict=True)
    blocks = [problem.posterior_covariance(solution.coefficients) for problem, solution in pairs]
    if any(block is None for block in blocks):
        return None
    return Uncertainty("posterior", scipy.linalg.block_diag(*blocks))


def _penalty_findings(
    matrix: ModelMatrix, choice: StrengthChoice, centred: Floats, uncertainty: Uncertainty | None
) -> list[Finding]:
    assert matrix.job.recipe.penalty is not None
    kind = matrix.job.recipe.penalty.kind
    variant = "text" if matrix.design.has_text else kind
    found = [Finding("penalised", "info", values={"strength": choice.strength}, variant=variant)]
    found += choice.findings
    if uncertainty is not None:
        found.append(Finding("posterior_intervals", "info"))
    if kind != "ridge":
        kept = np.asarray(centred[:, 1:].any(axis=0))
        values = {"kept": int(kept.sum()), "offered": len(kept)}
        found.append(Finding("lasso_selected", "info" if kept.any() else "warning", values=values))
    return found
