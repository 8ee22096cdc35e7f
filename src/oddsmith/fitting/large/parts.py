"""One batch of usable rows, and the survey of it from which the design is learnt."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import ColumnStats
from oddsmith.engine.rows import add
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.attrition import Attrition
from oddsmith.fitting.prepare.copies import RowSketch
from oddsmith.fitting.prepare.extraction import extract
from oddsmith.fitting.prepare.outcome import is_named
from oddsmith.fitting.prepare.profiles import ColumnProfile, KeySample, add_profiles
from oddsmith.fitting.prepare.repeats import place_rows, repeat_keys
from oddsmith.fitting.prepare.suitability import plain_reason
from oddsmith.fitting.prepare.survey_design import UnitCount
from oddsmith.fitting.prepare.training import Conclusions, Setup
from oddsmith.fitting.size_limits import check_levels
from oddsmith.tables.keys import KEY_COUNT, join_keys, label_keys, whole_number_keys
from oddsmith.tables.levels import Labels, labels_of
from oddsmith.tables.table import Table

T = TypeVar("T")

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
    profiles: dict[str, ColumnProfile]
    sketch: RowSketch | None
    clusters: KeySample | None
    units: UnitCount | None

    def __add__(self, other: "Survey") -> "Survey":
        stats = self.stats + other.stats
        # Tallies are the one thing that grows with the rows, so they are held to the limit as they grow.
        for name, tally in stats.columns.items():
            check_levels(name, len(getattr(tally, "counts", ())), _MOST_TALLIED)
        findings = self.findings + [finding for finding in other.findings if finding not in self.findings]
        rows, weight = self.rows + other.rows, self.sampling_weight + other.sampling_weight
        attrition, profiles = self.attrition + other.attrition, add_profiles(self.profiles, other.profiles)
        sketch, clusters = add(self.sketch, other.sketch), add(self.clusters, other.clusters)
        return Survey(
            attrition, stats, rows, weight, findings, profiles, sketch, clusters, add(self.units, other.units)
        )


@dataclass(frozen=True)
class Part:
    """`lots` are uniform draws, one for each row, from which samples are taken.

    Until all parts are seen, the outcome is only a code into `outcomes`. Levels too are coded for this part
    alone, and clusters by a key of their names. `incomplete` holds the rows left out for their gaps.
    `subgroups` are excluded columns, by which the hold-out may be measured.
    """

    sample: Sample
    outcomes: tuple[str, ...]
    lots: Floats
    incomplete: "Part | None" = None
    subgroups: dict[str, Labels] = field(default_factory=dict)

    @property
    def unit_lots(self) -> Floats:
        """As `lots`, but shared by the rows of a cluster."""
        clusters = self.sample.sampling.clusters
        return self.lots if clusters is None else lots_of(clusters)

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides what to spill."""
        arrays: list[Any] = [getattr(values, "codes", values) for values in self.sample.columns.values()]
        return int(sum(array.nbytes for array in arrays)) + 32 * len(self.sample)


def lots_of(keys: Ints) -> Floats:
    return (keys / float(KEY_COUNT)).astype(np.float32)


def read_until_borne_out(
    read: Callable[[Conclusions | None], tuple[Setup, Survey, T]],
) -> tuple[Setup, Survey, T]:
    """`read` goes by the conclusions of its first batch, and is run again if all the rows lead to others.

    One further reading settles the columns, and at most one more the copies among them.
    """
    setup, survey, store = read(None)
    for _ in range(2):
        revised = replace(setup, conclusions=setup.conclude(survey.profiles, survey.sketch))
        is_same_plan = revised.conclusions.verdicts == setup.conclusions.verdicts
        if is_same_plan and revised.repeats == setup.repeats:
            return revised, survey, store
        del store
        setup, survey, store = read(revised.conclusions)
    return setup, survey, store


def survey_table(table: Table, setup: Setup, earlier: Survey | None, share: int = 0) -> tuple[Part, Survey]:
    """`earlier` surveys this reader's batches so far. `share` tells apart readers that each count rows from 1."""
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
    seed = whole_number_keys(np.array([recipe.seed % 2**63]))
    if setup.repeats:
        sample = sample.with_sampling(clusters=join_keys(seed, repeat_keys(setup.repeats, table, share)))
    elif (codes := sample.sampling.clusters) is not None:
        keys = label_keys(Labels(codes, every_row.cluster_names))
        sample = sample.with_sampling(clusters=join_keys(seed, keys))
    units = every_row.unit_count(sample.sampling.clusters)

    def part_of(rows: Sample, incomplete: Part | None = None) -> Part:
        lots = lots_of(pl.Series(place_rows(rows.row_numbers, share)).hash(recipe.seed).to_numpy())
        return Part(rows, labels.names if labels else (), lots, incomplete)

    sample, dropped = every_row.split_by_gaps(sample, usable, drop=bool(every_row.gaps))
    if len(sample) == len(every_row.sample):
        sample.tallies.update(every_row.ranges)
    stats = sample.column_stats(setup.plan.variables, setup.plan.terms)
    weights = sample.sampling.sampling_weights
    weight = 0.0 if weights is None else float(weights.sum())
    profiles = setup.screen.watchlist.profile(table.frame, earlier.profiles if earlier else None)
    sketch = setup.sketch(table, every_row, earlier.sketch if earlier else None)
    clusters = None if sample.sampling.clusters is None else KeySample.of(sample.sampling.clusters, {})
    survey = Survey(
        Attrition.of(every_row), stats, len(sample), weight, table.findings, profiles, sketch, clusters, units
    )
    part = part_of(sample, part_of(dropped) if dropped else None)
    if not setup.subgroups:
        return part, survey
    fitted_rows = table.places.searchsorted(sample.row_numbers)
    subgroups = {name: labels_of(table.frame[name].gather(fitted_rows)) for name in setup.subgroups}
    return replace(part, subgroups=subgroups), survey


def _check_still_unused(table: Table, setup: Setup) -> None:
    """A column that was left out for being blank in the first batch may turn out to be a predictor."""
    blank = [name for finding in setup.findings if finding.variant == "empty" for name in finding.columns]
    for name in blank:
        if plain_reason(table, name) is None:
            raise OddsmithError("blank_at_first", column=name, columns=[name])
