"""The bins in which a column is watched: a scorecard's own, or else groups of the baseline's cells."""

import msgspec
import numpy as np

from oddsmith.arrays import Ints
from oddsmith.design.bins import Bins
from oddsmith.design.terms import Design
from oddsmith.model.baseline import MISSING, UNUSABLE, Summary

_DECILES = 10
# A value that holds most of the rows counts for this share of them, which leaves it a decile to itself.
_TIED_SHARE = 0.2


def own_bins(design: Design) -> dict[str, Bins]:
    """A scorecard's bins, by column."""
    factors = (factor for term in design.terms for factor in term.factors)
    return {factor.column: factor for factor in factors if isinstance(factor, Bins)}


def on_own_bins(summary: Summary, bins: Bins | None) -> Summary:
    """Format 1 kept a scorecard's numbers by percentile. Its bins hold their own counts, which serve instead."""
    if bins is None or summary.cuts is None or (summary.cuts, summary.codes) == (bins.cuts, bins.specials):
        return summary
    counts = np.array(
        [cell.events + cell.non_events for cell in bins.bins[: bins.ordinary + len(bins.specials)]]
    )
    counts *= sum(summary.counts[:UNUSABLE]) / counts.sum()
    cells = [*counts.tolist(), summary.counts[UNUSABLE], summary.counts[MISSING]]
    return msgspec.structs.replace(summary, counts=cells, cuts=bins.cuts, codes=bins.specials, by_value=False)


def bin_groups(summary: Summary, bins: Bins | None) -> Ints:
    """The bin of each range or level. Codes, unusable values and gaps follow, with a bin each."""
    ranges = np.array(summary.counts[: summary.ordinary])
    if bins is not None and summary.cuts is None:
        return np.array(bins.groups)
    if bins is not None or summary.cuts is None or summary.by_value:
        return np.arange(len(ranges))
    # Otherwise all the amounts of a column that is mostly zero would share one bin.
    if 0 < (rest := ranges.sum() - ranges.max()) < ranges.max():
        ranges[ranges.argmax()] = rest * _TIED_SHARE / (1 - _TIED_SHARE)
    middles = (np.cumsum(ranges) - ranges / 2) / (ranges.sum() or 1.0)
    return np.asarray(np.minimum(_DECILES * middles, _DECILES - 1), np.intp)
