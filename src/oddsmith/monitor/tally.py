"""A batch counted into the baseline's cells. Tallies add up, so a batch can come in any number of pieces."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.terms import Design
from oddsmith.design.variables import THREADED_ROWS, Values, Variable, as_numbers, is_among, take
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.model.baseline import (
    MISSING,
    Cuts,
    Size,
    cluster_correlation,
    learn_cuts,
    range_cells,
    range_counts,
)
from oddsmith.model.scoring.inputs import usual_range
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.unseen import mask_numbers
from oddsmith.monitor.binning import own_bins
from oddsmith.monitor.effect import OFFSET, EffectSums
from oddsmith.monitor.points_drift import PointsTally
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_threaded, single_threaded_blas

MOST_NEW_LEVELS = 50
OTHER_NEW_LEVELS = "\0"
_BLOCK_ROWS = 1 << 16
_SKETCH_BUCKETS = 1 << 12


@dataclass(frozen=True)
class BatchTally:
    """Weighted sums over rows.

    Attributes:
        squares: Of the individuals' weights.
        clusters: A count sketch of the clusters' weights, whose squares sum to theirs in fixed memory.
        new_levels: The commonest, by column. Those of a number are its new codes.
        outside: The weight far outside the training range, by column.
        contributions: By term, and then by equation.
        effects: As `EffectSums.sums`.
    """

    rows: int
    weight: float
    squares: float
    clusters: Floats | None
    columns: dict[str, Floats]
    new_levels: dict[str, Counter[str]]
    outside: dict[str, float]
    scores: list[Floats]
    contributions: dict[str, Floats]
    effects: dict[str | None, Floats]
    probabilities: Floats
    points: PointsTally | None = None

    def __add__(self, other: "BatchTally") -> "BatchTally":
        return BatchTally(
            self.rows + other.rows,
            self.weight + other.weight,
            self.squares + other.squares,
            None if self.clusters is None or other.clusters is None else self.clusters + other.clusters,
            _add_by_key(self.columns, other.columns),
            {name: _commonest(new + other.new_levels[name]) for name, new in self.new_levels.items()},
            _add_by_key(self.outside, other.outside),
            list(map(add, self.scores, other.scores)),
            _add_by_key(self.contributions, other.contributions),
            _add_by_key(self.effects, other.effects),
            self.probabilities + other.probabilities,
            self.points and other.points and self.points + other.points,
        )

    def size(self, cluster_size: float) -> Size:
        """Rows that do not name their clusters are taken to come in clusters of `cluster_size`."""
        if self.clusters is None:
            joint = min(cluster_size * self.squares, self.weight**2)
        else:
            joint = float(self.clusters @ self.clusters)
        return Size(self.weight, self.squares, max(joint - self.squares, 0.0))


def _add_by_key(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value + second[key] for key, value in first.items()}


@dataclass(frozen=True)
class RowScores:
    """Rows with their (equations, rows) log-odds, and weighted sums of its parts as in `BatchTally`."""

    sample: Sample
    log_odds: Floats
    contributions: dict[str, Floats]
    effects: dict[str | None, Floats]


def watched_variables(design: Design) -> dict[str, Variable]:
    """The columns whose distributions are watched: the predictors and any offset."""
    return design.variables | ({design.offset.name: design.offset} if design.offset else {})


def row_scores(scorer: Scorer, sample: Sample) -> RowScores:
    """Scores the rows block by block, so that each column is worked on while it is in the cache."""
    weights, is_weighted = sample.row_weights, sample.weights is not None

    def score(rows: slice) -> tuple[Floats, dict[str, Floats], dict[str | None, Floats]]:
        count = len(sample.outcome[rows])
        columns = {name: take(sample.columns[name], rows) for name in scorer.design.variables}
        if scorer.record.recipe.binning:
            columns = {name: _without_infinities(values) for name, values in columns.items()}
        log_odds = np.repeat(scorer.baseline[:, None], count, axis=1)
        sums: dict[str, Floats] = {}
        effects = EffectSums(scorer.design, weights[rows] if is_weighted else None, log_odds.shape)
        for term, contribution in scorer.contributions(columns, count):
            log_odds += contribution
            sums[term.name] = contribution @ weights[rows]
            effects.add(term.name, contribution)
        if sample.offset is not None:
            offset = np.broadcast_to(sample.offset[rows], log_odds.shape)
            log_odds += offset
            sums[OFFSET] = offset @ weights[rows]
            effects.add(OFFSET, offset)
        return scorer.record.family.over_groups(log_odds), sums, effects.sums()

    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, max(len(sample), 1), _BLOCK_ROWS)]
    with single_threaded_blas():
        pieces, sums, effects = zip(*map_threaded(score, blocks), strict=True)
    return RowScores(sample, np.hstack(pieces), reduce(_add_by_key, sums), reduce(_add_by_key, effects))


def _without_infinities(values: Values) -> Values:
    """They mark unusable values, which must not land in a scorecard's highest bin."""
    return np.where(np.isinf(values), np.nan, values) if isinstance(values, np.ndarray) else values


def _watched_scores(scorer: Scorer, rows: RowScores) -> Floats:
    """The scores before calibration, with a row for each of the family's probabilities."""
    return np.atleast_2d(scorer.record.family.scores(rows.log_odds))


def sum_of_squared_weights(sample: Sample) -> float:
    """Over individuals, whatever their clusters."""
    if sample.sampling.sampling_weights is None:  # Kept exact, since it decides whether a batch is too small.
        return float(sample.row_weights.sum())
    return float(SamplingDesign(sample.individuals).meat(sample.row_weights[:, None]).matrix[0, 0])


def _watched_values(variable: Variable, sample: Sample) -> Floats | Labels:
    """A column's values or, for free text, their lengths."""
    values = sample.columns.get(variable.name, sample.offset)
    assert values is not None
    return values.str.len_chars().cast(pl.Float64).to_numpy() if isinstance(values, pl.Series) else values


def _level_cells(variable: Variable, labels: Labels) -> Ints:
    """The cell for each of the labels' codes, and last for -1."""
    # Gaps are counted as gaps, even where the model gives them a level.
    places: Ints = np.append(variable.lookup(labels)[:-1], MISSING)
    return places % (len(variable.levels) + 2)


@dataclass(frozen=True)
class Grid:
    """The cuts of a baseline, by number column and by score."""

    scorer: Scorer
    cuts: dict[str, Cuts]
    score_cuts: list[Cuts]

    @staticmethod
    def learn(scorer: Scorer, rows: RowScores) -> "Grid":
        sample, weights = rows.sample, rows.sample.weights
        variables = watched_variables(scorer.design)
        bins = own_bins(scorer.design)

        def cuts_of(name: str) -> tuple[str, Cuts]:
            if name in bins:
                return name, Cuts(bins[name].cuts, False, bins[name].specials)
            values = as_numbers(_watched_values(variables[name], sample))
            return name, learn_cuts(values, weights, variables[name].codes)

        numbers = [name for name, variable in variables.items() if variable.role != "category"]
        cuts = dict(map_threaded(cuts_of, numbers, threaded=len(sample) > THREADED_ROWS))
        score_cuts = [learn_cuts(scores, weights, []) for scores in _watched_scores(scorer, rows)]
        return Grid(scorer, cuts, score_cuts)

    def correlations(self, rows: RowScores, size: Size) -> tuple[dict[str, float], list[float]]:
        """The correlation within clusters of each column and each score."""
        if (clusters := rows.sample.sampling.clusters) is None:
            return {}, [0.0] * len(self.score_cuts)
        weights = rows.sample.row_weights

        def of_numbers(values: Floats, cuts: Cuts) -> float:
            return cluster_correlation(range_cells(values, cuts), True, weights, clusters, size)

        def of_column(variable: Variable) -> float:
            if not isinstance(values := _watched_values(variable, rows.sample), Labels):
                return of_numbers(values, self.cuts[variable.name])
            cells = _level_cells(variable, values)[values.codes]
            return cluster_correlation(cells, False, weights, clusters, size)

        columns = {name: of_column(column) for name, column in watched_variables(self.scorer.design).items()}
        return columns, list(map(of_numbers, _watched_scores(self.scorer, rows), self.score_cuts))

    def tally(self, rows: RowScores) -> BatchTally:
        sample, record = rows.sample, self.scorer.record
        variables = watched_variables(self.scorer.design)
        weights, row_weights = sample.weights, sample.row_weights

        def count(variable: Variable) -> tuple[Floats, Counter[str], float]:
            values = _watched_values(variable, sample)
            if isinstance(values, Labels):
                return *_level_counts(variable, values, weights), 0.0
            return _number_counts(variable, values, self.cuts[variable.name], weights)

        counted = map_threaded(count, variables.values(), threaded=len(sample) > THREADED_ROWS)
        by_column = dict(zip(variables, counted, strict=True)).items()
        scores = zip(_watched_scores(self.scorer, rows), self.score_cuts, strict=True)
        probabilities = record.family.probabilities(apply_calibration(rows.log_odds, record.calibration))
        clusters = sample.sampling.clusters
        return BatchTally(
            rows=len(sample),
            weight=float(row_weights.sum()),
            squares=sum_of_squared_weights(sample),
            clusters=None if clusters is None else _count_sketch(clusters, row_weights),
            columns={name: counts for name, (counts, _, _) in by_column},
            new_levels={name: new for name, (_, new, _) in by_column},
            outside={name: outside for name, (_, _, outside) in by_column},
            scores=[range_counts(values, cuts, weights) for values, cuts in scores],
            contributions=rows.contributions,
            effects=rows.effects,
            probabilities=(probabilities * row_weights).sum(axis=1),
        )


def _number_counts(
    variable: Variable, values: Floats, cuts: Cuts, weights: Floats | None
) -> tuple[Floats, Counter[str], float]:
    """The weight in each cell, at each code that training never saw, and out of range, those codes included."""
    new = Counter[str]()
    if (
        variable.role != "number" or variable.low is None or not len(values)
    ):  # Text or an offset has no range.
        return range_counts(values, cuts, weights), new, 0.0

    def weight_of(rows: Bools) -> float:
        return float(np.count_nonzero(rows) if weights is None else weights[rows].sum())

    least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
    for code in (code for code in variable.unseen_codes if least <= code <= greatest):
        new.update({variable.number_text(code): weight_of(is_among(values, [code]))})
    if (new := +new) or variable.type.limits:
        values = mask_numbers(variable, values)
    (low, high), outside = usual_range(variable), float(new.total())
    if least < low or greatest > high:
        outside += weight_of(
            np.isfinite(values) & ((values < low) | (values > high)) & ~is_among(values, cuts.codes)
        )
    return range_counts(values, cuts, weights), new, outside


def _level_counts(variable: Variable, labels: Labels, weights: Floats | None) -> tuple[Floats, Counter[str]]:
    cells = _level_cells(variable, labels)
    by_code = np.roll(np.bincount(labels.codes.astype(np.intp) + 1, weights, len(cells)), -1)
    unseen = np.flatnonzero((cells == len(variable.levels)) & (by_code > 0))
    new = Counter({labels.names[code]: by_code[code].item() for code in unseen})
    del new[OTHER_NEW_LEVELS]
    return np.bincount(cells, by_code, len(variable.levels) + 2).astype(np.float64), _commonest(new)


def _commonest(levels: Counter[str]) -> Counter[str]:
    return Counter(dict(levels.most_common(MOST_NEW_LEVELS)))


def _count_sketch(hashes: Ints, weights: Floats) -> Floats:
    """Each cluster goes into one bucket with a random sign, so that cross terms cancel on average."""
    signed_buckets = hashes.astype(np.intp) % (2 * _SKETCH_BUCKETS)
    positive, negative = np.split(np.bincount(signed_buckets, weights, 2 * _SKETCH_BUCKETS), 2)
    return np.asarray(positive - negative)
