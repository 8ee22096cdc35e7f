"""Multiple imputation: one design fitted to several completed data sets, and pooled into one model."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from oddsmith.arrays import Bools
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.engine.conditioning import find_basis
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.impute.chain import completed_sets
from oddsmith.fitting.impute.gap_design import gaps_of, in_any
from oddsmith.fitting.job import Job, Totals, check_size, model_matrix
from oddsmith.fitting.recording import fit_design, with_findings
from oddsmith.fitting.selection import chosen_terms, fit_selected, marked_as_selected, require_selectable
from oddsmith.fitting.solver_findings import aliased_findings
from oddsmith.inference.margins import higher_order_terms
from oddsmith.inference.pooling import pooled_uncertainty
from oddsmith.measures.calibrators import Linear
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.progress import track

SETS = 20
# A resample is judged only by its predictions, which a few sets settle.
_QUICK_SETS = 3
# These sets vote on the terms, and on large data they alone keep their rows.
_LEADING_SETS = 5
_MOST_KEPT_CELLS = 2_000_000
_HEAVY_INFORMATION = 0.5


def fit_imputed(job: Job, design: Design, sample: Sample) -> FitResult:
    recipe, classes = job.recipe, len(job.outcome.classes)
    count = _QUICK_SETS if job.quick else recipe.imputations or SETS
    check_size(job, design, Totals.of(sample, classes).class_counts.sum())
    require_selectable(recipe)
    design, repeats = _without_repeats(job, design, sample)
    if not (gaps := gaps_of(design, sample)):
        return with_findings((fit_selected if recipe.select else fit_design)(job, design, sample), repeats)

    def sets() -> Iterator[Sample]:
        return completed_sets(design, sample, classes, count, recipe.seed, quick=job.quick)

    chosen = _voted(job, design, itertools.islice(sets(), _LEADING_SETS)) if recipe.select else design
    fits = _fits(job, chosen, sample, sets(), count)
    separations = [own for fit in fits for own in fit.record.findings if own.code == "separation"]
    if len({fit.record.statistics.method for fit in fits}) > 1:
        # Estimates of two kinds cannot be pooled, so separation in any set calls for Firth's method in all.
        firth = replace(job, recipe=msgspec.structs.replace(recipe, method="firth"))
        fits = _fits(firth, chosen, sample, sets(), count)
    fits = _alike(fits)
    record = pooled_record([fit.record for fit in fits], len(sample))
    findings = [*repeats, _imputed_finding(record, gaps), *separations[:1], *_pooled_findings(record)]
    pooled = replace(fits[0], record=record, sample=sample, solved=(), imputed=tuple(fits))
    pooled = pooled.with_record(recipe=recipe, findings=findings)
    return marked_as_selected(pooled, design) if recipe.select else pooled


def _without_repeats(job: Job, design: Design, sample: Sample) -> tuple[Design, list[Finding]]:
    """A column that repeats others would differ from them once imputed, and pass for a column of its own.

    It is dropped if it repeats them in ample complete rows, and is missing wherever they are.
    """
    gaps = gaps_of(design, sample)
    complete = np.flatnonzero(~in_any(gaps))
    if job.recipe.penalty or len(complete) < 5 * design.width:
        return design, []
    rows = sample.take(complete)
    posed = model_matrix(job, design, rows)
    basis, above = find_basis(posed.rows, posed.layout), higher_order_terms(design.terms)

    def only_repeats(term: Term) -> bool:
        sources = [basis.aliased.get(position) for position in design.spans[term.name]]
        if not all(sources) or above[term.name] or len(term.factors) > 1:
            return False
        names = {name for own in sources for other in own or () for name in design.term_at(other).columns}
        own = gaps.get(term.columns[0], False)
        return bool(names & gaps.keys()) and all(np.all(gaps[name] <= own) for name in names & gaps.keys())

    dropped = {
        position for term in design.terms if only_repeats(term) for position in design.spans[term.name]
    }
    named = replace(basis, aliased={position: basis.aliased[position] for position in sorted(dropped)})
    kept = [term for term in design.terms if design.spans[term.name].start not in dropped]
    return design.with_terms(kept), aliased_findings(named, design)


def _voted(job: Job, design: Design, sets: Iterable[Sample]) -> Design:
    """The terms that at least half of the sets choose. A margin has every vote that its interaction has."""
    choices = [chosen_terms(job, design, own) for own in sets]
    votes = Counter(term.name for terms in choices for term in terms)
    return design.with_terms([term for term in design.terms if 2 * votes[term.name] >= len(choices)])


def _fits(job: Job, design: Design, sample: Sample, sets: Iterable[Sample], count: int) -> list[FitResult]:
    """A set that does not keep its rows has the incomplete `sample` in their place, and no solution."""
    fits: list[FitResult] = []
    for completed in sets if job.quick else track(sets, "imputation", count, "sets"):
        fit = fit_design(job, design, completed)
        if job.recipe.penalty and not fits:
            # One strength for all, so that the sets estimate the same thing.
            penalty = msgspec.structs.replace(job.recipe.penalty, strength=fit.record.statistics.strength)
            job = replace(job, recipe=msgspec.structs.replace(job.recipe, penalty=penalty))
        keeps_rows = len(fits) < _LEADING_SETS or count * len(completed) * design.width <= _MOST_KEPT_CELLS
        fits.append(fit if keeps_rows else replace(fit, sample=sample, solved=()))
    return fits


def _alike(fits: list[FitResult]) -> list[FitResult]:
    """A cell that only imputed rows fill is empty in some sets, where the coefficients then mean something else."""
    patterns = Counter(tuple(fit.record.aliased) for fit in fits)
    leading = max((tuple(fit.record.aliased) for fit in fits[:_LEADING_SETS]), key=patterns.__getitem__)
    if patterns[leading] < 2:
        raise OddsmithError(
            "Some coefficients can be estimated in some imputed sets and not in others. Merge rare levels with "
            'pool_rare= (--pool-rare), simplify the interactions, or pass missing="drop" (--missing drop).'
        )
    return [fit for fit in fits if tuple(fit.record.aliased) == leading]


def pooled_record(records: list[Record], rows: int) -> Record:
    first, coefficients = records[0], np.mean([own.coefficients for own in records], axis=0)
    statistics = msgspec.structs.replace(
        first.statistics,
        rows_read=rows,
        rows_used=rows,
        parameters=int(np.count_nonzero(coefficients))
        if first.recipe.penalty
        else first.statistics.parameters,
        log_likelihood=float(np.mean([own.statistics.log_likelihood for own in records])),
        penalised_log_likelihood=None,
        has_likelihood=False,
        imputations=len(records),
    )
    shifts = [own for record in records for own in record.calibration if isinstance(own, Linear)]
    return msgspec.structs.replace(
        first,
        coefficients=coefficients,
        averages=np.mean([own.averages for own in records], axis=0),
        uncertainty=pooled_uncertainty(records),
        calibration=[
            Linear(own.reason, float(np.mean([each.intercept for each in shifts]))) for own in shifts[:1]
        ],
        statistics=statistics,
    )


def _imputed_finding(record: Record, gaps: dict[str, Bools]) -> Finding:
    rows = int(np.count_nonzero(in_any(gaps)))
    values = {
        "rows": rows,
        "share": rows / record.statistics.rows_used,
        "sets": record.statistics.imputations,
        "counts": [f"{name} ({np.count_nonzero(own):,})" for name, own in gaps.items()],
    }
    return Finding("imputed", "info", list(gaps), values)


def _pooled_findings(record: Record) -> list[Finding]:
    """The first set's findings as they apply to the pool, and a word where the imputations decide a coefficient."""
    findings = [
        msgspec.structs.replace(own, variant="pooled") if own.code == "firth" else own
        for own in record.findings
        if own.code != "separation"
    ]
    shares = record.uncertainty.missing_information if record.uncertainty else None
    if shares is None:
        return findings
    shares = shares.reshape(record.coefficients.shape).max(axis=0)
    heavy = [
        term
        for term in record.design.terms
        if shares[record.design.spans[term.name]].max() > _HEAVY_INFORMATION
        and any(record.design.variables[name].had_gaps for name in term.columns)
    ]
    if heavy:
        columns = list(dict.fromkeys(name for term in heavy for name in term.columns))
        findings.append(
            Finding("missing_information", "warning", columns, {"share": float(shares[1:].max())})
        )
    return findings
