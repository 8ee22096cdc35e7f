"""The model file: versioned JSON that is checked on loading and never evaluated."""

import re
import uuid
from typing import Any

import msgspec
import numpy as np

from oddsmith.errors import OddsmithError, system_reason
from oddsmith.families import FAMILIES
from oddsmith.files import FilePath, atomic_write, expand_home
from oddsmith.messages import Message
from oddsmith.model.consistency import inconsistent_fields
from oddsmith.model.earlier_formats import migrate
from oddsmith.model.record import FORMAT, Record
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
        content = expand_home(path).read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(content, type=_FileVersion)
        origin = {"path": str(path), "written_by": header.package_version, "version": __version__}
        if header.format > FORMAT:
            raise OddsmithError("model_too_new", format=header.format, newest=FORMAT, **origin)
        record = migrate(msgspec.json.decode(content, type=Record, dec_hook=_to_array))
        if record.outcome.link not in FAMILIES:
            raise OddsmithError("model_unknown_family", family=record.outcome.link, **origin)
        if fields := inconsistent_fields(record):
            reason = Message("model_file.inconsistent", fields=fields)
            raise OddsmithError("model_damaged", path=str(path), reason=reason)
    except OSError as error:
        raise OddsmithError("model_unreadable", path=str(path), reason=system_reason(error)) from None
    except OddsmithError:
        raise
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise OddsmithError("model_damaged", path=str(path), reason=str(error)) from None
    return record
