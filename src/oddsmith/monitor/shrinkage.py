"""How far a scorecard's coefficients fall on new rows when nothing has changed."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.binning import own_bins

# Each further bin takes a unit of chi-square from noise for its weight of evidence, and about another for its cut.
_CHANCE_PER_BIN = 2.0


def expected_shrinkage(scorer: Scorer, before: Floats, variances: Floats, now: Floats) -> Floats:
    """The part of each coefficient's move that its being binned and chosen on the training rows explains.

    As in the heuristic shrinkage factor, it may lose the share of its Wald chi-square that chance could have
    given it. The best of m columns of noise gains about 2 ln m. The intercept is that of the average training row.
    """
    design, moves = scorer.design, np.zeros(len(before))
    bins, choice = own_bins(design), 2 * math.log(max(len(scorer.record.source.columns), 1))
    for term in design.terms:
        (column,), (place,) = term.columns, design.spans[term.name]
        if before[place] > 0:
            chance = _CHANCE_PER_BIN * (len(bins[column].joined(design.variables[column])) - 1) + choice
            most = min(before[place], chance * variances[place] / before[place])
            moves[place] = np.clip(now[place] - before[place], -most, 0.0)
    # Where every weight of evidence is 0, the log-odds are about those of all the rows, whatever the slopes.
    moves[0] = moves @ scorer.averages
    return np.nan_to_num(moves)
