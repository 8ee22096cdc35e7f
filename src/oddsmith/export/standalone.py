"""How an exported Python file reads values. Everything below this line is copied into it."""

import datetime as dt
import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any


class Reader:
    """Reads a row's values as numbers: NaN for a gap, and infinity for what cannot be read."""

    def __init__(self, padding: str, missing_words: Collection[str], truth: Mapping[str, float]) -> None:
        self.padding, self.missing_words, self.truth = padding, missing_words, truth

    def number(
        self,
        value: Any,
        missing: Collection[str],
        mark: str,
        unit: str,
        exponent: int,
        as_printed: bool = False,
        below: Collection[float] = (),
        above: Collection[float] = (),
    ) -> float:
        """Text may have the decimal mark, thousands separators, unit and limits, such as <5, of its training."""
        if (text := self._plain(value, missing)) is None:
            return math.nan
        if isinstance(value, dt.timedelta):
            return value.total_seconds()
        if not isinstance(value, str):
            return float(text if as_printed and not isinstance(value, int) else value)
        if (below or above) and (sign := re.match("(?P<below>=<|<=?|[≤≦⩽])|=>|>=?|[≥≧⩾]", text)):
            bound = self.number(text[sign.end() :], (), mark, unit, exponent)
            past = math.nextafter(bound, -math.inf if sign["below"] else math.inf)
            if sign["below"]:
                return min((limit for limit in below if past <= limit), default=math.inf)
            return max((limit for limit in above if past >= limit), default=math.inf)
        digits = text.replace(unit, "").strip()
        separator = "," if mark == "." else "."
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{separator}' ]\d{{3}})+([{mark}]\d*)?", digits):
            digits = re.sub(f"[{separator}' ]", "", digits)
        try:
            return float(Decimal(digits.replace(mark, ".")).scaleb(exponent if unit in text else 0))
        except (ArithmeticError, ValueError):
            return math.inf

    def boolean(self, value: Any, missing: Collection[str]) -> float:
        text = self._plain(value, missing)
        return math.nan if text is None else self.truth.get(text.lower(), math.inf)

    def date(self, value: Any, missing: Collection[str]) -> float:
        """Seconds since 1970. A time without a zone is taken as UTC."""
        if (text := self._plain(value, missing)) is None:
            return math.nan
        try:
            moment = dt.datetime.fromisoformat(text.replace("Z", "+00:00"))
        except ValueError:
            return math.inf
        return moment.replace(tzinfo=moment.tzinfo or dt.timezone.utc).timestamp()  # noqa: UP017

    def text(self, value: Any, missing: Collection[str], levels: Mapping[str, int]) -> float:
        """The level's place, or -1 for a level that the model never saw."""
        if isinstance(value, str) and value in levels:
            return levels[value]
        name = "" if _is_gap(value) else str(value).strip(self.padding)
        if not name or name in missing:
            return math.nan
        name = re.sub(
            "[０-９Ａ-Ｚａ-ｚ\xa0\u202f\u3000]",
            lambda found: unicodedata.normalize("NFKC", found[0]),
            unicodedata.normalize("NFC", name),
        )
        name = re.sub(r"^(-?(0|[1-9][0-9]*))\.0$", r"\1", name)
        if name in levels:
            return levels[name]
        alike = {place for level, place in levels.items() if level.casefold() == name.casefold()}
        return alike.pop() if len(alike) == 1 else -1

    def _plain(self, value: Any, missing: Collection[str]) -> "str | None":
        text = "" if _is_gap(value) else unicodedata.normalize("NFKC", str(value)).strip(self.padding)
        return None if text in missing or text.lower() in self.missing_words else text.replace("−", "-")


def _is_gap(value: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaN", "<NA>", "NaT"))


def within(x: float, size: float) -> float:
    return x if abs(x) <= size else math.nan


def step_value(x: float, cuts: Sequence[float], values: Sequence[float]) -> float:
    """A step includes its lower cut."""
    return math.nan if math.isnan(x) else values[bisect_right(cuts, x)]


def floor(x: float) -> float:
    return x // 1
