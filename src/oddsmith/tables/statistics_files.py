"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.messages import Message, Option
from oddsmith.tables.frames import series_of_objects
from oddsmith.tables.levels import label_of, labels_of
from oddsmith.tables.missing import blank_out
from oddsmith.tables.numbers import narrow
from oddsmith.tables.table import Cells, check_columns
from oddsmith.tables.typed import ReadRequest


def read_statistics_file(path: Path, request: ReadRequest) -> Cells:
    data, labels = _contents(path, request)
    check_columns(len(data))
    columns = {name: narrow(series_of_objects(list(values)).alias(name)) for name, values in data.items()}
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
        else:
            partly.append(name)
    findings = [Finding("value_labels", "info", labelled)] if labelled else []
    findings += [Finding("value_labels", "warning", partly, variant="partial")] if partly else []
    return Cells(pl.DataFrame(columns), findings, original=lambda: codes, typed_source=True)


def _contents(path: Path, request: ReadRequest) -> tuple[dict[str, Any], dict[str, dict[Any, str]]]:
    try:
        import pyreadstat
    except ImportError as error:
        purpose = Message("tables.statistics_files")
        raise OddsmithError("missing_extra", purpose=purpose, extra="stats-files") from error

    suffix = path.suffix.lower()
    read = getattr(pyreadstat, "read_" + {".zsav": "sav", ".xpt": "xport"}.get(suffix, suffix[1:]))
    encoding = request.options.encoding
    if encoding and suffix == ".por":
        raise OddsmithError(
            "option_not_for_source", option=Option("encoding"), source=Message("source.portable")
        )
    try:
        if not encoding and (trained := request.trained_encoding) and suffix != ".por":
            # Like a byte-order mark, a header that says UTF-8 outranks the encoding given in training.
            declared = read(str(path), output_format="dict", metadataonly=True, encoding="latin1")[
                1
            ].file_encoding
            encoding = None if declared == "UTF-8" else trained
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
    return data, labels


def _apply_labels(column: pl.Series, labels: dict[Any, str], *, is_category: bool) -> pl.Series | None:
    """Categories in the order of their codes; None for a quantity that has labels on only some values."""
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
    return by_code.gather(found.codes)
