"""Maximum likelihood within bounds.

A search within them finds which coefficients end on a bound. Those go into the offset, and the others are
estimated as in any fit, so they get the usual errors, aliasing and separation.
"""

from dataclasses import replace

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.engine.bounds import hold_coefficients
from oddsmith.engine.conditioning import Basis, is_well_conditioned
from oddsmith.engine.problem import Problem
from oddsmith.engine.solvers.dispatch import Solver, solve
from oddsmith.engine.solvers.maximum_likelihood import Start
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.fitting.estimate import Estimation, SeparatedError, likelihood_estimate
from oddsmith.fitting.model_matrix import ModelMatrix
from oddsmith.fitting.named_limits import bound_findings
from oddsmith.fitting.penalised import with_columns_to_walk
from oddsmith.fitting.solver_findings import aliased_findings
from oddsmith.messages import Option

_SEARCH = Solver(stopping=Stopping(distance=1e-5, max_iterations=1000, in_bulk=True))
_STABILISER_WORTH = 1e-7  # Of a row. It gives the search an optimum even where the classes are separated.


def bounded_estimate(matrix: ModelMatrix) -> Estimation:
    (problem,) = with_columns_to_walk(matrix).problems()
    bounds, search = problem.box, _search(problem)
    point = search.coefficients
    is_held = bounds.holds(point)
    while True:
        estimation = _estimate_others(matrix, is_held, point, search)
        point = np.where(is_held, point, estimation.centred[0])
        # An aliased column, which the search shared out, can push the one that it repeats over a bound.
        is_over = (point < bounds.low) | (point > bounds.high)
        if not is_over.any():
            break
        point, is_held = bounds.clip(point), is_held | is_over
    if not matrix.job.quick:
        search.require_convergence()
    held, dropped = np.flatnonzero(is_held).tolist(), estimation.optima[0].problem.basis.aliased
    aliased = {place: sources for place, sources in dropped.items() if not is_held[place]}
    findings = aliased_findings(aliased, matrix.design) + bound_findings(matrix.design, point[None], held)
    findings += [finding for finding in estimation.findings if finding.code != "aliased"]
    return replace(estimation, centred=point[None], aliased=list(aliased), on_bound=held, findings=findings)


def _search(problem: Problem) -> Solution:
    # The penalised solvers keep column 0 even where there is no intercept.
    layout = replace(problem.layout, has_intercept=True)
    problem = replace(problem, layout=layout, intercept=problem.layout.has_intercept)
    return solve(problem.with_stabiliser(problem.source, _STABILISER_WORTH), _SEARCH)


def _estimate_others(matrix: ModelMatrix, is_held: Bools, point: Floats, search: Solution) -> Estimation:
    job = matrix.job.with_recipe(method="ml", bounds={})
    matrix = replace(matrix, job=job, rows=hold_coefficients(matrix.rows, is_held, point))
    try:
        return likelihood_estimate(matrix, start=_start(matrix, is_held, point, search))
    except SeparatedError as error:
        instead = Option("penalty", "ridge")  # Firth's method takes no bounds.
        raise SeparatedError("separated", cause=error.values["cause"], instead=instead) from None


def _start(matrix: ModelMatrix, is_held: Bools, point: Floats, search: Solution) -> Start | None:
    """Where the search ended, unless a free column may be aliased. Bounds that hold nothing leave the usual fit."""
    hessian = search.anchor.evaluation.hessian if search.converged and search.anchor else None
    if hessian is None or not (is_held.any() and matrix.layout.has_intercept):
        return None
    free = np.flatnonzero(~is_held)
    if not is_well_conditioned(hessian := np.asarray(hessian)[np.ix_(free, free)]):
        return None
    basis = Basis(matrix.layout.width, free, matrix.layout.scale[free])
    return Start(replace(matrix.problems()[0], conditioning=basis), point[free], hessian)
