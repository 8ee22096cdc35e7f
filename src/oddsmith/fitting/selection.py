"""Chooses whole terms, backward by AIC or by P, or by the lasso. An interaction always keeps its margins."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.engine.cholesky import solve
from oddsmith.engine.objective import Objective, Restriction, dense_if_narrow, restrict
from oddsmith.engine.optimum import inverse_information
from oddsmith.engine.problem import ElasticNet
from oddsmith.engine.solvers.maximum_likelihood import find_start
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import congruence
from oddsmith.findings import Finding
from oddsmith.fitting.estimate import SeparatedError, find_overdispersion, likelihood_estimate
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import TrainingRows, model_matrix
from oddsmith.fitting.penalised import penalised_estimate
from oddsmith.fitting.recording import record_fit
from oddsmith.inference.hypotheses import term_tests
from oddsmith.inference.margins import higher_order_terms
from oddsmith.inference.pooling import pool_records
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Penalty
from oddsmith.progress import announce

P_REMOVE = 0.05
_STOPPING = Stopping(step=1e-3)
# Under separation the deviance still has a limit. This ridge stops within a thousandth of it.
_STEADYING = 1e-6
# Near the bar of two a coefficient, Wald's statistic is never several times the likelihood ratio's.
_LEAST_RATIO_TO_WALD = 0.6


def select_terms(job: Job, offered: Design, samples: Iterable[TrainingRows]) -> Design:
    """The terms that at least half of the samples choose. A margin has every vote that its interaction has."""
    if not (job.recipe.select and offered.terms):
        return offered
    sets = [sample for sample in samples if isinstance(sample, Sample)]
    assert sets, "Selection is refused for rows that are not in memory."
    if job.recipe.select == "p":
        return _by_p(job, offered, sets)
    by_aic = _by_aic if job.outcome.family.supports("penalty") else _by_aic_with_refits
    choose = by_aic if job.recipe.select == "aic" else _by_lasso
    choices = [choose(job, offered, sample) for sample in sets]
    votes = Counter(term.name for terms in choices for term in terms)
    return offered.with_terms([term for term in offered.terms if 2 * votes[term.name] >= len(choices)])


def note_selection(fitted: FitResult, offered: Design) -> FitResult:
    design, method = fitted.record.design, fitted.record.recipe.select
    if not (method and offered.terms):
        return fitted
    dropped = [term.name for term in offered.terms if term.name not in design.spans]
    columns = [name for name in offered.variables if name not in design.variables]
    values = {"kept": len(design.terms), "offered": len(offered.terms), "dropped": dropped}
    if method == "p":
        values["p"] = fitted.record.recipe.p_remove or P_REMOVE
    finding = Finding("selected", "warning", columns, values, method if dropped else "all")
    return fitted.with_statistics(optimistic=True).with_findings([finding])


def _by_lasso(job: Job, design: Design, sample: Sample) -> list[Term]:
    """The terms with any coefficient left at the cross-validated strength."""
    penalty = Penalty("lasso", one_se=job.recipe.select == "lasso_1se")
    lasso = job.with_recipe(select=None, penalty=penalty, method="auto", covariance="auto")
    coefficients = penalised_estimate(model_matrix(replace(lasso, quick=True), design, sample)).centred
    left = [
        term
        for term in design.terms
        if coefficients[:, design.spans[term.name]].any() or job.recipe.keeps(term.columns)
    ]
    above = higher_order_terms(design.terms)
    return [term for term in design.terms if any(kin in left for kin in (term, *above[term.name]))]


def _removable(job: Job, terms: list[Term]) -> list[str]:
    if len(terms) == 1 and not job.outcome.family.supports("absolute_risk"):
        return []  # With no intercept to estimate, nothing would be left.
    above = higher_order_terms(terms)
    return [term.name for term in terms if not (above[term.name] or job.recipe.keeps(term.columns))]


def _by_p(job: Job, design: Design, sets: list[Sample]) -> Design:
    """Backward by Wald's test, which holds under every sampling design and pools over imputed sets."""
    if job.has_independent_rows:
        sets = [sample.with_sampling(clusters=None) for sample in sets]
    offered = len(design.terms)
    while removable := _removable(job, design.terms):
        announce("selection", offered - len(design.terms))
        p_values = _p_values(job, design, sets)
        # A term that has no test is aliased or not determined, and goes first.
        weakest = max(removable, key=lambda name: p_values.get(name, 1.0))
        if p_values.get(weakest, 1.0) <= (job.recipe.p_remove or P_REMOVE):
            break
        design = design.with_terms([term for term in design.terms if term.name != weakest])
    return design


def _p_values(job: Job, design: Design, sets: list[Sample]) -> dict[str, float]:
    """By term. A resample may be separated where the fit was not, and must still give a model."""
    # Tests need the covariance but no group's own effect, and a bootstrap's copies of a group have no names.
    tested = replace(job, quick=False, plan=replace(job.plan, group=None))
    if job.quick and job.recipe.method == "ml":
        tested = tested.with_recipe(method="auto")
    try:
        tests = term_tests(_pooled_fit(tested, design, sets), "wald")
    except SeparatedError as error:
        if not (job.quick and (causes := error.values.get("columns"))):
            raise
        # Wald's p tends to 1 for a term that separates. The others wait until it has gone.
        return {term.name: 0.0 for term in design.terms if set(term.columns).isdisjoint(causes)}
    return dict(tests.group_by("term").agg(pl.col("p_value").min()).drop_nulls().iter_rows())


def _pooled_fit(job: Job, design: Design, sets: list[Sample]) -> FitResult:
    matrices = (model_matrix(job, design, sample) for sample in sets)
    first, *others = (record_fit(matrix, likelihood_estimate(matrix)) for matrix in matrices)
    if not others:
        return first
    record = pool_records([fit.record for fit in (first, *others)], len(first.sample))
    return replace(first, record=record, optima=(), imputed=(first, *others))


def _by_aic_with_refits(job: Job, design: Design, sample: Sample) -> list[Term]:
    """For a family with parameters of its own, which the shortcuts of `_by_aic` do not allow for."""

    def aic(terms: list[Term]) -> float:
        figures = _pooled_fit(replace(job, quick=True), design.with_terms(terms), [sample]).record.statistics
        return 2 * (figures.parameters - figures.log_likelihood)

    terms, least = list(design.terms), aic(design.terms)
    while names := _removable(job, terms):
        announce("selection", len(design.terms) - len(terms))
        by_name = {name: aic([term for term in terms if term.name != name]) for name in names}
        if by_name[weakest := min(by_name, key=by_name.__getitem__)] >= least:
            break
        terms, least = [term for term in terms if term.name != weakest], by_name[weakest]
    return terms


def _by_aic(job: Job, design: Design, sample: Sample) -> list[Term]:
    """As R's `step`, which refits without every term in turn. Here Wald's statistic rules most of those out."""
    from scipy import sparse

    matrix = model_matrix(job, design, sample)
    problem, start, hessian = find_start(*matrix.problems())
    objective = replace(problem, penalty=ElasticNet.ridge_only(_STEADYING * problem.basis.scale**2))
    current = newton(objective, start, _STOPPING, hessian=hessian).require_convergence()
    # Overdispersed trials raise the price of a coefficient by the full model's dispersion, as in QAIC.
    dispersion = find_overdispersion(matrix, problem.in_layout(current.coefficients), problem.size)
    price = dispersion.ratio if dispersion and job.recipe.safeguards else 1.0
    # Each term's coefficients as rows over the current model's coordinates, which narrow as terms go.
    equations, basis, estimated = np.eye(problem.equations), problem.basis.sparse_matrix, problem.is_estimated
    rows = {
        name: dense_if_narrow(sparse.kron(equations, basis[np.array(span)[estimated[span]]], "csr"))
        for name, span in design.spans.items()
    }
    terms, plane = list(design.terms), _through_zero(objective, np.empty((0, problem.size)))
    while True:
        announce("selection", len(design.terms) - len(terms))
        free = {name: rows[name] @ plane.directions for name in _removable(job, terms)}
        if (best := _best_to_drop(plane, current, free, price)) is None:
            return terms
        name, narrower, current = best
        terms = [term for term in terms if term.name != name]
        plane = replace(
            plane, directions=plane.directions @ narrower.directions, free=plane.free[narrower.free]
        )


def _best_to_drop(
    objective: Objective, current: Solution, candidates: dict[str, Any], price: float
) -> tuple[str, Restriction, Solution] | None:
    covariance = inverse_information(current.hessian)
    shifts, hopes = {}, {}
    for name, rows in candidates.items():
        shifts[name] = solve(congruence(rows, covariance), rows @ current.coefficients) @ rows
        hopes[name] = (
            _LEAST_RATIO_TO_WALD * float(shifts[name] @ current.coefficients) - 2 * price * rows.shape[0]
        )
    best, change = None, 1e-9
    for name in sorted(hopes, key=hopes.__getitem__):
        if hopes[name] >= change:
            break
        narrower = _through_zero(objective, candidates[name])
        guess = current.coefficients - covariance @ shifts[name]
        hessian = narrower.project(current.hessian)
        solution = newton(narrower, guess[narrower.free], _STOPPING, hessian=hessian).require_convergence()
        if (aic_change := 2 * (solution.loss - current.loss - price * candidates[name].shape[0])) < change:
            best, change = (name, narrower, solution), aic_change
    return best


def _through_zero(objective: Objective, rows: Any) -> Restriction:
    return restrict(objective, rows, np.zeros(len(objective.scale)))
