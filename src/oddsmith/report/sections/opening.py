"""The first screen: what was modelled, how good it is, the strongest effects and the findings."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

from oddsmith.findings import Finding
from oddsmith.messages import Language, say
from oddsmith.model.record import Record, ValidationRecord
from oddsmith.report.document import Block, Bullets, Card, Cards, Findings, Heading, Paragraph, Tone, Verdict
from oddsmith.report.effect_choice import Effects, event_text, telling_words
from oddsmith.report.formats import count, number, percent, round_percent, sentences, shortened, shown
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import span
from oddsmith.scorecards.card_tables import information_table

_MOST_EFFECTS, _MOST_WORDS = 5, 8
_FIRST_FINDINGS, _FIRST_LETTERS = 3, 800
_CASTING_DOUBT = ("collinear", "nonlinear", "leakage")
_LARGEST_RATIO = 1000
LONGEST_NAME = 80


def title(record: Record, language: Language) -> str:
    kind = "scorecard" if record.recipe.scaling else record.outcome.link
    return say(f"report.title.{kind}", language, target=shortened(record.outcome.column, LONGEST_NAME))


def subtitle(record: Record, language: Language) -> str:
    statistics, name, penalty = record.statistics, record.source.name, record.recipe.penalty
    parts = [
        name,
        say("report.rows", language, rows=statistics.rows_used),
        say(f"report.method.{penalty.kind if penalty else statistics.method}", language),
    ]
    return " · ".join(filter(None, parts))


def introduction(study: Study) -> Paragraph:
    record, statistics = study.record, study.record.statistics
    values = {"variables": len(record.design.variables), "target": record.outcome.column}
    unit = "rows" if statistics.individuals == statistics.rows_used else "individuals"
    cases = study.say(f"report.{unit}", rows=round(statistics.individuals))
    amount = {0: "none", 1: "one"}.get(len(record.design.variables), "several")
    predictors = study.say(f"opening.from.{amount}", **values)
    if record.outcome.link == "binary":
        events = statistics.class_counts[1]
        rate = percent(events / statistics.individuals)
        text = study.say(
            "opening.binary",
            event=event_text(record, study.language),
            basis=predictors,
            cases=cases,
            events=count(events),
            rate=rate,
        )
    else:
        text = study.say(
            "opening.classes",
            **values,
            count=len(record.outcome.classes),
            classes=record.outcome.classes,
            basis=predictors,
            cases=cases,
        )
    left_out = statistics.rows_read - statistics.rows_used
    return Paragraph(
        sentences([text, study.say("opening.left_out", rows=left_out) if left_out else ""], study.language)
    )


def is_apparent(findings: Sequence[Finding]) -> bool:
    """Whether the rows that were given as a test are the very ones that were fitted."""
    return any(own.code == "test_is_training" for own in findings)


def basis(validated: ValidationRecord, findings: Sequence[Finding], language: Language) -> str:
    method = "apparent" if is_apparent(findings) else validated.method
    return say(f"summary.{method}", language, rows=round(validated.rows))


def verdict(
    record: Record, validated: ValidationRecord | None, findings: Sequence[Finding], language: Language
) -> Verdict:
    severities = [group[0].severity for group in Findings(findings).groups]
    serious, warnings = severities.count("serious"), severities.count("warning")
    tone: Tone = "serious" if serious else "warning" if warnings else "good"
    amount = "one" if (serious or warnings) == 1 else "several"
    advice = say(
        f"verdict.{tone}.{amount}" if serious or warnings else "verdict.good",
        language,
        count=serious or warnings,
    )
    area = validated.metrics.get("auc") if validated else None
    if area is None:
        return Verdict(
            sentences([say("verdict.unknown", language), advice if tone != "good" else ""], language),
            "warning" if tone == "good" else tone,
        )
    if is_apparent(findings):
        return Verdict(say("verdict.apparent", language), "serious" if serious else "warning")
    if (area.estimate if area.ci_low is None else area.ci_low) <= 0.5:
        return Verdict(
            sentences([say("verdict.chance", language), advice if tone != "good" else ""], language),
            "serious",
        )
    kind = "binary" if record.outcome.link == "binary" else "classes"
    share = f"{area.estimate:.0%}" if area.estimate < 0.99 else f"{math.floor(1000 * area.estimate) / 10:g}%"
    ranking = say(f"verdict.{kind}", language, share=share, event=event_text(record, language))
    return Verdict(sentences([ranking, advice], language), tone)


def cards(record: Record, validated: ValidationRecord, language: Language) -> list[Block]:
    metrics = validated.metrics

    def share(name: str) -> str:
        return shown(metrics[name].estimate if name in metrics else None, "percent")

    def with_interval(name: str) -> Card:
        own = metrics[name]
        limits = say("card.interval", language, span=span(own.ci_low, own.ci_high, "decimal", language))
        detail = sentences(
            [limits if own.ci_low is not None else "", say(f"card.{name}.detail", language)], language
        )
        return Card(say(f"card.{name}", language), shown(own.estimate, "decimal"), detail)

    found = [with_interval(name) for name in ("auc", "calibration_slope", "macro_f1") if name in metrics]
    if "recall" in metrics:
        threshold = say(
            f"card.threshold.{'default' if record.threshold.rule == 'default' else 'set'}",
            language,
            threshold=round_percent(record.threshold.value),
        )
        precision = say(
            "card.precision" if "precision" in metrics else "card.none_flagged",
            language,
            precision=share("precision"),
        )
        found.append(
            Card(say("card.recall", language), share("recall"), sentences([threshold, precision], language))
        )
    if "accuracy" in metrics:
        detail = say("card.accuracy.detail", language, majority=share("majority_rate"))
        found.append(Card(say("card.accuracy", language), share("accuracy"), detail))
    return [Cards(found)] if found else []


def strongest(study: Study, effects: Effects) -> list[Block]:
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
    leading = information_table(study.record).head(_MOST_EFFECTS).iter_rows(named=True)
    items = [
        (own["term"], study.say("effect.points", gap=own["most_points"] - own["fewest_points"], **own))
        for own in leading
    ]
    return items, study.say("effect.note.points")


def _clearest_effects(study: Study, effects: Effects) -> tuple[list[tuple[str, str]], str]:
    record = study.record
    items = [("", own) for own in _words(study)] if record.design.has_text else []
    items += [
        (row["term"], _sentence(study, effects, row))
        for row in effects.strongest(_MOST_EFFECTS - len(items) // 2)
    ]
    kind = "binary" if record.outcome.link == "binary" else "classes"
    flagged = {name for own in study.findings if own.code in _CASTING_DOUBT for name in own.columns}
    doubted = [name for name, _ in items if name in flagged]
    notes = [
        study.say("effect.note.doubted", terms=doubted) if doubted else "",
        study.say(f"effect.note.{kind}", event=event_text(record, study.language)),
        study.say("effect.note.optimistic") if record.statistics.optimistic else "",
    ]
    return items, sentences(notes, study.language)


def _words(study: Study) -> list[str]:
    return [
        study.say(
            "effect.words",
            event=event_text(study.record, study.language, own["class"][0]),
            words=[study.say("report.quoted", text=word) for word in own["word"]],
        )
        for own in telling_words(study.record, _MOST_WORDS).partition_by("class")[:_MOST_EFFECTS]
    ]


def _sentence(study: Study, effects: Effects, row: dict[str, Any]) -> str:
    outcome, (kind, values) = study.record.outcome, effects.change(row)
    change = study.say(f"effect.{kind}", term=row["term"], **values)
    if row["at"] is not None:
        change = study.say("effect.at", change=change, at=row["at"])
    odds = study.say(f"effect.odds.{outcome.link}", own=row.get("class"), reference=outcome.classes[0])
    ratio, low, high = (row[f"odds_ratio{end}"] for end in ("", "_low", "_high"))
    way = "lower" if ratio < 1 else "higher" if ratio < 2 else "times"
    text = study.say(
        f"effect.{way}",
        change=change,
        odds=odds,
        amount=_amount(ratio, way),
        base=study.say(f"effect.base.{'step' if 'step' in values else 'other'}"),
    )
    if low is None or high is None or _amount(low, way) == _amount(high, way) == ">99%":
        return study.say("effect.alone", effect=text)
    near, far = (high, low) if way == "lower" else (low, high)
    return study.say(
        f"effect.within.{way}",
        effect=text,
        level=f"{100 * study.level:g}",
        near=_amount(near, way),
        far=_amount(far, way),
    )


def _amount(ratio: float, way: str) -> str:
    """A multiple or a percentage, which is never rounded to no change or to certainty."""
    if ratio > _LARGEST_RATIO:
        return f">{_LARGEST_RATIO:,}" if way == "times" else f">{_LARGEST_RATIO:,.0%}"
    if way == "times":
        return shown(ratio, "ratio") if ratio < 1.05 else number(ratio, 2)
    gap = abs(ratio - 1)
    return ">99%" if ratio < 0.01 else percent(gap) if gap < 0.01 else f"{gap:,.0%}"


def split_findings(findings: Sequence[Finding]) -> tuple[Findings, Findings]:
    """Those that the first screen has room for, and the rest."""
    groups = Findings(findings).groups
    lengths = accumulate(sum(len(own.message) for own in group) for group in groups[:_FIRST_FINDINGS])
    room = max(1, sum(length <= _FIRST_LETTERS for length in lengths))
    first, rest = (Findings(list(chain(*own))) for own in (groups[:room], groups[room:]))
    return first, rest


def first_findings(study: Study) -> list[Block]:
    heading, (first, rest) = Heading(study.say("section.findings")), split_findings(study.findings)
    if not study.findings:
        return [heading, Paragraph(study.say("opening.no_findings"))]
    more = Paragraph(study.say("opening.more_findings", count=len(rest.groups)), aside=True)
    return [heading, first, more] if rest.findings else [heading, first]
