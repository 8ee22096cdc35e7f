"""The covariance of estimates from the changes that leaving out each cluster makes."""

from functools import partial
from typing import TypeAlias

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats
from oddsmith.engine.loss import Loss
from oddsmith.engine.optimum import Optimum, inverse_information
from oddsmith.engine.rows import Block, MemoryRows, add
from oddsmith.engine.symmetric import Symmetric, in_parts, low_rank, submatrix

# The gradient and the information of each cluster's rows, by its code.
_ByCluster: TypeAlias = dict[int, tuple[Floats, Symmetric]]
# Where the other clusters hold less than this share of the information, they hold none.
_LEAST_LEFT = 1e-8


def jackknife_covariance(optimum: Optimum) -> Symmetric:
    """Each change is one Newton step on the other clusters (Mancl and DeRouen, 2001), in the problem's basis."""
    problem = optimum.problem
    clusters = problem.rows.fold(partial(_cluster_derivatives, problem.loss, optimum.coefficients), _merge)
    steps = [_step_without(optimum, *clusters[code]) for code in sorted(clusters)]
    count = len(steps)
    return low_rank(
        in_parts(optimum.information).levels, np.transpose(steps), np.eye(count) * (1 - 1 / count)
    )


def _step_without(optimum: Optimum, gradient: Floats, information: Symmetric) -> Floats:
    """A cluster has no leverage on the levels that it lacks, so those of an absorbed category are profiled out."""
    parts = in_parts(information)
    places = np.delete(np.arange(len(gradient)), parts.levels[parts.on_levels == 0])
    is_whole = len(places) == len(gradient)
    total = np.asarray(
        optimum.information if is_whole else inverse_information(submatrix(optimum.covariance, places))
    )
    leverages, directions = scipy.linalg.eigh(np.asarray(submatrix(information, places)), total)
    left = 1 - leverages
    step: Floats = directions @ (gradient[places] @ directions / np.where(left > _LEAST_LEFT, left, np.inf))
    return step if is_whole else optimum.covariance @ np.bincount(places, total @ step, len(gradient))


def _cluster_derivatives(loss: Loss, coefficients: Floats, block: Block) -> _ByCluster:
    order = np.argsort(block.sampling.clusters, kind="stable")
    codes, starts = np.unique(block.sampling.clusters[order], return_index=True)
    derivatives = {}
    for code, rows in zip(codes.tolist(), np.split(order, starts[1:]), strict=True):
        _, gradient, information = loss.evaluate(MemoryRows(block[rows]), coefficients, True)
        assert information is not None
        derivatives[code] = gradient, information
    return derivatives


def _merge(first: _ByCluster, second: _ByCluster) -> _ByCluster:
    return first | second | {code: add(first[code], second[code]) for code in first.keys() & second.keys()}
