"""One value of a predictor, as it is shown beside an effect or a contribution."""

from contextlib import suppress

from oddsmith.design.variables import Variable
from oddsmith.tables.levels import datetime_of


def value_text(variable: Variable, value: float | str, digits: int = 4) -> str:
    """A level as it is, true or false, a date, or a number to `digits` significant digits or else whole."""
    if isinstance(value, str):
        return value
    if value in variable.codes:
        return variable.number_text(value)
    if variable.type.kind == "date":
        with suppress(OverflowError):  # A user may hold a date at any number of seconds.
            return datetime_of(float(value)).date().isoformat()
    if variable.type.kind == "boolean" and value in (0, 1):
        return "true" if value else "false"
    return format(value, ".0f" if 10 ** (digits - 1) <= abs(value) < 1e15 else f".{digits}g")
