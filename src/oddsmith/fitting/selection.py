"""Chooses whole terms, backward by AIC or by the lasso. An interaction always keeps its margins."""

from dataclasses import replace

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.engine.objective import Objective, Restriction, Ridge, restrict
from oddsmith.engine.solvers.maximum_likelihood import prepare
from oddsmith.engine.solvers.newton import Solution, Stopping, newton
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job, ModelMatrix, model_matrix
from oddsmith.fitting.recording import fit_design
from oddsmith.inference.covariance import inverse_information
from oddsmith.inference.margins import higher_order_terms
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Penalty, Recipe
from oddsmith.progress import announce

_STOPPING = Stopping(tolerance=1e-3)
# Under separation the deviance still has a limit. This ridge stops within a thousandth of it.
_STEADYING = 1e-6
# Near the bar of two a coefficient, Wald's statistic is never several times the likelihood ratio's.
_LEAST_RATIO_TO_WALD = 0.6


def fit_selected(job: Job, design: Design, sample: Sample) -> FitResult:
    require_selectable(job.recipe)
    return marked_as_selected(
        fit_design(job, design.with_terms(chosen_terms(job, design, sample)), sample), design
    )


def require_selectable(recipe: Recipe) -> None:
    obstacles = {
        "sampling weights": recipe.weight_type == "sampling",
        "clusters": recipe.cluster,
        "class weights": recipe.class_weight,
        "one-vs-rest": recipe.multiclass == "ovr",
    }
    for obstacle, applies in obstacles.items():
        if applies and recipe.select == "aic":
            raise OddsmithError(
                f"AIC needs the true likelihood of independent rows, and with {obstacle} there is none. "
                'Pass select="lasso" (--select lasso), which goes by cross-validation.'
            )


def marked_as_selected(fitted: FitResult, whole: Design) -> FitResult:
    record = fitted.record
    dropped = [term.name for term in whole.terms if term.name not in record.design.spans]
    columns = [name for name in whole.variables if name not in record.design.variables]
    values = {"kept": len(record.design.terms), "offered": len(whole.terms), "dropped": dropped}
    finding = Finding("selected", "warning", columns, values, record.recipe.select if dropped else "all")
    statistics = msgspec.structs.replace(record.statistics, optimistic=True)
    return fitted.with_record(statistics=statistics, findings=[finding, *record.findings])


def chosen_terms(job: Job, design: Design, sample: Sample) -> list[Term]:
    if not design.terms:
        return []
    return (
        _by_aic(model_matrix(job, design, sample))
        if job.recipe.select == "aic"
        else _by_lasso(job, design, sample)
    )


def _by_lasso(job: Job, design: Design, sample: Sample) -> list[Term]:
    """The terms with any coefficient left at the cross-validated strength."""
    recipe = msgspec.structs.replace(
        job.recipe, select=None, penalty=Penalty("lasso"), method="auto", covariance="auto"
    )
    coefficients = fit_design(replace(job, recipe=recipe, quick=True), design, sample).record.coefficients
    above = higher_order_terms(design.terms)
    return [
        term
        for term in design.terms
        if any(coefficients[:, design.spans[own.name]].any() for own in (term, *above[term.name]))
    ]


def _by_aic(posed: ModelMatrix) -> list[Term]:
    """As R's `step`, which refits without every term in turn. Here Wald's statistic rules most of those out."""
    problem, start, hessian = prepare(posed.rows, posed.layout, posed.classes)
    likelihood, design = problem.likelihood(), posed.design
    objective = Ridge(likelihood, _STEADYING * likelihood.scale**2)
    current = newton(objective, start, _STOPPING, hessian=hessian).require_convergence()
    # Each term's coefficients as rows over the current model's coordinates, which narrow as terms go.
    equations, estimated = np.eye(posed.classes - 1), problem.estimated
    rows = {
        name: np.kron(equations, problem.basis.matrix[span][estimated[span]])
        for name, span in design.spans.items()
    }
    terms, plane = list(design.terms), Restriction(objective, 0 * start, np.eye(len(start)), objective.scale)
    while True:
        announce("selection", len(design.terms) - len(terms))
        above = higher_order_terms(terms)
        free = {term.name: rows[term.name] @ plane.directions for term in terms if not above[term.name]}
        if (best := _best_to_drop(plane, current, free)) is None:
            return terms
        name, narrower, current = best
        terms = [term for term in terms if term.name != name]
        plane = replace(plane, directions=plane.directions @ narrower.directions, scale=narrower.scale)


def _best_to_drop(
    objective: Objective, current: Solution, candidates: dict[str, Floats]
) -> tuple[str, Restriction, Solution] | None:
    covariance = inverse_information(current.hessian)
    shifts = {
        name: np.linalg.solve(rows @ covariance @ rows.T, rows @ current.coefficients) @ rows
        for name, rows in candidates.items()
    }
    hopes = {
        name: _LEAST_RATIO_TO_WALD * float(shift @ current.coefficients) - 2 * len(candidates[name])
        for name, shift in shifts.items()
    }
    best, change = None, 1e-9
    for name in sorted(hopes, key=hopes.__getitem__):
        if hopes[name] >= change:
            break
        narrower = _through_zero(objective, candidates[name])
        guess = current.coefficients - covariance @ shifts[name]
        start = np.linalg.lstsq(narrower.directions * objective.scale[:, None], guess * objective.scale)[0]
        solution = newton(
            narrower, start, _STOPPING, hessian=narrower.project(current.hessian)
        ).require_convergence()
        if (own := 2 * (solution.loss - current.loss - len(candidates[name]))) < change:
            best, change = (name, narrower, solution), own
    return best


def _through_zero(objective: Objective, rows: Floats) -> Restriction:
    origin = np.zeros(len(objective.scale))
    return (
        restrict(objective, rows, origin)
        if len(rows)
        else Restriction(objective, origin, np.eye(len(origin)), objective.scale)
    )
