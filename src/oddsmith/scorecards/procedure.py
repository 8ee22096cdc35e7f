"""A scorecard's recipe: bin each column, fit to the weights of evidence, drop terms of the wrong sign."""

import numpy as np

from oddsmith.design.learning import learn_variables
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import THREADED_ROWS, Variable, as_labels, as_numbers
from oddsmith.errors import OddsmithError, list_text
from oddsmith.findings import Finding, Severity
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_design, fit_terms
from oddsmith.model.fitted import FitResult
from oddsmith.scorecards.binning_options import resolve_binning
from oddsmith.scorecards.column_bins import ColumnBins, OutcomeWeights, bin_levels, bin_numbers
from oddsmith.threads import each

FEW_CASES = 30
# An information value below this hardly helps, so it must be clearly more than chance.
LITTLE_INFORMATION = 0.01


def fit_scorecard(job: Job, sample: Sample) -> FitResult:
    plan, binning, cases = job.plan, job.recipe.binning, OutcomeWeights.of(sample)
    assert binning is not None
    variables, findings = learn_variables(plan, sample.column_stats(plan.variables, plan.terms))
    findings = [finding for finding in findings if finding.code != "rare_levels"]  # They are grouped.
    binning = resolve_binning(binning, variables, strict=not job.quick)

    def learnt(variable: Variable) -> ColumnBins:
        values = sample.columns[variable.name]
        if variable.role == "category":
            return bin_levels(variable, as_labels(values), cases, binning)
        return bin_numbers(variable, as_numbers(values), cases, binning, quick=job.quick)

    binned = dict(
        zip(variables, each(learnt, variables.values(), threaded=len(sample) > THREADED_ROWS), strict=True)
    )
    own = binning.cuts.keys() | binning.groups.keys()
    useless = {name: why for name in binned if (why := _uselessness(binned[name], cases, name in own))}
    terms = [Term(name, [binned[name].bins]) for name in binned if name not in useless]
    design = Design(variables, terms, plan.offset).with_terms(terms)
    fitted, reversed_terms = _with_right_signs(job, design, sample)
    if job.quick:
        return fitted
    findings += _left_out(useless, reversed_terms, binned)
    if not fitted.record.design.terms:
        reasons = " ".join(finding.message for finding in findings + fitted.record.findings)
        raise OddsmithError(f"No column is left to build a scorecard from. {reasons}")
    findings += _doubtful_bins(fitted.record.design, binned, cases)
    return fitted.with_findings([*findings, Finding("bins_optimistic", "info")]).with_statistics(
        optimistic=True
    )


def _uselessness(binned: ColumnBins, cases: OutcomeWeights, is_own: bool) -> str | None:
    """The user's own bins stay as long as they differ at all."""
    filled = np.count_nonzero(binned.counts.any(axis=1))
    if filled < 2:
        return "single"
    is_little = sum(binned.bins.information_values) < LITTLE_INFORMATION
    # In log-likelihood: chance gives a half for each further bin, and more where the cuts were searched for.
    least = 1e-6 if is_own else filled + 3.0 if is_little else (filled - 1) / 2
    return "weak" if cases.gain(binned.counts) < least else None


def _with_right_signs(job: Job, design: Design, sample: Sample) -> tuple[FitResult, list[str]]:
    """Weights of evidence rise with risk, so a negative coefficient would give riskier bins more points."""
    fitted = fit_terms(job, design, sample)
    selection = [finding for finding in fitted.record.findings if finding.code == "selected"]
    dropped: list[str] = []
    while wrong := _wrong_signs(fitted):
        dropped, design = dropped + wrong, fitted.record.design
        kept = design.with_terms([term for term in design.terms if term.name not in wrong])
        fitted = fit_design(job, kept, sample).with_findings(selection)
    return fitted, dropped


def _wrong_signs(fitted: FitResult) -> list[str]:
    """Takes out the most significantly negative term, moves the rest as that implies, and repeats.

    The moves come from the likelihood's quadratic approximation, which spares a refit for each term.
    """
    record, solved = fitted.record, fitted.optima[0]
    slopes, wrong = record.coefficients[0, 1:].copy(), []
    if not (slopes < 0).any():
        return []
    covariance = (solved.to_layout @ np.linalg.solve(solved.information, solved.to_layout.T))[1:, 1:]
    while len(negative := np.flatnonzero(slopes < 0)):
        worst = negative[np.argmin(slopes[negative] / np.sqrt(covariance.diagonal()[negative]))]
        along = covariance[worst] / covariance[worst, worst]
        slopes, covariance = slopes - along * slopes[worst], covariance - np.outer(along, covariance[worst])
        slopes[worst] = covariance[worst] = covariance[:, worst] = 0.0
        wrong.append(record.design.terms[worst].name)
    return wrong


def _left_out(
    useless: dict[str, str], reversed_terms: list[str], binned: dict[str, ColumnBins]
) -> list[Finding]:
    def with_values(names: list[str]) -> dict[str, list[str]]:
        return {"terms": [f"{name} (IV {sum(binned[name].bins.information_values):.3f})" for name in names]}

    findings = []
    for why in dict.fromkeys(useless.values()):
        names = [name for name in useless if useless[name] == why]
        findings.append(Finding("no_information", "info", names, with_values(names), why))
    if reversed_terms:
        findings.append(Finding("wrong_sign_dropped", "warning", reversed_terms, with_values(reversed_terms)))
    if bent := [name for name, own in binned.items() if own.bends]:
        findings.append(Finding("not_monotone", "warning", bent))
    return findings


def _doubtful_bins(design: Design, binned: dict[str, ColumnBins], cases: OutcomeWeights) -> list[Finding]:
    found: dict[tuple[str, Severity], dict[str, str]] = {}
    kind: tuple[str, Severity]
    for column, variable in design.variables.items():
        bins, counts = binned[column].bins, binned[column].counts
        for name, (others, events) in zip(bins.names(variable), counts * cases.worth, strict=True):
            if not (others or events):
                kind = "empty_bin", "info"
            elif not (others and events):
                kind = "one_class_bin", "warning"
            elif others + events < FEW_CASES:
                kind = "small_bin", "info"
            else:
                continue
            shortened = list_text(name.split(" | "), 3)
            found.setdefault(kind, {})[f"{column} = {shortened} ({events:,.0f} / {others + events:,.0f})"] = (
                column
            )
    return [
        Finding(code, severity, list(dict.fromkeys(own.values())), {"bins": list(own), "cases": FEW_CASES})
        for (code, severity), own in found.items()
    ]
