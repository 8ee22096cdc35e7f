"""The command and the Python that make a model again, written from its recipe."""

from dataclasses import dataclass, fields
from os import PathLike
from pathlib import PurePath
from typing import Any

import msgspec

from oddsmith.measures.calibrators import Isotonic
from oddsmith.model.record import Record
from oddsmith.option_text import fits_command_line, python_literal, shell_literal, shell_parts, spelling
from oddsmith.report.table_request import MethodCall, TableRequest
from oddsmith.validation.adjustment import calibration_curve
from oddsmith.validation.named_samples import named_tests
from oddsmith.validation.scheme import Scheme

_LINE_LENGTH = 88


@dataclass(frozen=True, repr=False)
class _Expression:
    """Python that stands as it is, such as a variable that the reader supplies."""

    code: str

    def __repr__(self) -> str:
        return self.code


def _changed_fields(group: msgspec.Struct) -> dict[str, Any]:
    """Those that differ from their defaults, without any inner group that is all defaults."""
    changed = {}
    for field in msgspec.structs.fields(group):
        value = getattr(group, field.name)
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if _changed_fields(value) if isinstance(value, msgspec.Struct) else value != default:
            changed[field.name] = value
    return changed


def _fit_options(record: Record) -> dict[str, Any]:
    options = _changed_fields(record.recipe)
    if (reading := record.source.reading) and _changed_fields(reading):
        options["read"] = reading
    return options


def _calibration_options(record: Record, prevalence: float | None) -> dict[str, Any]:
    curve = calibration_curve(record)
    method = curve and ("isotonic" if isinstance(curve, Isotonic) else "platt")
    return {name: value for name, value in (("calibrate", method), ("prevalence", prevalence)) if value}


def _threshold_options(record: Record) -> dict[str, Any]:
    threshold = record.threshold
    by_rule: dict[str, dict[str, Any]] = {
        "default": {},
        "given": {"threshold": threshold.value},
        "costs": {"costs": [1, threshold.target]},
        "youden": {"youden": True},
        "score": {"score_cutoff": threshold.cutoff},
    }
    return by_rule.get(threshold.rule, {threshold.rule: threshold.target})


def _file_name(test: Any, variable: str) -> str | _Expression:
    return PurePath(test).name if isinstance(test, str | PathLike) else _Expression(variable)


def _validation_options(record: Record, scheme: Scheme | None) -> dict[str, Any]:
    names = [field.name for field in fields(Scheme)]
    options = {name: value for name in names if (value := getattr(scheme, name, None)) is not None}
    if (test := options.get("test")) is not None:
        named = named_tests(test, record.outcome.column)
        samples = {name: _file_name(data, f"samples[{python_literal(name)}]") for name, data in named.items()}
        options["test"] = samples or _file_name(test, "test_data")
    if "cutoff" in options:
        options["cutoff"] = str(options["cutoff"])
    return options


def _function_name(record: Record) -> str:
    return "scorecard" if record.recipe.scaling else "fit"


def python_text(
    record: Record, scheme: Scheme | None, prevalence: float | None, request: TableRequest
) -> str:
    """A table that came from memory is called `data`."""
    source = "data" if record.source.name is None else python_literal(record.source.name)
    adjustments = {
        "fit.calibrate": _calibration_options(record, prevalence),
        "fit.set_threshold" if record.threshold.cutoff is None else "fit.set_cutoff": _threshold_options(
            record
        ),
    }
    calls = [
        _call(f"fit = oddsmith.{_function_name(record)}", _fit_options(record), source),
        *(_call(method, options) for method, options in adjustments.items() if options),
        *_reason_calls(record),
        _call("fit.validate", _validation_options(record, scheme)),
        *map(_table_call, request.calls),
    ]
    return "\n".join(["import oddsmith", "", *calls])


def _reason_calls(record: Record) -> list[str]:
    if not (reasons := record.card and record.card.reasons):
        return []
    lines = (
        f"    {python_literal(column)}: {python_literal([reason.code, reason.wording])},"
        for column, reason in reasons.items()
    )
    return ["fit.set_reasons({", *lines, "})"]


def _table_call(call: MethodCall) -> str:
    return _call(f"fit.{call.method}", dict(call.keywords), *map(python_literal, call.arguments))


def _call(function: str, options: dict[str, Any], *positional: str) -> str:
    arguments = [*positional, *(_argument(*option) for option in options.items())]
    if len(line := f"{function}({', '.join(arguments)})") <= _LINE_LENGTH:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _argument(name: str, value: Any) -> str:
    if isinstance(value, msgspec.Struct):
        inner = ", ".join(_argument(*option) for option in _changed_fields(value).items())
        value = _Expression(f"oddsmith.{type(value).__name__}({inner})")
    is_single = isinstance(value, list) and len(value) == 1
    return f"{spelling(name)['keyword']}={python_literal(value[0] if is_single else value)}"


def command_text(
    record: Record, scheme: Scheme | None, prevalence: float | None, request: TableRequest
) -> str | None:
    """For a POSIX shell. None where the command line cannot say it, as for a table that came from memory."""
    validation, path = _validation_options(record, scheme), record.source.name
    # The command line has one seed, and reads every file in one way.
    same_seed = validation.pop("seed", record.recipe.seed) == record.recipe.seed
    same_reading = validation.pop("read", None) == record.source.reading or "test" not in validation
    if isinstance(validation.get("test"), dict):
        validation["samples"] = validation.pop("test")
    tests = [validation.get("test"), *validation.get("samples", {}).values()]
    if path is None or _Expression in map(type, tests) or not (same_seed and same_reading):
        return None
    if record.recipe.scaling and "date" in validation:  # There, the command sets those rows aside instead.
        return None
    values: dict[str, Any] = {}
    for name, value in _fit_options(record).items():
        values |= _changed_fields(value) if isinstance(value, msgspec.Struct) else {name: value}
    values |= _calibration_options(record, prevalence) | _threshold_options(record) | validation
    values |= request.options
    for name in ("min_share", "max_bins"):
        if isinstance(values.get(name), dict):
            values[f"{name}_by"] = values.pop(name)
    if not all(map(fits_command_line, values.values())):
        return None
    lines = [f"oddsmith {_function_name(record)} {shell_literal(f'./{path}' if path[0] == '-' else path)}"]
    for part in (part for option in values.items() for part in shell_parts(*option)):
        if len(lines[-1]) + len(part) > _LINE_LENGTH:
            lines.append(" ")
        lines[-1] += f" {part}"
    return " \\\n".join(lines)
