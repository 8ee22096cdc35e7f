"""A model's rows and predictions as JSON holds them, with their schemas."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from oddsmith.api.keywords import Toward, Unseen
from oddsmith.api.model import Model
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.messages import Message, where
from oddsmith.tables.table import match_names

JsonRow: TypeAlias = dict[str, Any]
Schema: TypeAlias = dict[str, Any]

_MOST_LEVELS_LISTED = 200
_NO_COLUMNS = {"": None}  # Without any key, a row of a model that reads nothing would be no row.


class RowScorer:
    """Scores a list of rows as `predict` does, but each row must hold every column, if only as null."""

    def __init__(self, model: Model) -> None:
        self._model, design = model, model._record.design
        self._variables = [*design.variables.values(), *filter(None, [design.offset])]
        self._names = [variable.name for variable in self._variables]
        self._amounts = {
            variable.name: variable for variable in self._variables if variable.type.kind == "number"
        }
        # The matched set, or the group of a random intercept, which `predict` can do without.
        self._optional = [design.group.name] if design.group else []

    def score(
        self, rows: Sequence[Any], unseen: Unseen, reasons: int = 0, toward: Toward = "auto"
    ) -> list[JsonRow]:
        """An `OddsmithError` about a row has `column` and `rows` among its values."""
        if not rows:
            return []
        complete = [self._columns_of(row, number) for number, row in enumerate(rows, 1)]
        data = complete[0] if len(complete) == 1 else complete
        try:
            scores = self._model.predict(data, unseen=unseen)
        except OddsmithError as error:
            raise self._at_its_row(error, complete, unseen) from None
        if reasons:
            scores = scores.hstack(self._model.reasons(data, reasons, toward=toward, unseen=unseen))
        return scores.to_dicts()

    def _columns_of(self, row: Any, number: int) -> JsonRow:
        """An absent key is more likely a misspelling than a gap."""
        if not isinstance(row, dict):
            raise OddsmithError("row_not_object", rows=where(number))
        keys = match_names(self._names + self._optional, row)
        if absent := [name for name in self._names if name not in keys]:
            raise OddsmithError("row_lacks_column", column=absent[0], rows=where(number))
        values = {name: row[key] for name, key in keys.items()}
        for name, value in values.items():
            if isinstance(value, list | dict):
                raise OddsmithError("row_value_nested", column=name, rows=where(number))
            if isinstance(value, bool) and name in self._amounts:
                values[name] = _flag_among_numbers(value, self._amounts[name])
        return values or _NO_COLUMNS

    def _at_its_row(self, error: OddsmithError, rows: list[JsonRow], unseen: Unseen) -> OddsmithError:
        """A column that cannot be read is a fault of no one row, so the first that brings it on is sought."""
        if fault_place(error)[0] is not None:
            return error
        sound, faulty = 0, len(rows)
        while faulty - sound > 1:
            middle = (sound + faulty) // 2
            try:
                self._model.predict(rows[:middle], unseen=unseen)
                sound = middle
            except OddsmithError as earlier:
                error, faulty = earlier, middle
        if fault_place(error)[0] is not None:
            return error
        if error.code == "stray_cells":  # Its advice is for a file, and no caller could follow it.
            return OddsmithError("row_wrong_type", **error.values | {"rows": where(faulty)})
        return OddsmithError("row_fault", rows=where(faulty), fault=error, column=error.values.get("column"))

    @cached_property
    def example(self) -> JsonRow:
        """Made from the model's levels and ranges, and from no training row."""
        return {variable.name: _example(variable) for variable in self._variables}

    def row_schema(self) -> Schema:
        properties = {variable.name: _schema(variable) for variable in self._variables}
        properties |= {name: {"type": ["string", "number", "null"]} for name in self._optional}
        return {
            "type": "object",
            "properties": properties,
            "required": self._names,
            "examples": [self.example],
        }

    def prediction_schema(self) -> Schema:
        scores = self._model.predict(
            [self.example | dict.fromkeys(self._optional, 1) or _NO_COLUMNS], unseen="null"
        )
        properties = {name: {"type": [_json_type(kind), "null"]} for name, kind in scores.schema.items()}
        reasons = {"^reason_(code_)?[0-9]+$": {"type": ["string", "null"]}}
        return {
            "type": "object",
            "properties": properties,
            "patternProperties": reasons,
        }


def fault_place(error: OddsmithError) -> tuple[int | None, str | None]:
    """The row, from 1, and the column that an error is about."""
    place = error.values.get("rows")
    return place.values.get("row") if isinstance(place, Message) else None, error.values.get("column")


def _flag_among_numbers(flag: bool, variable: Variable) -> int | str:
    """1 or 0 in a column of those, and elsewhere text that is refused, whatever the other rows hold."""
    return int(flag) if (variable.low, variable.high) == (0, 1) else str(flag).lower()


def _example(variable: Variable) -> Any:
    if variable.role != "number":
        return _typed(variable, variable.levels[0]) if variable.levels else ""
    low, high = variable.low or 0.0, variable.high or 0.0
    if variable.type.kind == "date":
        return variable.number_text(low)
    return bool(low) if variable.type.kind == "boolean" else float(f"{(low + high) / 2:.3g}")


def _typed(variable: Variable, level: str) -> Any:
    """A level as its column holds it."""
    if variable.type.kind == "boolean" and level in ("true", "false"):
        return level == "true"
    return int(level) if variable.type.kind == "number" and level.removeprefix("-").isdecimal() else level


def _schema(variable: Variable) -> Schema:
    kinds = {"number": ["number"], "boolean": ["boolean"]}.get(variable.type.kind, ["string"])
    is_spelt = variable.type.unit or variable.type.limits or variable.role == "category"
    if is_spelt and "string" not in kinds:
        kinds.append("string")
    is_optional = variable.had_gaps or variable.role == "text"
    schema: Schema = {"type": [*kinds, "null"] if is_optional else kinds}
    levels = [_typed(variable, level) for level in variable.levels if level != variable.gap_level]
    # Examples and not an enumeration, since other spellings, and with `unseen` any level, are scored too.
    return schema | {"examples": levels[:_MOST_LEVELS_LISTED] or [_example(variable)]}


def _json_type(kind: pl.DataType) -> str:
    if kind.is_numeric():
        return "integer" if kind.is_integer() else "number"
    return "boolean" if kind == pl.Boolean else "string"
