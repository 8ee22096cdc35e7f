"""The calculator's form: a control for each column, and how what is typed there is read."""

import datetime as dt
import math
from collections.abc import Iterable
from typing import Any

from oddsmith.design.variables import MISSING_LEVEL, Variable
from oddsmith.export.description import Description
from oddsmith.export.input_columns import InputColumn
from oddsmith.messages import Language, say
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.inputs import usual_range
from oddsmith.report.effect_choice import DAY
from oddsmith.report.formats import escape_unprintable, exact
from oddsmith.studies.column_groups import FEW_VALUES, few_values

# Whole numbers that follow one another, as a grade's do, are offered as a list up to this many.
_MOST_GRADES = 12


class SharedLists(dict[tuple[float, ...], int]):
    """Each distinct list of numbers once, since most columns have the same unseen codes."""

    def place(self, numbers: Iterable[float]) -> int:
        return self.setdefault(tuple(numbers), len(self))


def form_fields(
    description: Description, fitted: FitResult | None, lists: SharedLists, language: Language
) -> list[dict[str, Any]]:
    """A list's options hold the very numbers that the description reads."""
    design = description.scorer.design
    seen = {} if fitted is None else few_values(design, fitted.sample, _MOST_GRADES)
    # A column of whole numbers does not show the file's decimal mark, but the others do.
    has_commas = any(source.variable.type.decimal == "," for source in description.inputs)

    def field(source: InputColumn) -> dict[str, Any]:
        variable = source.variable
        shared: dict[str, Any] = {"name": escape_unprintable(variable.name), "optional": source.allows_gaps}
        if variable is design.group:
            shared["blank"] = say("calculator.unnamed_group", language)
        if options := _options(source, seen.get(variable.name, [])):
            return shared | {"options": options}
        if variable.role == "category":
            return shared | {"options": []}
        is_comma = variable.type.decimal == "," or (has_commas and not variable.type.grouped)
        return shared | _notation(source, is_comma) | _bounds(source, is_comma, lists, language)

    return list(map(field, description.inputs))


def _options(source: InputColumn, seen: list[float]) -> list[tuple[float, str]]:
    """Empty where the value is typed."""
    variable = source.variable
    if variable.role == "category":
        levels = [level for level in variable.level_index if not level == variable.gap_level == MISSING_LEVEL]
        options = [(source.value_of(level), escape_unprintable(level)) for level in levels]
        return [(value, level) for value, level in options if value is not None]
    if source.kind == "boolean":
        return [(0, "false"), (1, "true")]
    # A sample of the rows can lack some values, which the ends would show.
    if source.kind == "date" or not seen or (seen[0], seen[-1]) != (variable.low, variable.high):
        return []
    is_grade = all(value.is_integer() for value in seen) and seen[-1] - seen[0] < _MOST_GRADES
    if not is_grade and len(seen) > FEW_VALUES:
        return []
    values = (
        map(float, range(int(seen[0]), int(seen[-1]) + 1)) if is_grade and len(seen) > FEW_VALUES else seen
    )
    return [(value, variable.number_text(value)) for value in (*values, *variable.codes)]


def _notation(source: InputColumn, is_comma: bool) -> dict[str, Any]:
    variable = source.variable
    if source.kind == "date":
        has_times = any(end and end % DAY for end in (variable.low, variable.high))
        return {"type": "datetime-local" if has_times else "date"}
    notation = {
        "comma": is_comma,
        "grouped": variable.type.grouped,
        "unit": variable.type.unit,
        "fraction": variable.type.percent == "fraction",
    }
    return {key: value for key, value in notation.items() if value}


def _bounds(source: InputColumn, is_comma: bool, lists: SharedLists, language: Language) -> dict[str, Any]:
    """What training saw, as a hint and for telling which entries to doubt."""
    variable = source.variable
    if variable.low is None or variable.high is None:
        return {}
    ends = float(variable.low), float(variable.high)
    low, high = (
        f"{dt.datetime(1970, 1, 1) + dt.timedelta(seconds=end):%Y-%m-%d}"
        if source.kind == "date"
        else _as_typed(variable, end, ends[1] - ends[0], is_comma)
        for end in ends
    )
    hint = say("calculator.range", language, low=low, high=high)
    codes = [(variable.number_text(code), code) for code in variable.codes]
    if codes:
        hint = say("calculator.codes", language, range=hint, codes=[name for name, _ in codes])
    return {
        "hint": hint,
        "usual": usual_range(variable),
        "unsigned": ends[0] >= 0 and source.kind != "date",
        "codes": codes,
        "unseen": lists.place(variable.unseen_codes),
    }


def _as_typed(variable: Variable, number: float, spread: float, is_comma: bool) -> str:
    is_fraction = variable.type.percent == "fraction"
    scale = 100 if is_fraction else 1
    text = exact(round(number * scale, max(0, 3 - math.floor(math.log10(spread * scale or 1)))))
    return (text.replace(",", "").replace(".", ",") if is_comma else text) + ("%" if is_fraction else "")
