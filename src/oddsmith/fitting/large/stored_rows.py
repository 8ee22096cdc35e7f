"""Surveyed parts as the pipeline's rows. One pass takes totals and a sample, and then the usual solvers run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol, TypeVar

import numpy as np

from oddsmith.arrays import Floats, Ints, add_fields
from oddsmith.design.encoding import encode
from oddsmith.design.sample import Sample
from oddsmith.design.specification import TermSpec
from oddsmith.design.tallies import ColumnStats, LevelTally
from oddsmith.design.terms import Design
from oddsmith.design.variables import Variable
from oddsmith.engine.layout import Layout
from oddsmith.engine.rows import Block, MemoryRows, add
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.large.parts import Part, Survey, lots_of
from oddsmith.fitting.model_matrix import ModelMatrix, Totals, averages_from_tallies, block_of, column_sums
from oddsmith.fitting.prepare.outcome import class_indices
from oddsmith.fitting.prepare.profiles import KeySample
from oddsmith.fitting.prepare.structural_gaps import refuse_lost_levels
from oddsmith.fitting.prepare.training import Setup, Training, normalise
from oddsmith.fitting.size_limits import check_size
from oddsmith.messages import Message
from oddsmith.model.fingerprint import checksum, fingerprint
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Record, Source
from oddsmith.tables.levels import Labels

T = TypeVar("T")

HELD_OUT = 0.2
_LEAST_SAMPLED, _MOST_SAMPLED = 2_000, 100_000
_SAMPLE_BYTES = 24_000_000
_LEAST_CLUSTERS_DRAWN = 100
_PAST_ALL_LOTS = 1.001  # A lot may round to 1.
# A pass holds a few Gram matrices for each thread, and the covariance needs several more.
_MATRICES_HELD = 16
_FACTORS_PER_COLUMN = 3  # Of a sandwich with an absorbed category, for each other column.
_CLUSTER_SUMS_HELD = 4
_AMPLE_BYTES = 200 << 20


def refuse_what_needs_memory(recipe: Recipe, place: Message) -> None:
    needs = {
        "text": recipe.text,
        "scorecard": recipe.binning,
        "selection": recipe.select,
        "imputation": recipe.missing == "impute" or recipe.imputations or recipe.auxiliary,
        "matched": recipe.matched,
        "random_intercept": recipe.random_intercept,
        "lasso": recipe.penalty and recipe.penalty.l1_share > 0,
    }
    for feature, is_asked in needs.items():
        if is_asked:
            raise OddsmithError("needs_memory", feature=Message(f"feature.{feature}"), place=place)


def prepare_parts(setup: Setup, rows: "StoredRows", source: Source) -> Training:
    survey = rows.survey
    admission = setup.admit(survey.attrition)
    if survey.attrition.gaps and not admission.drops_incomplete:
        raise OddsmithError("gaps_need_memory", gaps=survey.attrition.gap_counts)
    levels = {name: tally for name, tally in survey.stats.columns.items() if isinstance(tally, LevelTally)}
    job, findings = setup.settle_job(admission, levels, survey.findings, survey.units)
    return Training(job, rows, findings, source, survey.attrition.rows, repeats=setup.repeats)


@dataclass(frozen=True)
class Draw:
    """A sample of a `share` of the rows. It takes whole units unless they are few, and then thins more of them.

    The units under `held_out` are left out of the hold-out's fit.
    """

    share: float
    unit_share: float
    held_out: float

    @staticmethod
    def of(share: float, clusters: KeySample | None) -> "Draw":
        if clusters is None:
            return Draw(share, share, min(HELD_OUT, share))
        lots = [*lots_of(clusters.keys[: _LEAST_CLUSTERS_DRAWN + 1]).tolist(), _PAST_ALL_LOTS]
        unit_share = max(share, lots[min(_LEAST_CLUSTERS_DRAWN, len(lots) - 1)])
        is_few = len(lots) <= _LEAST_CLUSTERS_DRAWN + 1
        held_out = lots[math.ceil(HELD_OUT * (len(lots) - 1))] if is_few else min(HELD_OUT, unit_share)
        return Draw(share, unit_share, held_out)

    def rows(self, part: Part) -> Ints:
        is_drawn = part.unit_lots < self.unit_share
        if self.unit_share > self.share:
            is_drawn &= part.lots < self.share / self.unit_share
        return np.flatnonzero(is_drawn)


class Store(Protocol):
    def fold(self, function: Callable[[Part], T], combine: Callable[[T, T], T]) -> T:
        """One pass: `function` of every part that has rows, combined in order."""


@dataclass(frozen=True)
class Encoder:
    """Makes blocks of a part. Rows whose lots are below `held_out` get no weight."""

    job: Job
    mean_weight: float
    design: Design
    layout: Layout
    held_out: float = 0.0
    conversions: tuple[Callable[[Block], Block], ...] = ()

    def sample(self, part: Part) -> Sample:
        sample = normalise(part.sample, self.job.plan, self.mean_weight)
        if not part.outcomes:
            return sample
        codes: Any = sample.outcome
        return replace(sample, outcome=class_indices(self.job.outcome, Labels(codes, part.outcomes)))

    def block(self, sample: Sample) -> Block:
        return block_of(encode(self.design, sample.columns, len(sample)).matrix(self.layout), sample)

    def fold(self, function: Callable[[Block], T], combine: Callable[[T, T], T], part: Part) -> T:
        block = self.block(self.sample(part))
        if self.held_out:
            block = replace(block, weights=block.weigh((part.unit_lots >= self.held_out).astype(np.float64)))
        for convert in self.conversions:
            block = convert(block)
        return MemoryRows(block).fold(function, combine)


@dataclass(frozen=True)
class PartRows:
    """`drawn` is a random sample of the rows, weighted to stand for all."""

    store: Store
    encoder: Encoder
    count: int
    drawn: MemoryRows

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.drawn.shape[1]

    @property
    def gram_cost(self) -> float:
        return 0.0  # A pass costs so much that each should make the most of its rows.

    def fold(self, function: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        return self.store.fold(partial(self.encoder.fold, function, combine), combine)

    def sample(self, count: int) -> MemoryRows:
        # The best start saves a pass, so the whole sample is used however few rows were asked for.
        return self.drawn

    def map_blocks(self, convert: Callable[[Block], Block]) -> "PartRows":
        encoder = replace(self.encoder, conversions=(*self.encoder.conversions, convert))
        return replace(self, encoder=encoder, drawn=self.drawn.map_blocks(convert))


@dataclass(frozen=True)
class _FirstPass:
    """Sums over the parts, and the rows that were drawn from them with their lots."""

    totals: Totals
    column_sums: Floats | float
    checksum: int
    drawn: list[Sample]
    lots: list[Floats]
    incomplete: list[Sample]
    subgroups: list[Sample]

    __add__ = add_fields


@dataclass(frozen=True)
class StoredRows:
    """`check_source` raises if the files have changed since they were read."""

    store: Store
    survey: Survey
    memory: int
    check_source: Callable[[], None]

    def column_stats(self, variables: dict[str, Variable], terms: list[TermSpec]) -> ColumnStats:
        return self.survey.stats

    def fold_samples(self, function: Callable[[Sample], T]) -> T:
        total: T = self.store.fold(partial(_of_sample, function), add)
        return total

    def fit(self, job: Job, design: Design, fit_matrix: Callable[[ModelMatrix], FitResult]) -> FitResult:
        """The fit keeps a random sample of the rows, and can be refitted without some of them."""
        check_size(job, design, sum(self.survey.attrition.labelled.counts.values()))
        # A number takes eight bytes, and an indicator about one.
        row_bytes = 8 * design.width - 7 * sum(map(len, design.groups))
        wanted = min(_MOST_SAMPLED, HELD_OUT * self.survey.rows, _SAMPLE_BYTES / row_bytes)
        draw = Draw.of(max(_LEAST_SAMPLED, wanted) / self.survey.rows, self.survey.clusters)
        matrix, rows, first = self._model_matrix(job, design, draw)
        incomplete = Sample.concatenate(first.incomplete) if first.incomplete else None
        if incomplete:
            refuse_lost_levels(matrix.sample, incomplete, job.recipe)
        fitted = fit_matrix(matrix)
        self.check_source()

        @cache
        def refit_without_holdout() -> tuple[Record, Sample]:
            others = replace(rows, encoder=replace(rows.encoder, held_out=draw.held_out))
            quick = replace(job, quick=True).with_strength_of(fitted)
            refit = fit_matrix(replace(matrix, job=quick, rows=others))
            columns = matrix.sample.columns | Sample.concatenate(first.subgroups).columns
            return refit.record, replace(matrix.sample, columns=columns).take(
                np.flatnonzero(lots < draw.held_out)
            )

        lots = np.concatenate(first.lots)
        streamed = replace(fitted, refit_holdout=refit_without_holdout, incomplete=incomplete)
        source = Source(fingerprint=fingerprint(first.checksum))
        finding = Finding("streamed", "info", values={"rows": self.survey.rows, "sampled": len(lots)})
        return streamed.with_findings([finding]).with_record(source=source)

    def _model_matrix(self, job: Job, design: Design, draw: Draw) -> tuple[ModelMatrix, PartRows, _FirstPass]:
        """Takes one pass, in which the sample is drawn."""
        survey, size = self.survey, design.width * job.outcome.family.loss.equations
        origin = Layout(np.zeros(design.width), np.ones(design.width), design.groups)
        # A sandwich by clusters can fill in the zeros between an absorbed category's levels.
        absorbed = None if survey.clusters is not None else job.absorb(origin).absorbed
        cells = size**2 if absorbed is None else _FACTORS_PER_COLUMN * size * (design.width - len(absorbed))
        self._check_memory("coefficients_need_memory", size, _MATRICES_HELD * 8 * cells)
        is_weighted = job.recipe.weights or job.recipe.trials
        averages = None if is_weighted else averages_from_tallies(design, survey.stats.columns, survey.rows)
        encoder = Encoder(job, survey.sampling_weight / survey.rows, design, origin)
        first = self.store.fold(partial(_first_pass, encoder, draw, averages is None), add)
        sample = Sample.concatenate(first.drawn)
        if survey.clusters is not None:
            clusters = survey.clusters.distinct(survey.rows)
            self._check_memory("clusters_need_memory", clusters, _CLUSTER_SUMS_HELD * 8 * size * clusters)
        if isinstance(sums := first.column_sums, np.ndarray):
            averages = sums / float(sums[0])
        encoder = replace(encoder, layout=job.layout_of(encode(design, sample.columns, len(sample))))
        block = encoder.block(sample)
        standing_in = replace(block, weights=block.weigh(np.full(len(sample), survey.rows / len(sample))))
        rows = PartRows(self.store, encoder, survey.rows, MemoryRows(standing_in))
        return ModelMatrix(job, design, encoder.layout, rows, first.totals, sample, averages), rows, first

    def _check_memory(self, code: str, count: float, needed: float) -> None:
        if needed > max(self.memory, _AMPLE_BYTES):
            raise OddsmithError(code, count=count, megabytes=needed / 1e6)


def _of_sample(function: Callable[[Sample], T], part: Part) -> T:
    return function(part.sample)


def _first_pass(encoder: Encoder, draw: Draw, sum_columns: bool, part: Part) -> _FirstPass:
    sample, drawn, gappy = encoder.sample(part), draw.rows(part), part.incomplete
    return _FirstPass(
        Totals.of(sample, encoder.job.outcome.family),
        MemoryRows(encoder.block(sample)).fold(column_sums) if sum_columns else 0.0,
        checksum(sample),
        [sample.take(drawn)],
        [part.unit_lots[drawn]],
        [] if gappy is None else [encoder.sample(gappy).take(draw.rows(gappy))],
        [Sample(dict(part.subgroups), sample.outcome).take(drawn)],
    )
