"""A batch counted into the baseline's cells. Tallies add up, so a batch can come in any number of pieces."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.design.variables import THREADED_ROWS, Values, Variable, take
from oddsmith.model.baseline import Size, range_counts
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels
from oddsmith.threads import each, single_threaded_blas

OFFSET = "(Offset)"
MOST_NEW_LEVELS = 50
OTHER_NEW_LEVELS = "\0"
_BLOCK_ROWS = 1 << 16
_SKETCH = 1 << 12


@dataclass(frozen=True)
class Tally:
    """Weighted sums over rows.

    Attributes:
        squares: Of the individuals' weights.
        clusters: A count sketch of the clusters' weights, whose squares sum to theirs in fixed memory.
        new_levels: The commonest, by column.
        contributions: By term, and then by equation.
    """

    rows: int
    weight: float
    squares: float
    clusters: Floats | None
    columns: dict[str, Floats]
    new_levels: dict[str, Counter[str]]
    scores: list[Floats]
    contributions: dict[str, Floats]
    probabilities: Floats

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.weight + other.weight,
            self.squares + other.squares,
            None if self.clusters is None or other.clusters is None else self.clusters + other.clusters,
            {name: own + other.columns[name] for name, own in self.columns.items()},
            {name: _commonest(own + other.new_levels[name]) for name, own in self.new_levels.items()},
            list(map(add, self.scores, other.scores)),
            {name: own + other.contributions[name] for name, own in self.contributions.items()},
            self.probabilities + other.probabilities,
        )

    def size(self, cluster_size: float) -> Size:
        """Rows that do not name their clusters are taken to come in clusters of `cluster_size`."""
        if self.clusters is None:
            joint = min(cluster_size * self.squares, self.weight**2)
        else:
            joint = float(self.clusters @ self.clusters)
        return Size(self.weight, self.squares, max(joint - self.squares, 0.0))


@dataclass(frozen=True)
class RowScores:
    """Rows with their (equations, rows) log-odds, and each term's weighted sum of contributions."""

    sample: Sample
    log_odds: Floats
    contributions: dict[str, Floats]


def watched(design: Design) -> dict[str, Variable]:
    return design.variables | ({design.offset.name: design.offset} if design.offset else {})


def row_scores(scorer: Scorer, sample: Sample) -> RowScores:
    """Block by block, so that each column is worked on while it is in the cache."""
    weights = sample.weights

    def score(rows: slice) -> tuple[Floats, Floats]:
        count = len(sample.outcome[rows])
        columns = {name: take(sample.columns[name], rows) for name in scorer.design.variables}
        if scorer.record.recipe.binning:
            columns = {name: _without_infinities(values) for name, values in columns.items()}
        log_odds, sums = np.repeat(scorer.baseline[:, None], count, axis=1), []
        for _, own in scorer.contributions(columns, count):
            log_odds += own
            sums.append(own.sum(axis=1) if weights is None else own @ weights[rows])
        return log_odds, np.array(sums)

    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, max(len(sample), 1), _BLOCK_ROWS)]
    with single_threaded_blas():
        pieces, sums = zip(*each(score, blocks), strict=True)
    log_odds = np.hstack(pieces)
    contributions = dict(zip(scorer.design.spans, reduce(add, sums), strict=True))
    if sample.offset is not None:
        log_odds += sample.offset
        contributions[OFFSET] = np.full(
            len(log_odds), np.sum(sample.offset * (1.0 if weights is None else weights))
        )
    return RowScores(sample, log_odds, contributions)


def _without_infinities(values: Values) -> Values:
    """They mark unusable values, which must not land in a scorecard's highest bin."""
    return np.where(np.isinf(values), np.nan, values) if isinstance(values, np.ndarray) else values


def score_values(scorer: Scorer, log_odds: Floats) -> Floats:
    """What is watched as the score: the log-odds, or each class's log-probability."""
    return log_odds if scorer.record.outcome.link == "binary" else scorer.class_log_probabilities(log_odds)


def watched_values(variable: Variable, sample: Sample) -> Floats | Labels:
    """Free text is watched by its length."""
    values = sample.columns.get(variable.name, sample.offset)
    assert values is not None
    return values.str.len_chars().cast(pl.Float64).to_numpy() if isinstance(values, pl.Series) else values


def level_cells(variable: Variable, labels: Labels) -> Ints:
    """The cell for each of the labels' codes, and last for -1."""
    return variable.lookup(labels) % (len(variable.levels) + 2)


@dataclass(frozen=True)
class Grid:
    """The cuts of a baseline, by number column and by score."""

    scorer: Scorer
    cuts: dict[str, Floats]
    score_cuts: list[Floats]

    def tally(self, rows: RowScores, cluster_keys: Ints | None = None) -> Tally:
        """`cluster_keys` is a hash of each row's cluster."""
        sample, variables = rows.sample, watched(self.scorer.design)
        weights = sample.weights

        def count(variable: Variable) -> tuple[Floats, Counter[str]]:
            values = watched_values(variable, sample)
            if isinstance(values, Labels):
                return _level_counts(variable, values, weights)
            return range_counts(values, self.cuts[variable.name], weights), Counter()

        counted = each(count, variables.values(), threaded=len(sample) > THREADED_ROWS)
        scores = zip(score_values(self.scorer, rows.log_odds), self.score_cuts, strict=True)
        by_row = sample.row_weights
        return Tally(
            rows=len(sample),
            weight=float(by_row.sum()),
            squares=float(
                np.sum(
                    by_row
                    if sample.sampling.sampling_weights is None
                    else by_row * sample.sampling.sampling_weights
                )
            ),
            clusters=None if cluster_keys is None else _sketch(cluster_keys, by_row),
            columns={name: counts for name, (counts, _) in zip(variables, counted, strict=True)},
            new_levels={name: new for name, (_, new) in zip(variables, counted, strict=True)},
            scores=[range_counts(own, cuts, weights) for own, cuts in scores],
            contributions=rows.contributions,
            probabilities=(np.atleast_2d(self.scorer.probabilities(rows.log_odds)) * by_row).sum(axis=1),
        )


def _level_counts(variable: Variable, labels: Labels, weights: Floats | None) -> tuple[Floats, Counter[str]]:
    cells = level_cells(variable, labels)
    by_code = np.roll(np.bincount(labels.codes.astype(np.intp) + 1, weights, len(cells)), -1)
    unseen = np.flatnonzero((cells == len(variable.levels)) & (by_code > 0))
    new = Counter({labels.names[code]: by_code[code].item() for code in unseen})
    del new[OTHER_NEW_LEVELS]
    return np.bincount(cells, by_code, len(variable.levels) + 2).astype(np.float64), _commonest(new)


def _commonest(levels: Counter[str]) -> Counter[str]:
    return Counter(dict(levels.most_common(MOST_NEW_LEVELS)))


def _sketch(keys: Ints, weights: Floats) -> Floats:
    """Each cluster goes into one bucket with a random sign, so that cross terms cancel on average."""
    positive, negative = np.bincount((keys % (2 * _SKETCH)).astype(np.intp), weights, 2 * _SKETCH).reshape(
        2, -1
    )
    return np.asarray(positive - negative)
