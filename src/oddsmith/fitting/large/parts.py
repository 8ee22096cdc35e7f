"""One batch of usable rows, and the survey of it from which the design is learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.learning import Plan
from oddsmith.design.sample import BY_ROW, Sample
from oddsmith.design.tallies import ColumnStats
from oddsmith.design.variables import Values
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import check_levels
from oddsmith.fitting.prepare.attrition import Attrition
from oddsmith.fitting.prepare.extraction import extract
from oddsmith.fitting.prepare.outcome import class_indices, is_named
from oddsmith.fitting.prepare.training import planned, split_by_gaps, tidied
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome
from oddsmith.tables.levels import Labels
from oddsmith.tables.table import Table
from oddsmith.tables.types import ColumnType

# Far more than a model may have, since pooling can still bring them down.
_MOST_TALLIED = 500_000


@dataclass(frozen=True)
class Setup:
    """What the first batch settles for all of them."""

    recipe: Recipe
    plan: Plan
    types: dict[str, ColumnType]
    findings: list[Finding]

    @staticmethod
    def of(table: Table, recipe: Recipe) -> "Setup":
        recipe, plan, findings = planned(table, recipe)
        return Setup(recipe, plan, table.types, findings)


@dataclass(frozen=True)
class Survey:
    attrition: Attrition
    census: ColumnStats
    rows: int
    sampling: float
    findings: list[Finding]

    def __add__(self, other: "Survey") -> "Survey":
        census = self.census + other.census
        # Tallies are the one thing that grows with the rows, so they are held to the limit as they grow.
        for name, tally in census.columns.items():
            check_levels(name, len(getattr(tally, "counts", ())), _MOST_TALLIED)
        findings = self.findings + [finding for finding in other.findings if finding not in self.findings]
        return Survey(
            self.attrition + other.attrition,
            census,
            self.rows + other.rows,
            self.sampling + other.sampling,
            findings,
        )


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

    def rows(self, outcome: Outcome, plan: Plan, mean_weight: float) -> Sample:
        sample = tidied(self.sample, plan, mean_weight)
        if not self.outcomes:
            return sample
        codes: Any = sample.outcome
        return replace(sample, outcome=class_indices(outcome, Labels(codes, self.outcomes)))


def surveyed(table: Table, setup: Setup, share: int = 0) -> tuple[Part, Survey]:
    """`share` tells apart the readers that each number their rows from 1."""
    recipe = setup.recipe
    _check_still_empty(table, setup)
    gathered = extract(table, setup.plan, recipe)
    sample, labels = gathered.sample, gathered.labels
    usable = gathered.has_weight & gathered.has_outcome
    if labels is not None:
        sample = replace(sample, outcome=labels.codes)  # type: ignore[arg-type]
        if recipe.event and recipe.non_event:
            named = [is_named(name, recipe.event + recipe.non_event) for name in labels.names]
            usable &= np.array([*named, False])[labels.codes]
    if sample.clusters is not None:
        hashes = pl.Series(gathered.cluster_names, dtype=pl.String).hash(recipe.seed).to_numpy()
        sample = replace(sample, clusters=hashes[sample.clusters])

    def part_of(rows: Sample, incomplete: Part | None = None) -> Part:
        keys = rows.clusters
        if keys is None:
            keys = pl.Series(rows.row_numbers + (share << 40)).hash(recipe.seed).to_numpy()
        return Part(rows, labels.names if labels else (), (keys / 2.0**64).astype(np.float32), incomplete)

    sample, dropped = split_by_gaps(sample, usable, gathered, drop=bool(gathered.gaps))
    if len(sample) == len(gathered.sample):
        sample.tallies.update(gathered.ranges)
    census = sample.column_stats(setup.plan.variables, setup.plan.terms)
    weight = 0.0 if sample.sampling is None else float(sample.sampling.sum())
    survey = Survey(Attrition.of(gathered), census, len(sample), weight, table.findings)
    return part_of(sample, part_of(dropped) if dropped else None), survey


def _check_still_empty(table: Table, setup: Setup) -> None:
    for name in (
        name for finding in setup.findings if finding.variant == "empty" for name in finding.columns
    ):
        if (
            table.frame[name].drop_nulls().cast(pl.Float64, strict=False).is_nan().not_().any()
            or name in table.faults
        ):
            raise OddsmithError(
                f'Column "{name}" is blank in the first rows but not in later ones. Leave it out with exclude= '
                '(--exclude), or name it in features= and pass missing="drop".'
            )


def concatenate_samples(samples: Sequence[Sample]) -> Sample:
    """Rows from several parts as one sample, with levels and clusters coded afresh."""
    columns = {
        name: _joined_values([sample.columns[name] for sample in samples]) for name in samples[0].columns
    }
    by_row: dict[str, Any] = {
        name: np.concatenate([getattr(sample, name) for sample in samples])
        for name in (*BY_ROW, "places")
        if getattr(samples[0], name) is not None
    }
    if "clusters" in by_row:
        by_row["clusters"] = np.unique(by_row["clusters"], return_inverse=True)[1]
    return Sample(columns, **by_row)


def _joined_values(pieces: list[Any]) -> Values:
    if not isinstance(pieces[0], Labels):
        return np.concatenate(pieces)
    names = sorted({name for piece in pieces for name in piece.names})
    code_of = {name: code for code, name in enumerate(names)}
    codes = [
        np.array([*map(code_of.__getitem__, piece.names), -1], np.int32)[piece.codes] for piece in pieces
    ]
    return Labels(np.concatenate(codes), tuple(names))
