"""Summarises a fit's rows as they arrived, with those that it left out for their gaps."""

import math

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.variables import THREADED_ROWS, Variable, as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.measures.predictions import Predictions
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
from oddsmith.monitor.performance_drift import headline_metrics
from oddsmith.monitor.tally import (
    OFFSET,
    Grid,
    RowScores,
    level_cells,
    row_scores,
    sum_of_squared_weights,
    watched_scores,
    watched_values,
    watched_variables,
)
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_threaded

# Beyond this many values the rows are sampled, which keeps saving quick and each share good to about 0.002.
_MOST_VALUES = 2_400_000
_LEAST_ROWS, _MOST_ROWS = 20_000, 250_000


def baseline_of(fitted: FitResult) -> Baseline:
    scorer = Scorer(fitted.record)
    seed = fitted.record.recipe.seed
    held_out = held_out_scores(fitted)
    most = np.clip(_MOST_VALUES // max(len(scorer.design.variables), 1), _LEAST_ROWS, _MOST_ROWS)
    rows = held_out or row_scores(scorer, _subsample(fitted.sample, most / len(fitted.sample), seed))
    grid, cuts, score_cuts = _learn_grid(scorer, rows)
    tally = grid.tally(rows)
    if fitted.incomplete is not None:
        incomplete = _subsample(fitted.incomplete, len(rows.sample) / len(fitted.sample), seed)
        tally += grid.tally(row_scores(scorer, incomplete))
    share = len(rows.sample) / fitted.record.statistics.rows_used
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
        contributions={name: (sums / tally.weight).tolist() for name, sums in tally.contributions.items()},
        probabilities=(tally.probabilities / tally.weight).tolist(),
        metrics=_metrics(scorer, rows),
        held_out=held_out is not None,
    )


def _learn_grid(scorer: Scorer, rows: RowScores) -> tuple[Grid, dict[str, Cuts], list[Cuts]]:
    sample, weights = rows.sample, rows.sample.weights

    def learn(variable: Variable) -> tuple[str, Cuts]:
        return variable.name, learn_cuts(as_numbers(watched_values(variable, sample)), weights)

    numbers = [
        variable for variable in watched_variables(scorer.design).values() if variable.role != "category"
    ]
    cuts = dict(map_threaded(learn, numbers, threaded=len(sample) > THREADED_ROWS))
    score_cuts = [learn_cuts(scores, weights) for scores in watched_scores(scorer.record, rows.log_odds)]
    arrays = {name: np.array(points) for name, (points, _) in cuts.items()}
    return Grid(scorer, arrays, [np.array(points) for points, _ in score_cuts]), cuts, score_cuts


def stored_baseline(scorer: Scorer) -> Baseline:
    """The record's baseline, checked against its design."""
    baseline, design = scorer.record.baseline, scorer.design
    if baseline is None:
        raise OddsmithError("baseline_absent")
    # After its levels, a category has a cell for unusable values and one for missing ones.
    cells = {
        name: len(variable.levels) + 2 if variable.role == "category" else None
        for name, variable in watched_variables(design).items()
    }
    stored_cells = {
        name: len(summary.counts) if summary.cuts is None else None
        for name, summary in baseline.columns.items()
    }
    terms = [*design.spans, OFFSET] if design.offset else design.spans
    equations = {term: len(means) for term, means in baseline.contributions.items()}
    if (
        cells != stored_cells
        or equations != dict.fromkeys(terms, len(scorer.coefficients))
        or len(baseline.scores) != len(scorer.record.family.probability_columns)
    ):
        raise OddsmithError("baseline_mismatch")
    return baseline


def _metrics(scorer: Scorer, rows: RowScores) -> dict[str, tuple[float, float | None, float | None]]:
    predictions = Predictions.of(rows.sample, scorer.final_scores(rows.log_odds))
    return {
        name: (value, low, high) if math.isfinite(std_error) else (value, None, None)
        for name, (value, low, high, std_error) in headline_metrics(predictions).items()
        if math.isfinite(value)
    }


def _subsample(sample: Sample, share: float, seed: int) -> Sample:
    return sample if share >= 1 else sample.take(some_rows(len(sample), math.ceil(share * len(sample)), seed))


def _summary(counts: Floats, cuts: Cuts | None, correlation: float) -> Summary:
    short = [float(f"{count:.10g}") for count in counts.tolist()]
    return Summary(short, correlation=correlation) if cuts is None else Summary(short, *cuts, correlation)


def _size(sample: Sample, is_subsample: bool) -> Size:
    if is_subsample:  # The individuals that share a row came or went together.
        sample = sample.with_sampling(frequency=None, trials=None, sampling_weights=sample.weights)
    weights, clusters = sample.row_weights, sample.sampling.clusters
    squares = sum_of_squared_weights(sample)
    joint = squares if clusters is None else float((np.bincount(clusters, weights) ** 2).sum())
    return Size(float(weights.sum()), squares, max(joint - squares, 0.0))


def _correlations(grid: Grid, rows: RowScores, size: Size) -> tuple[dict[str, float], list[float]]:
    """The correlation within clusters of each column and each score."""
    sample, weights = rows.sample, rows.sample.row_weights
    if (clusters := sample.sampling.clusters) is None:
        return {}, [0.0] * len(grid.score_cuts)

    def of_cells(cells: Ints, ordered: bool) -> float:
        return cluster_correlation(cells, ordered, weights, clusters, size)

    def of_column(variable: Variable) -> float:
        values = watched_values(variable, sample)
        if isinstance(values, Labels):
            return of_cells(level_cells(variable, values)[values.codes], ordered=False)
        return of_cells(range_cells(values, grid.cuts[variable.name]), ordered=True)

    scores = zip(watched_scores(grid.scorer.record, rows.log_odds), grid.score_cuts, strict=True)
    return (
        {name: of_column(variable) for name, variable in watched_variables(grid.scorer.design).items()},
        [of_cells(range_cells(values, cuts), ordered=True) for values, cuts in scores],
    )
