"""Numbers and names as journals print them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from oddsmith.design.factors import Function
from oddsmith.design.variables import MISSING_LEVEL
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.report.formats import ABSENT, is_absent, level_text, sentences

_LEAST_P = 0.001
_LARGEST_RATIO = 1000
_WITH_UNIT = re.compile(r"(.+?)(?:, ([^,]+)| ?[(（]([^(（]+)[)）])")
# A header's brackets may hold anything, such as a side or a key to its codes, so only these count as a unit.
_UNIT = re.compile(
    r"岁|年|个?月|周|天|小时|分钟?|秒|次|个|枚|支|元|%|℃|°C|mmHg|cmH2O|kPa|bpm|[kmμµ]?g|[cm]m|m[lL]|f[lL]|min|ms"
    r"|(?:year|month|week|day|hour)s|[^=]+/(?:[dmμµu]?[lL]|m[2²]|mm[3³]|kg|mol|min|h|d|day|分钟?|天|日|周)"
)
_AFFIRMATIONS = ("yes", "是", "有")
_NEGATIONS = ("未", "无", "不", "非")
# A header such as 是否复发 asks the question whose answer is the event.
_WHETHER = re.compile("是否|有无")
# Marks where a value meets its phrase. `_JOINT` finds that, with the characters on either side.
_EDGE = "\ue000"
_JOINT = re.compile(f"(?<=([^{_EDGE} ]))?([{_EDGE} ]*{_EDGE}[{_EDGE} ]*)(?=([^{_EDGE} ])?)")


def _joint(found: re.Match[str]) -> str:
    """Chinese is set off from Latin letters and digits by a space, and from nothing else."""
    sides = [found[1] or "", found[3] or ""]
    is_chinese = ["一" <= side <= "鿿" for side in sides]
    if not any(is_chinese):
        return found[2].replace(_EDGE, "")
    return " " if any(side and (side.isascii() or side == "−") for side in sides) else ""


def has_unit(header: str) -> bool:
    found = _WITH_UNIT.fullmatch(header)
    return bool(found and _UNIT.fullmatch(found[2] or found[3]))


def fixed(value: float | None, places: int) -> str:
    return ABSENT if value is None or is_absent(value) else f"{value:z.{places}f}".replace("-", "−")


def p_text(value: float | None) -> str:
    if value is None or is_absent(value):
        return ABSENT
    if value < _LEAST_P:
        return f"<{_LEAST_P}"
    return f">{1 - _LEAST_P}" if value > 1 - _LEAST_P else f"{value:.3f}"


@dataclass(frozen=True)
class Typesetter:
    language: Language
    labels: Mapping[str, str] = field(default_factory=dict)
    decimals: int = 2
    level: float = 0.95

    def say(self, key: str, /, **values: Any) -> str:
        """The phrase `article.KEY`, which may name the `interval`."""
        interval = say("article.interval", self.language, level=level_text(self.level))
        marked = {name: f"{_EDGE}{value}{_EDGE}" for name, value in values.items() if isinstance(value, str)}
        return self.respaced(say(f"article.{key}", self.language, **values | marked, interval=interval))

    def marked_name(self, column: str) -> str:
        """For another phrase, which must then be `respaced`."""
        return f"{_EDGE}{self.name(column)}{_EDGE}"

    def respaced(self, text: str) -> str:
        return _JOINT.sub(_joint, text) if self.language == "zh" else text.replace(_EDGE, "")

    def sentences(self, *parts: str) -> str:
        return sentences(parts, self.language)

    def name(self, column: str) -> str:
        """Of a column, or of an interaction of some, as a sentence has it: without any unit."""
        if column in self.labels:
            return self._split(column)[0]
        function, _, inner = column.removesuffix(")").partition("(")
        if inner in self.labels and function in get_args(Function):
            return f"{function}({self.name(inner)})"
        parts = column.split(":")
        return " × ".join(map(self.name, parts)) if parts[1:] else column

    def unit(self, column: str) -> str:
        return self._split(column)[1] if column in self.labels else ""

    def label(self, column: str) -> str:
        """With any unit."""
        return self.labels.get(column) or self.name(column)

    def amount(self, number: str, unit: str) -> str:
        return f"{number}{'' if unit == '%' else ' '}{unit}".strip()

    def _split(self, column: str) -> tuple[str, str]:
        found = _WITH_UNIT.fullmatch(self.labels[column])
        return (found[1], found[2] or found[3]) if found else (self.labels[column], "")

    def heading(self, column: str, aside: str = "") -> str:
        """As a table has it: with its unit, or else with an `aside`. A column's own name is never changed."""
        text, leading = self.name(column) if aside else self.label(column), column.split(":")[0]
        if self.labels.get(leading, leading) != leading and text.split(" ")[0].islower():
            text = text[0].upper() + text[1:]
        return self.say("bracket", main=text, aside=aside) if aside else text

    def names(self, columns: Sequence[str], conjunction: str = "and") -> str:
        return self.listed([self.name(column) for column in columns], conjunction)

    def listed(self, texts: Sequence[str], conjunction: str = "and") -> str:
        """All of them, since an article may not cut a list short."""
        most = say("list.separator", self.language).join(texts[:-1])
        return self.say(conjunction, most=most, last=texts[-1]) if texts[1:] else "".join(texts)

    def group_name(self, column: str, level: str, levels: Sequence[str]) -> str:
        """As `level_name`, with No and Yes for the two values of a flag."""
        if list(levels) in (["0", "1"], ["false", "true"]) and f"{column}={level}" not in self.labels:
            return self.say("yes" if level == levels[1] else "no")
        return self.level_name(column, level)

    def level_name(self, column: str, level: str) -> str:
        return self.labels.get(f"{column}={level}", self.say("missing") if level == MISSING_LEVEL else level)

    def setting(self, column: str, level: str) -> str:
        """A level that must name its column, unless the user has given it words."""
        return self.labels.get(f"{column}={level}", f"{self.name(column)} = {self.level_name(column, level)}")

    def outcome(self, record: Record) -> str:
        """The event, or an outcome that has none, as sentences name it."""
        column, event = record.outcome.column, record.family.event
        name = self.name(column)
        if event is None or record.recipe.trials:
            return name
        if f"{column}={event}" not in self.labels:
            is_flag = event in ("1", "true") and (column in self.labels or _WHETHER.search(name))
            is_echo = event in name and record.outcome.classes[0] in (no + event for no in _NEGATIONS)
            if is_flag or is_echo or event.casefold() in _AFFIRMATIONS:
                return _WHETHER.sub("", name) or self.setting(column, event)
        return self.setting(column, event)

    def ratio(self, value: float | None) -> str:
        if value is not None and value >= _LARGEST_RATIO:
            return f">{_LARGEST_RATIO - 1}"
        least = 10.0**-self.decimals
        return (
            f"<{least:.{self.decimals}f}"
            if value is not None and value < least / 2
            else fixed(value, self.decimals)
        )

    def span(self, low: str, high: str) -> str:
        """A dash between signed numbers could be read as a minus."""
        is_plain = low[0].isdigit() and high[0].isdigit()
        return self.say("span" if is_plain else "signed_span", low=low, high=high)

    def with_limits(self, value: str, low: str, high: str) -> str:
        return value if ABSENT in (value, low, high) else f"{value} ({self.span(low, high)})"

    def ratio_cell(self, row: Mapping[str, Any], name: str = "odds_ratio", prefix: str = "") -> str:
        return self.with_limits(*(self.ratio(row[prefix + key]) for key in (name, "ci_low", "ci_high")))

    def p(self, value: float | None) -> str:
        """What follows the letter in a sentence: an equals sign or an inequality, and the number."""
        text = p_text(value)
        return f"{text[0]} {text[1:]}" if text[0] in "<>" else f"= {text}"

    def ratio_in_words(self, row: Mapping[str, Any], name: str = "odds_ratio") -> str:
        value, low, high = (self.ratio(row[key]) for key in (name, "ci_low", "ci_high"))
        if value == ABSENT:
            return say("report.not_estimable", self.language)
        if row["p_value"] is None:
            return self.with_limits(value, low, high)
        return self.say("estimate", value=value, span=self.span(low, high), p=self.p(row["p_value"]))


def events_cell(events: int | None, rows: int | None) -> str:
    if rows is None:
        return ""
    return str(rows) if events is None else f"{events}/{rows}"
