"""The first screen: what was modelled, how good it is, the strongest effects and the findings."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

from oddsmith.findings import Finding
from oddsmith.messages import Language, say
from oddsmith.model.record import Record, ValidationRecord
from oddsmith.report import formats
from oddsmith.report.document import Bullets, Card, Cards, Findings, Heading, Paragraph, ReportBlock, Verdict
from oddsmith.report.effect_choice import Effects, event_text, telling_words, used_variables
from oddsmith.report.formats import cell_text, count, level_text, number, percent, round_percent, sentences
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import span
from oddsmith.scorecards.card_tables import information_table

_MOST_EFFECTS, _MOST_WORDS = 5, 8
# What a laptop's first screen has room for.
_FIRST_FINDINGS, _FIRST_LETTERS = 3, 800
_CASTING_DOUBT = ("collinear", "nonlinear", "leakage", "separation")
_LARGEST_RATIO = 1000
_LONGEST_NAME = 80


def title(record: Record, language: Language, kind: str | None = None) -> str:
    kind = kind or ("scorecard" if record.recipe.scaling else record.family.name)
    return say(f"report.title.{kind}", language, target=formats.shorten(record.outcome.column, _LONGEST_NAME))


def subtitle(record: Record, language: Language) -> str:
    statistics, penalty = record.statistics, record.recipe.penalty
    rows = say("report.rows", language, rows=statistics.rows_used)
    method = say(f"report.method.{penalty.kind if penalty else statistics.method}", language)
    return " · ".join(filter(None, [record.source.name, rows, method]))


def introduction(study: Study) -> Paragraph:
    record, outcome, statistics = study.record, study.record.outcome, study.record.statistics
    variables = len(used_variables(record))
    amount = {0: "none", 1: "one"}.get(variables, "several")
    unit = "rows" if statistics.individuals == statistics.rows_used else "individuals"
    values = {"basis": study.say(f"opening.from.{amount}", variables=variables), "target": outcome.column}
    values["cases"] = study.say(f"report.{unit}", rows=round(statistics.individuals))
    if labels := record.family.labels:
        text = study.say("opening.classes", count=len(labels), classes=labels, **values)
    else:
        events = statistics.class_counts[1]
        values |= {"events": count(events), "rate": percent(events / statistics.individuals)}
        text = study.say("opening.event", event=event_text(record, study.language), **values)
    left_out = statistics.rows_read - statistics.rows_used
    return Paragraph(study.sentences(text, study.say("opening.left_out", rows=left_out) if left_out else ""))


def is_apparent(findings: Sequence[Finding]) -> bool:
    """Whether the rows that were given as a test are the very ones that were fitted."""
    return any(finding.code == "test_is_training" for finding in findings)


def basis(validated: ValidationRecord, findings: Sequence[Finding], language: Language) -> str:
    method = "apparent" if is_apparent(findings) else validated.method
    return say(f"summary.{method}", language, rows=round(validated.rows))


def verdict(
    record: Record, validated: ValidationRecord | None, findings: Sequence[Finding], language: Language
) -> Verdict:
    tone = Findings(findings).tone
    problems = sum(group[0].severity == tone for group in Findings(findings).groups)
    amount = "one" if problems == 1 else "several"
    advice = say(f"verdict.{tone}.{amount}", language, count=problems) if problems else ""
    auc = validated.metrics.get("auc") if validated else None
    if auc is None:
        text = sentences([say("verdict.unknown", language), advice], language)
        return Verdict(text, tone if problems else "warning")
    if is_apparent(findings):
        return Verdict(say("verdict.apparent", language), tone if problems else "warning")
    if (auc.estimate if auc.ci_low is None else auc.ci_low) <= 0.5:
        return Verdict(sentences([say("verdict.chance", language), advice], language), "serious")
    # Rounded down near the top, so that only a perfect model is said to be always right.
    share = f"{auc.estimate:.0%}" if auc.estimate < 0.99 else f"{math.floor(1000 * auc.estimate) / 10:g}%"
    ranking = say(f"verdict.{_kind(record)}", language, share=share, event=event_text(record, language))
    return Verdict(sentences([ranking, advice or say("verdict.good", language)], language), tone)


def _kind(record: Record) -> str:
    """Whether sentences speak of one event or of each class."""
    return "classes" if record.family.labels else "event"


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


def strongest_effects(study: Study, effects: Effects) -> list[ReportBlock]:
    record = study.record
    if not record.design.terms:
        return []
    items, note = _widest_points(study) if record.recipe.scaling else _clearest_effects(study, effects)
    heading = Heading(study.say("opening.strongest"))
    if not items:
        return [heading, Paragraph(study.say("effect.none"))]
    leads, texts = zip(*items, strict=True)
    return [heading, Bullets(texts, leads), Paragraph(note, aside=True)]


def _widest_points(study: Study) -> tuple[list[tuple[str, str]], str]:
    """Each sentence with the name that it starts with, and the note that goes below them."""
    items = []
    for row in information_table(study.record).head(_MOST_EFFECTS).iter_rows(named=True):
        gap = row["most_points"] - row["fewest_points"]
        items.append((row["term"], study.say("effect.points", gap=gap, **row)))
    return items, study.say("effect.note.points")


def _clearest_effects(study: Study, effects: Effects) -> tuple[list[tuple[str, str]], str]:
    record = study.record
    items = [("", text) for text in _words(study)] if record.design.has_text else []
    clearest = effects.strongest(_MOST_EFFECTS - len(items) // 2)
    items += [(row["term"], _sentence(study, effects, row)) for row in clearest]
    flagged = set(chain(*(finding.columns for finding in study.findings if finding.code in _CASTING_DOUBT)))
    doubted = [name for name, _ in items if name in flagged]
    notes = [
        study.say("effect.note.doubted", terms=doubted) if doubted else "",
        study.say(f"effect.note.{_kind(record)}", event=event_text(record, study.language)),
        study.say("effect.note.optimistic") if record.statistics.optimistic else "",
    ]
    return items, study.sentences(*notes)


def _words(study: Study) -> Iterator[str]:
    for words in telling_words(study.record, _MOST_WORDS).partition_by("class")[:_MOST_EFFECTS]:
        event = event_text(study.record, study.language, words["class"][0])
        quoted = [study.say("report.quoted", text=word) for word in words["word"]]
        yield study.say("effect.words", event=event, words=quoted)


def _sentence(study: Study, effects: Effects, row: dict[str, Any]) -> str:
    family = study.record.family
    kind, values = effects.change(row)
    change = study.say(f"effect.{kind}", term=row["term"], **values)
    if row["at"] is not None:
        change = study.say("effect.at", change=change, at=row["at"])
    odds = study.say(f"effect.odds.{family.name}", name=row.get("class"), reference=family.classes[0])
    ratio, low, high = (row[f"odds_ratio{end}"] for end in ("", "_low", "_high"))
    way = "lower" if ratio < 1 else "higher" if ratio < 2 else "times"
    base = study.say("effect.base.step" if "step" in values else "effect.base.other")
    text = study.say(f"effect.{way}", change=change, odds=odds, amount=_amount(ratio, way), base=base)
    if low is None or high is None or _amount(low, way) == _amount(high, way) == ">99%":
        return study.say("effect.alone", effect=text)
    near, far = (_amount(limit, way) for limit in ((high, low) if way == "lower" else (low, high)))
    return study.say(f"effect.within.{way}", effect=text, level=level_text(study.level), near=near, far=far)


def _amount(ratio: float, way: str) -> str:
    """A multiple or a percentage, which is never rounded to no change or to certainty."""
    if ratio > _LARGEST_RATIO:
        return f">{_LARGEST_RATIO:,}" if way == "times" else f">{_LARGEST_RATIO:,.0%}"
    if way == "times":
        return cell_text(ratio, "ratio") if ratio < 1.05 else number(ratio, 2)
    gap = abs(ratio - 1)
    return ">99%" if ratio < 0.01 else percent(gap) if gap < 0.01 else f"{gap:,.0%}"


def split_findings(findings: Sequence[Finding]) -> tuple[Findings, Findings]:
    """Those that the first screen has room for, and the rest."""
    groups = Findings(findings).groups
    # Measured in one language, so that the split does not depend on the locale.
    lengths = (sum(len(finding.text("en")) for finding in group) for group in groups[:_FIRST_FINDINGS])
    room = max(1, sum(length <= _FIRST_LETTERS for length in accumulate(lengths)))
    return Findings(list(chain(*groups[:room]))), Findings(list(chain(*groups[room:])))


def first_findings(study: Study) -> list[ReportBlock]:
    heading = Heading(study.say("section.findings"))
    first, rest = split_findings(study.findings)
    if not study.findings:
        return [heading, Paragraph(study.say("opening.no_findings"))]
    more = Paragraph(study.say("opening.more_findings", count=len(rest.groups)), aside=True)
    return [heading, first, more] if rest.findings else [heading, first]
