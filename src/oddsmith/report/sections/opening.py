"""The first screen: what was modelled, how good it is, and the findings."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from oddsmith.findings import Finding
from oddsmith.messages import Language, say
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record, ValidationRecord
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.report import formats
from oddsmith.report.document import Card, Cards, Findings, Heading, Paragraph, ReportBlock, Verdict
from oddsmith.report.effect_choice import event_text, outcome_kind, used_variables
from oddsmith.report.formats import cell_text, count, percent, round_percent, sentences
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import span

# What a laptop's first screen has room for.
_FIRST_FINDINGS, _FIRST_LETTERS = 4, 700
_LONGEST_NAME = 80


def title(record: Record, language: Language, kind: str | None = None) -> str:
    kind = kind or ("scorecard" if record.recipe.scaling else record.family.name)
    return say(f"report.title.{kind}", language, target=formats.shorten(record.outcome.column, _LONGEST_NAME))


def subtitle(record: Record, language: Language) -> str:
    statistics, penalty = record.statistics, record.recipe.penalty
    unit = "rows" if statistics.individuals == statistics.rows_used else "grouped_rows"
    rows = say(f"report.{unit}", language, rows=statistics.rows_used)
    method = say(f"report.method.{penalty.kind if penalty else statistics.method}", language)
    return " · ".join(filter(None, [record.source.name, rows, method]))


def introduction(study: Study, fitted: FitResult | None) -> Paragraph:
    record, outcome, statistics = study.record, study.record.outcome, study.record.statistics
    variables = len(used_variables(record))
    amount = {0: "none", 1: "one"}.get(variables, "several")
    unit = "rows" if statistics.individuals == statistics.rows_used else "individuals"
    values = {"basis": study.say(f"opening.from.{amount}", variables=variables), "target": outcome.column}
    values["cases"] = study.say(f"report.{unit}", rows=round(statistics.individuals))
    if record.family.scale == "ordered":
        text = study.say(
            "opening.ordered", count=len(outcome.classes), order=" < ".join(outcome.classes), **values
        )
    elif record.family.scale == "matched":
        events, event = statistics.class_counts[1], event_text(record, study.language)
        text = study.say("opening.matched", event=event, events=count(events), **values)
    elif labels := record.family.labels:
        text = study.say("opening.classes", count=len(labels), classes=labels, **values)
    else:
        events = statistics.class_counts[1]
        values |= {"events": count(events), "rate": percent(events / statistics.individuals)}
        key = (
            f"opening.event.{statistics.method}"
            if statistics.method in ("updated", "given")
            else "opening.event"
        )
        text = study.say(key, event=event_text(record, study.language), **values)
    left_out = statistics.rows_read - statistics.rows_used
    omitted = study.say("opening.left_out", rows=left_out) if left_out else ""
    return Paragraph(study.sentences(text, _weighted_rate(study, fitted), omitted))


def _weighted_rate(study: Study, fitted: FitResult | None) -> str:
    """The event rate that the model describes, where it is not that of the cases as counted."""
    record = study.record
    if record.family.event is None:
        return ""
    if fitted and (population := fitted.sample.sampling.population):
        return study.say("opening.population", rate=percent(population.event_rate))
    if fitted and fitted.sample.sampling.sampling_weights is not None:
        rate = np.average(fitted.sample.outcome, weights=fitted.sample.weights)
        return study.say("opening.weighted", rate=percent(float(rate)))
    is_weighted = record.recipe.weight_type == "sampling" or population_shift(record.calibration)
    return study.say("opening.unweighted") if is_weighted else ""


def is_apparent(findings: Sequence[Finding]) -> bool:
    """Whether the rows that were given as a test are the very ones that were fitted."""
    return any(finding.code == "test_is_training" for finding in findings)


def basis(validated: ValidationRecord, findings: Sequence[Finding], language: Language) -> str:
    method = "apparent" if is_apparent(findings) else validated.method
    return say(f"summary.{method}", language, rows=round(validated.rows))


def unmeasured(findings: Sequence[Finding], language: Language) -> str:
    is_deferred = any(finding.code == "validation_deferred" for finding in findings)
    return say("verdict.deferred" if is_deferred else "verdict.unknown", language)


def advice_text(findings: Sequence[Finding], language: Language) -> str:
    """How many faults of the worst kind there are to deal with. Empty where there is none."""
    found = Findings(findings)
    problems = sum(group[0].severity == found.tone for group in found.groups)
    amount = "one" if problems == 1 else "several"
    return say(f"verdict.{found.tone}.{amount}", language, count=problems) if problems else ""


def verdict(
    record: Record, validated: ValidationRecord | None, findings: Sequence[Finding], language: Language
) -> Verdict:
    tone, advice = Findings(findings).tone, advice_text(findings, language)
    auc = validated.metrics.get("auc") if validated else None
    if auc is None:
        text = sentences([unmeasured(findings, language), advice], language)
        return Verdict(text, tone if advice else "warning")
    if is_apparent(findings):
        return Verdict(say("verdict.apparent", language), tone if advice else "warning")
    if (auc.estimate if auc.ci_low is None else auc.ci_low) <= 0.5:
        return Verdict(sentences([say("verdict.chance", language), advice], language), "serious")
    # Rounded down near the top, so that only a perfect model is said to be always right.
    share = f"{auc.estimate:.0%}" if auc.estimate < 0.99 else f"{math.floor(1000 * auc.estimate) / 10:g}%"
    ranking = say(
        f"verdict.{outcome_kind(record)}", language, share=share, event=event_text(record, language)
    )
    return Verdict(sentences([ranking, advice or say("verdict.good", language)], language), tone)


def cards(record: Record, validated: ValidationRecord, language: Language) -> list[ReportBlock]:
    metrics = validated.metrics

    def share(name: str) -> str:
        return cell_text(metrics[name].estimate if name in metrics else None, "percent")

    def with_interval(name: str) -> Card:
        metric, detail = metrics[name], say(f"card.{name}.detail", language)
        if metric.ci_low is not None:
            limits = span(metric.ci_low, metric.ci_high, "decimal", language)
            detail = sentences([say("card.interval", language, span=limits), detail], language)
        return Card(say(f"card.{name}", language), cell_text(metric.estimate, "decimal"), detail)

    found = [with_interval(name) for name in ("auc", "calibration_slope", "macro_f1") if name in metrics]
    if "recall" in metrics:
        rule = "default" if record.threshold.rule == "default" else "set"
        threshold = say(f"card.threshold.{rule}", language, threshold=round_percent(record.threshold.value))
        key = "card.precision" if "precision" in metrics else "card.none_flagged"
        detail = sentences([threshold, say(key, language, precision=share("precision"))], language)
        found.append(Card(say("card.recall", language), share("recall"), detail))
    if "accuracy" in metrics:
        detail = say("card.accuracy.detail", language, majority=share("majority_rate"))
        found.append(Card(say("card.accuracy", language), share("accuracy"), detail))
    return [Cards(found)] if found else []


def _leading_faults(findings: Sequence[Finding]) -> Findings:
    """As many as the first screen has room for, without their remedies."""
    groups = Findings([finding for finding in findings if finding.severity != "info"]).groups
    # Measured in one language, so that the split does not depend on the locale.
    lengths = (sum(len(finding.statement("en")) for finding in group) for group in groups[:_FIRST_FINDINGS])
    room = max(1, sum(length <= _FIRST_LETTERS for length in accumulate(lengths)))
    return Findings(list(chain(*groups[:room])), has_remedies=False)


def first_findings(study: Study) -> list[ReportBlock]:
    heading = Heading(study.say("opening.cautions"))
    first, every = _leading_faults(study.findings), Findings(study.findings)
    if not every.findings:
        return [heading, Paragraph(study.say("opening.no_findings"))]
    more = Paragraph(study.say("opening.more_findings", count=len(every.groups)), aside=True)
    return [heading, first if first.findings else Paragraph(study.say("opening.only_notes")), more]
