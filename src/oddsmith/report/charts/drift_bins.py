"""A column's bins by name, with their shares of the training rows and of a batch."""

import itertools
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bins
from oddsmith.design.variables import Variable
from oddsmith.messages import Language, say
from oddsmith.model.baseline import Summary
from oddsmith.monitor.binning import bin_groups, own_bins, sum_by_group
from oddsmith.monitor.drift import Drift
from oddsmith.monitor.tally import BatchTally, watched_variables
from oddsmith.report.charts import scales
from oddsmith.report.formats import exact


class BinShares(NamedTuple):
    """The bins that hold anything. `shares` is (2, bins): in training, and in the batch."""

    labels: list[str]
    shares: Floats
    is_category: bool


def column_shares(drift: Drift, tally: BatchTally, name: str, language: Language) -> BinShares:
    design, baseline = drift.record.design, drift.record.baseline
    assert baseline is not None
    variable, bins = watched_variables(design)[name], own_bins(design).get(name)
    return bin_shares(baseline.columns[name], tally.columns[name], language, variable, bins)


def bin_shares(
    summary: Summary,
    counts: Floats,
    language: Language,
    variable: Variable | None = None,
    bins: Bins | None = None,
) -> BinShares:
    groups, is_category = bin_groups(summary, bins), summary.cuts is None
    shares = sum_by_group(np.array([summary.counts, counts]), groups)
    shares /= shares.sum(axis=1, keepdims=True)
    if variable and bins:
        labels = bins.names(variable)[: bins.ordinary]
    else:
        labels = (
            list(variable.levels) if variable and is_category else _range_labels(summary, groups, variable)
        )
    if variable:
        labels += map(variable.number_text, summary.codes)
    labels += [
        say(f"monitor.chart.{key}", language) for key in ("new" if is_category else "unusable", "missing")
    ]
    kept = np.flatnonzero(shares.any(axis=0))
    return BinShares([labels[place] for place in kept], shares[:, kept], is_category)


def _range_labels(summary: Summary, groups: Ints, variable: Variable | None) -> list[str]:
    """A range around one whole number is named by that."""
    is_date = variable is not None and variable.type.kind == "date"
    label_of = scales.labeller(variable) if variable else scales.plain

    def text(cut: float) -> str:
        return label_of(cut if is_date else float(f"{cut:.4g}"))

    def name(low: float | None, high: float | None) -> str:
        if low is None:
            return "(-inf, inf)" if high is None else f"< {text(high)}"
        if high is None:
            return f"≥ {text(low)}"
        is_whole = not is_date and summary.by_value and high - low == 1 and low % 1 == 0.5
        return exact(low + 0.5) if is_whole else f"[{text(low)}, {text(high)})"

    limits = [None, *(summary.cuts or []), None]
    firsts = np.searchsorted(groups, np.arange(groups[-1] + 2))
    return [name(limits[first], limits[stop]) for first, stop in itertools.pairwise(firsts)]
