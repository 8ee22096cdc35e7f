"""Summarises a fit's rows as they arrived, with those that it left out for their gaps."""

import math

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.variables import THREADED_ROWS, Variable, as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.baseline import (
    Baseline,
    Cuts,
    Size,
    Summary,
    cluster_correlation,
    learn_cuts,
    range_cells,
)
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.held_out import held_out_scores
from oddsmith.monitor.outcomes import judged
from oddsmith.monitor.performance_drift import headline_metrics
from oddsmith.monitor.tally import (
    OFFSET,
    Grid,
    RowScores,
    level_cells,
    row_scores,
    score_values,
    watched,
    watched_values,
)
from oddsmith.tables.levels import Labels
from oddsmith.threads import each

# Beyond this many values the rows are sampled, which keeps saving quick and each share good to about 0.002.
_MOST_VALUES = 2_400_000
_LEAST_ROWS, _MOST_ROWS = 20_000, 250_000


def baseline_of(fitted: FitResult) -> Baseline:
    scorer, statistics = Scorer(fitted.record), fitted.record.statistics
    seed, held_out = fitted.record.recipe.seed, held_out_scores(fitted)
    most = np.clip(_MOST_VALUES // max(len(scorer.design.variables), 1), _LEAST_ROWS, _MOST_ROWS)
    rows = held_out or row_scores(scorer, _drawn(fitted.sample, most / len(fitted.sample), seed))
    grid, cuts, score_cuts = _learnt_grid(scorer, rows)
    tally = grid.tally(rows)
    if fitted.incomplete is not None:
        incomplete = _drawn(fitted.incomplete, len(rows.sample) / len(fitted.sample), seed)
        tally += grid.tally(row_scores(scorer, incomplete))
    share = len(rows.sample) / statistics.rows_used
    size = _size(rows.sample, share < 1)
    correlations, score_correlations = _correlations(grid, rows, size)
    growth = tally.weight / size.weight
    return Baseline(
        size=Size(tally.weight, size.squares * growth, size.pairs * growth),
        cluster_size=1 + size.pairs / size.squares / share,
        columns={
            name: _summary(counts, cuts.get(name), correlations.get(name, 0.0))
            for name, counts in tally.columns.items()
        },
        scores=list(map(_summary, tally.scores, score_cuts, score_correlations)),
        contributions={name: (own / tally.weight).tolist() for name, own in tally.contributions.items()},
        probabilities=(tally.probabilities / tally.weight).tolist(),
        metrics=_metrics(scorer, rows),
        held_out=held_out is not None,
    )


def _learnt_grid(scorer: Scorer, rows: RowScores) -> tuple[Grid, dict[str, Cuts], list[Cuts]]:
    sample, weights = rows.sample, rows.sample.weights
    numbers = {name: own for name, own in watched(scorer.design).items() if own.role != "category"}
    learnt = each(
        lambda variable: learn_cuts(as_numbers(watched_values(variable, sample)), weights),
        numbers.values(),
        threaded=len(sample) > THREADED_ROWS,
    )
    cuts = dict(zip(numbers, learnt, strict=True))
    score_cuts = [learn_cuts(own, weights) for own in score_values(scorer, rows.log_odds)]
    arrays = {name: np.array(own) for name, (own, _) in cuts.items()}
    return Grid(scorer, arrays, [np.array(own) for own, _ in score_cuts]), cuts, score_cuts


def stored_baseline(scorer: Scorer) -> Baseline:
    baseline, design, outcome = scorer.record.baseline, scorer.design, scorer.record.outcome
    if baseline is None:
        raise OddsmithError(
            "This model file has no drift baseline, so there is nothing to compare new rows with. It still "
            "scores. To monitor it, fit the model again on its training data and save it (oddsmith fit)."
        )
    levels = {
        name: len(own.levels) if own.role == "category" else None for name, own in watched(design).items()
    }
    terms = [*design.spans, *[OFFSET] * (design.offset is not None)]
    if (
        levels
        != {name: len(own.counts) - 2 if own.cuts is None else None for name, own in baseline.columns.items()}
        or {name: len(own) for name, own in baseline.contributions.items()}
        != dict.fromkeys(terms, len(scorer.coefficients))
        or len(baseline.scores) != (1 if outcome.link == "binary" else len(outcome.classes))
    ):
        raise OddsmithError(
            "The drift baseline in this file does not match its model. Restore it or fit the model again."
        )
    return baseline


def _metrics(scorer: Scorer, rows: RowScores) -> dict[str, tuple[float, float | None, float | None]]:
    metrics = headline_metrics(judged(scorer, rows.sample, rows.log_odds))
    return {
        name: (own.value, own.low, own.high) if math.isfinite(own.std_error) else (own.value, None, None)
        for name, own in metrics.items()
        if math.isfinite(own.value)
    }


def _drawn(sample: Sample, share: float, seed: int) -> Sample:
    return sample if share >= 1 else sample.take(some_rows(len(sample), math.ceil(share * len(sample)), seed))


def _summary(counts: Floats, cuts: Cuts | None, correlation: float) -> Summary:
    short = [float(f"{count:.10g}") for count in counts.tolist()]
    return Summary(short, correlation=correlation) if cuts is None else Summary(short, *cuts, correlation)


def _size(sample: Sample, is_drawn: bool) -> Size:
    """Where rows were drawn, the individuals that share a row came or went together."""
    if is_drawn:
        sample = sample.with_sampling(frequency=None, trials=None, sampling_weights=sample.weights)
    weights = sample.row_weights
    squares = float(
        np.sum(
            weights
            if sample.sampling.sampling_weights is None
            else weights * sample.sampling.sampling_weights
        )
    )
    joint = (
        squares
        if sample.sampling.clusters is None
        else float((np.bincount(sample.sampling.clusters, weights) ** 2).sum())
    )
    return Size(float(weights.sum()), squares, max(joint - squares, 0.0))


def _correlations(grid: Grid, rows: RowScores, size: Size) -> tuple[dict[str, float], list[float]]:
    """Within clusters, of each column and each score."""
    sample, weights = rows.sample, rows.sample.row_weights
    if (clusters := sample.sampling.clusters) is None:
        return {}, [0.0] * len(grid.score_cuts)

    def of_cells(cells: Ints, ordered: bool) -> float:
        return cluster_correlation(cells, ordered, weights, clusters, size)

    def of_column(variable: Variable) -> float:
        values = watched_values(variable, sample)
        if isinstance(values, Labels):
            return of_cells(level_cells(variable, values)[values.codes], False)
        return of_cells(range_cells(values, grid.cuts[variable.name]), True)

    scores = zip(score_values(grid.scorer, rows.log_odds), grid.score_cuts, strict=True)
    return (
        {name: of_column(variable) for name, variable in watched(grid.scorer.design).items()},
        [of_cells(range_cells(own, cuts), True) for own, cuts in scores],
    )
