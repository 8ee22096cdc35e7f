"""Two classes, with a normal random intercept for each group. The equation is that of a group at the centre."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats
from oddsmith.engine.bernoulli import BERNOULLI, weighted_bernoulli
from oddsmith.engine.cholesky import cholesky
from oddsmith.engine.grouped_rows import GroupedRows, Runs
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import is_settled
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.quadrature import RandomInterceptLoss
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.solvers.maximum_likelihood import EXACT, Start, find_start, maximise
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.solution import Solution
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.errors import OddsmithError
from oddsmith.families.binomial import Binomial
from oddsmith.families.family import ON_ARRAYS, Arithmetic

# More nodes must move no estimate by more than this many standard errors.
_SETTLED = 1e-4
# With fewer nodes, a search may run off only because its rule is too coarse.
_TRUSTED_NODES = 33
# This only finds where to judge a rule.
_ROUGH = Stopping(step=0.02, max_iterations=12, every_hessian=True)
_FINAL = Stopping(step=1e-6, max_iterations=50)
# With a wider spread nearly every group has one outcome, and the likelihood may rise for ever.
MOST_SD = 15.0
_NO_SD = 1e-5
# Averaging over the groups flattens log-odds by about sqrt(1 + this * variance) (Zeger, Liang and Albert, 1988).
_FLATTENING = 0.346
# The trapezoid rule over z is good to ten digits with these steps, in z and in log-odds, out to this many z.
_Z_STEP, _LOG_ODDS_STEP, _Z_REACH = 0.6, 0.75, 6.5
# Further out the average only runs parallel to the log-odds.
_FARTHEST = 300.0


class Multilevel(Binomial):
    name = "multilevel"
    capabilities = frozenset({"likelihood", "offset", "absolute_risk", "calibration", "groups", "weights"})
    loss = RandomInterceptLoss()

    @property
    def is_valid(self) -> bool:
        return super().is_valid and 0 <= self.nuisance[0] <= MOST_SD

    def model_rows(self, rows: Rows) -> list[Rows]:
        assert isinstance(rows, MemoryRows)
        return [GroupedRows.of(rows.whole, rows.whole.sampling.clusters)]

    def start(self, problem: Problem) -> Start:
        """That of the model with no groups, which has the same aliased columns and separation."""
        assert isinstance(problem.source, GroupedRows)
        return find_start(replace(problem, source=MemoryRows(problem.source.whole), loss=BERNOULLI))

    def maximise(
        self, start: Start, stopping: Stopping = EXACT, *, name_separation: bool = True
    ) -> tuple[Problem, Solution]:
        plain, flat = maximise(start, stopping, name_separation=name_separation)
        if flat.separation:
            return plain, flat
        assert isinstance(plain.source, MemoryRows)
        problem = replace(plain, source=GroupedRows(plain.source.whole), loss=self.loss)
        excess, squares = problem.rows.fold(partial(_excess_spread, flat.coefficients))
        variance = max(excess / squares, 0.0)
        stretch = math.sqrt(1 + _FLATTENING * variance)
        point = self.loss.restart(np.append(flat.coefficients, math.sqrt(variance)) * stretch)
        problem, solution = _with_enough_nodes(problem, point)
        if abs(solution.coefficients[-1]) < _NO_SD or (excess <= 0 and flat.loss <= solution.loss):
            point = np.append(flat.coefficients, 0.0)
            return problem, replace(flat, coefficients=point, hessian=problem.hessian(point))
        signs = np.append(np.ones(plain.size), np.sign(solution.coefficients[-1]))
        hessian = solution.hessian * np.outer(signs, signs)
        return problem, replace(solution, coefficients=solution.coefficients * signs, hessian=hessian)

    def loss_without_terms(self, rows: Rows, class_totals: Floats, *, has_offset: bool) -> float:
        """With the random intercept, so that a test against it is of the terms alone."""
        assert isinstance(rows, MemoryRows)
        block, groups = rows.whole, rows.whole.sampling.clusters
        if not has_offset:  # A group's rows are then alike, and one row of trials stands for them.
            trials, events = (
                np.asarray(np.bincount(groups, block.weigh(values)), float)
                for values in (np.ones(len(block)), block.outcome)
            )
            groups = np.flatnonzero(trials)
            block = Block(block.matrix, events[groups] / trials[groups], trials[groups])
        ones = GroupedRows.of(replace(block, matrix=DenseMatrix(np.ones((len(block), 1)))), groups)
        return self.maximise(self.start(Problem(ones, Layout.of_scale(np.ones(1)), self.loss)))[1].loss

    @cached_property
    def _average(self) -> list[tuple[float, float]]:
        """The values of z, and their weights, that average a probability over the groups."""
        sd = self.nuisance[0]
        step = min(_Z_STEP, _LOG_ODDS_STEP / max(sd, _NO_SD))
        half = math.ceil((_Z_REACH + min(sd, 2.0)) / step) if sd else 0
        places = step * np.arange(-half, half + 1)
        weights = np.exp(-(places**2) / 2)
        return list(zip(places.tolist(), (weights / weights.sum()).tolist(), strict=True))

    def over_groups(self, log_odds: Any, arithmetic: Arithmetic = ON_ARRAYS) -> Any:
        # The average is an odd function, so only the smaller of p and 1 - p is summed.
        size = arithmetic.abs(log_odds[0])
        near = np.minimum(size, _FARTHEST)
        odds, sd = arithmetic.exp([near])[0], self.nuisance[0]
        smaller = arithmetic.total(weight / (1.0 + math.exp(sd * z) * odds) for z, weight in self._average)
        flattened = arithmetic.log(1.0 / smaller - 1.0) + (size - near)
        return arithmetic.stack([arithmetic.with_sign(flattened, log_odds[0])])

    def risk_slopes(self, log_odds: Floats, shift: float = 0.0) -> Floats:
        slopes = np.zeros((1, 2, log_odds.shape[1]))
        for z, weight in self._average:
            at_node = log_odds + self.nuisance[0] * z
            slopes += weight * np.array([[1.0], [z]]) * expit(at_node) * expit(-at_node)
        if not shift:
            return slopes
        average = self.over_groups(log_odds)
        return np.asarray(slopes * (np.cosh(average / 2) / np.cosh((average + shift) / 2)) ** 2)


def _excess_spread(coefficients: Floats, block: Block) -> tuple[float, float]:
    """How far the groups' residuals vary beyond chance, and how far a variance of 1 would make them."""
    _, residuals, variances = weighted_bernoulli(block.linear_predictor(coefficients), block)
    runs = Runs.of(block.groups)
    information = runs.sums(variances)
    return float((runs.sums(residuals) ** 2 - information).sum()), float((information**2).sum())


def _with_enough_nodes(problem: Problem, point: Floats) -> tuple[Problem, Solution]:
    """Solves by a rule that a finer one would not change near the optimum."""
    rule = RandomInterceptLoss()
    solution, here = newton(replace(problem, loss=rule), point, _ROUGH), None
    while finer := rule.finer():
        factor = cholesky(solution.hessian) if abs(solution.coefficients[-1]) <= MOST_SD else None
        if factor is None:
            if rule.nodes >= _TRUSTED_NODES:
                break
            rule, solution, here = finer, newton(replace(problem, loss=finer), point, _ROUGH), None
            continue
        here = here or replace(problem, loss=rule).evaluate(solution.coefficients, False)
        there = replace(problem, loss=finer).evaluate(solution.coefficients, False)
        change = there.gradient - here.gradient
        if change @ factor.solve(change) < _SETTLED**2 and is_settled(here.loss, there.loss):
            problem, start = replace(problem, loss=rule), solution.coefficients - factor.solve(here.gradient)
            return problem, newton(problem, start, _FINAL).require_convergence().after(solution)
        rule, here = finer, there
        if np.abs(factor.solve(there.gradient) * problem.scale).max() > _ROUGH.step:
            solution, here = newton(replace(problem, loss=rule), solution.coefficients, _ROUGH), None
    raise OddsmithError("groups_too_far_apart")
