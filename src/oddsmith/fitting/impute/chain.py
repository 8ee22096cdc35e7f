"""Chained equations: each variable's gaps are drawn in turn, given the latest draws of the others.

The completed sets come from one chain, a few sweeps apart, so it is burnt in once and only one copy of the rows
is ever changed. Each variable's model is fitted on a fixed random pool of rows in proportion to its gaps, which
makes a sweep cost what the missing cells do. Drawing from the posterior of that pool keeps the imputations proper.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.factors import Number, Polynomial, Spline
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.design.variables import (
    Values,
    Variable,
    as_labels,
    as_numbers,
    is_among,
    is_missing,
    take,
)
from oddsmith.engine.route import hold_route
from oddsmith.families import Family
from oddsmith.fitting.impute.chain_columns import Gap, chain_columns, take_rows
from oddsmith.fitting.impute.draws import DONORS, LevelModel, is_costly, matched_donors, regression_scores
from oddsmith.fitting.impute.gap_design import (
    cluster_leaders,
    gaps_of,
    imputation_design,
    in_any,
    raw_values,
    require_values,
)
from oddsmith.tables.levels import Labels
from oddsmith.threads import map_in_order

# A pool has enough donors to fit its model on, and more for each gap while they are cheap, up to an ample number.
_LEAST_POOL, _DONORS_PER_PREDICTOR = 1000, 20
_DONORS_PER_GAP, _CHEAP_DONORS_PER_GAP, _AMPLE_POOL = 3, 50, 5000
_LEAST_STRATUM = 4 * DONORS  # With fewer donors in an outcome, the nearest are not near.
_MOST_SPLIT_ROWS = 500_000  # Frequency weights could otherwise make any number of rows.
# A Hessian takes a Gram matrix for each pair of levels.
_MOST_MODELLED_LEVELS, _MOST_LEVEL_COEFFICIENTS = 16, 1200
# Sweeps before the first set and between sets. A sweep remembers the last about as much as is missing, so there
# are more where two variables each lack this share of the rows.
_SCHEDULE, _DENSE_SCHEDULE, _DENSE_GAPS = (4, 2), (10, 4), 0.3


def completed_sets(
    design: Design, sample: Sample, family: Family, sets: int, seed: int, *, quick: bool
) -> Iterator[Sample]:
    """The sample with its gaps filled, `sets` times. Complete columns are shared, never copied."""
    sample = _as_individuals(sample, np.flatnonzero(in_any(gaps_of(design, sample))))
    chain = _Chain(design, sample, family, seed, quick)
    sizes = sorted(len(gap.rows) for gap in chain.gaps)
    if len(sizes) == 1:
        burn_in, spacing = 0, 1
    elif quick:
        burn_in, spacing = 1, 1
    else:
        burn_in, spacing = _DENSE_SCHEDULE if sizes[-2] > _DENSE_GAPS * len(sample) else _SCHEDULE
    for sweep in range(burn_in):
        chain.sweep(refit=sweep in (0, burn_in - 1) and not (quick and sweep))
    for _ in range(sets):
        for left in reversed(range(spacing)):
            # The further sweeps that dense gaps need are spent on those alone.
            chain.sweep(refit=False, least_gaps=0 if left < _SCHEDULE[1] else _DENSE_GAPS * len(sample))
        yield replace(sample, columns=sample.columns | chain.completed_columns(sample))


def _as_individuals(sample: Sample, incomplete: Ints) -> Sample:
    """Repeats of an incomplete row become separate rows, since their unknown values need not be alike.

    Where they would be too many, each row is cut into fewer pieces, which errs towards wider intervals.
    """
    if (frequency := sample.sampling.frequency) is None:
        return sample
    pieces = np.ones(len(sample), np.intp)
    are_few = frequency[incomplete].sum() <= _MOST_SPLIT_ROWS
    limit = _MOST_SPLIT_ROWS if are_few else max(1, _MOST_SPLIT_ROWS // len(incomplete))
    pieces[incomplete] = np.minimum(frequency[incomplete], limit)
    rows = np.repeat(np.arange(len(sample)), pieces)
    rank = np.arange(len(rows)) - (np.cumsum(pieces) - pieces)[rows]
    share, spare = np.divmod(frequency[rows], pieces[rows])
    return sample.take(rows).with_sampling(frequency=np.where(rank < spare, share + 1, share))


class _Chain:
    """The state of the chained equations. It holds only the pools and the incomplete rows, in `order`."""

    def __init__(self, design: Design, sample: Sample, family: Family, seed: int, quick: bool) -> None:
        self.rng, self.quick = np.random.default_rng(seed), quick
        gaps = gaps_of(design, sample)
        require_values(design, sample)
        whole, columns = imputation_design(design, sample, list(gaps), family)
        shuffled = self.rng.permutation(len(sample))
        pools = {
            name: _pool_size(
                missing, _is_donor(whole.variables[name], columns[name]), shuffled, whole.width, quick
            )
            for name, missing in gaps.items()
        }
        head, tail = np.split(shuffled, [max(pools.values())])
        self.order = np.concatenate([head, np.sort(tail[in_any(gaps)[tail]])])
        self.columns = take_rows(columns, self.order)
        self.leaders = {name: cluster_leaders(columns[name], sample.sampling.clusters) for name in gaps}
        frequency = sample.sampling.frequency
        counts = np.ones(len(self.order)) if frequency is None else frequency[self.order]
        outcome = np.rint(sample.outcome[self.order]).astype(np.intp)
        gaps = {name: missing[self.order] for name, missing in gaps.items()}
        for name, missing in gaps.items():
            raw, pool = raw_values(self.columns[name]), pools[name]
            raw[missing] = self.rng.choice(raw[:pool][~missing[:pool]], np.count_nonzero(missing))
        self.encoded = chain_columns(whole, self.columns, gaps, pools)
        self.is_complete = ~in_any(gaps)
        self.gaps = [self._gap(whole, name, gaps[name], counts[: pools[name]], outcome) for name in gaps]

    def _gap(self, whole: Design, name: str, missing: Bools, counts: Floats, outcome: Ints) -> Gap:
        pool = len(counts)
        counts = np.where(missing[:pool], 0, counts)
        values = take(self.columns[name], slice(pool))
        factor, classes = whole.term(name).factors[0], None
        if isinstance(factor, Number):
            variable, numbers = whole.variables[name], as_numbers(values)
            counts = np.where(is_among(numbers, variable.codes), 0, counts)  # A code is never imputed.
            target = factor.basis(variable.with_stand_in(numbers))[0].astype(np.float64)
            target -= np.average(target, weights=counts)
        else:
            places = whole.variables[name].places(as_labels(values))
            target, classes = _level_classes(places, counts, len(self.encoded.scale(name)))
        # A bend in the log-odds is a difference in shape between the outcomes, which only their own donors have.
        uses = (use for term in whole.terms for use in term.factors if use.column == name)
        is_bent = any(isinstance(use, Spline | Polynomial) for use in uses)
        enough = np.bincount(outcome[:pool], counts, outcome.max() + 1).min() >= _LEAST_STRATUM
        strata = outcome if enough and (is_bent or classes) else None
        rows, donors = np.flatnonzero(missing), np.flatnonzero(counts)
        is_fixed = self.is_complete[donors]
        is_fixed[0] = False  # So that the other donors are never a matrix of no rows.
        return Gap(name, rows, donors, counts, target, classes, strata, is_fixed)

    def sweep(self, *, refit: bool, least_gaps: float = 0) -> None:
        fitted = self._fit_costly_models() if refit else []
        for gap in (gap for gap in self.gaps if len(gap.rows) > least_gaps):
            if gap.classes is None:
                donors = self._number_donors(gap)
            else:
                donors = self._level_donors(gap, refit and gap not in fitted)
            raw = raw_values(self.columns[gap.name])
            raw[gap.rows] = raw[donors]
            self.encoded.refresh(gap.name, gap.rows)

    def _fit_costly_models(self) -> list[Gap]:
        """Side by side, before the sweep, since each draw follows what has changed since its model was fitted.

        A quick chain is one of many that already share the threads.
        """
        if self.quick or not self.encoded.is_small:
            return []
        costly = [
            gap
            for gap in self.gaps
            if gap.classes and is_costly(len(gap.donors), len(self.encoded.scale(gap.name)), gap.classes)
        ]
        costly.sort(key=lambda gap: -(gap.classes or 0))  # So that the threads finish together.
        with hold_route():
            list(map_in_order(self._fit_model, costly))
        return costly

    def _fit_model(self, gap: Gap) -> LevelModel:
        assert gap.classes is not None
        known, scale = self.encoded.rows(gap)[0], self.encoded.scale(gap.name)
        gap.model = LevelModel.of(known, gap.is_fixed, scale, gap.classes, gap.model)
        return gap.model

    def _number_donors(self, gap: Gap) -> Ints:
        known, unknown = self.encoded.rows(gap)
        scale = self.encoded.scale(gap.name)
        scores, gram = np.zeros(len(gap.target)), self.encoded.gram(gap, known)
        scores[gap.donors], wanted = regression_scores(known, gram, unknown, scale, self.rng)
        return self._match_donors(gap, gap.donors, scores, gap.rows, wanted)

    def _level_donors(self, gap: Gap, refit: bool) -> Ints:
        """Any donor of the class that is drawn has its level, but for a last class that holds several."""
        assert gap.classes is not None
        drawn: Ints = np.zeros(len(gap.rows), np.intp)
        if gap.classes > 1:
            model = self._fit_model(gap) if refit or gap.model is None else gap.model
            drawn = model.draw(*self.encoded.rows(gap.changing), self.encoded.scale(gap.name), self.rng)
        examples, classes = np.empty(gap.classes, np.intp), gap.target[gap.donors].astype(np.intp)
        examples[classes] = gap.donors
        donors = examples[drawn]
        rare, is_rare = gap.donors[classes == gap.classes - 1], drawn == gap.classes - 1
        if np.ptp(raw_values(self.columns[gap.name])[rare]):
            wanted = drawn[is_rare].astype(np.float64)
            donors[is_rare] = self._match_donors(gap, rare, gap.target, gap.rows[is_rare], wanted)
        return donors

    def _match_donors(self, gap: Gap, donors: Ints, scores: Floats, rows: Ints, wanted: Floats) -> Ints:
        """One of `donors` for each of `rows`, and of the same stratum where the gap has strata."""

        def among(some: Ints, targets: Floats) -> Ints:
            return some[matched_donors(scores[some], gap.counts[some], targets, self.rng)]

        if gap.strata is None:
            return among(donors, wanted)
        chosen = np.empty(len(rows), np.intp)
        for stratum in np.unique(gap.strata[rows]):
            in_stratum = gap.strata[rows] == stratum
            alike = donors[gap.strata[donors] == stratum]
            chosen[in_stratum] = among(alike if len(alike) else donors, wanted[in_stratum])
        return chosen

    def completed_columns(self, sample: Sample) -> dict[str, Values]:
        columns = {}
        for gap in self.gaps:
            values = sample.columns[gap.name]
            raw = raw_values(values).copy()
            raw[self.order[gap.rows]] = raw_values(self.columns[gap.name])[gap.rows]
            if (leaders := self.leaders[gap.name]) is not None:
                raw = raw[leaders]
            columns[gap.name] = replace(values, codes=raw) if isinstance(values, Labels) else raw
        return columns


def _is_donor(variable: Variable, values: Values) -> Bools:
    return ~is_missing(variable.quantities(as_numbers(values)) if variable.codes else values)


def _pool_size(missing: Bools, is_donor: Bools, shuffled: Ints, width: int, quick: bool) -> int:
    """How many of the shuffled rows hold enough donors."""
    gaps = int(np.count_nonzero(missing))
    for_gaps = gaps if quick else max(_DONORS_PER_GAP * gaps, min(_CHEAP_DONORS_PER_GAP * gaps, _AMPLE_POOL))
    wanted = max(_LEAST_POOL, _DONORS_PER_PREDICTOR * width, for_gaps)
    return min(len(missing), int(np.searchsorted(np.cumsum(is_donor[shuffled]), wanted)) + 1)


def _level_classes(places: Ints, counts: Floats, width: int) -> tuple[Floats, int]:
    """Each row's class, the commonest level first, and the number of classes."""
    totals = np.bincount(places, counts)
    most = max(2, min(_MOST_MODELLED_LEVELS, 1 + _MOST_LEVEL_COEFFICIENTS // width))
    classes = min(int(np.count_nonzero(totals)), most)
    ranks = np.argsort(np.argsort(-totals, kind="stable"))
    return np.minimum(ranks, classes - 1)[places].astype(np.float64), classes
