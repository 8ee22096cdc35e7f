"""The penalty on standardised columns, and its strength by cross-validation.

The penalty is glmnet's. No column is changed for that: each one's penalty is scaled by its standard deviation
instead. TF-IDF columns share a scale already and are left on it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Bools, Floats
from oddsmith.engine.conditioning import centred_squares
from oddsmith.engine.problem import ElasticNet, Problem
from oddsmith.engine.rows import Block
from oddsmith.engine.solvers.curvature import moments
from oddsmith.engine.solvers.dispatch import Solver, solve, solve_path, stack_equations
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.model_matrix import ModelMatrix, model_matrix
from oddsmith.fitting.named_limits import penalty_factors
from oddsmith.measures.folds import Cases, stratified_folds
from oddsmith.model.fitted import PenaltyPath
from oddsmith.progress import announce
from oddsmith.threads import map_threaded

# Held-out loss cannot tell apart fits that are a few hundredths of a standard error apart.
_SEARCH = Solver(stopping=Stopping(distance=5e-2, max_iterations=1000, in_bulk=True))
_TEN_FOLDS_UP_TO = 20_000
_THREADED_CELLS = 200_000
_NO_SLOPES = 1e12  # A strength that leaves the intercepts alone.
_LEAST_L1_SHARE = 1e-3  # Below it, the lasso's first strength is too large to start from.
_LASSO_DECADES, _RIDGE_DECADES = 4, 9
_LASSO_STEPS, _RIDGE_STEPS = 12, 4  # In each decade.
_FIRST_RIDGE_GAIN = 0.02  # Of the null loss.
_WEAKEST_FIRST_RIDGE = 3.0  # Noise pulls little, but needs as strong a ridge.
_STRONGEST_FOR_TEXT = 30.0  # On the summed loss. It leaves rows of unit length little effect.
_NOTABLE_GAIN = 1e-5  # Of the held-out loss.


@dataclass(frozen=True)
class StandardisedPenalty:
    """`spread` is each column's standard deviation (divisor n), and 0 for the intercept; `total`, the rows' weight."""

    l1_share: float
    spread: Floats
    factors: Floats
    is_constant: Bools
    total: float

    @staticmethod
    def of(matrix: ModelMatrix) -> "StandardisedPenalty":
        assert matrix.job.recipe.penalty is not None
        sums, squares = matrix.rows.fold(_block_moments)
        total = float(sums[0])
        centred, is_constant = centred_squares(sums, squares, matrix.layout)
        is_word = np.zeros(len(sums), bool)
        for term in matrix.design.terms:
            is_word[matrix.design.spans[term.name]] = term.is_text
        spread = np.sqrt(np.where(is_constant | is_word, 1.0, centred / total))
        if not matrix.job.recipe.penalty.standardise:
            spread[:] = 1.0
        spread[0] = 0.0
        is_constant &= ~is_word
        # A constant column stays penalised, which holds its coefficient at zero.
        factors = np.where(is_constant, 1.0, penalty_factors(matrix.job.recipe, matrix.design))
        return StandardisedPenalty(matrix.job.recipe.penalty.l1_share, spread, factors, is_constant, total)

    def at(self, strength: float) -> ElasticNet:
        """`strength` is on the mean loss, and the result on the sum."""
        ridge, lasso = (1 - self.l1_share) * self.spread**2, self.l1_share * self.spread
        by_column = self.total * strength * self.factors
        return ElasticNet(by_column * ridge, by_column * lasso)

    def path(self, problems: list[Problem], strengths: Floats) -> Iterator[list[Solution]]:
        return solve_path(problems, map(self.at, strengths), _SEARCH)


def _block_moments(block: Block) -> Floats:
    return moments(block.matrix, block.row_weights())


@dataclass(frozen=True)
class StrengthChoice:
    """`starts`, where there are any, are near the optimum at this strength."""

    strength: float
    findings: list[Finding]
    starts: list[Solution] | None = None
    path: PenaltyPath | None = None


def choose_strength(matrix: ModelMatrix, penalty: StandardisedPenalty) -> StrengthChoice:
    if (asked := matrix.job.recipe.penalty) and asked.strength is not None:
        return StrengthChoice(float(asked.strength), [])
    if matrix.in_memory:
        return _cross_validate(matrix, penalty)
    # On the sample, and then scaled so that the ridge stands for the same prior.
    on_sample = model_matrix(replace(matrix.job, quick=True), matrix.design, matrix.sample)
    strength = _cross_validate(on_sample, StandardisedPenalty.of(on_sample)).strength
    finding = Finding("strength_from_sample", "info", values={"rows": len(matrix.sample)})
    return StrengthChoice(strength * on_sample.totals.individuals / matrix.totals.individuals, [finding])


def _cross_validate(matrix: ModelMatrix, penalty: StandardisedPenalty) -> StrengthChoice:
    """All folds go down the path together, and stop once the held-out loss has stopped falling."""
    # Resamples are many and text is wide, so both take fewer folds and a coarser grid.
    is_hurried = matrix.job.quick or matrix.design.has_text
    per_decade = (_LASSO_STEPS if penalty.l1_share else _RIDGE_STEPS) // (2 if is_hurried else 1)
    patience = per_decade // 2 if matrix.design.has_text else per_decade
    splits = _splits(matrix, 5 if is_hurried or len(matrix.sample) > _TEN_FOLDS_UP_TO else 10)
    strengths = _strength_grid(matrix, penalty, per_decade)
    folds = []
    for training, held_out in splits:
        on_training = replace(penalty, total=float(training.whole.row_weights().sum()))
        folds.append((on_training.path(training.problems(), strengths), held_out.problems()))

    def advance(fold: tuple[Iterator[list[Solution]], list[Problem]]) -> tuple[list[Solution], float]:
        path, held_out = fold
        solutions = next(path)
        pairs = zip(held_out, solutions, strict=True)
        losses = (problem.evaluate(solution.coefficients, False).loss for problem, solution in pairs)
        return solutions, sum(losses)

    losses: list[float] = []
    by_fold = []
    starts, last_gain = None, 0
    for step in range(len(strengths)):
        found = map_threaded(advance, folds, threaded=math.prod(matrix.rows.shape) > _THREADED_CELLS)
        loss, lowest = sum(loss for _, loss in found) / penalty.total, min(losses, default=math.inf)
        losses.append(loss)
        by_fold.append([fold_loss for _, fold_loss in found])
        if loss < lowest:
            starts = found[0][0]
        if loss < lowest * (1 - _NOTABLE_GAIN):
            last_gain = step
        if step - last_gain >= patience:
            break
        if not matrix.job.quick:
            announce("strength", step + 1, None, "strengths")

    asked = matrix.job.recipe.penalty
    variant = "one_se" if asked and asked.one_se else None
    finding = Finding("strength_chosen", "info", values={"folds": len(folds)}, variant=variant)
    chosen = int(np.argmin(losses))
    choice = StrengthChoice(_least_between(strengths, losses), [finding], starts)
    if variant:
        weights = [held_out.whole.row_weights().sum() for _, held_out in splits]
        chosen = within_one_error(np.array(by_fold), np.array(weights))
        choice = StrengthChoice(float(strengths[chosen]), [finding])
    if matrix.job.quick:
        return choice
    tried, layout = strengths[: len(losses)], matrix.layout
    whole = list(penalty.path(matrix.problems(), tried))
    coefficients = [layout.uncentre_intercepts(stack_equations(step, layout.width)) for step in whole]
    path = PenaltyPath(tried, np.array(coefficients), np.array(losses))
    return replace(choice, starts=whole[chosen], path=path)


def within_one_error(losses: Floats, weights: Floats) -> int:
    """glmnet's `lambda.1se`, as a place on the path, from (strengths, folds) summed losses and each fold's weight."""
    means = losses.sum(axis=1) / weights.sum()
    best = means.argmin()
    variance = np.average((losses[best] / weights - means[best]) ** 2, weights=weights) / (len(weights) - 1)
    return int(np.argmax(means <= means[best] + math.sqrt(variance)))


def _splits(matrix: ModelMatrix, count: int) -> list[tuple[ModelMatrix, ModelMatrix]]:
    """The training and the held-out rows of each fold."""
    cases = Cases.of_sample(matrix.sample)
    folds = stratified_folds(cases, count, matrix.job.recipe.seed, cases.by_case(matrix.sample.units))
    if folds.count < 2:
        raise OddsmithError("strength_needs_folds")
    counts = ((folds.training(fold), folds.held_out_counts(fold)) for fold in range(folds.count))
    return [(matrix.reweight(cases, kept), matrix.reweight(cases, held)) for kept, held in counts]


def _strength_grid(matrix: ModelMatrix, penalty: StandardisedPenalty, per_decade: int) -> Floats:
    """From a strength that leaves next to nothing of any slope, down to one that changes next to nothing."""
    # A factor divides a column's pull against a lasso, and its squared pull against a ridge.
    units = penalty.spread * (
        penalty.factors if penalty.l1_share >= _LEAST_L1_SHARE else np.sqrt(penalty.factors)
    )
    pulls, null_loss, is_penalised = [], 0.0, units > 0
    for problem in matrix.problems():
        null = solve(replace(problem, penalty=penalty.at(_NO_SLOPES)), _SEARCH).coefficients
        loss, gradient, _ = problem.evaluate(null, False)
        pulls.append(problem.by_equation(gradient)[:, is_penalised] / units[is_penalised] / penalty.total)
        null_loss += loss / penalty.total
    pull, decades = np.abs(pulls), float(_RIDGE_DECADES)
    if penalty.l1_share >= _LEAST_L1_SHARE:
        first = pull.max(initial=0.0) / penalty.l1_share * (1 + 1e-6)
        decades = _LASSO_DECADES - np.log10(penalty.l1_share)
    elif matrix.design.has_text:
        first = _STRONGEST_FOR_TEXT / penalty.total
    else:
        # A strong ridge gains about pull² / strength.
        first = max(float((pull**2).sum()) / (_FIRST_RIDGE_GAIN * null_loss), _WEAKEST_FIRST_RIDGE)
    return np.asarray(max(first, 1e-12) * 10.0 ** (-np.arange(decades * per_decade + 1) / per_decade))


def _least_between(strengths: Floats, losses: list[float]) -> float:
    """The vertex of the parabola through the lowest loss and its neighbours, on the scale of logarithms."""
    at = int(np.argmin(losses))
    if not 0 < at < len(losses) - 1:
        return float(strengths[at])
    before, lowest, after = losses[at - 1 : at + 2]
    steps = (before - after) / (2 * (before - 2 * lowest + after))
    return float(strengths[at] * (strengths[1] / strengths[0]) ** steps)
