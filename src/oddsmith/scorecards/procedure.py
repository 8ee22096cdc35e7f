"""A scorecard's recipe: bin and screen each column, choose among them, and fit to the weights of evidence."""

import math
from collections import defaultdict

import msgspec
import numpy as np

from oddsmith.design.bins import Bins
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding, Severity
from oddsmith.fitting.job import Job
from oddsmith.fitting.selection import note_selection, select_terms
from oddsmith.model.card_record import CardRecord, DropReason
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import MAX_TERMS, Screening
from oddsmith.scorecards import shared_rows
from oddsmith.scorecards.bin_counts import with_unweighted_counts
from oddsmith.scorecards.period_groups import Periods
from oddsmith.scorecards.screening import Pool, screen_columns
from oddsmith.scorecards.stepwise import Stepwise

# In log-likelihood. Among hundreds of columns chance finds sharper turns, so the bar rises with their number.
_CLEAR_BEND = 12.0
_FEW_CASES = 30
_LEVELS_NAMED = 3


def fit_scorecard(job: Job, sample: Sample, periods: Periods | None = None) -> FitResult:
    """`periods` cover the whole table, of which `sample` may be a resample."""
    pool = screen_columns(job, sample, periods)
    fitted, dropped = _select(job, pool)
    if job.quick:
        return fitted
    design = fitted.record.design
    findings = _on_columns(pool.findings, design) + _drop_findings(
        pool, dropped, (job.recipe.screening or Screening()).min_iv
    )
    clear = _CLEAR_BEND + 2 * math.log(max(1.0, len(pool.binned) / MAX_TERMS))
    if bent := [name for name, column in pool.binned.items() if column.bend > clear]:
        findings.append(Finding("not_monotone", "warning", bent))
    if not design.terms:
        advice = [cause.as_message("finding", cause.as_message("remedy")) for cause in findings]
        raise OddsmithError("scorecard_has_no_columns", *advice)
    slopes = zip(design.terms, fitted.record.coefficients[0, 1:], strict=True)
    if backwards := [term.name for term, slope in slopes if slope < 0]:
        findings.append(Finding("kept_sign_wrong", "serious", backwards))
    fitted = with_unweighted_counts(fitted).with_record(card=CardRecord(pool.candidates(dropped)))
    findings += [*_bin_findings(fitted.record.design), Finding("bins_optimistic", "info")]
    return fitted.with_findings(findings).with_statistics(optimistic=True)


def _select(job: Job, pool: Pool) -> tuple[FitResult, dict[str, DropReason]]:
    """The card, and why each other candidate is not on it."""
    stepwise = Stepwise(job, pool)

    def design_of(terms: list[Term]) -> Design:
        return Design(pool.variables, terms, job.plan.offset).with_terms(terms)

    design = design_of([Term(name, [pool.binned[name].bins]) for name in pool.survivors])
    design, sample = shared_rows.with_indicators(design, pool.sample, pool.shared)
    offered = stepwise.forward(design, sample)
    selected = stepwise.fit(select_terms(job, offered, [sample]), sample)
    findings = [note for note in note_selection(selected, offered).record.findings if note.code == "selected"]
    fitted = stepwise.backward(selected)
    if pool.shared:
        barred = {name for name, reason in pool.dropped.items() if reason in ("missing", "unstable")}
        terms, folded = shared_rows.fold_into_bins(fitted.record, pool.shared, pool.raw, barred)
        stepwise.carriers = {finding.values["carrier"] for finding in folded}
        fitted = stepwise.backward(stepwise.fit(design_of(terms), pool.sample))
        on_card = fitted.record.design.variables
        findings += [note for note in folded if note.values["carrier"] in on_card]
        findings += shared_rows.neutral_findings(fitted.record.design, pool.shared)
    reasons = pool.dropped | stepwise.dropped
    others = (name for name in pool.variables if name not in fitted.record.design.variables)
    return fitted.with_findings(findings), {name: reasons.get(name, "not_selected") for name in others}


def _on_columns(findings: list[Finding], design: Design) -> list[Finding]:
    """Without what concerns only columns that are not on the card, of which there may be hundreds."""
    narrowed = []
    for finding in findings:
        columns, values = [name for name in finding.columns if name in design.variables], dict(finding.values)
        if finding.code == "codes":
            prefixes = tuple(f"{name} = " for name in columns)
            values["codes"] = [text for text in values["codes"] if text.startswith(prefixes)]
            values["by_column"] = {
                name: codes for name, codes in values["by_column"].items() if name in columns
            }
            finding = msgspec.structs.replace(finding, columns=columns, values=values)
        if columns or not (finding.columns or finding.code == "codes"):
            narrowed.append(finding)
    return narrowed


def _drop_findings(pool: Pool, dropped: dict[str, DropReason], least_iv: float) -> list[Finding]:
    def finding(code: str, severity: Severity, names: list[str], variant: str | None = None) -> list[Finding]:
        terms = [f"{name} (IV {pool.information_value(name):.3f})" for name in names]
        return [Finding(code, severity, names, {"terms": terms}, variant)] if names else []

    def dropped_as(*reasons: DropReason) -> list[str]:
        return [name for name, reason in dropped.items() if reason in reasons]

    weak = dropped_as("constant", "low_iv")
    under_limit = [name for name in dropped_as("low_iv") if pool.information_value(name) < least_iv]
    weak = [name for name in weak if name not in under_limit]
    single = [name for name in weak if pool.raw[name].filled < 2]
    shared = [name for name in weak if pool.binned[name].shared and name not in single]
    return [
        *finding("no_information", "info", single, "single"),
        *finding("no_information", "info", [name for name in weak if name not in single + shared], "weak"),
        *finding("no_information", "info", shared, "shared"),
        *finding("candidates_dropped", "info", under_limit, "low_iv"),
        *finding("wrong_sign_dropped", "info", dropped_as("wrong_sign")),
        *(
            note
            for reason in (
                "missing",
                "unstable",
                "correlated",
                "collinear",
                "not_significant",
                "no_points",
                "term_limit",
            )
            for note in finding("candidates_dropped", "info", dropped_as(reason), reason)
        ),
    ]


def _bin_findings(design: Design) -> list[Finding]:
    """Of bins that are empty, hold one class, or are small."""
    column_of: dict[tuple[str, Severity], dict[str, str]] = defaultdict(dict)
    for term in design.terms:
        (bins,) = term.factors
        assert isinstance(bins, Bins)
        column = bins.column
        for name, places in bins.joined(design.variables[column]).items():
            non_events, events = np.sum([bins.bins[place].counted for place in places], axis=0)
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
