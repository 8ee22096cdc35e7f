"""Chained equations: each variable's gaps are drawn in turn, given the latest draws of the others.

The completed sets come from one chain, a few sweeps apart, so it is burnt in once and only one copy of the rows
is ever changed. Each variable's model is fitted on a fixed random pool of rows in proportion to its gaps, which
makes a sweep cost what the missing cells do. Drawing from the posterior of that pool keeps the imputations proper.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.encoding import encode
from oddsmith.design.factors import Number, Polynomial, Spline
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.design.variables import THREADED_ROWS, Values, as_labels, take
from oddsmith.engine.layout import Layout
from oddsmith.engine.matrices.protocol import Matrix
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.fitting.impute.draws import DONORS, LevelModel, matched_donors, regression_scores
from oddsmith.fitting.impute.gap_design import (
    as_individuals,
    cluster_leaders,
    gaps_of,
    imputation_design,
    in_any,
)
from oddsmith.tables.levels import Labels
from oddsmith.threads import each

_LEAST_POOL, _AMPLE_POOL = 1000, 5000
_MOST_SPLIT_ROWS = 500_000
_MOST_MODELLED_LEVELS, _MOST_LEVEL_COEFFICIENTS = 16, 1200
_DENSE_GAPS = 0.3


def _raw(values: Values) -> Any:
    """The array that holds a column's numbers or codes."""
    return values.codes if isinstance(values, Labels) else values


def _with_raw(values: Values, raw: Any) -> Values:
    return replace(values, codes=raw) if isinstance(values, Labels) else np.asarray(raw)


@dataclass
class _Gap:
    """One variable with gaps. `rows` and `donors` index the chain's columns, whose first `pool` rows are its pool.

    `target` is what is predicted in the pool: the number on the model's scale, or the class of the level. The
    rarest levels share a class where they are too many to model.
    """

    name: str
    rows: Ints
    pool: int
    donors: Ints
    counts: Floats
    target: Floats
    classes: int | None
    strata: Ints | None
    design: Design
    layout: Layout
    model: LevelModel | None = None


def completed_sets(
    design: Design, sample: Sample, classes: int, sets: int, seed: int, *, quick: bool
) -> Iterator[Sample]:
    """The sample with its gaps filled, `sets` times. Complete columns are shared, never copied."""
    sample = as_individuals(sample, np.flatnonzero(in_any(gaps_of(design, sample))), _MOST_SPLIT_ROWS)
    chain = _Chain(design, sample, classes, np.random.default_rng(seed), quick)
    burn_in, spacing = _schedule(chain, len(sample), quick)
    for sweep in range(burn_in):
        chain.sweep(refit=sweep in (0, burn_in - 1) and not (quick and sweep))
    for _ in range(sets):
        for _ in range(spacing):
            chain.sweep(refit=False)
        yield replace(sample, columns=sample.columns | chain.filled(sample))


def _schedule(chain: "_Chain", count: int, quick: bool) -> tuple[int, int]:
    """Sweeps before the first set, and between sets. A sweep remembers the last about as much as is missing."""
    if len(chain.gaps) == 1:
        return 0, 1
    if quick:
        return 1, 1
    second_largest = sorted(len(gap.rows) for gap in chain.gaps)[-2]
    return (10, 4) if second_largest > _DENSE_GAPS * count else (4, 2)


class _Chain:
    def __init__(
        self,
        design: Design,
        sample: Sample,
        classes: int,
        rng: np.random.Generator,
        quick: bool,
    ) -> None:
        self.rng, missing = rng, gaps_of(design, sample)
        gappy = list(missing)
        whole, columns = imputation_design(design, sample, gappy, classes)
        shuffled = rng.permutation(len(sample))
        pools = {name: _pool_size(own, shuffled, whole.width, quick) for name, own in missing.items()}
        head, tail = np.split(shuffled, [max(pools.values())])
        # The chain holds only the pools and the incomplete rows.
        self.order = np.concatenate([head, np.sort(tail[in_any(missing)[tail]])])
        self.columns = self._taken(columns, self.order)
        self.leaders = {name: cluster_leaders(columns[name], sample.sampling.clusters) for name in gappy}
        counts = (
            np.ones(len(self.order))
            if sample.sampling.frequency is None
            else sample.sampling.frequency[self.order]
        )
        outcome = np.rint(sample.outcome[self.order]).astype(np.intp)
        for name in gappy:
            self._start(name, missing[name][self.order], pools[name])
        self.gaps = [
            self._gap(whole, name, missing[name][self.order], counts[: pools[name]], outcome)
            for name in gappy
        ]

    @staticmethod
    def _taken(columns: dict[str, Values], rows: Ints) -> dict[str, Values]:
        taken = each(lambda own: take(own, rows), columns.values(), threaded=len(rows) > THREADED_ROWS)
        return dict(zip(columns, taken, strict=True))

    def _start(self, name: str, missing: Bools, pool: int) -> None:
        raw = _raw(self.columns[name])
        raw[missing] = self.rng.choice(raw[:pool][~missing[:pool]], np.count_nonzero(missing))

    def _gap(self, whole: Design, name: str, missing: Bools, counts: Floats, outcome: Ints) -> _Gap:
        pool, design = (
            len(counts),
            whole.with_terms([term for term in whole.terms if name not in term.columns]),
        )
        counts, values = counts * ~missing[:pool], take(self.columns[name], slice(pool))
        factor, classes = whole.term(name).factors[0], None
        if isinstance(factor, Number):
            target = factor.basis(values)[0].astype(np.float64)
            target -= np.average(target, weights=counts)
        else:
            target, classes = _level_classes(
                whole.variables[name].places(as_labels(values)), counts, design.width
            )
        # A bend in the log-odds is a difference in shape between the outcomes, which only their own donors have.
        is_bent = any(
            isinstance(own, Spline | Polynomial) and own.column == name
            for term in whole.terms
            for own in term.factors
        )
        enough = np.bincount(outcome[:pool], counts, outcome.max() + 1).min() >= 4 * DONORS
        strata = outcome if enough and (is_bent or classes) else None
        layout = encode(design, self._head(design, pool), pool).layout()
        return _Gap(
            name,
            np.flatnonzero(missing),
            pool,
            np.flatnonzero(counts),
            counts,
            target,
            classes,
            strata,
            design,
            layout,
        )

    def _head(self, design: Design, count: int) -> dict[str, Values]:
        return {name: take(self.columns[name], slice(count)) for name in design.variables}

    def sweep(self, *, refit: bool) -> None:
        for gap in self.gaps:
            design, layout = gap.design, gap.layout
            pool = encode(design, self._head(design, gap.pool), gap.pool).matrix(layout)
            wanting = self._taken({name: self.columns[name] for name in design.variables}, gap.rows)
            unknown = encode(design, wanting, len(gap.rows)).matrix(layout)
            known = MemoryRows(Block(pool, gap.target, gap.counts))
            if gap.classes is None:
                scores, wanted = regression_scores(known, unknown, layout.scale, self.rng)
                donors = self._matched(gap, gap.donors, scores, gap.rows, wanted)
            else:
                donors = self._level_donors(gap, known, unknown, refit)
            raw = _raw(self.columns[gap.name])
            raw[gap.rows] = raw[donors]

    def _level_donors(self, gap: _Gap, known: MemoryRows, unknown: Matrix, refit: bool) -> Ints:
        """Any donor of the class that is drawn has its level, but for a last class that holds several."""
        assert gap.classes is not None
        drawn: Ints = np.zeros(len(gap.rows), np.intp)
        if gap.classes > 1:
            if refit or gap.model is None:
                gap.model = LevelModel.of(known, gap.layout.scale, gap.classes, gap.model)
            drawn = gap.model.drawn(known, unknown, gap.layout.scale, self.rng)
        examples, classes = np.empty(gap.classes, np.intp), gap.target[gap.donors].astype(np.intp)
        examples[classes] = gap.donors
        donors, rare, is_rare = (
            examples[drawn],
            gap.donors[classes == gap.classes - 1],
            drawn == gap.classes - 1,
        )
        if np.ptp(_raw(self.columns[gap.name])[rare]):
            donors[is_rare] = self._matched(gap, rare, gap.target, gap.rows[is_rare], drawn[is_rare] * 1.0)
        return donors

    def _matched(self, gap: _Gap, donors: Ints, scores: Floats, rows: Ints, wanted: Floats) -> Ints:
        """One of `donors` for each of `rows`, and of its own stratum where the gap has strata."""

        def among(some: Ints, own: Floats) -> Ints:
            return some[matched_donors(scores[some], gap.counts[some], own, self.rng)]

        if gap.strata is None:
            return among(donors, wanted)
        chosen = np.empty(len(rows), np.intp)
        for stratum in np.unique(gap.strata[rows]):
            own, alike = gap.strata[rows] == stratum, donors[gap.strata[donors] == stratum]
            chosen[own] = among(alike if len(alike) else donors, wanted[own])
        return chosen

    def filled(self, sample: Sample) -> dict[str, Values]:
        columns = {}
        for gap in self.gaps:
            raw, leaders = _raw(sample.columns[gap.name]).copy(), self.leaders[gap.name]
            raw[self.order[gap.rows]] = _raw(self.columns[gap.name])[gap.rows]
            columns[gap.name] = _with_raw(sample.columns[gap.name], raw if leaders is None else raw[leaders])
        return columns


def _pool_size(missing: Bools, shuffled: Ints, width: int, quick: bool) -> int:
    """How many of the shuffled rows hold enough donors."""
    gaps = int(np.count_nonzero(missing))
    wanted = max(_LEAST_POOL, 20 * width, gaps if quick else max(3 * gaps, min(50 * gaps, _AMPLE_POOL)))
    return min(len(missing), int(np.searchsorted(np.cumsum(~missing[shuffled]), wanted)) + 1)


def _level_classes(places: Ints, counts: Floats, width: int) -> tuple[Floats, int]:
    """Each row's class, the commonest level first, and the number of classes."""
    totals = np.bincount(places, counts)
    most = max(2, min(_MOST_MODELLED_LEVELS, 1 + _MOST_LEVEL_COEFFICIENTS // width))
    classes = min(int(np.count_nonzero(totals)), most)
    ranks = np.argsort(np.argsort(-totals, kind="stable"))
    return np.minimum(ranks, classes - 1)[places].astype(np.float64), classes
