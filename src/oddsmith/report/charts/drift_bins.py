"""A column's bins by name, with their shares of the training rows and of a batch."""

import itertools
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import Bins
from oddsmith.design.variables import Variable
from oddsmith.measures.stability import sum_by_group
from oddsmith.messages import Language, say
from oddsmith.model.baseline import Summary
from oddsmith.monitor.binning import bin_groups, own_bins
from oddsmith.monitor.drift import Drift
from oddsmith.monitor.tally import BatchTally, watched_variables
from oddsmith.report.charts import scales
from oddsmith.report.formats import exact


class BinShares(NamedTuple):
    """The bins that hold anything. `ticks` are shorter labels. `shares` is (2, bins): in training, and now."""

    labels: list[str]
    ticks: list[str]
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
    if variable and is_category:
        names = bins.names(variable)[: bins.ordinary] if bins else variable.levels
        ordinary = [(name, name) for name in names]
    else:
        ordinary = _range_names(summary, groups, variable, is_exact=bins is not None)
    others = [variable.number_text(code) for code in summary.codes] if variable else []
    others += [
        say(f"monitor.chart.{key}", language) for key in ("new" if is_category else "unusable", "missing")
    ]
    pairs = ordinary + [(name, name) for name in others]
    kept = np.flatnonzero(shares.any(axis=0))
    labels, ticks = zip(*(pairs[place] for place in kept), strict=True)
    return BinShares(list(labels), list(ticks), shares[:, kept], is_category)


def _range_names(
    summary: Summary, groups: Ints, variable: Variable | None, *, is_exact: bool
) -> list[tuple[str, str]]:
    """Each range in full, and by one limit. A range around one whole number is named by that."""
    is_date = variable is not None and variable.type.kind == "date"
    label_of = scales.labeller(variable) if variable else scales.plain

    def text(cut: float) -> str:
        if variable and is_exact:
            return variable.number_text(cut)
        return label_of(cut if is_date else float(f"{cut:.4g}"))

    def names(low: float | None, high: float | None) -> tuple[str, str]:
        if high is None:
            name = "(-inf, inf)" if low is None else f"≥ {text(low)}"
        elif low is None:
            name = f"< {text(high)}"
        elif not is_date and summary.by_value and high - low == 1 and low % 1 == 0.5:
            name = exact(low + 0.5)
        else:
            return f"[{text(low)}, {text(high)})", f"< {text(high)}"
        return name, name

    limits = [None, *(summary.cuts or []), None]
    firsts = np.searchsorted(groups, np.arange(groups[-1] + 2))
    return [names(limits[first], limits[stop]) for first, stop in itertools.pairwise(firsts)]
