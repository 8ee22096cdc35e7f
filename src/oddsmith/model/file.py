"""The model file: versioned JSON that is checked on loading and never evaluated."""

import json
import re
import uuid
from os import PathLike
from typing import IO, Any, TypeAlias, cast

import msgspec
import numpy as np

from oddsmith.engine.symmetric import DiagonalLowRank
from oddsmith.errors import OddsmithError, system_reason
from oddsmith.families import FAMILIES
from oddsmith.files import FilePath, atomic_write, expand_home
from oddsmith.messages import Message
from oddsmith.model.consistency import inconsistent_fields
from oddsmith.model.earlier_formats import migrate
from oddsmith.model.record import FORMAT, Record, StoredCovariance
from oddsmith.version import __version__

# JSON escapes line breaks within strings, so this can match only a line that holds a list's number.
_NUMBER_LINE = re.compile(rb"\n +(?=[-\d])")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_MODEL_TEXT = re.compile(r'\ufeff?\s*\{\s*"')

ModelSource: TypeAlias = FilePath | bytes | bytearray | memoryview | IO[bytes] | IO[str]


class _FileVersion(msgspec.Struct):
    format: int
    package_version: str


def save_record(record: Record, path: FilePath) -> None:
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        write_record(record, file)


def write_record(record: Record, file: IO[Any]) -> None:
    """To a file that is open for bytes or for text."""
    if not hasattr(file, "write"):
        raise OddsmithError("not_a_model_destination", type=type(file).__name__)
    pieces = _pieces(record)
    if hasattr(file, "encoding") and "b" not in str(getattr(file, "mode", "")):
        # Escaped, the text means the same whatever encoding the file was opened with.
        file.write(_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], b"".join(pieces).decode()))
    else:
        for piece in pieces:
            file.write(piece)


def _pieces(record: Record) -> list[bytes]:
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
    return [part for pair in zip(pieces, [*matrices, b"\n"], strict=True) for part in pair]


def _to_lists(value: Any) -> Any:
    """JSON has no NaN or infinity, so in arrays they are written as text."""
    if not isinstance(value, np.ndarray) or np.isfinite(value).all():
        return value.tolist()
    return np.where(np.isfinite(value), value.astype(object), value.astype(str)).tolist()


def _to_array(kind: Any, values: Any) -> Any:
    if kind is StoredCovariance and isinstance(values, dict):
        parts: dict[str, Any] = {name: _to_array(np.ndarray, part) for name, part in values.items()}
        parts["levels"] = np.array(msgspec.convert(values["levels"], list[int]), np.intp)
        return DiagonalLowRank(**parts)
    if not isinstance(values, list):
        raise TypeError("Expected an array")
    return np.array(values, dtype=np.float64)


def model_path(source: ModelSource) -> FilePath | None:
    """None for a model that is given as its bytes, its text or an open file."""
    is_text = isinstance(source, str) and _MODEL_TEXT.match(source)
    return source if isinstance(source, str | PathLike) and not is_text else None


def _text_of(source: ModelSource) -> str:
    content: Any = source
    if (path := model_path(source)) is not None:
        content = expand_home(path).read_bytes()
    elif hasattr(source, "read"):
        content = source.read()
        if not content and getattr(source, "seekable", bool)() and cast("IO[Any]", source).tell():
            raise OddsmithError("model_file_at_end")
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise OddsmithError("not_a_model_source", type=type(source).__name__)
    return (content if isinstance(content, str) else str(content, "utf-8")).removeprefix("\ufeff")


def load_record(source: ModelSource) -> Record:
    path = model_path(source) or getattr(source, "name", None) or f"<{type(source).__name__}>"
    try:
        content = _text_of(source)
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
    except (
        msgspec.DecodeError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise OddsmithError("model_damaged", path=str(path), reason=str(error)) from None
    return record
