"""Reads a survey's design: strata, the clusters within them, population sizes, and a subpopulation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.strata import Strata
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import where
from oddsmith.model.recipe import Recipe
from oddsmith.tables.keys import label_keys
from oddsmith.tables.levels import Labels, labels_of, recode
from oddsmith.tables.table import Table

_INSIDE, _OUTSIDE = {"1", "true", "yes", "y", "是"}, {"0", "false", "no", "n", "否"}
_REPLICATE = re.compile(r"(?i).*(rep_?w(ei)?(gh)?t|wt_?m?rep|brr|jk_?w|fstr|p?wgtp|rakedw|bs_?w)\w*?\d+")
_LEAST_REPLICATES = 8
_SAME_WITHIN = 1e-6


def refuse_replicate_weights(columns: Iterable[str]) -> None:
    """Among the would-be predictors of a weighted fit."""
    if len(found := list(filter(_REPLICATE.fullmatch, columns))) >= _LEAST_REPLICATES:
        raise OddsmithError("replicate_weights.columns", columns=found)


def outside_subpopulation(table: Table, name: str) -> Bools:
    """A blank is outside, as a question that was not asked is."""
    labels = labels_of(table.column(name))
    folded = np.array([*map(str.casefold, labels.names), "0"])
    if (is_odd := ~np.isin(folded, [*_INSIDE, *_OUTSIDE])[labels.codes]).any():
        row = int(is_odd.argmax())
        value, place = labels.names[labels.codes[row]], where(table.place(row))
        raise OddsmithError("subpopulation_not_binary", column=name, value=value, rows=place)
    return np.isin(folded, list(_OUTSIDE))[labels.codes]


def nest(clusters: Labels, strata: Labels) -> Labels:
    """Clusters that have one code in different strata are different clusters."""
    count = len(clusters.names)
    pairs = pl.Series(strata.codes.astype(np.int64) * count + clusters.codes)
    distinct = pairs.unique().sort()
    names = [f"{strata.names[pair // count]}\0{clusters.names[pair % count]}" for pair in distinct]
    return recode(distinct.search_sorted(pairs).to_numpy(), names, declared=True)


@dataclass(frozen=True)
class UnitCount:
    """Of every row that was read. It adds up over batches.

    Attributes:
        cells: For each `stratum` and `cluster`, by their keys, the `rows` and the `least` and `most` population size.
        names: Of the strata, by key.
    """

    cells: pl.DataFrame
    names: dict[int, str]

    @staticmethod
    def of(strata: Labels, clusters: Ints | None, sizes: Floats | None) -> "UnitCount":
        keys = label_keys(Labels(np.arange(len(strata.names)), strata.names))
        rows = pl.DataFrame({"stratum": strata.codes, "cluster": clusters, "size": sizes}).cast(
            {"size": pl.Float64}
        )
        cells = rows.group_by("stratum", "cluster").agg(
            rows=pl.len(), least=pl.min("size"), most=pl.max("size")
        )
        cells = cells.with_columns(stratum=keys[cells["stratum"].to_numpy()])
        return UnitCount(cells, dict(zip(keys.tolist(), strata.names, strict=True)))

    def __add__(self, other: "UnitCount") -> "UnitCount":
        cells = pl.concat([self.cells, other.cells]).group_by("stratum", "cluster")
        return UnitCount(cells.agg(pl.sum("rows"), pl.min("least"), pl.max("most")), self.names | other.names)

    def strata(self, recipe: Recipe) -> tuple[Strata, list[Finding]]:
        units = pl.sum("rows") if self.cells["cluster"].has_nulls() else pl.len()
        counted = (
            self.cells.group_by("stratum").agg(pl.min("least"), pl.max("most"), units=units).sort("stratum")
        )
        keys, sampled = counted["stratum"].to_numpy(), counted["units"].to_numpy().astype(np.float64)
        names = np.array([self.names[key] for key in keys.tolist()])
        fractions = np.zeros(len(keys))
        if recipe.fpc:
            least, most = counted["least"].to_numpy(), counted["most"].to_numpy()
            # As in R, numbers that never pass 1 are the fractions themselves.
            fractions = most if most.max() <= 1 else sampled / np.maximum(most, _SAME_WITHIN)
            faults = {"varies": most - least > _SAME_WITHIN * most, "too_small": fractions > 1}
            for fault, is_wrong in faults.items():
                if is_wrong.any():
                    code = f"fpc_{fault}" if recipe.strata else f"fpc_{fault}.unstratified"
                    raise OddsmithError(code, column=recipe.fpc, strata=sorted(names[is_wrong].tolist()))
            if (fractions == 1).all():
                raise OddsmithError("fpc_census", column=recipe.fpc)
        lonely = sorted(names[(sampled == 1) & (fractions < 1)].tolist())
        values = {"strata": lonely, "count": len(lonely)}
        findings = (
            [Finding("lonely_units", "info", [recipe.strata], values)] if lonely and recipe.strata else []
        )
        return Strata(keys, sampled, fractions), findings
