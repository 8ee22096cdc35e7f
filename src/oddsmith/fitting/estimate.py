"""Maximum likelihood for a posed design, or Firth's estimate where that does not exist."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats
from oddsmith.engine.problem import against_the_rest
from oddsmith.engine.rows import Rows
from oddsmith.engine.separation import Separation, is_complete
from oddsmith.engine.solvers.maximum_likelihood import Maximum, Problem, maximise, maximise_firth, prepare
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import ModelMatrix
from oddsmith.fitting.solver_findings import aliased_findings, separation_finding
from oddsmith.inference.covariance import uncertainty_of
from oddsmith.model.fitted import PenaltyPath, Solved
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import CovarianceKind, Uncertainty

FEW_CLUSTERS = 30


class SeparatedError(OddsmithError):
    """Maximum likelihood has no finite answer, and Firth's method is not allowed or does not apply."""


@dataclass(frozen=True)
class Estimation:
    """`centred` has a row of coefficients for each equation, with intercepts at the layout's centre.

    `loss` is the negative log-likelihood of the rows as they were fitted, without any penalty.
    """

    centred: Floats
    loss: float
    uncertainty: Uncertainty | None = None
    aliased: list[int] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    history: list[float] = field(default_factory=list)
    solved: tuple[Solved, ...] = ()
    firth_loss: float | None = None
    strength: float | None = None
    path: PenaltyPath | None = None


def covariance_kind(recipe: Recipe) -> CovarianceKind:
    if recipe.cluster:
        return "cluster"
    if recipe.weight_type == "sampling":
        return "sampling"
    if recipe.covariance != "auto":
        return recipe.covariance
    return "HC0" if recipe.class_weight else "model"


def likelihood_estimate(posed: ModelMatrix) -> Estimation:
    if posed.job.outcome.link != "ovr":
        return _one_likelihood(posed, posed.weighted_rows, posed.job.outcome.classes)
    classes = posed.job.outcome.classes
    parts = [
        _one_likelihood(posed, against_the_rest(posed.rows, index), [f"not {name}", name])
        for index, name in enumerate(classes)
    ]
    uncertainty = parts[0].uncertainty
    if uncertainty is not None:
        # Each class is its own model, so only the blocks on the diagonal are known.
        covariance = scipy.linalg.block_diag(
            *(part.uncertainty.covariance for part in parts if part.uncertainty)
        )
        df = None if uncertainty.df is None else np.tile(uncertainty.df, len(classes))
        uncertainty = Uncertainty(uncertainty.kind, covariance, df)
    return replace(
        parts[0],
        centred=np.vstack([part.centred for part in parts]),
        loss=sum(part.loss for part in parts),
        uncertainty=uncertainty,
        solved=tuple(solved for part in parts for solved in part.solved),
    )


def _one_likelihood(posed: ModelMatrix, rows: Rows, classes: list[str]) -> Estimation:
    job = posed.job
    if job.recipe.method == "firth":
        return _firth(posed, [], *prepare(rows, posed.layout, 2))
    maximum = maximise(rows, posed.layout, len(classes), decide_separation=not job.quick)
    if maximum.separation is None:
        solution = maximum.solution
        solved = Solved(maximum.problem, solution.coefficients, solution.hessian)
        return _finished(posed, solved, solution.loss, solution.history, [])
    finding = _separation(posed, maximum, classes)
    if job.outcome.link != "binary" or (job.recipe.method == "ml" and not job.quick):
        instead = (
            'penalty="ridge" (--penalty ridge)'
            if job.outcome.link != "binary"
            else 'method="firth" (--method firth)'
        )
        raise SeparatedError(f"{finding.statement('en')} Remove the cause, or pass {instead}.")
    return _firth(posed, [finding], maximum.problem)


def _separation(posed: ModelMatrix, maximum: Maximum, classes: list[str]) -> Finding:
    separation = maximum.separation or Separation()
    by_class = maximum.solution.coefficients.reshape(len(classes) - 1, -1)
    complete = is_complete(maximum.problem.rows, by_class) if separation.together else separation.complete
    return separation_finding(separation, posed.design, classes, complete)


def _firth(
    posed: ModelMatrix,
    findings: list[Finding],
    problem: Problem,
    start: Floats | None = None,
    hessian: Floats | None = None,
) -> Estimation:
    solution = maximise_firth(problem, start, hessian, 1e-6 if posed.job.quick else 1e-9)
    loss, _, information = problem.likelihood().evaluate(solution.coefficients, True)
    assert information is not None
    variant = "profile" if covariance_kind(posed.job.recipe) == "model" else "sandwich"
    findings = [*findings, Finding("firth", "info" if variant == "profile" else "warning", variant=variant)]
    estimate = _finished(
        posed, Solved(problem, solution.coefficients, information), loss, solution.history, findings
    )
    return replace(estimate, firth_loss=solution.loss)


def _finished(
    posed: ModelMatrix, solved: Solved, loss: float, history: list[float], findings: list[Finding]
) -> Estimation:
    basis, recipe = solved.problem.basis, posed.job.recipe
    centred = solved.coefficients.reshape(solved.problem.classes - 1, -1)
    if not basis.is_identity:
        centred = centred @ basis.matrix.T
    uncertainty = None
    if not posed.job.quick:
        uncertainty = uncertainty_of(solved, covariance_kind(recipe), posed.totals.observations)
        findings = aliased_findings(basis, posed.design) + findings
        if (
            recipe.cluster
            and uncertainty.df is not None
            and (clusters := int(uncertainty.df[0]) + 1) < FEW_CLUSTERS
        ):
            findings.append(Finding("few_clusters", "warning", [recipe.cluster], {"clusters": clusters}))
    return Estimation(centred, loss, uncertainty, list(basis.aliased), findings, history, (solved,))
