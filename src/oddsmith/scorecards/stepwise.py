"""Chooses a scorecard's terms: forward by score tests where there are too many, then backward on the fit itself.

A weight of evidence rises with risk, so a binned column's coefficient must be positive.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.encoding import TermValues, encode_term
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design
from oddsmith.design.variables import as_numbers
from oddsmith.engine.symmetric import as_array
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import model_matrix
from oddsmith.fitting.pipeline import fit_matrix
from oddsmith.model.card_record import DropReason
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import MAX_TERMS, Recipe, Screening
from oddsmith.model.scoring.points import points_of
from oddsmith.progress import announce
from oddsmith.scorecards.screening import Pool
from oddsmith.threads import map_threaded

_CHUNK_CELLS = 250_000
# A column that the chosen ones explain but for this share of its variance has nothing left to test.
_LEAST_UNEXPLAINED = 1e-4
# Statistics from single precision must not let their last digits choose between two columns.
_STATISTIC_DIGITS = 3
_USUAL_P = 0.05
# With fewer of the rarer outcome, that limit costs more than it saves: 0.01 of AUC on the 300 of German credit.
_ENOUGH_TO_TEST = 500


def p_limit(recipe: Recipe, candidates: int, rarer_cases: float) -> float:
    if (given := (recipe.screening or Screening()).max_p) is not None:
        return given
    has_room = candidates <= (recipe.max_terms or MAX_TERMS)
    return 1.0 if has_room and rarer_cases < _ENOUGH_TO_TEST else _USUAL_P


@dataclass(frozen=True)
class _Slopes:
    """The slopes of the terms that were estimated, their covariance by the likelihood, and what a test adds to it."""

    names: list[str]
    slopes: Floats
    covariance: Floats
    inflation: Floats
    df: float | None

    @staticmethod
    def of(fitted: FitResult) -> "_Slopes":
        record, optimum = fitted.record, fitted.optima[0]
        places = record.estimated[1:]
        covariance = optimum.to_layout @ np.linalg.solve(optimum.information, as_array(optimum.to_layout.T))
        covariance, inflation, df = covariance[np.ix_(places, places)], np.ones(len(places)), None
        if uncertainty := record.uncertainty:
            inflation = uncertainty.covariance.diagonal()[places] / covariance.diagonal()
            df = None if uncertainty.df is None else float(np.nanmin(uncertainty.df))
        names = [record.design.term_at(place).name for place in places]
        return _Slopes(names, record.coefficients[0, places], covariance, inflation, df)

    @property
    def z(self) -> dict[str, float]:
        variances = np.maximum(self.covariance.diagonal() * self.inflation, np.finfo(float).tiny)
        return dict(zip(self.names, (self.slopes / np.sqrt(variances)).tolist(), strict=True))

    @property
    def variance_inflation(self) -> dict[str, float]:
        factors = self.covariance.diagonal() * np.linalg.inv(self.covariance).diagonal()
        return dict(zip(self.names, factors.round(_STATISTIC_DIGITS).tolist(), strict=True))

    def without(self, name: str) -> "_Slopes":
        """By the likelihood's quadratic approximation, which spares a refit for each term that goes."""
        place = self.names.index(name)
        along = self.covariance[place] / self.covariance[place, place]
        slopes = self.slopes - along * self.slopes[place]
        covariance = self.covariance - np.outer(along, self.covariance[place])
        rest = np.delete(np.arange(len(slopes)), place)
        names = [self.names[at] for at in rest]
        return _Slopes(names, slopes[rest], covariance[np.ix_(rest, rest)], self.inflation[rest], self.df)


@dataclass
class Stepwise:
    """Selection under a recipe's limits. It notes in `dropped` why each term that it turns away is not on the card.

    `carriers` hold the points of shared rows. Two of them are collinear where their rows differ but little, and
    yet both are needed to tell those rows apart.
    """

    job: Job
    pool: Pool
    dropped: dict[str, DropReason] = field(default_factory=dict)
    carriers: set[str] = field(default_factory=set)
    _last: tuple[Sample, TermValues] | None = field(default=None, init=False)

    @property
    def _limits(self) -> Screening:
        return self.job.recipe.screening or Screening()

    @property
    def _most_terms(self) -> int:
        return max(self.job.recipe.max_terms or MAX_TERMS, len(self.job.recipe.keep))

    @cached_property
    def _rarer_cases(self) -> float:
        return float(
            self.job.outcome.family.class_totals(self.pool.sample.outcome, self.pool.sample.individuals).min()
        )

    def _least_z(self, df: float | None = None) -> float:
        tail = 1 - p_limit(self.job.recipe, len(self.pool.variables), self._rarer_cases) / 2
        return float(special.ndtri(tail) if df is None else special.stdtrit(df, tail))

    def _slots(self, names: list[str]) -> int:
        """The terms that these make on the card, where shared rows take a column of their own only for want of one."""
        carried = {group.name for group in self.pool.shared if not group.places.keys().isdisjoint(names)}
        return len(set(names) - carried)

    def fit(self, design: Design, sample: Sample, *, quick: bool = False) -> FitResult:
        """Even a resample's fit has the robust errors on which its terms are tested."""
        recipe = self.job.recipe
        is_robust = not sample.sampling.is_simple or recipe.covariance != "auto" or recipe.trials
        job = replace(self.job, quick=(quick or self.job.quick) and not is_robust)
        return fit_matrix(model_matrix(job, design, sample, values=self._encode(design, sample)))

    def _encode(self, design: Design, sample: Sample) -> TermValues:
        """One fit differs from the last by a term or two, so only those are encoded."""
        known = {}
        if self._last and self._last[0] is sample:
            last = self._last[1]
            pairs = zip(last.design.terms, last.terms, strict=True)
            known = {term.name: values for term, values in pairs if term in design.terms}
        columns = [
            known[term.name] if term.name in known else encode_term(design, term, sample.columns)
            for term in design.terms
        ]
        self._last = sample, TermValues(design, len(sample), columns)
        return self._last[1]

    def forward(self, design: Design, sample: Sample) -> Design:
        """The design with the terms that entered. With room for all and none to keep, they all enter at once."""
        names = [term.name for term in design.terms]
        chosen = [name for name in names if name in self.job.recipe.keep]
        if self._slots(names) <= self._most_terms and not chosen:
            return design
        values = self._values(names, sample)
        freedom = np.array(
            [self.pool.binned[name].freedom if name in self.pool.binned else 0 for name in names]
        )
        fitted = self.fit(_with_names(design, chosen), sample, quick=True)
        while True:
            announce("selection", len(chosen))
            scores, variances = _score_tests(fitted, values, [names.index(name) for name in chosen])
            z = dict(zip(names, (scores / np.sqrt(variances)).tolist(), strict=True))
            # A weight of evidence was fitted to these very rows, which adds one to its score for each further bin.
            merits = ((np.abs(scores) - freedom) / np.sqrt(variances)).round(_STATISTIC_DIGITS)
            waiting = [names[at] for at in np.argsort(-merits, kind="stable")]
            waiting = [name for name in waiting if name not in chosen and name not in self.dropped]
            for name in waiting:
                if not self._bar_to_entry(name, z[name], chosen) and (
                    wider := self._try(design, sample, fitted, name)
                ):
                    fitted = wider
                    chosen = [term.name for term in fitted.record.design.terms]
                    break
            else:
                for name in waiting:
                    self.dropped.setdefault(name, self._bar_to_entry(name, z[name], chosen) or "not_selected")
                return _with_names(design, chosen)

    def _values(self, names: list[str], sample: Sample) -> Floats:
        """The indicators of shared rows come after the binned columns."""
        binned = [name for name in names if name in self.pool.binned]
        indicators = [as_numbers(sample.columns[name]).astype(np.float32) for name in names[len(binned) :]]
        evidence = self.pool.evidence(binned)
        return np.vstack([evidence, *indicators]) if indicators else evidence

    def _bar_to_entry(self, name: str, z: float, chosen: list[str]) -> DropReason | None:
        if abs(z) < self._least_z():
            return "not_significant"
        if z <= 0 and name in self.pool.binned:
            return "wrong_sign"
        if self._slots([*chosen, name]) > self._most_terms:
            return "term_limit"
        return "collinear" if self._most_inflated([*chosen, name]) else None

    def _most_inflated(self, names: list[str]) -> str | None:
        factors = self.pool.correlations.inflation(names)
        free = {name: factor for name, factor in factors.items() if name not in self.job.recipe.keep}
        if not free or max(factors.values()) <= self._limits.max_vif:
            return None
        # Columns that are kept may be collinear among themselves, which no other's going can mend.
        among_kept = self.pool.correlations.inflation([name for name in names if name not in free])
        excused = {name for name, factor in among_kept.items() if factor > self._limits.max_vif}
        if all(factor <= self._limits.max_vif or name in excused for name, factor in factors.items()):
            return None
        return max(reversed(free), key=lambda name: round(free[name], _STATISTIC_DIGITS))

    def _try(self, design: Design, sample: Sample, fitted: FitResult, name: str) -> FitResult | None:
        """The fit with this term, less any that it makes needless. None if it fails, or turns a sign wrong."""
        before = _Slopes.of(fitted)
        wider = self.fit(_with_names(design, [*before.names, name]), sample, quick=True)
        after = _Slopes.of(wider)
        z, least = after.z, self._least_z(after.df)
        was_wrong = {other for other, value in before.z.items() if value <= 0}
        turned = [
            other for other in z if z[other] <= 0 and other in self.pool.binned and other not in was_wrong
        ]
        if name not in z or abs(z[name]) < least or turned:
            self.dropped[name] = "wrong_sign" if turned else "not_significant" if name in z else "collinear"
            return None
        return self.backward(wider, quick=True)

    def backward(self, fitted: FitResult, *, quick: bool = False) -> FitResult:
        """Drops terms, the worst first, until the fit itself meets every limit."""
        while faults := self._faults(fitted):
            self.dropped |= faults
            design = fitted.record.design
            left = [term.name for term in design.terms if term.name not in faults]
            fitted = self.fit(_with_names(design, left), fitted.sample, quick=quick)
        return fitted

    def _faults(self, fitted: FitResult) -> dict[str, DropReason]:
        record, estimates = fitted.record, _Slopes.of(fitted)
        faults: dict[str, DropReason] = {record.design.term_at(at).name: "collinear" for at in record.aliased}
        while fault := self._worst(estimates):
            faults[fault[0]] = fault[1]
            estimates = estimates.without(fault[0])
        if faults or not all(isinstance(term.factors[0], Bins) for term in record.design.terms):
            return faults
        flat = (column.variable.name for column in points_of(record).columns if len(set(column.points)) == 1)
        return {name: "no_points" for name in flat if name not in self.job.recipe.keep}

    def _worst(self, estimates: _Slopes) -> tuple[str, DropReason] | None:
        free = {name: z for name, z in estimates.z.items() if name not in self.job.recipe.keep}
        if not free:
            return None
        strengths = {name: z if name in self.pool.binned else abs(z) for name, z in free.items()}
        weakest = min(strengths, key=strengths.__getitem__)
        least = self._least_z(estimates.df)
        if strengths[weakest] <= -least:
            return weakest, "wrong_sign"
        if strengths[weakest] < least:
            return weakest, "not_significant"
        if inflated := self._most_inflated(estimates.names):
            return inflated, "collinear"
        # The factors of the fit itself, which weight the rows by their information, are the ones that `vif` gives.
        limited = (free.keys() & self.pool.binned.keys()) - self.carriers
        factors = {name: factor for name, factor in estimates.variance_inflation.items() if name in limited}
        if max(factors.values(), default=1.0) > self._limits.max_vif:
            return max(factors, key=factors.__getitem__), "collinear"
        return (weakest, "term_limit") if self._slots(estimates.names) > self._most_terms else None


def _with_names(design: Design, names: list[str]) -> Design:
    return design.with_terms([term for term in design.terms if term.name in names])


def _score_tests(fitted: FitResult, values: Floats, chosen: list[int]) -> tuple[Floats, Floats]:
    """For each row of `values`, Rao's score for adding it to the fit of the `chosen` rows, and its variance."""
    sample, chosen = fitted.sample, sorted(chosen)
    coefficients = fitted.record.coefficients[0]
    weights, step = sample.row_weights, math.ceil(_CHUNK_CELLS / len(values))

    def sums(start: int) -> Floats:
        """A row for each of `values` and then for each term inside the model."""
        rows = slice(start, start + step)
        block = values[:, rows]
        inside, sides = (np.empty((len(chosen) + more, block.shape[1])) for more in (1, 2))
        inside[0], inside[1:] = 1.0, block[chosen]
        risk = special.expit(coefficients @ inside + (0.0 if sample.offset is None else sample.offset[rows]))
        sides[0] = weights[rows] * (sample.outcome[rows] - risk)
        np.multiply(inside, weights[rows] * risk * (1 - risk), out=sides[1:])
        rough = sides.astype(np.float32)
        squares = np.append((block * block) @ rough[1], np.zeros(len(inside)))
        return np.column_stack([np.vstack([block @ rough.T, inside @ sides.T]), squares])

    total = np.sum(map_threaded(sums, range(0, len(sample), step)), axis=0)
    products, of_model = np.split(total[:, :-1], [len(values)])
    cross, squares = products[:, 1:].T, total[: len(values), -1]
    slopes = np.linalg.lstsq(of_model[:, 1:], cross)[0]
    # The fit's own scores are not quite zero under Firth's method, so they are projected out as well.
    scores = products[:, 0] - of_model[:, 0] @ slopes
    unexplained = squares - (cross * slopes).sum(axis=0)
    return scores, np.where(unexplained > _LEAST_UNEXPLAINED * squares, unexplained, np.inf)
