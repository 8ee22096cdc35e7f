"""A scorecard's recipe: bin each column, fit to the weights of evidence, drop terms of the wrong sign."""

from collections import defaultdict
from dataclasses import replace

import msgspec
import numpy as np

from oddsmith.design.bins import Bins
from oddsmith.design.learning import learn_variables
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import THREADED_ROWS, as_labels, as_numbers
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_design, fit_terms
from oddsmith.model.fitted import FitResult
from oddsmith.scorecards import shared_rows
from oddsmith.scorecards.bin_counts import with_unweighted_counts
from oddsmith.scorecards.binning_options import resolve_binning
from oddsmith.scorecards.column_bins import ColumnBins, OutcomeWeights, bin_levels, bin_numbers
from oddsmith.threads import map_threaded

_FEW_CASES = 30
_LEVELS_NAMED = 3
# An information value below this hardly helps, so its gain in log-likelihood must clear chance by a margin.
_LITTLE_INFORMATION, _CLEAR_MARGIN = 0.01, 3.0
# The user's own bins stay as long as they differ at all.
_ANY_GAIN = 1e-6


def fit_scorecard(job: Job, sample: Sample) -> FitResult:
    plan = job.plan
    assert job.recipe.binning is not None
    declared = {
        name: msgspec.structs.replace(plan.variables[name], codes=list(specials))
        for name, specials in job.recipe.binning.specials.items()
        if name in plan.variables and plan.variables[name].role == "number"
    }
    plan = replace(plan, variables=plan.variables | declared)
    variables, _, findings = learn_variables(plan, sample, safeguards=job.recipe.safeguards)
    findings = [finding for finding in findings if finding.code != "rare_levels"]  # They are grouped.
    binning = resolve_binning(job.recipe.binning, variables, strict=not job.quick)
    cases = OutcomeWeights(sample, binning)

    def learn_bins(name: str) -> tuple[str, ColumnBins]:
        variable, values = variables[name], sample.columns[name]
        if variable.role == "category":
            return name, bin_levels(variable, as_labels(values), cases, binning)
        return name, bin_numbers(variable, as_numbers(values), cases, binning, quick=job.quick)

    binned = dict(map_threaded(learn_bins, variables, threaded=len(sample) > THREADED_ROWS))
    groups = shared_rows.find_shared_rows(binned, variables, sample) if job.recipe.safeguards else []
    raw, binned = binned, shared_rows.with_neutral_bins(binned, groups)
    given = binning.cuts.keys() | binning.groups.keys()
    useless = {name: why for name in binned if (why := _reason_to_drop(binned[name], cases, name in given))}
    terms = [Term(name, [binned[name].bins]) for name in binned if name not in useless]
    design = Design(variables, terms, plan.offset).with_terms(terms)
    if groups:
        apart, reversed_terms = _fit_with_right_signs(
            job, *shared_rows.with_indicators(design, sample, groups)
        )
        terms, folded = shared_rows.fold_into_bins(apart.record, groups, raw)
        design = Design(variables, terms, plan.offset).with_terms(terms)
        fitted = fit_design(job, design, sample).with_findings(_selection_findings(apart) + folded)
        useless = {name: why for name, why in useless.items() if name not in design.variables}
        reversed_terms = [name for name in reversed_terms if name not in design.variables]
    else:
        fitted, reversed_terms = _fit_with_right_signs(job, design, sample)
    if job.quick:
        return fitted
    findings += _drop_findings(useless, reversed_terms, binned)
    if bent := [name for name, column in binned.items() if column.bends]:
        findings.append(Finding("not_monotone", "warning", bent))
    if not fitted.record.design.terms:
        causes = findings + fitted.record.findings
        advice = [cause.as_message("finding", cause.as_message("remedy")) for cause in causes]
        raise OddsmithError("scorecard_has_no_columns", *advice)
    fitted = with_unweighted_counts(fitted)
    findings += [*_bin_findings(fitted.record.design), Finding("bins_optimistic", "info")]
    return fitted.with_findings(findings).with_statistics(optimistic=True)


def _reason_to_drop(column: ColumnBins, cases: OutcomeWeights, is_given: bool) -> str | None:
    """The variant of the finding `no_information`, if the column has none."""
    shared = column.counts[list(column.shared)]
    filled = int(column.counts.any(axis=1).sum()) - len(shared)
    if filled < 2:
        return "weak" if column.shared else "single"
    # In log-likelihood: chance gives a half for each further bin, and more where the cuts were searched for.
    least = (filled - 1) / 2
    if is_given:
        least = _ANY_GAIN
    elif sum(column.bins.information_values) < _LITTLE_INFORMATION:
        least = filled + _CLEAR_MARGIN
    elsewhere = cases.gain(np.vstack([shared, cases.totals - shared.sum(axis=0)])) if column.shared else 0.0
    return "weak" if cases.gain(column.counts) - elsewhere < least else None


def _selection_findings(fitted: FitResult) -> list[Finding]:
    return [finding for finding in fitted.record.findings if finding.code == "selected"]


def _fit_with_right_signs(job: Job, design: Design, sample: Sample) -> tuple[FitResult, list[str]]:
    """The fit, and the terms dropped for a negative coefficient, which would give riskier bins more points."""
    fitted = fit_terms(job, design, sample)
    selection = _selection_findings(fitted)
    dropped: list[str] = []
    while wrong := _wrong_signs(fitted):
        dropped += wrong
        design = fitted.record.design
        kept = design.with_terms([term for term in design.terms if term.name not in wrong])
        fitted = fit_design(job, kept, sample).with_findings(selection)
    return fitted, dropped


def _wrong_signs(fitted: FitResult) -> list[str]:
    """Takes out the most significantly negative term, moves the rest as that implies, and repeats.

    The moves come from the likelihood's quadratic approximation, which spares a refit for each term.
    """
    record, optimum = fitted.record, fitted.optima[0]
    slopes = record.coefficients[0, 1:].copy()
    is_binned = np.array([isinstance(term.factors[0], Bins) for term in record.design.terms], bool)
    if not (is_binned & (slopes < 0)).any():
        return []
    covariance = (optimum.to_layout @ np.linalg.solve(optimum.information, optimum.to_layout.T))[1:, 1:]
    wrong = []
    while len(negative := np.flatnonzero(is_binned & (slopes < 0))):
        worst = negative[np.argmin(slopes[negative] / np.sqrt(covariance.diagonal()[negative]))]
        along = covariance[worst] / covariance[worst, worst]
        slopes -= along * slopes[worst]
        covariance -= np.outer(along, covariance[worst])
        slopes[worst] = covariance[worst] = covariance[:, worst] = 0.0
        wrong.append(record.design.terms[worst].name)
    return wrong


def _drop_findings(useless: dict[str, str], wrong: list[str], binned: dict[str, ColumnBins]) -> list[Finding]:
    def with_values(names: list[str]) -> dict[str, list[str]]:
        return {"terms": [f"{name} (IV {sum(binned[name].bins.information_values):.3f})" for name in names]}

    findings = []
    for why in dict.fromkeys(useless.values()):
        names = [name for name in useless if useless[name] == why]
        findings.append(Finding("no_information", "info", names, with_values(names), why))
    if wrong:
        findings.append(Finding("wrong_sign_dropped", "warning", wrong, with_values(wrong)))
    return findings


def _bin_findings(design: Design) -> list[Finding]:
    """Of bins that are empty, hold one class, or are small."""
    column_of: dict[tuple[str, Severity], dict[str, str]] = defaultdict(dict)
    for term in design.terms:
        (bins,) = term.factors
        assert isinstance(bins, Bins)
        column = bins.column
        for name, cell in zip(bins.names(design.variables[column]), bins.bins, strict=True):
            non_events, events = cell.counted
            label = f"{column} = {_short_name(name)} ({events:,.0f} / {non_events + events:,.0f})"
            if not (non_events or events):
                column_of["empty_bin", "info"][label] = column
            elif not (non_events and events):
                column_of["one_class_bin", "warning"][label] = column
            elif non_events + events < _FEW_CASES:
                column_of["small_bin", "info"][label] = column
    findings = []
    for (code, severity), labels in column_of.items():
        columns = list(dict.fromkeys(labels.values()))
        findings.append(Finding(code, severity, columns, {"bins": list(labels), "cases": _FEW_CASES}))
    return findings


def _short_name(name: str) -> str:
    """A group's first levels and a count of the rest, without words: the model file serves every language."""
    levels = name.split(" | ")
    shown = ", ".join(levels[:_LEVELS_NAMED])
    return f"{shown}, +{len(levels) - _LEVELS_NAMED:,}" if len(levels) > _LEVELS_NAMED else shown
