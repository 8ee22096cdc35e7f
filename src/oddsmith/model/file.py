"""The model file: versioned JSON that is checked on loading and never evaluated."""

import math
import re
import uuid
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.factors import Category, Factor, Polynomial, Spline
from oddsmith.design.terms import Design
from oddsmith.design.text import Words
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError, system_reason
from oddsmith.families import FAMILIES
from oddsmith.files import FilePath, atomic_write
from oddsmith.measures.calibrators import Calibrator, Isotonic
from oddsmith.messages import Message
from oddsmith.model.earlier_formats import migrate
from oddsmith.model.record import FORMAT, Record, Uncertainty
from oddsmith.version import __version__

# JSON escapes line breaks within strings, so this can match only a line that holds a list's number.
_NUMBER_LINE = re.compile(rb"\n +(?=[-\d])")


class _FileVersion(msgspec.Struct):
    format: int
    package_version: str


def save_record(record: Record, path: FilePath) -> None:
    # Indenting a covariance number by number would take far more time and memory than the rest.
    marker = uuid.uuid4().hex
    matrices = []

    def set_aside(value: Any) -> Any:
        if not (isinstance(value, np.ndarray) and value.ndim == 2):
            return _to_lists(value)
        matrices.append(b"[" + b",\n   ".join(msgspec.json.encode(_to_lists(row)) for row in value) + b"]")
        return marker

    indented = msgspec.json.format(msgspec.json.encode(record, enc_hook=set_aside), indent=1)
    pieces = _NUMBER_LINE.sub(b"", indented).split(f'"{marker}"'.encode())
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        for piece, matrix in zip(pieces, [*matrices, b"\n"], strict=True):
            file.writelines([piece, matrix])


def _to_lists(value: Any) -> Any:
    """JSON has no NaN or infinity, so in arrays they are written as text."""
    if not isinstance(value, np.ndarray) or np.isfinite(value).all():
        return value.tolist()
    return np.where(np.isfinite(value), value.astype(object), value.astype(str)).tolist()


def _to_array(_: type, values: Any) -> Any:
    if not isinstance(values, list):
        raise TypeError("Expected an array")
    return np.array(values, dtype=np.float64)


def load_record(path: FilePath) -> Record:
    try:
        content = Path(path).expanduser().read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(content, type=_FileVersion)
        origin = {"path": str(path), "written_by": header.package_version, "version": __version__}
        if header.format > FORMAT:
            raise OddsmithError("model_too_new", format=header.format, newest=FORMAT, **origin)
        record = migrate(msgspec.json.decode(content, type=Record, dec_hook=_to_array))
        if record.outcome.link not in FAMILIES:
            raise OddsmithError("model_unknown_family", family=record.outcome.link, **origin)
        if fields := _inconsistent_fields(record):
            reason = Message("model_file.inconsistent", fields=fields)
            raise OddsmithError("model_damaged", path=str(path), reason=reason)
    except OSError as error:
        raise OddsmithError("model_unreadable", path=str(path), reason=system_reason(error)) from None
    except OddsmithError:
        raise
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise OddsmithError("model_damaged", path=str(path), reason=str(error)) from None
    return record


def _inconsistent_fields(record: Record) -> list[str]:
    """Parts that do not fit together would otherwise score wrongly in silence."""
    width, equations = record.design.width, len(record.coefficients)
    checks = {
        "format": record.format > 0,
        "coefficients": _is_finite(record.coefficients, equations, width),
        "centre": _is_finite(record.centre, width),
        "averages": _is_finite(record.averages, width),
        "uncertainty": record.uncertainty is None or _is_uncertainty(record.uncertainty, equations * width),
        "outcome": equations in record.family.equation_counts
        and set(record.outcome.members.values()) <= set(range(len(record.outcome.classes))),
        "design": _is_design(record.design),
        "aliased": all(0 < position < width for position in record.aliased),
        "calibration": all(map(_is_calibrator, record.calibration)),
        "threshold": 0 <= record.threshold.value <= 1,
        "findings": all(finding.text() for finding in record.findings),
    }
    return [field for field, holds in checks.items() if not holds]


def _is_finite(array: Floats, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def _is_uncertainty(uncertainty: Uncertainty, size: int) -> bool:
    by_coefficient = [uncertainty.df, uncertainty.missing_information]
    if profile := uncertainty.profile:
        by_coefficient += [profile.low, profile.high, profile.log_p]
    covariance = uncertainty.covariance
    is_covariance = _is_finite(covariance, size, size) and covariance.diagonal().min() >= 0
    return is_covariance and all(array is None or array.shape == (size,) for array in by_coefficient)


def _is_design(design: Design) -> bool:
    factors = [factor for term in design.terms for factor in term.factors]
    return (
        len(design.spans) == len(design.terms)
        and all(term.factors and (len(term.factors) == 1 or not term.is_text) for term in design.terms)
        and all(name == variable.name for name, variable in design.variables.items())
        and all(_fits(factor, design.variables[factor.column]) for factor in factors)
    )


def _is_calibrator(step: Calibrator) -> bool:
    if isinstance(step, Isotonic):
        return _rises(step.knots) and len(step.knots) == len(step.values)
    return step.slope >= 0


def _rises(values: list[float]) -> bool:
    return values == sorted(set(values)) and all(map(math.isfinite, values))


def _fits(factor: Factor, variable: Variable) -> bool:
    if isinstance(factor, Category):
        return variable.role == "category" and len(set(variable.levels)) == len(variable.levels) > 1
    if isinstance(factor, Words):
        words = factor.vocabulary
        return variable.role == "text" and len(set(words)) == len(words) == len(factor.idf)
    if isinstance(factor, Bins):
        ordinary = max(factor.groups, default=len(factor.cuts)) + 1
        counted = len(factor.bins) == ordinary + len(factor.specials) + int(factor.has_missing_bin)
        return counted and _rises(factor.cuts) and len(factor.groups) == len(variable.levels)
    is_number = variable.role == "number" and variable.low is not None and variable.high is not None
    if isinstance(factor, Spline):
        return is_number and len(factor.knots) > 1 and _rises(factor.knots)
    if isinstance(factor, Polynomial):
        return is_number and len(factor.lengths) == len(factor.centres) + 1 and all(factor.lengths)
    return is_number
