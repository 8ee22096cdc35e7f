"""The strongest associations, in sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from oddsmith.design.learning import RARE_ROWS
from oddsmith.design.tallies import LevelTally
from oddsmith.design.variables import as_labels
from oddsmith.findings import Finding
from oddsmith.inference.effects.curve_shape import CurveShape, curve_shape
from oddsmith.inference.effects.odds_ratios import Change
from oddsmith.inference.effects.overall import OverallEffect
from oddsmith.inference.validity import defers_limits
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.document import Bullets, Heading, Paragraph, ReportBlock
from oddsmith.report.effect_choice import Effects, by_clarity, event_text, outcome_kind, telling_words
from oddsmith.report.formats import cell_text, level_text, number, p_from_log10, shared_places
from oddsmith.report.study import Study
from oddsmith.scorecards.card_tables import information_table

_MOST_EFFECTS, _MOST_WORDS, _CANDIDATES = 5, 8, 10
# Findings after which a column's odds ratio should not be quoted, and the note that says why it is not.
_WITHHELD = {
    **dict.fromkeys(("collinear", "nonlinear", "leakage", "separation", "possible_dates"), "doubted"),
    **dict.fromkeys(("doubtful_predictor", "codes.at_face_value"), "doubted"),
    "possible_codes": "codes",
}
_LEAST_RATIO = 0.01
_LARGEST_RATIO = 1000
_SHAPES = {(True,): "rising", (False,): "falling", (False, True): "u", (True, False): "inverted_u"}


def strongest_effects(study: Study, effects: Effects) -> list[ReportBlock]:
    record = study.record
    if not record.design.terms:
        return []
    items, note = _widest_points(study) if record.recipe.scaling else _clearest_effects(study, effects)
    heading = Heading(study.say("opening.strongest"))
    if not items:
        return [heading, Paragraph(note)]
    leads, texts = zip(*items, strict=True)
    return [heading, Bullets(texts, leads), Paragraph(note, aside=True)]


def _widest_points(study: Study) -> tuple[list[tuple[str, str]], str]:
    """Each sentence with the name that it starts with, and the note that goes below them."""
    items = []
    for row in information_table(study.record, by="range").head(_MOST_EFFECTS).iter_rows(named=True):
        gap = row["most_points"] - row["fewest_points"]
        items.append((row["term"], study.say("effect.points", gap=gap, **row)))
    return items, study.say("effect.note.points")


def _clearest_effects(study: Study, effects: Effects) -> tuple[list[tuple[str, str]], str]:
    record = study.record
    items = [("", text) for text in _words(study)] if record.design.has_text else []
    most = len(items) + _MOST_EFFECTS - len(items) // 2
    reasons = {
        name: why for found in study.findings[::-1] if (why := _doubt(found)) for name in found.columns
    }
    withheld: dict[str, list[str]] = {}
    for name in effects.ranking[:_CANDIDATES]:
        if len(items) == most:
            break
        if name in reasons:
            withheld.setdefault(reasons[name], []).append(name)
        elif text := _Association(study, effects, name).sentence():
            items.append((name, text))
    notes = [study.say(f"effect.note.{reason}", terms=names) for reason, names in withheld.items()]
    if items:
        notes.append(
            study.say(f"effect.note.{outcome_kind(record)}", event=event_text(record, study.language))
        )
        notes.append(study.say("effect.note.optimistic") if record.statistics.optimistic else "")
    if defers_limits(record):
        notes.append(study.say("effect.note.deferred"))
    elif not (items or withheld):
        notes.append(study.say("effect.none.penalised" if record.recipe.penalty else "effect.none"))
    return items, study.sentences(*notes)


def _doubt(finding: Finding) -> str | None:
    return _WITHHELD.get(finding.code) or _WITHHELD.get(f"{finding.code}.{finding.variant}")


def _words(study: Study) -> Iterator[str]:
    for words in telling_words(study.record, _MOST_WORDS).partition_by("class")[:_MOST_EFFECTS]:
        event = event_text(study.record, study.language, words["class"][0])
        quoted = [study.say("report.quoted", text=word) for word in words["word"]]
        yield study.say("effect.words", event=event, words=quoted)


@dataclass(frozen=True)
class _Association:
    """What can be said of one variable. P-values are base 10 logarithms."""

    study: Study
    effects: Effects
    name: str

    @cached_property
    def overall(self) -> OverallEffect:
        return OverallEffect(self.effects.predictors, self.name, self.effects.subsample)

    @cached_property
    def changes(self) -> list[Change]:
        return self.effects.changes([self.name])

    @cached_property
    def _rare_levels(self) -> list[str]:
        """Those whose estimates a finding calls imprecise."""
        if not any(
            found.code == "rare_levels" and self.name in found.columns for found in self.study.findings
        ):
            return []
        variable, sample = self.effects.variable(self.name), self.effects.fitted.sample
        counts = variable.level_counts(
            LevelTally.of(as_labels(sample.columns[self.name]), sample.individuals)
        )
        scale = self.study.record.statistics.rows_used / len(sample)
        return [
            level for level, count in zip(variable.levels, counts, strict=True) if count * scale < RARE_ROWS
        ]

    def is_significant(self, log10_p: float | None) -> bool:
        return log10_p is not None and log10_p < math.log10(1 - self.study.level)

    def sentence(self) -> str | None:
        """None where nothing stands clear of chance. Only a significant interaction picks out a subgroup."""
        say, partners = self.study.say, self.overall.partners
        can_turn = self.effects.predictors.can_turn(self.name)
        if not partners:
            return (self._curve() if can_turn else None) or self._contrast()
        interaction_p = self.overall.interaction_p
        if not self.is_significant(interaction_p):
            text = (self._curve() if can_turn else None) or self._contrast()
            key = "effect.averaged.untested" if interaction_p is None else "effect.averaged"
            return text and self.study.sentences(text, say(key, partners=partners, p=_p_text(interaction_p)))
        values = {"term": self.name, "partners": partners, "p": _p_text(interaction_p)}
        if can_turn or (row := self._clearest(self.effects.ratios([self.name]))) is None:
            return say("effect.interaction.alone", **values)
        return self.study.sentences(self._ratio(row), say("effect.interaction", **values))

    def _clearest(self, ratios: pl.DataFrame) -> dict[str, Any] | None:
        """Of those whose interval leaves out no effect. A number's real values come before its codes."""
        has_no_intervals = self.study.record.uncertainty is None
        is_clear = (pl.col("ci_low") * pl.col("ci_high") > 0).fill_null(has_no_intervals)
        is_rare = pl.col("level").is_in(self._rare_levels).fill_null(False)
        clear = by_clarity(ratios.filter(is_clear, ~is_rare, pl.col("estimate") != 0))
        return next(clear.sort(pl.col("step").is_null(), maintain_order=True).iter_rows(named=True), None)

    def _contrast(self) -> str | None:
        """Among many levels one stands out by chance, and levels may differ though none does from the reference."""
        variable = self.effects.variable(self.name)
        changes = self.changes
        if self.effects.predictors.can_turn(self.name):
            changes = [change for change in changes if change.step is None]
        if not changes:
            return None
        ratios = self.overall.table(changes, self.study.level)
        row = self._clearest(ratios)
        count = len(ratios) if variable.levels else len(self.overall.contrasts)
        is_sure = row and (row["log10_p"] is None or self.is_significant(row["log10_p"] + math.log10(count)))
        if count == 1 or is_sure:
            return self._ratio(row) if row else None
        whole_p = self.overall.p_of_changes([change for change in changes if change.at == changes[0].at])
        if whole_p is not None and not self.is_significant(whole_p):
            return None
        if row:
            return self._ratio(row)
        return None if whole_p is None else self.study.say("effect.whole", term=self.name, p=_p_text(whole_p))

    def _curve(self) -> str | None:
        say, shape = self.study.say, curve_shape(self.overall, self.study.level)
        if shape is None or not (
            shape.stretches if shape.overall_p is None else self.is_significant(shape.overall_p)
        ):
            return None
        family = self.study.record.family
        labels = family.odds_contrasts(len(self.study.record.coefficients))[1]
        label = labels[shape.contrast] if labels else None
        parts = [self._shape_text(shape, label)]
        if shape.overall_p is not None:
            key = "effect.curve.test" if shape.nonlinear_p is None else "effect.curve.tests"
            parts.append(say(key, overall=_p_text(shape.overall_p), nonlinear=_p_text(shape.nonlinear_p)))
        return self.study.sentences(*parts)

    def _shape_text(self, shape: CurveShape, label: str | None) -> str:
        say, variable = self.study.say, self.effects.variable(self.name)
        if not shape.stretches:
            return say("effect.curve.unclear", term=self.name)
        shortest = min(stretch.end - stretch.start for stretch in shape.stretches)
        places = 1 - math.floor(math.log10(shortest))

        def rounded(value: float) -> str:
            is_in_range = (variable.low or 0.0) <= round(value, places) <= (variable.high or 0.0)
            return value_text(variable, round(value, places) if is_in_range else value)

        moves = [
            say(
                "effect.curve.rise" if stretch.rises else "effect.curve.fall",
                start=rounded(stretch.start),
                end=rounded(stretch.end),
            )
            for stretch in shape.stretches
        ]
        kind = _SHAPES.get(tuple(stretch.rises for stretch in shape.stretches), "wave")
        values = {"shape": say(f"effect.shape.{kind}"), "moves": say("effect.curve.then").join(moves)}
        return say("effect.curve", term=self.name, odds=self._odds(label), **values)

    def _odds(self, label: str | None) -> str:
        family = self.study.record.family
        return self.study.say(f"effect.odds.{family.name}", name=label, reference=family.classes[0])

    def _ratio(self, row: dict[str, Any]) -> str:
        study = self.study
        kind, values = self.effects.change(row)
        change = study.say(f"effect.{kind}", term=row["term"], **values)
        if row["at"] is not None:
            change = study.say("effect.at", change=change, at=row["at"])
        odds = self._odds(row.get("class"))
        ratio, low, high = (row[f"odds_ratio{end}"] for end in ("", "_low", "_high"))
        way = "lower" if ratio < 1 else "higher" if ratio < 2 else "times"
        base = study.say("effect.base.step" if "step" in values else "effect.base.other")
        limits = [] if low is None or high is None else [high, low] if way == "lower" else [low, high]
        amount, *ends = _amounts([ratio, *limits], way)
        text = study.say(f"effect.{way}", change=change, odds=odds, amount=amount, base=base)
        if set(ends) <= {">99%"}:
            return study.say("effect.alone", effect=text)
        near, far = ends
        return study.say(
            f"effect.within.{way}", effect=text, level=level_text(study.level), near=near, far=far
        )


def _p_text(log10_p: float | None) -> str:
    return "" if log10_p is None else p_from_log10(log10_p)


def _amounts(ratios: list[float], way: str) -> list[str]:
    """An estimate and any limits. Percentages share their places."""
    estimate, *ends = (100 * abs(ratio - 1) for ratio in ratios)
    is_ordinary = all(_LEAST_RATIO <= ratio <= _LARGEST_RATIO for ratio in ratios[1:])
    places = shared_places(estimate, ends if is_ordinary else ends[:1], 0.0, 0)
    return [_amount(ratio, way, places) for ratio in ratios]


def _amount(ratio: float, way: str, places: int) -> str:
    """A multiple or a percentage, which is never rounded to no change or to certainty."""
    if ratio > _LARGEST_RATIO:
        return f">{_LARGEST_RATIO:,}" if way == "times" else f">{_LARGEST_RATIO:,.0%}"
    if way == "times":
        return cell_text(ratio, "ratio") if ratio < 1.05 else number(ratio, 2)
    return ">99%" if ratio < _LEAST_RATIO else f"{abs(ratio - 1):,.{places}%}"
