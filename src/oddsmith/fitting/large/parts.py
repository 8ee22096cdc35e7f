"""One batch of usable rows, and the survey of it from which the design is learnt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import ColumnStats
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.attrition import Attrition
from oddsmith.fitting.prepare.extraction import extract
from oddsmith.fitting.prepare.outcome import is_named
from oddsmith.fitting.prepare.suitability import unfit_reason
from oddsmith.fitting.prepare.training import Setup
from oddsmith.fitting.size_limits import check_levels
from oddsmith.tables.table import Table

# Far more than a model may have, since pooling can still bring them down.
_MOST_TALLIED = 500_000


@dataclass(frozen=True)
class Survey:
    """What adds up over the batches. `rows` are those to be fitted, and `sampling_weight` their sum of it."""

    attrition: Attrition
    stats: ColumnStats
    rows: int
    sampling_weight: float
    findings: list[Finding]

    def __add__(self, other: "Survey") -> "Survey":
        stats = self.stats + other.stats
        # Tallies are the one thing that grows with the rows, so they are held to the limit as they grow.
        for name, tally in stats.columns.items():
            check_levels(name, len(getattr(tally, "counts", ())), _MOST_TALLIED)
        findings = self.findings + [finding for finding in other.findings if finding not in self.findings]
        rows, weight = self.rows + other.rows, self.sampling_weight + other.sampling_weight
        return Survey(self.attrition + other.attrition, stats, rows, weight, findings)


@dataclass(frozen=True)
class Part:
    """`lots` are uniform draws, one for each row or shared by a cluster, from which samples are taken.

    Until all parts are seen, the outcome is only a code into `outcomes`. Levels too are coded for this part
    alone, and clusters by a hash of their names. `incomplete` holds the rows left out for their gaps.
    """

    sample: Sample
    outcomes: tuple[str, ...]
    lots: Floats
    incomplete: "Part | None" = None

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides what to spill."""
        arrays: list[Any] = [getattr(values, "codes", values) for values in self.sample.columns.values()]
        return int(sum(array.nbytes for array in arrays)) + 32 * len(self.sample)


def survey_table(table: Table, setup: Setup, share: int = 0) -> tuple[Part, Survey]:
    """`share` tells apart the readers that each number their rows from 1."""
    recipe = setup.recipe
    _check_still_unused(table, setup)
    every_row = extract(table, setup.plan, recipe)
    sample, labels = every_row.sample, every_row.labels
    usable = every_row.has_weight & every_row.has_outcome
    if labels is not None:
        sample = replace(sample, outcome=labels.codes)  # type: ignore[arg-type]
        if recipe.event and recipe.non_event:
            named = [is_named(name, recipe.event + recipe.non_event) for name in labels.names]
            usable &= np.array([*named, False])[labels.codes]
    if (clusters := sample.sampling.clusters) is not None:
        hashes = pl.Series(every_row.cluster_names, dtype=pl.String).hash(recipe.seed).to_numpy()
        sample = sample.with_sampling(clusters=hashes[clusters])

    def part_of(rows: Sample, incomplete: Part | None = None) -> Part:
        keys = rows.sampling.clusters
        if keys is None:
            keys = pl.Series(rows.row_numbers + (share << 40)).hash(recipe.seed).to_numpy()
        return Part(rows, labels.names if labels else (), (keys / 2.0**64).astype(np.float32), incomplete)

    sample, dropped = every_row.split_by_gaps(sample, usable, drop=bool(every_row.gaps))
    if len(sample) == len(every_row.sample):
        sample.tallies.update(every_row.ranges)
    stats = sample.column_stats(setup.plan.variables, setup.plan.terms)
    weights = sample.sampling.sampling_weights
    weight = 0.0 if weights is None else float(weights.sum())
    survey = Survey(Attrition.of(every_row), stats, len(sample), weight, table.findings)
    return part_of(sample, part_of(dropped) if dropped else None), survey


def _check_still_unused(table: Table, setup: Setup) -> None:
    """A column that was left out for being blank in the first batch may turn out to be a predictor."""
    blank = [name for finding in setup.findings if finding.variant == "empty" for name in finding.columns]
    for name in blank:
        if unfit_reason(table, name, is_alone=False) is None:
            raise OddsmithError("blank_at_first", column=name, columns=[name])
