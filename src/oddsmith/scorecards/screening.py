"""Bins every candidate, and judges each by itself: on its gaps, information, stability and likeness to the others."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.bins import number_places
from oddsmith.design.learning import learn_variables
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Variable, as_labels, as_numbers, is_among, take
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.measures.stability import homogeneity_test, pool_small_cells, stability_of_counts, sum_by_group
from oddsmith.model.card_record import Candidate, DropReason
from oddsmith.model.recipe import MAX_TERMS, Binning, Screening
from oddsmith.scorecards import shared_rows
from oddsmith.scorecards.bin_search import DIGITS, candidate_cuts
from oddsmith.scorecards.binning_options import declared_specials, resolve_binning, without_levels
from oddsmith.scorecards.column_bins import ColumnBins, OutcomeWeights, bin_column
from oddsmith.scorecards.period_groups import Periods
from oddsmith.tables.levels import Labels, match_value
from oddsmith.tables.types import EVERY_COLUMN
from oddsmith.threads import map_in_order, map_threaded

# An information value below this hardly helps, so its gain in log-likelihood must clear chance by a margin.
_LITTLE_INFORMATION, _CLEAR_MARGIN = 0.01, 3.0
# The user's own bins stay as long as they differ at all.
_ANY_GAIN = 1e-6
# A column with no information and more blanks than this is said to be dropped for its blanks.
_MOSTLY_BLANK = 0.9
# The best of many columns of noise looks like signal, so the bar rises with the log of their number. At this rate,
# simulated books of 120 candidates kept almost no noise, and gained up to 0.01 of AUC.
_PER_LOG_CANDIDATES = 2.0
_DECILES = 10
_DRIFT_SIGNIFICANCE = 0.01
# Correlations are taken on about so many rows, which settles their second decimal, and in single precision.
_CORRELATION_ROWS, _CORRELATION_DIGITS = 100_000, 5
_THREADED_ROWS = 10_000


@dataclass(frozen=True)
class Pool:
    """The candidates with their bins, and why some are already `dropped`.

    Attributes:
        raw: Each column's bins as it would have them alone.
        binned: The same, but neutral for the rows that it has in common with other columns: the `shared` ones.
        psi: By column, where there are periods.
        twins: For a column that was dropped as correlated, the one that stayed.
    """

    sample: Sample
    variables: dict[str, Variable]
    raw: dict[str, ColumnBins]
    binned: dict[str, ColumnBins]
    shared: list[shared_rows.SharedRows]
    findings: list[Finding]
    dropped: dict[str, DropReason]
    psi: dict[str, float]
    twins: dict[str, str]

    @property
    def survivors(self) -> list[str]:
        return [name for name in self.binned if name not in self.dropped]

    def information_value(self, name: str) -> float:
        return sum(self.raw[name].bins.information_values)

    def missing_share(self, name: str) -> float:
        bins = self.raw[name].bins
        gaps = bins.bins[-1].events + bins.bins[-1].non_events if bins.has_missing_bin else 0.0
        return gaps / float(self.raw[name].cases.totals.sum())

    def evidence(self, names: list[str]) -> Floats:
        """(columns, rows) weights of evidence, in single precision."""
        places, values = self._glance
        if values.shape[1] == len(self.sample):
            return values[[places[name] for name in names]]
        return self._encode(names, slice(None))

    def _encode(self, names: list[str], rows: slice) -> Floats:
        values = np.empty((len(names), len(self.sample.outcome[rows])), np.float32)

        def fill(place: int) -> None:
            name = names[place]
            column = take(self.sample.columns[name], rows)
            if isinstance(column, np.ndarray):
                column = np.ascontiguousarray(column)  # It is read once for each cut.
            values[place] = self.binned[name].bins.evidence(column, self.variables[name])

        map_threaded(fill, range(len(names)), threaded=values.shape[1] > _THREADED_ROWS)
        return values

    @property
    def _glanced_rows(self) -> slice:
        return slice(None, None, len(self.sample) // _CORRELATION_ROWS | 1)

    @cached_property
    def _glance(self) -> tuple[dict[str, int], Floats]:
        """The place of each column that has more than one bin, and their weights of evidence in some rows."""
        names = [name for name, column in self.binned.items() if column.filled > 1]
        return {name: place for place, name in enumerate(names)}, self._encode(names, self._glanced_rows)

    @cached_property
    def correlations(self) -> "Correlations":
        (places, values), weights = (
            self._glance,
            self.sample.row_weights[self._glanced_rows].astype(np.float32),
        )
        means = values @ weights / weights.sum()

        def cross_products(start: int) -> Floats:
            rows = slice(start, start + _THREADED_ROWS)
            block = (values[:, rows] - means[:, None]) * np.sqrt(weights[rows])
            return np.asarray(block @ block.T, np.float64)

        blocks = map_in_order(cross_products, range(0, len(weights), _THREADED_ROWS))
        products = sum(blocks, np.zeros((len(values), len(values))))
        spreads = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1.0))
        matrix = (products / spreads / spreads[:, None]).round(_CORRELATION_DIGITS).clip(-1, 1)
        np.fill_diagonal(matrix, 1.0)
        return Correlations(places, matrix)

    def candidates(self, dropped: dict[str, DropReason]) -> list[Candidate]:
        """The trail, given every column that was `dropped` in the end."""
        found = []
        for name, column in self.raw.items():
            others = [self.twins[name]] if name in self.twins else None
            correlate, correlation = self.correlations.closest(name, others)
            figures = (
                self.missing_share(name),
                self.information_value(name),
                column.filled,
                self.psi.get(name),
            )
            found.append(Candidate(name, *figures, correlate, correlation, dropped.get(name)))
        return found


@dataclass(frozen=True)
class Correlations:
    """Between the weights of evidence of the columns that have more than one bin."""

    places: dict[str, int]
    matrix: Floats

    def closest(self, name: str, among: list[str] | None = None) -> tuple[str | None, float | None]:
        others = [other for other in (self.places if among is None else among) if other != name]
        if name not in self.places or not others:
            return None, None
        row = self.matrix[self.places[name], [self.places[other] for other in others]]
        nearest = int(np.abs(row).argmax())
        return others[nearest], float(row[nearest])

    def inflation(self, names: list[str]) -> dict[str, float]:
        """Each column's variance inflation factor among these."""
        names = [name for name in names if name in self.places]
        places = [self.places[name] for name in names]
        # The ridge is below the correlations' own rounding. It keeps a copy's factor finite, and very large.
        values, vectors = np.linalg.eigh(self.matrix[np.ix_(places, places)])
        factors = vectors**2 @ (1 / np.maximum(values, 10.0**-_CORRELATION_DIGITS))
        return dict(zip(names, factors.tolist(), strict=True))


def screen_columns(job: Job, sample: Sample, periods: Periods | None) -> Pool:
    recipe, limits = job.recipe, job.recipe.screening or Screening()
    assert recipe.binning is not None
    variables, findings = _learn_variables(job, sample, recipe.binning)
    binning = without_levels(recipe.binning, partial(_is_set_aside, variables, sample))
    binning = resolve_binning(binning, variables, strict=not job.quick)
    cases = OutcomeWeights.of(sample)

    def learn_bins(name: str) -> ColumnBins:
        return bin_column(variables[name], sample.columns[name], cases, binning, quick=job.quick)

    is_large = len(sample) > _THREADED_ROWS
    raw = dict(zip(variables, map_threaded(learn_bins, variables, threaded=is_large), strict=True))
    shared = shared_rows.find_shared_rows(raw, variables, sample) if recipe.safeguards else []
    pool = Pool(
        sample, variables, raw, shared_rows.with_neutral_bins(raw, shared), shared, findings, {}, {}, {}
    )
    unstable = _measure_drift(pool, periods.of_rows(sample), limits.max_psi) if periods else set()
    given = {*binning.cuts, *binning.groups}
    for name in variables:
        is_kept = name in recipe.keep
        if is_kept and raw[name].filled < 2 and not job.quick:
            raise OddsmithError("kept_column_has_one_bin", column=name)
        reason = _lack_of_information(pool, name, is_given=is_kept or name in given)
        if not is_kept:
            reason = _limit_passed(pool, name, limits) or reason or ("unstable" if name in unstable else None)
        if reason:
            pool.dropped[name] = reason
    _drop_correlated(pool, limits.max_correlation, recipe.keep)
    return pool


def _learn_variables(job: Job, sample: Sample, binning: Binning) -> tuple[dict[str, Variable], list[Finding]]:
    """A value that is special in every column is a code of those that hold it."""
    declared, everywhere = {}, declared_specials(binning, EVERY_COLUMN)
    for name, variable in job.plan.variables.items():
        if variable.role == "number":
            held = [code for code in everywhere if is_among(as_numbers(sample.columns[name]), [code]).any()]
            if codes := sorted({*declared_specials(binning, name), *held}):
                declared[name] = msgspec.structs.replace(variable, codes=codes)
    plan = replace(job.plan, variables=job.plan.variables | declared)
    variables, _, findings = learn_variables(plan, sample, safeguards=job.recipe.safeguards)
    return variables, [finding for finding in findings if finding.code != "rare_levels"]  # They are grouped.


def _is_set_aside(variables: dict[str, Variable], sample: Sample, column: str, level: str) -> bool:
    """Whether the table has this level, so that it is no misspelling, but none of the rows to be fitted does."""
    labels = sample.columns.get(column)
    if not isinstance(labels, Labels) or column not in variables or level in variables[column].level_index:
        return False
    return not match_value(level, variables[column].level_index) and bool(match_value(level, labels.names))


def _limit_passed(pool: Pool, name: str, limits: Screening) -> DropReason | None:
    if limits.max_missing < 1 and pool.missing_share(name) > limits.max_missing:
        return "missing"
    return "low_iv" if pool.information_value(name) < limits.min_iv else None


def _lack_of_information(pool: Pool, name: str, *, is_given: bool) -> DropReason | None:
    if _beats_chance(pool.binned[name], is_given, len(pool.binned)):
        return None
    if pool.missing_share(name) > _MOSTLY_BLANK:
        return "missing"
    variable = pool.variables[name]
    has_one_value = (
        len(variable.levels) == 1 if variable.role == "category" else variable.low == variable.high
    )
    return "constant" if has_one_value and pool.raw[name].filled < 2 else "low_iv"


def _beats_chance(column: ColumnBins, is_given: bool, candidates: int) -> bool:
    cases, shared = column.cases, column.counts[list(column.shared)]
    filled = column.filled - len(shared)
    if filled < 2:
        return False
    # In log-likelihood: chance gives a half for each further bin, and more where the cuts were searched for.
    least = (filled - 1) / 2
    if is_given:
        least = _ANY_GAIN
    elif sum(column.bins.information_values) < _LITTLE_INFORMATION or column.design_effect > 1:
        least = filled + _CLEAR_MARGIN
    if candidates > MAX_TERMS and not is_given:
        least = max(least, filled - 1 + _PER_LOG_CANDIDATES * math.log(candidates / MAX_TERMS))
    elsewhere = cases.gain(np.vstack([shared, cases.totals - shared.sum(axis=0)])) if column.shared else 0.0
    return cases.gain(column.counts) - elsewhere >= least


def _measure_drift(pool: Pool, periods: Ints, most: float) -> set[str]:
    """Notes each column's PSI, and gives those whose drift is both beyond the limit and significant."""
    present = np.unique(periods[periods >= 0])
    if len(present) < 2:
        return set()
    sample, unstable = pool.sample, set()
    slots = np.where(periods >= 0, present.searchsorted(periods), len(present))

    def measure(name: str) -> None:
        cells = _even_cells(pool.variables[name], sample)
        width = int(cells.max()) + 1
        flat = np.bincount(slots * width + cells, sample.weights, (len(present) + 1) * width)
        counts: Floats = flat.reshape(-1, width)[:-1].astype(np.float64)
        if pool.variables[name].role == "category" and width > _DECILES:
            counts = sum_by_group(counts, pool_small_cells(counts.sum(axis=0), counts.sum() / (2 * _DECILES)))
        indices = [stability_of_counts(counts[0], later) for later in counts[1:]]
        pool.psi[name] = max(indices)
        tests = (homogeneity_test(counts[[0, at]]) for at, psi in enumerate(indices, 1) if psi > most)
        if any(p_value * len(indices) < _DRIFT_SIGNIFICANCE for _, p_value in tests):
            unstable.add(name)

    map_threaded(measure, pool.variables, threaded=len(sample) > _THREADED_ROWS)
    return unstable


def _even_cells(variable: Variable, sample: Sample) -> Ints:
    """Each row's level or decile, with cells for codes and gaps. A column's own bins may be too few to show drift."""
    values = sample.columns[variable.name]
    if variable.role == "category":
        places = variable.places(as_labels(values))
        return np.where(places < 0, len(variable.levels), places)
    quantities = variable.quantities(as_numbers(values))
    is_present, weights = ~np.isnan(quantities), sample.weights
    cuts = candidate_cuts(quantities[is_present], None if weights is None else weights[is_present], _DECILES)
    return number_places(as_numbers(values), cuts, variable.codes, len(cuts) + 1 + len(variable.codes))


def _drop_correlated(pool: Pool, most: float, keep: list[str]) -> None:
    """Of columns that are too much alike, the most informative stays."""
    stayed: list[str] = []
    for name in sorted(
        pool.survivors, key=lambda name: (name not in keep, -round(pool.information_value(name), DIGITS))
    ):
        twin, correlation = pool.correlations.closest(name, stayed)
        if twin and correlation and abs(correlation) > most and name not in keep:
            pool.dropped[name], pool.twins[name] = "correlated", twin
        else:
            stayed.append(name)
