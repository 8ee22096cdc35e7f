"""The covariance of estimates from the changes that leaving out each cluster makes."""

from functools import partial
from typing import TypeAlias

import numpy as np
import scipy.linalg

from oddsmith.arrays import Floats
from oddsmith.engine.loss import Loss
from oddsmith.engine.optimum import Optimum
from oddsmith.engine.rows import Block, MemoryRows, add

# The gradient and the information of each cluster's rows, by its code.
_ByCluster: TypeAlias = dict[int, tuple[Floats, Floats]]
# Where the other clusters hold less than this share of the information, they hold none.
_LEAST_LEFT = 1e-8


def jackknife_covariance(optimum: Optimum) -> Floats:
    """Each change is one Newton step on the other clusters (Mancl and DeRouen, 2001), in the problem's basis."""
    problem = optimum.problem
    clusters = problem.rows.fold(partial(_cluster_derivatives, problem.loss, optimum.coefficients), _merge)
    steps = []
    for code in sorted(clusters):
        gradient, information = clusters[code]
        leverages, directions = scipy.linalg.eigh(information, optimum.information)
        left = 1 - leverages
        steps.append(directions @ (gradient @ directions / np.where(left > _LEAST_LEFT, left, np.inf)))
    changes = np.array(steps)
    return np.asarray(changes.T @ changes * (1 - 1 / len(changes)))


def _cluster_derivatives(loss: Loss, coefficients: Floats, block: Block) -> _ByCluster:
    order = np.argsort(block.sampling.clusters, kind="stable")
    codes, starts = np.unique(block.sampling.clusters[order], return_index=True)
    derivatives = {}
    for code, rows in zip(codes.tolist(), np.split(order, starts[1:]), strict=True):
        _, gradient, information = loss.evaluate(MemoryRows(block[rows]), coefficients, True)
        derivatives[code] = gradient, np.asarray(information)
    return derivatives


def _merge(first: _ByCluster, second: _ByCluster) -> _ByCluster:
    return first | second | {code: add(first[code], second[code]) for code in first.keys() & second.keys()}
