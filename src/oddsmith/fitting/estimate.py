"""Maximum likelihood for a model matrix, or Firth's estimate where that does not exist."""

from dataclasses import dataclass, field, replace

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.engine.conditioning import find_basis
from oddsmith.engine.loss import OneEquationLoss
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.peaks import highest_peak
from oddsmith.engine.problem import Problem
from oddsmith.engine.separation import is_complete
from oddsmith.engine.solvers.maximum_likelihood import (
    EXACT,
    EXACT_FIRTH_STEP,
    Start,
    completing_column,
    intercept_only,
    maximise_firth,
)
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.engine.symmetric import block_diagonal
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.fitting.model_matrix import ModelMatrix
from oddsmith.fitting.no_intercept import check_terms
from oddsmith.fitting.solver_findings import (
    aliased_findings,
    as_within_sets,
    completion_finding,
    separation_finding,
)
from oddsmith.inference.between_within import require_spare_groups, with_between_within_df
from oddsmith.inference.cluster_sizes import FEW_CLUSTERS, uses_jackknife
from oddsmith.inference.covariance import dispersed_uncertainty, uncertainty_of
from oddsmith.inference.dispersion import Dispersion, overdispersion
from oddsmith.measures.calibrators import Calibrator, Linear
from oddsmith.messages import Message, Option
from oddsmith.model.fitted import PenaltyPath
from oddsmith.model.recipe import CovarianceKind
from oddsmith.model.record import Uncertainty

# Under this many, even the jackknife does not hold a test to its level.
_VERY_FEW_CLUSTERS = 10
_FIRTH_INTERVALS = {"model": "profile", "cluster": "dependent", "dispersion": "dependent"}
_RESAMPLE_FIRTH_STEP = 1e-6
# From the fit's own optimum. The last step is still taken and leaves far less, which no measure can tell from none.
_WARM = Stopping(1e-2, final_hessian=False, watch_divergence=True, max_iterations=30)
_WARM_FIRTH_STEP = 2e-2


class SeparatedError(OddsmithError):
    """Maximum likelihood has no finite answer, and Firth's method is not allowed or does not apply."""


class NothingToEstimateError(OddsmithError):
    """No column varies, or none does within a matched set."""


@dataclass(frozen=True)
class Estimation:
    """What a solver found.

    Attributes:
        centred: A row of coefficients for each equation, with intercepts at the layout's centre.
        loss: The negative log-likelihood of the rows as they were fitted, without any penalty.
    """

    centred: Floats
    loss: float
    history: list[float]
    aliased: list[int]
    findings: list[Finding] = field(default_factory=list)
    uncertainty: Uncertainty | None = None
    clusters: int | None = None
    dispersion: float | None = None
    optima: tuple[Optimum, ...] = ()
    firth_loss: float | None = None
    strength: float | None = None
    path: PenaltyPath | None = None
    on_bound: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class WarmStart:
    """For a fit's own rows under other weights, which may be known to be separated."""

    optimum: Optimum
    is_separated: bool


def likelihood_estimate(
    matrix: ModelMatrix, warm: WarmStart | None = None, start: Start | None = None
) -> Estimation:
    """A `start` that an earlier search has found, for a family of one model, spares the usual approach."""
    models = zip(matrix.problems(), matrix.family.model_classes, strict=True)
    parts = [_estimate_model(matrix, problem, classes, warm, start) for problem, classes in models]
    if not matrix.job.quick:
        parts = [_with_uncertainty(matrix, part) for part in parts]
    return parts[0] if len(parts) == 1 else _side_by_side(parts)


def _estimate_model(
    matrix: ModelMatrix, problem: Problem, classes: list[str], warm: WarmStart | None, start: Start | None
) -> Estimation:
    job = matrix.job
    if not (job.plan.has_intercept or job.quick):
        check_terms(matrix.design)
    if warm is None:
        start = start or matrix.family.start(problem)
        if job.left_out:
            basis = find_basis(start.problem.source, start.problem.layout, left_out=job.left_out)
            narrower = replace(start.problem, conditioning=basis)
            start = Start(narrower, narrower.null_start())
        if not start.problem.size:
            raise NothingToEstimateError(
                "nothing_to_estimate.matched" if job.recipe.matched else "nothing_to_estimate"
            )
    else:
        conditioned = replace(problem, conditioning=warm.optimum.problem.conditioning)
        start = Start(conditioned, warm.optimum.coefficients)
    if job.recipe.method == "firth" or (warm and warm.is_separated):
        return _firth_estimate(matrix, start, warm)

    problem, solution = matrix.family.maximise(start, _WARM if warm else EXACT, name_separation=not job.quick)
    if solution.separation is None:
        return _estimation(Optimum(problem, solution.coefficients, solution.hessian), solution)

    separation, complete = solution.separation, solution.separation.complete
    if separation.together and not isinstance(problem.loss, OneEquationLoss):
        complete = is_complete(problem, solution.coefficients)
    finding = separation_finding(separation, matrix.design, classes, complete)
    has_firth = matrix.family.supports("firth")
    if not matrix.family.supports("penalty"):
        if not job.quick:
            raise SeparatedError(
                "separated.plain", cause=finding.as_message("finding"), columns=finding.columns
            )
        # A resample is judged only by its scores, and a ridge worth one row gives it some.
        steadied = start.problem.with_stabiliser(start.problem.source, 1.0)
        problem, solution = matrix.family.maximise(Start(steadied, steadied.null_start()))
        optimum = Optimum(problem, solution.require_convergence().coefficients, solution.hessian)
        return replace(_estimation(optimum, solution), findings=[finding])
    if not has_firth or (job.recipe.method == "ml" and not job.quick):
        instead = Option("method", "firth") if has_firth else Option("penalty", "ridge")
        raise SeparatedError("separated", cause=finding.as_message("finding"), instead=instead)
    firth = _firth_estimate(matrix, start if warm else Start(problem, problem.null_start()), warm)
    findings = [finding]
    if not (job.quick or complete or separation.together) and is_complete(problem, solution.coefficients):
        column = completing_column(problem, separation, solution.coefficients)
        findings.append(completion_finding(finding, matrix.design, column))
    return replace(firth, findings=[*findings, *firth.findings])


def _firth_estimate(matrix: ModelMatrix, start: Start, warm: WarmStart | None) -> Estimation:
    if warm and warm.optimum.is_firth:
        # Firth's objective can have several optima, and the fit's own has seen the held-out rows.
        start = Start(start.problem, start.problem.null_start())
    cold_step = _RESAMPLE_FIRTH_STEP if matrix.job.quick else EXACT_FIRTH_STEP
    solution = maximise_firth(start, _WARM_FIRTH_STEP if warm else cold_step, matrix.job.earlier_estimate)
    if not (warm or matrix.job.quick) and matrix.job.earlier_estimate is None:
        solution = highest_peak(start.problem, solution)
    loss, _, information = start.problem.evaluate(solution.coefficients, True)
    assert information is not None
    optimum = Optimum(start.problem, solution.coefficients, information, is_firth=True)
    return replace(_estimation(optimum, solution), loss=loss, firth_loss=solution.loss)


def _estimation(optimum: Optimum, solution: Solution) -> Estimation:
    centred, aliased = optimum.problem.in_layout(optimum.coefficients), optimum.problem.basis.aliased
    return Estimation(centred, solution.loss, solution.history, list(aliased), optima=(optimum,))


def covariance_kind(matrix: ModelMatrix) -> CovarianceKind:
    """The safeguards may have found clusters that the recipe does not name."""
    is_stated = matrix.job.recipe.is_survey or matrix.family.supports("groups")
    return (
        matrix.job.recipe.covariance_kind
        if is_stated or matrix.sample.sampling.clusters is None
        else "cluster"
    )


def find_overdispersion(matrix: ModelMatrix, centred: Floats, parameters: int) -> Dispersion | None:
    """Where the errors would take trials for independent. A sandwich already goes by the rows' own spread."""
    sampling = matrix.sample.sampling
    if sampling.trials is None or sampling.has_binomial_trials or covariance_kind(matrix) != "model":
        return None
    return None if matrix.family.supports("groups") else overdispersion(matrix.rows, centred[0], parameters)


def with_dispersion(matrix: ModelMatrix, estimation: Estimation, dispersion: Dispersion) -> Estimation:
    recipe = matrix.job.recipe
    if recipe.safeguards and recipe.covariance == "model":
        asked, instead = Message("independence.covariance", kind="model"), Option("covariance", "auto")
        cause = Message("dependence.dispersion", ratio=dispersion.ratio)
        raise OddsmithError("needs_independent_rows", asked=asked, cause=cause, instead=instead)
    variant = "ignored" if not recipe.safeguards else "penalised" if recipe.penalty else "allowed"
    severity: Severity = "info" if recipe.safeguards else "warning"
    finding = Finding("overdispersed", severity, [recipe.target], {"ratio": dispersion.ratio}, variant)
    ratio = dispersion.ratio if recipe.safeguards else None
    return replace(estimation, dispersion=ratio, findings=[*estimation.findings, finding])


def _with_uncertainty(matrix: ModelMatrix, estimation: Estimation) -> Estimation:
    optimum, clusters = estimation.optima[0], None
    if dispersion := find_overdispersion(matrix, estimation.centred, optimum.problem.size):
        estimation = with_dispersion(matrix, estimation, dispersion)
    if dispersion and estimation.dispersion:
        uncertainty = dispersed_uncertainty(optimum, dispersion)
    else:
        uncertainty, clusters = uncertainty_of(optimum, covariance_kind(matrix), matrix.totals.observations)
    if column := matrix.job.recipe.random_intercept:
        require_spare_groups(optimum, matrix.design, column)
        uncertainty = with_between_within_df(uncertainty, optimum)
    findings = aliased_findings(optimum.problem.basis.aliased, matrix.design) + estimation.findings
    if matrix.job.recipe.matched:
        findings = list(map(as_within_sets, findings))
    if optimum.is_firth:
        variant = _FIRTH_INTERVALS.get(uncertainty.kind, "sandwich")
        is_profiled = variant == "profile"
        variant = "profile_no_intercept" if is_profiled and not matrix.layout.has_intercept else variant
        findings.append(Finding("firth", "info" if is_profiled else "warning", variant=variant))
    if uncertainty.kind == "survey":
        if uncertainty.df is not None and uncertainty.df[0] < _VERY_FEW_CLUSTERS:
            findings.append(Finding("few_design_df", "warning", values={"df": int(uncertainty.df[0])}))
    elif clusters and uses_jackknife(optimum, clusters):
        severity: Severity = "warning" if clusters < _VERY_FEW_CLUSTERS else "info"
        columns = list(filter(None, [matrix.job.recipe.cluster]))
        variant = (
            "very_few" if severity == "warning" else "jackknife" if clusters < FEW_CLUSTERS else "unequal"
        )
        findings.append(Finding("few_clusters", severity, columns, {"clusters": clusters}, variant))
    return replace(estimation, uncertainty=uncertainty, clusters=clusters, findings=findings)


def _side_by_side(parts: list[Estimation]) -> Estimation:
    """Separate models, of whose covariance only the blocks on the diagonal are known."""
    uncertainty = parts[0].uncertainty
    if uncertainty is not None:
        blocks = [part.uncertainty.covariance for part in parts if part.uncertainty]
        df = None if uncertainty.df is None else np.tile(uncertainty.df, len(parts))
        uncertainty = Uncertainty(uncertainty.kind, block_diagonal(blocks), df)
    centred = np.vstack([part.centred for part in parts])
    optima = tuple(part.optima[0] for part in parts)
    loss = sum(part.loss for part in parts)
    return replace(parts[0], centred=centred, loss=loss, uncertainty=uncertainty, optima=optima)


def rate_correction(matrix: ModelMatrix, estimation: Estimation, *, rough: bool = False) -> list[Calibrator]:
    """Class weights and Firth's penalty both move the mean prediction off the event rate. This moves it back."""
    class_weight = matrix.job.recipe.class_weight
    if not matrix.layout.has_intercept or (not class_weight and estimation.firth_loss is None):
        return []
    step = _WARM.step if rough else EXACT.step
    shift = intercept_only(matrix.rows, matrix.family.loss, estimation.centred[0], step).coefficients[0]
    return [Linear("class_weight" if class_weight else "firth", float(shift))]
