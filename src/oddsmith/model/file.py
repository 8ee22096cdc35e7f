"""The model file: versioned JSON that is checked on loading and never evaluated."""

import math
import re
import uuid
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddsmith.design.bins import Bins
from oddsmith.design.factors import Category, Factor, Polynomial, Spline
from oddsmith.design.text import Words
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath, atomic_write
from oddsmith.measures.calibrators import Isotonic
from oddsmith.messages import LANGUAGES
from oddsmith.model.record import FORMAT, Record
from oddsmith.version import __version__

# JSON escapes line breaks within strings, so this can match only a line that holds a list's number.
_NUMBER_LINE = re.compile(rb"\n +(?=[-\d])")


class _Header(msgspec.Struct):
    format: int
    package_version: str


def save_record(record: Record, path: FilePath) -> None:
    # Indenting a covariance number by number would take far more time and memory than the rest.
    marker, matrices = uuid.uuid4().hex, []

    def set_aside(value: Any) -> Any:
        if not (isinstance(value, np.ndarray) and value.ndim == 2):
            return _plain(value)
        matrices.append(b"[" + b",\n   ".join(msgspec.json.encode(_plain(row)) for row in value) + b"]")
        return marker

    indented = msgspec.json.format(msgspec.json.encode(record, enc_hook=set_aside), indent=1)
    pieces = _NUMBER_LINE.sub(b"", indented).split(f'"{marker}"'.encode())
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        for piece, matrix in zip(pieces, [*matrices, b"\n"], strict=True):
            file.writelines([piece, matrix])


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so in arrays they are written as text."""
    if not isinstance(value, np.ndarray) or np.isfinite(value).all():
        return value.tolist()
    return np.where(np.isfinite(value), value.astype(object), value.astype(str)).tolist()


def _array(_: type, values: Any) -> Any:
    if not isinstance(values, list):
        raise TypeError("Expected an array")
    return np.array(values, dtype=np.float64)


def load_record(path: FilePath) -> Record:
    try:
        content = Path(path).expanduser().read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(content, type=_Header)
        if header.format > FORMAT:
            raise OddsmithError(
                f'"{path}" was written by a newer version, oddsmith {header.package_version}, in model format '
                f"{header.format}. This is oddsmith {__version__}, which reads up to format {FORMAT}. Upgrade it."
            )
        record = msgspec.json.decode(content, type=Record, dec_hook=_array)
        _check(record)
    except OSError as error:
        raise OddsmithError(f'Could not read the model "{path}": {error.strerror}.') from None
    except OddsmithError:
        raise
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise OddsmithError(
            f'"{path}" is damaged or is not an oddsmith model file ({error}). Restore it or fit the model again.'
        ) from None
    return record


def _check(record: Record) -> None:
    """Parts that do not fit together would otherwise score wrongly in silence."""
    design, outcome = record.design, record.outcome
    width, classes, equations = design.width, len(outcome.classes), len(record.coefficients)
    size = equations * width
    arrays = [
        (record.coefficients, (equations, width)),
        (record.centre, (width,)),
        (record.averages, (width,)),
    ]
    by_coefficient = []
    if uncertainty := record.uncertainty:
        arrays.append((uncertainty.covariance, (size, size)))
        by_coefficient = [uncertainty.df, uncertainty.missing_information]
        if profile := uncertainty.profile:
            by_coefficient += [profile.low, profile.high, profile.log_p]
    allowed_equations = {"binary": [1] * (classes == 2), "softmax": [classes - 1, classes], "ovr": [classes]}
    checks = {
        "format": record.format > 0,
        "numbers": all(array.shape == shape and np.isfinite(array).all() for array, shape in arrays),
        "uncertainty": all(array is None or array.shape == (size,) for array in by_coefficient)
        and (uncertainty is None or uncertainty.covariance.diagonal().min() >= 0),
        "outcome": equations in allowed_equations[outcome.link]
        and set(outcome.members.values()) <= set(range(classes)),
        "design": len(design.spans) == len(design.terms)
        and all(term.factors and (len(term.factors) == 1 or not term.is_text) for term in design.terms)
        and all(name == variable.name for name, variable in design.variables.items())
        and all(
            _fits(factor, design.variables[factor.column]) for term in design.terms for factor in term.factors
        ),
        "aliased columns": all(0 < position < width for position in record.aliased),
        "calibration": all(
            _rises(own.knots) and len(own.knots) == len(own.values)
            if isinstance(own, Isotonic)
            else own.slope >= 0
            for own in record.calibration
        ),
        "threshold": 0 <= record.threshold.value <= 1,
        "findings": all(finding.text(language) for finding in record.findings for language in LANGUAGES),
    }
    if failed := [part for part, holds in checks.items() if not holds]:
        raise ValueError(f"inconsistent {' and '.join(failed)}")


def _rises(values: list[float]) -> bool:
    return values == sorted(set(values)) and all(map(math.isfinite, values))


def _fits(factor: Factor, variable: Variable) -> bool:
    if isinstance(factor, Category):
        return variable.role == "category" and len(set(variable.levels)) == len(variable.levels) > 1
    if isinstance(factor, Words):
        return variable.role == "text" and len(set(factor.vocabulary)) == len(factor.vocabulary) == len(
            factor.idf
        )
    if isinstance(factor, Bins):
        ordinary = max(factor.groups, default=len(factor.cuts)) + 1
        counted = len(factor.bins) == ordinary + len(factor.specials) + factor.has_missing_bin
        return counted and _rises(factor.cuts) and len(factor.groups) == len(variable.levels)
    if isinstance(factor, Spline) and not (len(factor.knots) > 1 and _rises(factor.knots)):
        return False
    if isinstance(factor, Polynomial) and not (
        len(factor.lengths) == len(factor.centres) + 1 and all(factor.lengths)
    ):
        return False
    return variable.role == "number" and variable.low is not None and variable.high is not None
