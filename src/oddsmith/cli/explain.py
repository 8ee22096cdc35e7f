"""`oddsmith explain`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from cyclopts import Parameter

from oddsmith.cli.destinations import check_writable, is_standard_output
from oddsmith.cli.flags import DataFile, Force, Json, LanguageFlag, ModelFile, ReadFlags, UnseenFlag
from oddsmith.cli.output import note, show, show_json
from oddsmith.errors import OddsmithError
from oddsmith.messages import say
from oddsmith.model.file import load_record
from oddsmith.model.scoring.contributions import explanation_table
from oddsmith.model.scoring.inputs import table_for
from oddsmith.model.scoring.predictor import Predictor, accept_rows
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.display import Display, write_document
from oddsmith.report.explanation import explanation_document
from oddsmith.tables.table import Table
from oddsmith.tables.write import TABLE_FORMATS, write_table

_SHOWN_ROWS = 3
_MOST_SHOWN = 100
_PAGES = (".html", ".docx")


def explain(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    row: Annotated[
        list[int] | None,
        Parameter(
            consume_multiple=True,
            help="Rows to explain, from 1. By default the first three on a page, or all in a table.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Parameter(
            allow_leading_hyphen=True,
            help="A table of contributions (.csv, .tsv, .xlsx, .parquet, or - for standard output), "
            "or waterfall charts (.html, .docx).",
        ),
    ] = None,
    unseen: UnseenFlag = "error",
    language: LanguageFlag = "en",
    json: Json = False,
    force: Force = False,
    reading: ReadFlags = ReadFlags(),
) -> None:
    record = load_record(model)
    if out and not (printed := is_standard_output(out, json)):
        out = check_writable(out, force=force, inputs=[model, file], suffixes=TABLE_FORMATS + _PAGES)
    predictor, table = Predictor(Scorer(record)), table_for(record, file, reading.options())
    if table.frame.is_empty():
        raise OddsmithError("The file has no rows to explain.")
    as_page = out.suffix.lower() in _PAGES if out else not json
    if row or as_page:
        table = _chosen(table, row)
    if as_page:
        document = explanation_document(predictor, table, unseen, language)
        write_document(document, out) if out else show(Display(document))
    if json or not as_page:
        parts = explanation_table(predictor.scorer, accept_rows(predictor.scorer, table, unseen))
        parts = parts.with_columns(row=pl.Series(table.places)[parts["row"]])
        if json:
            show_json({"contributions": parts})
        if out and not as_page:
            write_table([parts], out)
    if out and not printed:
        note(say("cli.wrote", language, paths=[out]))


def _chosen(table: Table, rows: list[int] | None) -> Table:
    if not rows:
        return table.take(np.arange(min(_SHOWN_ROWS, len(table.frame))))
    if absent := np.setdiff1d(rows, table.places).tolist():
        raise OddsmithError(
            f"There is no row {absent[0]}. Rows count from 1, and the file has {len(table.frame):,}."
        )
    if len(rows) > _MOST_SHOWN:
        raise OddsmithError(
            f"--row takes at most {_MOST_SHOWN} rows. Without it, --out FILE.csv explains them all."
        )
    return table.take(np.searchsorted(table.places, rows))
