"""Summarises a fit's rows as they arrived, with those that it left out for their gaps."""

import math
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.reweighting import in_population
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.fitting.job import Job
from oddsmith.fitting.resample import Refitter
from oddsmith.measures.folds import stratified_folds
from oddsmith.measures.metrics import headline_metrics
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.baseline import Baseline, Cuts, Size, Summary
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.effect import effect_of
from oddsmith.monitor.performance_drift import design_effect
from oddsmith.monitor.points_drift import training_bands
from oddsmith.monitor.tally import Grid, row_scores, sum_of_squared_weights, watched_variables
from oddsmith.threads import single_threaded_blas

# Beyond this many values the rows are sampled, which keeps saving quick and each share good to about 0.002.
_MOST_VALUES = 2_400_000
_LEAST_ROWS, _MOST_ROWS = 20_000, 250_000
# With more individuals than this for each parameter, the training scores are near enough to new ones.
_ROWS_PER_PARAMETER = 10
_LEAST_FOLDS = 8
# Each fold costs a refit, so they stop once enough rows have been scored.
_ENOUGH_ROWS, _MOST_PER_FOLD = 2_500, 20_000


def baseline_of(fitted: FitResult) -> Baseline:
    scorer = Scorer(fitted.record)
    seed = fitted.record.recipe.seed
    held_out = _held_out_scores(fitted)
    most = np.clip(_MOST_VALUES // max(len(scorer.design.variables), 1), _LEAST_ROWS, _MOST_ROWS)
    population = fitted.sample.sampling.population
    sample, log_odds = held_out or (_subsample(fitted.sample, most / len(fitted.sample), seed), None)
    rows = row_scores(scorer, in_population(sample, population))
    if log_odds is not None:
        rows = replace(rows, log_odds=log_odds)
    grid = Grid.learn(scorer, rows)
    tally = grid.tally(rows)
    if fitted.incomplete is not None:
        incomplete = _subsample(fitted.incomplete, len(rows.sample) / len(fitted.sample), seed)
        tally += grid.tally(row_scores(scorer, in_population(incomplete, population)))
    share = len(rows.sample) / fitted.record.statistics.rows_used
    size = _size(rows.sample, share < 1)
    correlations, score_correlations = grid.correlations(rows, size)
    predictions = Predictions.of(
        sample, scorer.final_scores(rows.log_odds), None, fitted.record.family.scale
    ).in_population()
    growth = tally.weight / size.weight

    def column_summary(name: str, variable: Variable) -> Summary:
        summary = _summary(tally.columns[name], grid.cuts.get(name), correlations.get(name, 0.0))
        # Words that were learnt by heart spread the training rows far wider than new ones.
        is_by_heart = held_out is not None and variable.role == "text"
        effect = None if is_by_heart else effect_of(tally.effects[name], tally.weight)
        return msgspec.structs.replace(summary, outside=tally.outside[name], effect=effect)

    return Baseline(
        size=Size(tally.weight, size.squares * growth, size.pairs * growth),
        cluster_size=1 + size.pairs / size.squares / share,
        columns={
            name: column_summary(name, column) for name, column in watched_variables(scorer.design).items()
        },
        scores=list(map(_summary, tally.scores, grid.score_cuts, score_correlations)),
        contributions={name: (sums / tally.weight).tolist() for name, sums in tally.contributions.items()},
        probabilities=(tally.probabilities / tally.weight).tolist(),
        metrics=_metrics(predictions),
        design_effect=design_effect(fitted.record, predictions),
        held_out=held_out is not None,
        effect=effect_of(tally.effects[None], tally.weight),
        in_population=population is not None,
        score_bands=training_bands(fitted) if fitted.record.recipe.scaling else None,
    )


def _metrics(predictions: Predictions) -> dict[str, tuple[float, float | None, float | None]]:
    return {
        name: (value, low, high) if math.isfinite(std_error) else (value, None, None)
        for name, (value, low, high, std_error) in headline_metrics(predictions).items()
        if math.isfinite(value)
    }


def _subsample(sample: Sample, share: float, seed: int) -> Sample:
    return sample if share >= 1 else sample.take(some_rows(len(sample), math.ceil(share * len(sample)), seed))


def _summary(counts: Floats, cuts: Cuts | None, correlation: float) -> Summary:
    short = [float(f"{count:.10g}") for count in counts.tolist()]
    return Summary(short, correlation=correlation, **(cuts._asdict() if cuts else {}))


def _size(sample: Sample, is_subsample: bool) -> Size:
    if is_subsample:  # The individuals that share a row came or went together.
        sample = sample.with_sampling(frequency=None, trials=None, sampling_weights=sample.weights)
    weights, clusters = sample.row_weights, sample.sampling.clusters
    squares = sum_of_squared_weights(sample)
    joint = squares if clusters is None else float((np.bincount(clusters, weights) ** 2).sum())
    return Size(float(weights.sum()), squares, max(joint - squares, 0.0))


def _held_out_scores(fitted: FitResult) -> tuple[Sample, Floats] | None:
    """Some or all of the training rows, with log-odds from refits without them. None where that is not needed.

    A model that can learn its rows by heart, typically one of free text, is far surer of them than of new ones.
    Against their scores, every clean batch would look like drift.
    """
    record, sample = fitted.record, fitted.sample
    has_many_rows = record.statistics.individuals > _ROWS_PER_PARAMETER * record.statistics.parameters
    if record.recipe.penalty is None or fitted.is_sampled or has_many_rows:
        return None
    refitter = Refitter(fitted, Job.resample_of(fitted).with_strength_of(fitted))
    case_rows = refitter.cases.by_case(np.arange(len(sample)))
    # Not `sample.units`: new rows repeat the training texts too, so repeats must be free to span folds.
    groups = case_rows if sample.sampling.clusters is None else sample.sampling.clusters[case_rows]
    count = max(_LEAST_FOLDS, len(sample) // _MOST_PER_FOLD)
    folds = stratified_folds(refitter.cases, count, record.recipe.seed, groups)
    final = Scorer(record)
    rows, log_odds = list[Ints](), list[Floats]()
    for fold in range(folds.count):
        # A fold may hold all of a rare class, and the others then serve.
        with suppress(OddsmithError), single_threaded_blas():
            refit = Scorer(refitter.refit(folds.training(fold))[0])
            rows.append(np.unique(case_rows[folds.held_out_counts(fold) > 0]))
            scores = row_scores(refit, sample.take(rows[-1]))
            log_odds.append(scores.log_odds - _wordless_log_odds(refit) + _wordless_log_odds(final))
        if sum(map(len, rows)) >= _ENOUGH_ROWS:
            break
    if not rows:
        return None
    return sample.take(np.concatenate(rows)), np.hstack(log_odds)


def _wordless_log_odds(scorer: Scorer) -> Floats:
    """The log-odds of an average row with no known word. Many rows may tie there, and must in every refit."""
    design = scorer.design
    words = [place for term in design.terms if term.is_text for place in design.spans[term.name]]
    return np.asarray(scorer.baseline - scorer.coefficients[:, words] @ scorer.averages[words])[:, None]
