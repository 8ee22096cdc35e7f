"""Matched sets, by conditional likelihood. Each set has a level of its own that is never estimated.

So there is no probability of the event, only odds against other rows. The intercept merely puts the average
training row at odds of 1.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from oddsmith.arrays import Floats
from oddsmith.design.terms import Coefficient
from oddsmith.engine.conditional import ConditionalLoss, informative_rows
from oddsmith.engine.conditioning import find_basis, is_well_conditioned, weighted_gram
from oddsmith.engine.grouped_rows import GroupedRows, Runs
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.problem import Problem
from oddsmith.engine.rows import Block, MemoryRows, Rows
from oddsmith.engine.solvers.maximum_likelihood import Start, start_from_samples, subsamples
from oddsmith.errors import OddsmithError
from oddsmith.families.binomial import Binomial
from oddsmith.families.family import ON_ARRAYS, Arithmetic

# Where a column varies less than this within sets, against its whole spread, sums over its raw values lose digits.
_CLOSELY_MATCHED = 0.01


class Matched(Binomial):
    name = "matched"
    capabilities = frozenset({"likelihood", "offset", "groups"})
    scale = "matched"
    loss = ConditionalLoss()

    def model_rows(self, rows: Rows) -> list[Rows]:
        assert isinstance(rows, MemoryRows)
        block = rows.whole
        if not (is_informative := informative_rows(block.outcome, block.sampling.clusters)).any():
            raise OddsmithError("no_informative_sets")
        block = block if is_informative.all() else block[np.flatnonzero(is_informative)]
        return [GroupedRows.of(block, block.sampling.clusters)]

    def start(self, problem: Problem) -> Start:
        """Only differences within sets count, so it is those that may be aliased."""
        samples = subsamples(problem)
        within = (samples[0] if samples else problem.source).map_blocks(_within_sets)
        gram = np.asarray(within.fold(weighted_gram))
        spread, whole = np.sqrt(gram.diagonal() / problem.source.shape[0]), problem.layout.scale
        layout = Layout(problem.layout.centre, np.where(spread > 0, spread, whole), has_intercept=False)
        problem = replace(problem, layout=layout)
        if samples and is_well_conditioned(gram[1:, 1:]) and (spread / whole)[1:].min() > _CLOSELY_MATCHED:
            return start_from_samples(problem, samples)
        differences = problem.source.map_blocks(_within_sets)
        problem = replace(problem, source=differences, conditioning=find_basis(differences, layout))
        return Start(problem, problem.null_start())

    def loss_without_terms(self, rows: Rows, class_totals: Floats, *, has_offset: bool) -> float:
        if has_offset:
            return self.loss.evaluate(self.model_rows(rows)[0], np.zeros(rows.shape[1]), False).loss
        assert isinstance(rows, MemoryRows)
        sizes, cases = (
            np.bincount(rows.whole.sampling.clusters, values) for values in (None, rows.whole.outcome)
        )
        return float((gammaln(sizes + 1) - gammaln(cases + 1) - gammaln(sizes - cases + 1)).sum())

    def intercepts(self) -> tuple[list[Coefficient], Floats]:
        return [], np.empty((0, 1))

    @property
    def probability_columns(self) -> list[str]:
        return ["odds_ratio"]

    def probabilities(self, log_odds: Any, arithmetic: Arithmetic = ON_ARRAYS) -> Any:
        return arithmetic.exp(log_odds)


def _within_sets(block: Block) -> Block:
    """Each row less the first of its set, which leaves exactly zero of whatever the set was matched on."""
    runs, values = Runs.of(block.groups), block.matrix.dense().T
    differences = values - runs.by_row(values[:, runs.starts])
    differences[0] = 1.0
    return replace(block, matrix=DenseMatrix(differences.T))
