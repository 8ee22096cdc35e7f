"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

import io
import math
import re
import struct
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError, missing_extra, warn_ignored
from oddsmith.findings import Finding
from oddsmith.messages import Message, Option
from oddsmith.tables.frames import series_of_objects
from oddsmith.tables.levels import label_of, labels_of
from oddsmith.tables.missing import blank_out
from oddsmith.tables.numbers import narrow
from oddsmith.tables.table import Cells, check_columns
from oddsmith.tables.typed import ReadRequest

_SAV_HEADER_BYTES, _SAV_LAYOUT_AT, _SAV_WEIGHT_AT = 176, 64, 76


def read_statistics_file(path: Path, request: ReadRequest) -> Cells:
    data, labels, meta = _contents(path, request)
    check_columns(len(data))
    storage = meta.readstat_variable_types
    columns = {name: _column(list(values), storage[name]).alias(name) for name, values in data.items()}
    codes = pl.DataFrame(columns)
    for name, words in request.missing_words(columns).items():
        columns[name] = blank_out(columns[name], words)  # While they are still codes, and not labels.
    labelled, partly = [], []
    # A required type overrules the values at hand, so that a row is read alike in any batch.
    kinds = {name: required.kind for name, required in request.required_types(columns).items()}
    for name, value_labels in labels.items() if request.options.value_labels else ():
        if kinds.get(name, "text") != "text":
            continue
        if (column := _apply_labels(columns[name], value_labels, is_category=name in kinds)) is not None:
            columns[name] = column
            labelled.append(name)
        elif not set(map(label_of, value_labels)).isdisjoint(labels_of(columns[name]).names):
            partly.append(name)
    findings = [Finding("value_labels", "info", labelled)] if labelled else []
    findings += [Finding("value_labels", "warning", partly, variant="partial")] if partly else []
    weight_by = _weight_variable(path, meta) if path.suffix.lower() in (".sav", ".zsav") else None
    return Cells(
        pl.DataFrame(columns), findings, original=lambda: codes, typed_source=True, weight_by=weight_by
    )


def _contents(path: Path, request: ReadRequest) -> tuple[dict[str, Any], dict[str, dict[Any, str]], Any]:
    try:
        import pyreadstat
    except ImportError as error:
        purpose = Message("tables.statistics_files")
        raise missing_extra(purpose, "stats-files") from error

    suffix = path.suffix.lower()
    read = getattr(pyreadstat, "read_" + {".zsav": "sav", ".xpt": "xport"}.get(suffix, suffix[1:]))
    encoding = request.options.encoding
    if encoding and suffix == ".por":
        warn_ignored("for_source", option=Option("encoding"), source=Message("source.portable"))
        encoding = None
    try:
        if not encoding and suffix == ".dta" and not _is_unicode_stata(path):
            encoding = request.trained_encoding  # The other formats declare their own.
        settings = {"encoding": encoding} if encoding else {}
        data, meta = read(str(path), output_format="dict", **settings)
        labels = meta.variable_value_labels
        # SAS keeps its labels in a catalogue beside the data.
        catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
        if suffix == ".sas7bdat" and (catalogue := next(filter(Path.exists, catalogues), None)):
            _, catalogue_meta = pyreadstat.read_sas7bcat(str(catalogue), output_format="dict", **settings)
            formats = catalogue_meta.value_labels
            labels = {name: formats[used] for name, used in meta.variable_to_label.items() if used in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        raise OddsmithError("statistics_file_unreadable", reason=str(error)) from error
    return data, labels, meta


def _is_unicode_stata(path: Path) -> bool:
    with path.open("rb") as file:
        return re.search(rb"<release>(?!117)", file.read(64)) is not None


def _column(values: list[Any], storage: str) -> pl.Series:
    """Stata's float has 32 bits. Its shortest digits are what was typed: 0.7, and not 0.699999988."""
    column = series_of_objects(values)
    if storage == "float" and column.dtype == pl.Float64:
        column = column.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    return narrow(column)


def _weight_variable(path: Path, meta: Any) -> str | None:
    """That of WEIGHT BY, which pyreadstat does not give. The header has its place among the variable records."""
    with path.open("rb") as file:
        header = file.read(_SAV_HEADER_BYTES)
        order = "<" if struct.unpack_from("<i", header, _SAV_LAYOUT_AT)[0] in (2, 3) else ">"
        (records,) = struct.unpack_from(f"{order}i", header, _SAV_WEIGHT_AT)
        numeric_records = 0
        for _ in range(records):
            _, width, has_label, missing_codes = struct.unpack(f"{order}4i16x", file.read(32))
            label_bytes = struct.unpack(f"{order}i", file.read(4))[0] if has_label else 0
            file.seek(4 * math.ceil(label_bytes / 4) + 8 * abs(missing_codes), io.SEEK_CUR)
            numeric_records += width == 0
    numeric = [name for name, storage in meta.readstat_variable_types.items() if storage != "string"]
    return numeric[numeric_records - 1] if numeric_records else None


def _apply_labels(column: pl.Series, labels: dict[Any, str], *, is_category: bool) -> pl.Series | None:
    """Categories in the order of their codes; None for a quantity that has labels on only some values."""
    # A blank label would read as a missing value, so its code stands for it.
    labels = {code: label_of(label) or str(label_of(code)) for code, label in labels.items()}
    ordered = sorted(labels, key=lambda code: (isinstance(code, str), code))
    uses = Counter(labels.values())
    suffixes = {code: f" ({label_of(code)})" if uses[labels[code]] > 1 else "" for code in ordered}
    names = {label_of(code): labels[code] + suffix for code, suffix in suffixes.items()}
    found = labels_of(column)
    if is_category or column.dtype == pl.String:
        names |= {code: code for code in found.names if code not in names}
    if not names.keys() >= set(found.names):
        return None
    used = dict.fromkeys(name for code, name in names.items() if code in found.names)
    by_code = pl.Series(column.name, [*map(names.get, found.names), None], pl.Enum(list(used)))
    return by_code.gather(found.codes.astype(np.int32))
