"""Multiple imputation: one design fitted to several completed data sets, and pooled into one model."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import msgspec
import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.learning import learn_design
from oddsmith.design.sample import Sample
from oddsmith.design.specification import FactorSpec
from oddsmith.design.terms import Design, Term
from oddsmith.engine.conditioning import find_basis
from oddsmith.engine.route import hold_route
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.impute.chain import completed_sets
from oddsmith.fitting.impute.gap_design import gaps_of, in_any
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import Totals, TrainingRows, model_matrix
from oddsmith.fitting.named_limits import bound_findings
from oddsmith.fitting.overfitted import reason_to_spare_work
from oddsmith.fitting.size_limits import check_size
from oddsmith.fitting.solver_findings import aliased_findings
from oddsmith.inference.margins import higher_order_terms
from oddsmith.inference.pooling import pool_records
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.progress import announce
from oddsmith.threads import map_as_made

FitDesign: TypeAlias = Callable[[Job, Design, Sample], FitResult]

SETS = 20
# A resample is judged only by its predictions, which a few sets settle.
QUICK_SETS = 3
# These sets vote on the terms, and on large data they alone keep their rows.
_LEADING_SETS = 5
_MOST_KEPT_CELLS = 2_000_000
# Firth's fits go side by side from so many rows times coefficients squared, below which they are mostly Python.
# A matrix of more cells than this keeps the threads busy by itself.
_LEAST_THREADED_WORK, _MOST_THREADED_CELLS = 2e7, 10_000_000
_AMPLE_ROWS = 5  # Complete ones, for each coefficient.
_HEAVY_INFORMATION = 0.5


@dataclass(frozen=True)
class Imputation:
    """`design` has every term on offer and the auxiliary columns. `gaps` marks the missing values of the former."""

    job: Job
    design: Design
    sample: Sample
    gaps: dict[str, Bools]

    @property
    def count(self) -> int:
        return QUICK_SETS if self.job.quick else self.job.recipe.imputations or SETS

    def sets(self) -> Iterator[Sample]:
        """The same ones at every call."""
        job, family = self.job, self.job.outcome.family
        return completed_sets(self.design, self.sample, family, self.count, job.recipe.seed, quick=job.quick)

    def leading_sets(self) -> Iterator[Sample]:
        return itertools.islice(self.sets(), _LEADING_SETS)

    def pool(self, design: Design, fit_design: FitDesign) -> FitResult:
        if not self.job.quick:
            announce("imputation", 0, self.count, "sets")
        sets = self.sets()
        first = fit_design(self.job, design, next(sets))
        if spared := self._spared_findings(first):
            drawn = [first.sample, *itertools.islice(sets, _LEADING_SETS - 1)]
            source = KnownSets(self.job, self.design, self.sample, self.gaps, drawn)
            fits, separations = source._fit_few(first, design, fit_design), _separations([first])
        else:
            fits = self._fit_each(self.job, design, fit_design, sets, first)
            separations, methods = _separations(fits), [fit.record.statistics.method for fit in fits]
            if "firth" in methods and (earlier := methods.index("firth")):
                again = itertools.islice(self.sets(), earlier)
                fits[:earlier] = self._fit_each(
                    self.job.with_recipe(method="firth"), design, fit_design, again
                )
            patterns = [set(fit.record.aliased) for fit in fits]
            fits = _comparable_fits(fits) or self._fit_shared_columns(fits[0], patterns, design, fit_design)
        record = pool_records([fit.record for fit in fits], len(self.sample))
        findings = [_imputation_finding(record, self.gaps), *separations[:1], *spared]
        findings += _pooling_findings(record)
        pooled = replace(fits[0], record=record, sample=self.sample, optima=(), imputed=tuple(fits))
        return pooled.with_record(recipe=self.job.recipe, findings=findings)

    def _spared_findings(self, first: FitResult) -> list[Finding]:
        """One if the default number of sets is not worth its time. The leading ones are then all that are fitted."""
        if (
            self.job.quick
            or self.job.recipe.imputations
            or not (reason := reason_to_spare_work(first.record))
        ):
            return []
        return [Finding("imputations_spared", "info", values={"sets": _LEADING_SETS}, variant=reason)]

    def _fit_few(self, first: FitResult, design: Design, fit_design: FitDesign) -> list[FitResult]:
        """None of so few sets is left out. If they lack other coefficients, they go straight to the shared ones."""
        others, patterns = list(self.sets())[1:], [set(first.record.aliased)]
        for completed in others:
            matrix = model_matrix(self.job, design, completed)
            patterns.append(set(find_basis(matrix.rows, matrix.layout).aliased))
        if all(pattern == patterns[0] for pattern in patterns):
            fits = self._fit_each(self.job, design, fit_design, iter(others), first)
            patterns = [set(fit.record.aliased) for fit in fits]
            if all(pattern == patterns[0] for pattern in patterns):
                return fits
        return self._fit_shared_columns(first, patterns, design, fit_design)

    def _fit_shared_columns(
        self, whole: FitResult, patterns: list[set[int]], design: Design, fit_design: FitDesign
    ) -> list[FitResult]:
        """Each set with only the coefficients that all can estimate. `whole` is the first set's fit with its own."""
        anywhere, everywhere = set.union(*patterns), set.intersection(*patterns)
        job = replace(self.job, left_out=tuple(sorted(anywhere)))
        job = job.with_recipe(method="firth") if whole.record.statistics.method == "firth" else job
        first, *others = self._fit_each(job, design, fit_design, self.sets())
        if not whole.optima or any(set(fit.record.aliased) != anywhere for fit in (first, *others)):
            raise OddsmithError("imputed_sets_differ")
        sources = whole.optima[0].problem.basis.aliased
        findings = aliased_findings(
            {place: sources[place] for place in sources if place in everywhere}, design
        )
        places = sorted(anywhere - everywhere)
        columns = list(dict.fromkeys(name for place in places for name in design.term_at(place).columns))
        names = [str(design.coefficients[place]) for place in places]
        findings.append(Finding("aliased_in_some_sets", "warning", columns, {"coefficient": names}))
        kept = [finding for finding in first.record.findings if finding.code != "aliased"]
        return [first.with_record(findings=findings + kept), *others]

    def _fit_each(
        self,
        job: Job,
        design: Design,
        fit_design: FitDesign,
        sets: Iterator[Sample],
        first: FitResult | None = None,
    ) -> list[FitResult]:
        """After any `first`. A set that does not keep its rows has the incomplete sample instead, and no optimum."""
        fits: list[FitResult] = []

        def keep(fit: FitResult) -> None:
            is_small = self.count * len(fit.sample) * design.width <= _MOST_KEPT_CELLS
            keeps_rows = is_small or len(fits) < _LEADING_SETS
            fits.append(fit if keeps_rows else replace(fit, sample=self.sample, optima=()))
            if not job.quick:
                announce("imputation", len(fits), self.count, "sets")

        for completed in itertools.chain([first.sample] if first else [], sets):
            keep(fit := first if first and not fits else fit_design(job, design, completed))
            job = job.with_strength_of(fit)  # One strength for all, so that the sets estimate the same thing.
            if fit.record.statistics.method == "firth":
                # Estimates of two kinds cannot be pooled, so separation in any set calls for Firth's method in all.
                estimate = fit.optima[0].coefficients if fit.optima else None
                job = replace(job.with_recipe(method="firth"), earlier_estimate=estimate)
                break
        # No later set can change the job, so they need not wait for each other.
        cells = len(self.sample) * design.width
        are_apart = cells * design.width >= _LEAST_THREADED_WORK and cells <= _MOST_THREADED_CELLS
        with hold_route() if are_apart else nullcontext():
            for fit in (map_as_made if are_apart else map)(partial(fit_design, job, design), sets):
                keep(fit)
        return fits


@dataclass(frozen=True)
class KnownSets(Imputation):
    completed: Sequence[Sample]

    @property
    def count(self) -> int:
        return len(self.completed)

    def sets(self) -> Iterator[Sample]:
        return iter(self.completed)


def plan_imputation(
    job: Job, design: Design, rows: TrainingRows
) -> tuple[Design, Imputation | None, list[Finding]]:
    """The design without terms that only repeat others, with their findings, and what is then left to impute."""
    if not isinstance(rows, Sample) or not (gaps := gaps_of(design, rows)):
        return design, None, []
    check_size(job, design, Totals.of(rows, job.outcome.family).individuals)
    design, findings = _drop_repeats(job, design, rows, gaps)
    gaps = {name: is_missing for name, is_missing in gaps.items() if name in design.variables}
    return design, Imputation(job, _with_auxiliary(job, design, rows), rows, gaps) if gaps else None, findings


def _with_auxiliary(job: Job, design: Design, sample: Sample) -> Design:
    if not (names := [name for name in job.recipe.auxiliary if name in job.plan.variables]):
        return design
    variables = {name: msgspec.structs.replace(job.plan.variables[name], had_gaps=True) for name in names}
    plan = replace(job.plan, variables=variables, terms=[(FactorSpec(name),) for name in names])
    added, _ = learn_design(plan, sample, safeguards=job.recipe.safeguards)
    return Design(design.variables | added.variables, added.terms + design.terms, design.offset)


def _drop_repeats(
    job: Job, design: Design, sample: Sample, gaps: dict[str, Bools]
) -> tuple[Design, list[Finding]]:
    """A column that repeats others would differ from them once imputed, and pass for a column of its own.

    It is dropped if it repeats them in ample complete rows, and is missing wherever they are.
    """
    complete = np.flatnonzero(~in_any(gaps))
    if job.recipe.penalty or len(complete) < _AMPLE_ROWS * design.width:
        return design, []
    matrix = model_matrix(job, design, sample.take(complete))
    aliased, above = find_basis(matrix.rows, matrix.layout).aliased, higher_order_terms(design.terms)

    def only_repeats(term: Term) -> bool:
        sources = [aliased.get(position, []) for position in design.spans[term.name]]
        if not all(sources) or above[term.name] or len(term.factors) > 1:
            return False
        repeated = (design.term_at(source) for source in itertools.chain(*sources))
        names = {name for other in repeated for name in other.columns if name in gaps}
        return bool(names) and all(np.all(gaps[name] <= gaps.get(term.columns[0], False)) for name in names)

    spans = [design.spans[term.name] for term in design.terms if only_repeats(term)]
    dropped = {position: aliased[position] for span in spans for position in span}
    kept = [term for term in design.terms if design.spans[term.name].start not in dropped]
    return design.with_terms(kept), aliased_findings(dropped, design)


def _comparable_fits(fits: list[FitResult]) -> list[FitResult]:
    """A cell that only imputed rows fill is empty in some sets, where the coefficients then mean something else.

    These are the sets that agree with most others, or none if no two do.
    """
    patterns = Counter(tuple(fit.record.aliased) for fit in fits)
    leading = max((tuple(fit.record.aliased) for fit in fits[:_LEADING_SETS]), key=patterns.__getitem__)
    if patterns[leading] < 2:
        return []
    return [fit for fit in fits if tuple(fit.record.aliased) == leading]


def _separations(fits: list[FitResult]) -> list[Finding]:
    return [found for fit in fits for found in fit.record.findings if found.code == "separation"]


def _imputation_finding(record: Record, gaps: dict[str, Bools]) -> Finding:
    rows = int(np.count_nonzero(in_any(gaps)))
    counts = [f"{name} ({np.count_nonzero(is_missing):,})" for name, is_missing in gaps.items()]
    share, sets = rows / record.statistics.rows_used, record.statistics.imputations
    values = {"rows": rows, "share": share, "sets": sets, "counts": counts}
    return Finding("imputed", "info", list(gaps), values)


def _pooling_findings(record: Record) -> list[Finding]:
    """The first set's findings as they apply to the pool, and a word where the imputations decide a coefficient."""
    as_pooled = partial(msgspec.structs.replace, variant="pooled")
    stale = {"separation", "on_bound", *(() if record.uncertainty else ("posterior_intervals",))}
    kept = [finding for finding in record.findings if finding.code not in stale]
    findings = [as_pooled(finding) if finding.code == "firth" else finding for finding in kept]
    findings += map(as_pooled, bound_findings(record.design, record.coefficients, record.on_bound))
    shares = record.uncertainty.missing_information if record.uncertainty else None
    if shares is None:
        return findings
    shares, design = (
        shares[: record.coefficients.size].reshape(record.coefficients.shape).max(axis=0),
        record.design,
    )
    heavy = [term for term in design.terms if shares[design.spans[term.name]].max() > _HEAVY_INFORMATION]
    gappy = [term for term in heavy if any(design.variables[name].had_gaps for name in term.columns)]
    if columns := list(dict.fromkeys(name for term in gappy for name in term.columns)):
        share = float(shares[1:].max())
        findings.append(Finding("missing_information", "warning", columns, {"share": share}))
        # White, Royston and Wood's rule: a set for each percent that is missing, so 100 are always enough.
        if (sets := record.statistics.imputations or 0) < 100 * share:
            findings.append(Finding("few_imputations", "info", columns, {"sets": sets}))
    return findings
