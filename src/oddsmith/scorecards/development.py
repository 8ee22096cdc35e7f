"""From a table to a scorecard, with its test and out-of-time samples set aside before anything is learnt."""

from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.sample import Sample
from oddsmith.errors import OddsmithError
from oddsmith.fitting.pipeline import fit_training
from oddsmith.fitting.prepare.training import Training
from oddsmith.measures.folds import Cases, stratified_holdout
from oddsmith.messages import Message
from oddsmith.model.card_record import Candidate, CardRecord
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import NO_OUT_OF_TIME
from oddsmith.scorecards.period_groups import Periods
from oddsmith.scorecards.procedure import fit_scorecard
from oddsmith.scorecards.screening import Pool, screen_columns
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.split_columns import LATEST_SHARE, rows_from, values_for

TEST, OUT_OF_TIME = "test", "oot"


def develop_scorecard(training: Training, earlier: CardRecord | None = None) -> FitResult:
    """A refit keeps the reason codes of the `earlier` card."""
    sample, set_aside, start = _split(training)
    rows_read = training.rows_read - sum(map(len, set_aside.values()))
    procedure = partial(fit_scorecard, periods=_periods(training))
    fitted = fit_training(replace(training, rows=sample, rows_read=rows_read), procedure)
    assert fitted.record.card is not None
    card = CardRecord(
        fitted.record.card.candidates + unsuitable_columns(training),
        start,
        earlier.reasons if earlier else {},
    )
    return replace(fitted.with_record(card=card), set_aside=set_aside)


def screen_training(training: Training) -> Pool:
    """All the rows, with nothing set aside."""
    assert isinstance(training.rows, Sample)
    with single_threaded_blas():
        return screen_columns(training.job, training.rows, _periods(training))


def bin_training(training: Training) -> Pool:
    """Only the rows that a card would be fitted to, so that bins from here leave its other samples unseen."""
    return screen_training(replace(training, rows=_split(training)[0]))


def unsuitable_columns(training: Training) -> list[Candidate]:
    """Identifiers, dates, free text and empty columns, which were never binned."""
    assert training.table is not None
    frame, found = training.table.frame, []
    for finding in (finding for finding in training.findings if finding.code == "column_left_out"):
        for name in finding.columns:
            if finding.variant == "empty":
                found.append(Candidate(name, 1.0, reason="missing"))
            else:
                found.append(Candidate(name, frame[name].null_count() / len(frame), reason="unsuitable"))
    return found


def _periods(training: Training) -> Periods | None:
    date = training.job.recipe.date
    return Periods.of(training.table, date) if date and training.table else None


def _split(training: Training) -> tuple[Sample, dict[str, Sample], str | None]:
    """The rows to fit, the others by name, and the first date that is out of time."""
    sample, recipe = training.rows, training.job.recipe
    assert isinstance(sample, Sample)
    masks: dict[str, Bools] = {}
    is_free, start = np.ones(len(sample), bool), None
    if recipe.date and recipe.out_of_time != NO_OUT_OF_TIME:
        masks[OUT_OF_TIME], start = _later_rows(training, sample, recipe.date)
        is_free &= ~masks[OUT_OF_TIME]
    if recipe.holdout:
        masks = {TEST: _random_rows(sample, is_free, recipe.holdout, recipe.seed)} | masks
        is_free &= ~masks[TEST]
    if not masks:
        return sample, {}, None
    parts = {
        name: sample.take(np.flatnonzero(mask)) for name, mask in ({"training": is_free} | masks).items()
    }
    for name, part in parts.items():
        if not (part.outcome.any() and (part.outcome < 1).any()):
            kind = "bads" if not part.outcome.any() else "goods"
            cause = "holdout" if name == TEST or start is None else name
            raise OddsmithError(
                f"sample_lacks_{kind}",
                Message(f"advice.split.{cause}", start=start),
                sample=Message(f"split_sample.{name}"),
                rows=len(part),
            )
    return parts.pop("training"), parts, start


def _later_rows(training: Training, sample: Sample, date: str) -> tuple[Bools, str]:
    """By default, the whole months that are nearest to the latest quarter of the rows."""
    assert training.table is not None
    written, given = (
        values_for(training.table, sample, training.table.column(date)),
        training.job.recipe.out_of_time,
    )
    if isinstance(given, str):
        return rows_from(written, sample, given, LATEST_SHARE)
    if written.dtype.is_temporal() and (months := written.dt.date().dt.month_start()).n_unique() > 1:
        written = months
    return rows_from(written, sample, None, given or LATEST_SHARE)


def _random_rows(sample: Sample, is_free: Bools, share: float, seed: int) -> Bools:
    """Whole rows and whole clusters, at about the same bad rate as the rest."""
    free, clusters = np.flatnonzero(is_free), sample.sampling.clusters
    groups = None if clusters is None else np.unique(clusters[free], return_inverse=True)[1]
    folds = stratified_holdout(Cases.of(sample.outcome[free].round()), share, seed, groups)
    is_held = np.zeros(len(sample), bool)
    is_held[free] = folds.held_out_counts(0) > 0
    return is_held
