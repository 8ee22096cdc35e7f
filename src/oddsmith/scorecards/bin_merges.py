"""Which bin the user's `merges` put the gaps, or a special value, into."""

import bisect

import numpy as np

from oddsmith.design.bins import Bins
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.model.recipe import Binning
from oddsmith.scorecards.binning_options import GAPS, as_number
from oddsmith.tables.levels import match_value
from oddsmith.tables.types import EVERY_COLUMN

_RULES = ("nearest", "riskiest", "safest")


def places_gaps(binning: Binning, column: str) -> bool:
    """Whether the user has said where this column's gaps go, so that they have a bin even if training had none."""
    merges = binning.merges.get(column, {})
    return GAPS in (*merges, *merges.values())


def merge_hosts(bins: Bins, variable: Variable, binning: Binning, *, strict: bool) -> list[int]:
    """For each bin, the one whose weight of evidence it takes. Empty if that is always its own.

    A resample is not `strict`, as it may lack a level.
    """
    hosts = list(range(len(bins.bins)))
    for column in (EVERY_COLUMN, variable.name):
        for source, target in binning.merges.get(column, {}).items():
            if (place := _own_bin(bins, variable, source)) is not None:
                host = _host(bins, variable, place, target, strict=strict and column != EVERY_COLUMN)
                hosts[place] = place if host is None else host
            elif column != EVERY_COLUMN:
                raise OddsmithError("merge_of_level", column=column, level=source)
    for place in range(len(hosts)):
        chain = [place]
        while hosts[chain[-1]] not in chain:
            chain.append(hosts[chain[-1]])
        hosts[place] = chain[-1]
        hosts[chain[-1]] = chain[-1]
    return hosts if len(set(hosts)) < len(hosts) else []


def _own_bin(bins: Bins, variable: Variable, name: str) -> int | None:
    """That of the gaps or of a special value."""
    if name == GAPS:
        return len(bins.bins) - 1 if bins.has_missing_bin else None
    if variable.role == "category" or (number := as_number("merges", name)) not in bins.specials:
        return None
    return bins.ordinary + bins.specials.index(number)


def _host(bins: Bins, variable: Variable, source: int, target: str, *, strict: bool) -> int | None:
    if variable.role == "category" and (level := match_value(target, variable.level_index)):
        return bins.groups[variable.level_index[level]]
    if target in _RULES:
        woe = np.array([cell.woe for cell in bins.bins[: bins.ordinary]])
        distances = {"nearest": np.abs(woe - bins.bins[source].woe), "riskiest": -woe, "safest": woe}
        return int(distances[target].argmin())
    if variable.role == "category":
        if strict:
            raise unknown_name("level", target, [*variable.levels, *_RULES], column=variable.name)
        return None
    if (place := _own_bin(bins, variable, target)) is not None or target == GAPS:
        return place
    return bisect.bisect_right(bins.cuts, as_number("merges", target))
