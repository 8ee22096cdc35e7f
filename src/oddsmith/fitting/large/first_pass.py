"""Fits a recipe to parts that have been surveyed: one pass for totals and a sample, then the usual solvers."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.encoding import encode
from oddsmith.design.learning import learn_design
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import LevelTally
from oddsmith.design.terms import Design
from oddsmith.engine.layout import Layout
from oddsmith.engine.rows import MemoryRows, add
from oddsmith.errors import OddsmithError, list_text
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job, ModelMatrix, Totals, check_size, tallied_averages
from oddsmith.fitting.large.part_rows import Encoder, PartRows, Store
from oddsmith.fitting.large.parts import Part, Setup, Survey, concatenate_samples
from oddsmith.fitting.prepare.attrition import gap_counts
from oddsmith.fitting.prepare.training import Admission, credited, settled
from oddsmith.fitting.recording import column_sums, fit_design, fit_posed
from oddsmith.model.fingerprint import checksum, fingerprint
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Record, Source
from oddsmith.threads import single_threaded_blas

HELD_OUT = 0.2
_LEAST_SAMPLED, _MOST_SAMPLED = 2_000, 100_000
_SAMPLE_BYTES = 24_000_000
# A pass holds a few Gram matrices for each thread, and the covariance needs several more.
_MATRICES_HELD = 16
_AMPLE_BYTES = 200 << 20


def refuse_what_needs_memory(recipe: Recipe, where: str) -> None:
    needs = {
        "Free text": recipe.text,
        "A scorecard": recipe.binning,
        "Selection": recipe.select,
        "Imputation": recipe.missing == "impute" or recipe.imputations,
        "The lasso or elastic net": recipe.penalty and recipe.penalty.l1_share > 0,
    }
    for feature, asked in needs.items():
        if asked:
            raise OddsmithError(
                f"{feature} needs all the rows in memory, so it cannot be done {where}. Leave it out, fit a sample "
                "of the rows, or allow more with memory= (--memory) on one machine."
            )


def fit_parts(store: Store, setup: Setup, survey: Survey, source: Source, memory: int) -> FitResult:
    job, design, decided = _planned(setup, survey)
    size = design.width * (len(job.outcome.classes) - 1)
    _check_fits(f"{size:,} coefficients", _MATRICES_HELD * 8 * size**2, memory)
    row_bytes = 8 * design.width - 7 * sum(map(len, design.groups))
    share = (
        max(_LEAST_SAMPLED, min(_MOST_SAMPLED, HELD_OUT * survey.rows, _SAMPLE_BYTES / row_bytes))
        / survey.rows
    )
    posed, first = _posed(store, job, design, survey, share)
    if posed.sample.clusters is not None:
        clusters = (posed.sample.clusters.max() + 1) / min(1.0, share)
        _check_fits(f"Errors for about {clusters:,.0f} clusters", int(4 * 8 * size * clusters), memory)
    with single_threaded_blas():
        posed, chosen = _with_strength(posed)
        fitted = fit_posed(posed)
    held_out = _HeldOut(posed, min(HELD_OUT, share), np.concatenate(first.lots))
    fitted = replace(
        fitted,
        held_out=cache(held_out.refit),
        incomplete=concatenate_samples(first.incomplete) if first.incomplete else None,
    )
    decided += [
        Finding("streamed", "info", values={"rows": survey.rows, "sampled": len(posed.sample)}),
        *chosen,
    ]
    source = msgspec.structs.replace(
        source, columns=list(job.plan.variables), fingerprint=fingerprint(first.checksum)
    )
    return credited(fitted, source, survey.findings, survey.attrition, decided).with_record(recipe=job.recipe)


def _planned(setup: Setup, survey: Survey) -> tuple[Job, Design, list[Finding]]:
    recipe, attrition = setup.recipe, survey.attrition
    admission = Admission.of(recipe, setup.types[recipe.target], attrition)
    if attrition.gaps and not admission.drops_incomplete:
        raise OddsmithError(
            f"More than 5% of some outcome class has missing values, in {list_text(gap_counts(attrition))}. That "
            'calls for imputation, which needs all the rows in memory. Pass missing="drop" (--missing drop), '
            "or exclude those columns."
        )
    levels = {name: tally for name, tally in survey.census.columns.items() if isinstance(tally, LevelTally)}
    plan, spellings = settled(setup.plan, recipe, levels, attrition)
    design, learnt = learn_design(plan, survey.census)
    job = Job(recipe, plan, admission.outcome)
    check_size(job, design, sum(attrition.labelled.counts.values()))
    return job, design, [*setup.findings, *admission.findings, *spellings, *learnt]


def _posed(
    store: Store, job: Job, design: Design, survey: Survey, share: float
) -> tuple[ModelMatrix, "_FirstSums"]:
    """Takes one pass, in which a `share` of the rows is drawn."""
    is_weighted = job.recipe.weights or job.recipe.trials
    averages = None if is_weighted else tallied_averages(design, survey.census.columns, survey.rows)
    origin = Layout(np.zeros(design.width), np.ones(design.width), design.groups)
    encoder = Encoder(job, survey.sampling / survey.rows, design, origin)
    first = _FirstSums(*store.fold(partial(_first_sums, encoder, share, averages is None), add))
    sample = concatenate_samples(first.drawn)
    if not len(sample):
        raise OddsmithError(
            f'"{job.recipe.cluster}" has too few clusters to draw a sample from. Fit without cluster=, or in memory.'
        )
    encoder = replace(encoder, layout=encode(design, sample.columns, len(sample)).layout())
    block = encoder.block(sample)
    standing_in = replace(block, weights=block.weigh(np.full(len(sample), survey.rows / len(sample))))
    rows = PartRows(store, encoder, survey.rows, MemoryRows(standing_in))
    averages = averages if first.columns is None else first.columns / float(first.columns[0])
    return ModelMatrix(job, design, encoder.layout, rows, first.totals, sample, averages), first


def _check_fits(what: str, needed: int, memory: int) -> None:
    if needed > max(memory, _AMPLE_BYTES):
        raise OddsmithError(
            f"{what} need about {needed / 1e6:,.0f} MB however the rows are read. Allow that with memory= (--memory)."
        )


class _FirstSums(NamedTuple):
    """Each field adds up over the parts."""

    totals: Totals
    columns: Floats | None
    checksum: int
    drawn: list[Sample]
    lots: list[Floats]
    incomplete: list[Sample]


def _first_sums(encoder: Encoder, share: float, sum_columns: bool, part: Part) -> _FirstSums:
    sample, drawn, gappy = encoder.sample(part), np.flatnonzero(part.lots < share), part.incomplete
    return _FirstSums(
        Totals.of(sample, len(encoder.job.outcome.classes)),
        MemoryRows(encoder.block(sample)).fold(column_sums) if sum_columns else None,
        checksum(sample),
        [sample.take(drawn)],
        [part.lots[drawn]],
        [] if gappy is None else [encoder.sample(gappy).take(np.flatnonzero(gappy.lots < share))],
    )


def _with_strength(posed: ModelMatrix) -> tuple[ModelMatrix, list[Finding]]:
    """A ridge penalty is cross-validated on the sample, and scaled so that it stands for the same prior."""
    job, penalty = posed.job, posed.job.recipe.penalty
    if penalty is None or penalty.strength is not None:
        return posed, []
    on_sample = fit_design(replace(job, quick=True), posed.design, posed.sample).record.statistics
    assert on_sample.strength is not None
    strength = on_sample.strength * on_sample.individuals / float(posed.totals.class_counts.sum())
    recipe = msgspec.structs.replace(job.recipe, penalty=msgspec.structs.replace(penalty, strength=strength))
    return replace(posed, job=replace(job, recipe=recipe)), [
        Finding("strength_from_sample", "info", values={"rows": len(posed.sample)})
    ]


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """Refits without the rows whose lots are below `share`. `lots` are those of the sample's rows."""

    posed: ModelMatrix
    share: float
    lots: Floats

    def refit(self) -> tuple[Record, Sample]:
        posed, rows = self.posed, self.posed.rows
        assert isinstance(rows, PartRows)
        others = replace(rows, encoder=replace(rows.encoder, held_out=self.share))
        refitted = fit_posed(replace(posed, job=replace(posed.job, quick=True), rows=others))
        return refitted.record, posed.sample.take(np.flatnonzero(self.lots < self.share))
