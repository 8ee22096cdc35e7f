"""Ridge, lasso and elastic net for a posed design, with the strength given or cross-validated.

The penalty is glmnet's, on standardised columns. No column is changed for that: each one's penalty is scaled
by its standard deviation instead. TF-IDF columns share a scale already and are left on it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
import scipy.linalg

from oddsmith.arrays import Bools, Floats
from oddsmith.engine.conditioning import Basis
from oddsmith.engine.matrices.by_column import ColumnMatrix
from oddsmith.engine.matrices.sparse import sparse_matrix, to_csr
from oddsmith.engine.objective import Evaluation
from oddsmith.engine.problem import Limits, Penalised, Result, against_the_rest
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.solvers.curvature import moments
from oddsmith.engine.solvers.dispatch import WIDEST_LASSO_HESSIAN, Solver, solve, solve_path
from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.estimate import Estimation, covariance_kind
from oddsmith.fitting.job import ModelMatrix
from oddsmith.fitting.solver_findings import aliased_findings
from oddsmith.measures.folds import Cases, kept_together, stratified_folds
from oddsmith.model.fitted import PenaltyPath
from oddsmith.model.record import Uncertainty, uncentre
from oddsmith.progress import announce
from oddsmith.threads import each, single_threaded_blas

# Held-out loss cannot tell apart fits that are a few hundredths of a standard error apart.
_SEARCH = Solver(limits=Limits(5e-2, in_bulk=True))
_RESAMPLE = Solver(limits=Limits(1e-3, in_bulk=True))
_FINAL = Solver(limits=Limits(1e-6))
_TEN_FOLDS_UP_TO = 20_000
_STRONGEST_FOR_TEXT = 30.0  # On the summed loss. It leaves rows of unit length little effect.
_THREADED_CELLS = 200_000


@dataclass(frozen=True)
class _Family:
    """The same design and penalty on any rows, at any strength. `spread` is 0 for the intercept."""

    posed: ModelMatrix
    spread: Floats
    l1_share: float

    def models(self, rows: Rows) -> list[Rows]:
        """The rows of the one model, or of each class against the rest."""
        if self.posed.job.outcome.link != "ovr":
            return [rows]
        return [against_the_rest(rows, chosen) for chosen in range(self.posed.classes)]

    def problem(self, rows: Rows, total: float, strength: float) -> Penalised:
        """`total` is the rows' summed weight, which turns a penalty on the mean loss into one on the sum."""
        classes = 2 if self.posed.job.outcome.link == "ovr" else self.posed.classes
        ridge, lasso = (1 - self.l1_share) * self.spread**2, self.l1_share * self.spread
        return Penalised(rows, self.posed.layout, classes, total * strength * ridge, total * strength * lasso)

    def path(self, rows: Rows, total: float, strengths: Floats) -> Iterator[tuple[Result, ...]]:
        paths = (
            solve_path(map(partial(self.problem, own, total), strengths), _SEARCH)
            for own in self.models(rows)
        )
        return zip(*paths, strict=True)

    def loss(self, rows: Rows, results: tuple[Result, ...]) -> float:
        pairs = zip(self.models(rows), results, strict=True)
        return sum(self.problem(own, 0, 0).evaluate(result.coefficients, False).loss for own, result in pairs)

    def stacked(self, results: tuple[Result, ...]) -> Floats:
        return np.array([result.coefficients for result in results]).reshape(-1, self.posed.layout.width)


def penalised_estimate(posed: ModelMatrix) -> Estimation:
    penalty = posed.job.recipe.penalty
    assert penalty is not None
    with single_threaded_blas():
        total, spread, constant = _spreads(posed)
        family = _Family(_walkable(posed) if penalty.l1_share else posed, spread, penalty.l1_share)
        search = _cross_validated(family, total) if penalty.strength is None else None
        strength = float(search.strength if search else penalty.strength or 0.0)
        problems = [
            family.problem(rows, total, strength) for rows in family.models(family.posed.weighted_rows)
        ]
        solver, starts = _RESAMPLE if posed.job.quick else _FINAL, search.results if search else None
        results = tuple(
            solve(problem, solver, None if starts is None else starts[index])
            for index, problem in enumerate(problems)
        )
        uncertainty = _posterior(posed, problems, results)
    if not all(result.converged for result in results):
        raise ConvergenceError(
            f"The {penalty.kind} fit did not converge at strength {strength:g}. Look for wildly large values, or "
            "give a greater strength (--strength)."
        )
    centred = family.stacked(results)
    centred[:, constant] = 0.0
    basis = Basis(
        len(spread), np.flatnonzero(~constant), spread, aliased={int(j): [] for j in np.flatnonzero(constant)}
    )
    return Estimation(
        centred,
        sum(map(_unpenalised_loss, problems, results)),
        uncertainty,
        list(basis.aliased),
        aliased_findings(basis, posed.design) + _findings(posed, strength, search, centred, uncertainty),
        results[0].history,
        strength=strength,
        path=search.path if search else None,
    )


def _block_moments(block: Block) -> Floats:
    return moments(block.matrix, block.weigh(np.ones(len(block))))


def _spreads(posed: ModelMatrix) -> tuple[float, Floats, Bools]:
    """The total weight, each column's standard deviation (divisor n), and which columns are constant."""
    sums, squares = posed.rows.fold(_block_moments)
    total = float(sums[0])
    variances = (squares - sums**2 / total) / total
    constant = variances <= 1e-14 * squares / total + (1e-14 * posed.layout.centre) ** 2
    is_word = np.zeros(len(sums), bool)
    for term in posed.design.terms:
        is_word[posed.design.spans[term.name]] = term.is_text
    spread = np.sqrt(np.where(constant | is_word, 1.0, variances))
    spread[0], constant[0] = 0.0, False
    return total, spread, constant & ~is_word


def _walkable(posed: ModelMatrix) -> ModelMatrix:
    """Too wide for a Hessian, a lasso walks down columns, which category codes do not have."""
    rows = posed.rows
    size = posed.layout.width * (posed.classes if posed.job.outcome.link == "softmax" else 1)
    if (
        isinstance(rows, MemoryRows)
        and isinstance(rows.whole.matrix, ColumnMatrix)
        and size > WIDEST_LASSO_HESSIAN
    ):
        matrix = sparse_matrix(to_csr(rows.whole.matrix, posed.layout))
        return replace(posed, rows=MemoryRows(replace(rows.whole, matrix=matrix)))
    return posed


def _unpenalised_loss(problem: Penalised, result: Result) -> float:
    final = Evaluation(result.history[-1], np.zeros(problem.size), None)
    return problem.with_penalty(result.coefficients, final, -1.0).loss


def _posterior(
    posed: ModelMatrix, problems: list[Penalised], results: tuple[Result, ...]
) -> Uncertainty | None:
    """Only where the rows are independent and unweighted is the loss a likelihood, and the ridge a prior."""
    if posed.job.quick or covariance_kind(posed.job.recipe) != "model":
        return None
    parts = [
        own.posterior_covariance(result.coefficients) for own, result in zip(problems, results, strict=True)
    ]
    if any(part is None for part in parts):
        return None
    return Uncertainty("posterior", scipy.linalg.block_diag(*parts))


@dataclass(frozen=True)
class _Search:
    """`results` are near the optimum at the chosen `strength`."""

    strength: float
    results: tuple[Result, ...]
    folds: int
    path: PenaltyPath | None


def _is_hurried(posed: ModelMatrix) -> bool:
    """Resamples are many and text is wide, so both take fewer folds and a coarser grid."""
    return posed.job.quick or posed.design.has_text


def _strengths(family: _Family, total: float, per_decade: int) -> Floats:
    """From a strength that leaves next to nothing of any slope, down to one that changes next to nothing."""
    pulls, loss = [], 0.0
    for rows in family.models(family.posed.weighted_rows):
        problem = family.problem(rows, total, 0.0)
        null = solve(family.problem(rows, total, 1e12), _SEARCH).coefficients
        here = problem.evaluate(null, False)
        pulls.append(problem.by_class(here.gradient)[:, 1:] / family.spread[1:] / total)
        loss += here.loss / total
    pull = np.abs(pulls)
    if family.l1_share >= 1e-3:
        first, decades = pull.max(initial=0.0) / family.l1_share * (1 + 1e-6), 4 - np.log10(family.l1_share)
    else:
        # A strong ridge gains about pull² / strength. Noise pulls little, but needs as strong a ridge.
        first, decades = max(float((pull**2).sum()) / (0.02 * loss), 3.0), 9
        if family.posed.design.has_text:
            first = _STRONGEST_FOR_TEXT / total
    return np.asarray(max(first, 1e-12) * 10.0 ** (-np.arange(decades * per_decade + 1) / per_decade))


def _splits(posed: ModelMatrix) -> list[tuple[Rows, float, Rows]]:
    """For each fold, the training rows, their weight and the held-out rows: all the same rows, reweighted."""
    sample, rows, recipe = posed.sample, posed.rows, posed.job.recipe
    assert isinstance(rows, MemoryRows)
    cases = Cases.of(sample.outcome, sample.individuals, shares=sample.trials is not None)
    groups = kept_together(
        sample.clusters, [own for own in sample.columns.values() if isinstance(own, pl.Series)]
    )
    count = 5 if _is_hurried(posed) or len(sample) > _TEN_FOLDS_UP_TO else 10
    folds = stratified_folds(cases, count, recipe.seed, None if groups is None else cases.by_case(groups))
    if folds.count < 2:
        raise OddsmithError(
            "The strength cannot be cross-validated, because all rows are in one cluster or repeat one text. "
            "Give it with Penalty(strength=) (--strength)."
        )

    def reweighted(counts: Floats) -> tuple[Rows, float]:
        outcome, weights = cases.by_row(counts, len(sample))
        weights = weights if sample.sampling is None else weights * sample.sampling
        own = MemoryRows(replace(rows.whole, outcome=outcome, weights=weights))
        return replace(posed, rows=own).weighted_rows, float(weights.sum())

    return [(*reweighted(folds.training(k)), reweighted(folds.held_out(k))[0]) for k in range(folds.count)]


def _cross_validated(family: _Family, total: float) -> _Search:
    """All folds go down the path together, and stop once the held-out loss has stopped falling."""
    posed, splits = family.posed, _splits(family.posed)
    per_decade = (12 if family.l1_share else 4) // (2 if _is_hurried(posed) else 1)
    strengths = _strengths(family, total, per_decade)
    paths = [(family.path(rows, weight, strengths), held_out) for rows, weight, held_out in splits]

    def advance(fold: tuple[Iterator[tuple[Result, ...]], Rows]) -> tuple[tuple[Result, ...], float]:
        results = next(fold[0])
        return results, family.loss(fold[1], results)

    losses: list[float] = []
    best, last_gain = None, 0
    for step in range(len(strengths)):
        found = each(advance, paths, threaded=math.prod(posed.rows.shape) > _THREADED_CELLS)
        losses.append(sum(loss for _, loss in found) / total)
        if best is None or losses[-1] < (lowest := min(losses[:-1])):
            last_gain = step if best is None or losses[-1] < lowest * (1 - 1e-5) else last_gain
            best = _Search(float(strengths[step]), found[0][0], len(splits), None)
        if step - last_gain >= per_decade // (2 if posed.design.has_text else 1):
            break
        if not posed.job.quick:
            announce("strength", step + 1, None, "strengths")
    assert best is not None
    best = replace(best, strength=_least_between(strengths, losses))
    if posed.job.quick:
        return best
    tried = strengths[: len(losses)]
    whole = list(family.path(posed.weighted_rows, total, tried))
    coefficients = np.array([uncentre(family.stacked(results), posed.layout.centre) for results in whole])
    return replace(
        best, results=whole[np.argmin(losses)], path=PenaltyPath(tried, coefficients, np.array(losses))
    )


def _least_between(strengths: Floats, losses: list[float]) -> float:
    """The vertex of the parabola through the lowest loss and its neighbours, on the scale of logarithms."""
    at = int(np.argmin(losses))
    if not 0 < at < len(losses) - 1:
        return float(strengths[at])
    before, lowest, after = losses[at - 1 : at + 2]
    steps = (before - after) / (2 * (before - 2 * lowest + after))
    return float(strengths[at] * (strengths[1] / strengths[0]) ** steps)


def _findings(
    posed: ModelMatrix,
    strength: float,
    search: _Search | None,
    centred: Floats,
    uncertainty: Uncertainty | None,
) -> list[Finding]:
    assert posed.job.recipe.penalty is not None
    kind = posed.job.recipe.penalty.kind
    variant = "text" if posed.design.has_text else kind
    found = [Finding("penalised", "info", values={"strength": strength}, variant=variant)]
    if search is not None:
        found.append(Finding("strength_chosen", "info", values={"folds": search.folds}))
    if uncertainty is not None:
        found.append(Finding("posterior_intervals", "info"))
    if kind != "ridge":
        kept = np.asarray(centred[:, 1:].any(axis=0))
        values = {"kept": int(kept.sum()), "offered": len(kept)}
        found.append(Finding("lasso_selected", "info" if kept.any() else "warning", values=values))
    return found
