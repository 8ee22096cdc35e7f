"""Measures for ordered classes and for matched sets, whose AUC is the share of pairs that are ranked rightly."""

import math

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.engine.conditional import ConditionalLoss, informative_rows
from oddsmith.engine.cumulative import CumulativeLoss
from oddsmith.engine.grouped_rows import GroupedRows
from oddsmith.engine.layout import Layout
from oddsmith.engine.loss import Loss
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.solvers.newton import newton
from oddsmith.engine.solvers.stopping import Stopping
from oddsmith.measures.predictions import LEAST_SPREAD, TIED_WITHIN, Predictions
from oddsmith.measures.uncertainty import UNBOUNDED, UNDEFINED, Statistic

_STOPPING = Stopping(1e-7, watch_divergence=True, max_iterations=40)


def concordance(scores: Floats, classes: Ints, weights: Floats, sets: Ints | None = None) -> Statistic:
    """Harrell's c: of pairs in different classes, within any `sets`, the share in the order of their scores."""
    within = np.zeros(len(scores), np.int8) if sets is None else sets
    order = np.lexsort((scores, within))
    is_new_set = np.diff(within[order].astype(np.int64), prepend=-1) != 0
    is_new_set[0] = True
    is_new = is_new_set | (np.diff(scores[order], prepend=-np.inf) > TIED_WITHIN)
    ranks, set_starts = np.empty(len(order), np.intp), np.flatnonzero(is_new_set[is_new])
    ranks[order] = is_new.cumsum() - 1
    set_of = (is_new_set[is_new].cumsum() - 1)[ranks]
    right, pairs = np.zeros((2, len(scores)))
    for other in np.unique(classes):
        at_rank = np.bincount(ranks, weights * (classes == other))
        before = at_rank.cumsum() - at_rank
        below = (before + at_rank / 2)[ranks] - before[set_starts][set_of]
        in_set = np.add.reduceat(at_rank, set_starts)[set_of]
        right += np.where(classes > other, below, in_set - below) * (classes != other)
        pairs += in_set * (classes != other)
    if not (total := float((weights * pairs).sum())):
        return UNDEFINED
    value = min(1.0, float((weights * right).sum()) / total)
    # A pair counts for each of its two cases, unless they come and go together, as those of one set do.
    return Statistic(value, lambda: (right - value * pairs) * ((2 if sets is None else 1) / total))


def middle_log_odds(predictions: Predictions) -> Floats:
    """Those of the upper classes against the lower, at the cut that divides the cases most evenly."""
    below = np.bincount(predictions.classes, minlength=predictions.class_count).cumsum()
    cut = int(np.abs(below[:-1] - below[-1] / 2).argmin()) + 1
    upper, lower = (
        np.logaddexp.reduce(part) for part in (predictions.scores[cut:], predictions.scores[:cut])
    )
    return np.asarray(upper - lower)


def expected_concordance(predictions: Predictions) -> float:
    """What ordered classes would give if their probabilities were right."""
    count, weights = predictions.class_count, (predictions.probabilities * predictions.weights).ravel()
    classes = np.repeat(np.arange(count), len(predictions))
    return concordance(np.tile(middle_log_odds(predictions), count), classes, weights).value


def ranked_probability_errors(predictions: Predictions) -> Floats:
    """The mean, over the cuts, of the Brier score of being at or below each."""
    occurred = predictions.classes <= np.arange(predictions.class_count - 1)[:, None]
    return np.asarray(((predictions.probabilities[:-1].cumsum(axis=0) - occurred) ** 2).mean(axis=0))


def ordered_statistics(predictions: Predictions) -> dict[str, Statistic]:
    scores, weights = middle_log_odds(predictions), predictions.weights
    present, classes = np.unique(predictions.classes, return_inverse=True)
    slope = UNDEFINED
    if len(present) > 2 and np.ptp(scores) > LEAST_SPREAD:
        matrix = DenseMatrix(np.array([np.ones(len(scores)), scores]).T)
        rows = MemoryRows(Block(matrix, classes.astype(np.float64), weights))
        slope = _slope(rows, CumulativeLoss(len(present)), np.arange(len(scores)), len(scores))
    return {"auc": concordance(scores, classes, weights), "calibration_slope": slope}


def matched_statistics(predictions: Predictions) -> dict[str, Statistic]:
    """The log loss is the mean over the sets that have both outcomes."""
    sets, classes, weights = predictions.sampling.clusters, predictions.classes, predictions.weights
    assert sets is not None
    sets = np.unique(sets, return_inverse=True)[1]
    if not len(cases := np.flatnonzero(informative_rows(classes, sets))):
        return dict.fromkeys(("auc", "calibration_slope", "log_loss"), UNDEFINED)
    cases = cases[np.argsort(sets[cases], kind="stable")]
    matrix = DenseMatrix(np.array([np.ones(len(cases)), predictions.scores[cases]]).T)
    rows = GroupedRows.of(Block(matrix, classes[cases].astype(np.float64), weights[cases]), sets[cases])
    losses, shares = np.zeros((2, len(sets)))
    losses[cases] = rows.by_row(lambda block: ConditionalLoss().row_terms(np.array([0.0, 1.0]), block)[0])
    shares[cases] = rows.runs.by_row(1 / rows.runs.sizes)
    count = float((weights * shares).sum())
    loss = float((weights * losses).sum()) / count
    return {
        # A set that a resample drew twice has twice the pairs, not four times.
        "auc": concordance(predictions.scores, classes, np.sqrt(weights), sets),
        "calibration_slope": _slope(rows, ConditionalLoss(), cases, len(sets)),
        "log_loss": Statistic(loss, lambda: (losses - loss * shares) / count, (0.0, math.inf)),
    }


def _slope(rows: MemoryRows, loss: Loss, cases: Ints, count: int) -> Statistic:
    """Of the model's own likelihood on its log-odds, which are column 1 of the `rows` for these of all the cases."""
    layout = Layout(np.zeros(2), np.ones(2), has_intercept=not isinstance(rows, GroupedRows))
    problem = Problem(rows, layout, loss)
    with np.errstate(over="ignore", invalid="ignore"):
        solution = newton(problem, problem.null_start(), _STOPPING)
    if not solution.converged:
        return UNDEFINED
    place, width = problem.width - 1, problem.width

    def block_influence(block: Block) -> Floats:
        covariances, scores = (
            np.linalg.inv(solution.hessian)[place],
            loss.row_terms(solution.coefficients, block)[1],
        )
        return np.asarray(
            -block.matrix.matvec(covariances[:width]) * scores[0] - covariances[width:] @ scores[1:]
        )

    def influence() -> Floats:
        assert isinstance(problem.rows, MemoryRows)
        values = np.zeros(count)
        values[cases] = problem.rows.by_row(block_influence)
        return values

    return Statistic(float(solution.coefficients[place]), influence, UNBOUNDED)
