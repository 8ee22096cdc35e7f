"""Numbers and users' text as they are shown."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, Literal, TypeAlias

from rich.cells import cell_len, set_cell_size

from oddsmith.messages import Language, say

# number: 4 significant digits; decimal: 3 places; ratio: as an odds ratio; exact: as typed, up to 10 digits.
CellFormat: TypeAlias = Literal[
    "text", "count", "number", "decimal", "ratio", "percent", "exact", "p", "log10_p"
]

ABSENT = "–"
SMALLEST_P = 1e-300
MOST_PLACES = 8

# Controls would drive a terminal or break XML; direction overrides would reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_unprintable(text: object) -> str:
    """With each unprintable character spelt out, as Python would."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def shorten(text: str, cells: int) -> str:
    """Cut in the middle, since long names mostly differ at their ends. A Chinese character is two cells."""
    text = escape_unprintable(text)
    if cell_len(text) <= cells:
        return text
    tail = cells // 3
    start, end = set_cell_size(text, cells - tail - 1), set_cell_size(text[::-1], tail)
    return f"{start.rstrip()}…{end.rstrip()[::-1]}"


def sentences(parts: Iterable[str], language: Language) -> str:
    return say("sentence.separator", language).join(filter(None, parts))


def number(value: float, digits: int = 4) -> str:
    size = abs(value)
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e10:
        return f"{value:.{min(digits, 3) - 1}e}"
    magnitude = math.floor(math.log10(float(f"{size:.{digits}g}")))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def count(value: float) -> str:
    """Weighted counts need not be whole."""
    return f"{value:,.0f}" if abs(value) >= 100 or abs(value - round(value)) < 1e-6 else number(value, 3)


def decimal(value: float) -> str:
    return f"{value:z.3f}" if abs(value) < 1000 else number(value)


def ratio(value: float) -> str:
    """With enough places to tell it from 1."""
    if value == 0:
        return f"<{SMALLEST_P:g}"
    if not _has_fixed_places(value):
        return f"{value:.1e}" if value >= 1e6 else number(value, 2)
    return f"{value:.{places_apart(value, 1.0, 2)}f}"


def places_apart(first: float, second: float, least: int) -> int:
    """The decimal places that show the first digit of the difference."""
    gap = abs(first - second)
    return max(least, min(MOST_PLACES, -math.floor(math.log10(gap)))) if gap else least


def shared_places(estimate: float | None, ends: Sequence[float], null: float, least: int) -> int:
    """Enough for an estimate and its limits each to be told from the `null` value, and the limits apart."""
    values = ends if estimate is None else [estimate, *ends]
    places = max((places_apart(value, null, least) for value in values), default=least)
    is_blurred = len(ends) == 2 and f"{ends[0]:.{places}f}" == f"{ends[1]:.{places}f}"
    return places_apart(ends[0], ends[1], places) if is_blurred else places


def ratio_with_limits(estimate: Any, low: Any, high: Any) -> list[str]:
    """The three as text. Those that are shown to fixed places all get the same."""

    def is_fixed(value: Any) -> bool:
        return isinstance(value, Real) and _has_fixed_places(float(value))

    ends = list(filter(is_fixed, (low, high)))
    places = shared_places(estimate if is_fixed(estimate) else None, ends, 1.0, 2)
    return [
        f"{value:.{places}f}" if is_fixed(value) else cell_text(value, "ratio")
        for value in (estimate, low, high)
    ]


def _has_fixed_places(ratio: float) -> bool:
    return 0.1 <= ratio < 100


def percent(value: float) -> str:
    """Never rounded to 0% or 100%."""
    gap = min(abs(value), abs(1 - value))
    return f"{value:,.{min(MOST_PLACES, -1 - math.floor(math.log10(gap))) if 1e-10 < gap < 0.001 else 1}%}"


def round_percent(value: float) -> str:
    """For a share that someone chose."""
    return percent(value).replace(".0%", "%")


def level_text(level: float) -> str:
    """A confidence level as a percentage, whose sign the phrases add."""
    return f"{100 * level:g}"


def exact(value: float) -> str:
    return f"{value:,.10g}" if abs(value) >= 10_000 else f"{value:z.10g}"


def p_value(value: float) -> str:
    return f"<{SMALLEST_P:g}" if value < SMALLEST_P else p_from_log10(math.log10(value))


def p_relation(value: float) -> str:
    """What follows "p" in a sentence: "= 0.031" or "< 1e-300"."""
    text = p_value(value)
    return f"< {text[1:]}" if text.startswith("<") else f"= {text}"


def p_from_log10(value: float) -> str:
    """Right even where the p-value is too small for a float."""
    if value >= -3:
        return f"{10**value:.3f}"
    if value < -1e6:
        return f"<{SMALLEST_P:g}"
    exponent = math.floor(value)
    mantissa, carry = f"{10 ** (value - exponent):.1e}".split("e")
    return f"{mantissa}e{exponent + int(carry):03d}"


_FORMATTERS: dict[CellFormat, Callable[[float], str]] = {
    "count": count,
    "number": number,
    "decimal": decimal,
    "ratio": ratio,
    "percent": percent,
    "exact": exact,
    "p": p_value,
    "log10_p": p_from_log10,
}


def is_absent(value: Any) -> bool:
    return value is None or value != value


def cell_text(value: Any, format: CellFormat) -> str:
    """Text may stand in a column of numbers, such as "reference" among odds ratios."""
    if is_absent(value):
        return "" if format == "text" else ABSENT
    if format == "text" or isinstance(value, str):
        return escape_unprintable(value)
    if math.isinf(value) and format != "log10_p":
        return "∞" if value > 0 else "-∞"
    return _FORMATTERS[format](value)
