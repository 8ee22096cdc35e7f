"""`oddsmith score`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from oddsmith.cli.destinations import check_writable, fresh, is_standard_output
from oddsmith.cli.flags import (
    DataFile,
    Force,
    Json,
    LanguageFlag,
    Level,
    Memory,
    ModelFile,
    ReadFlags,
    UnseenFlag,
)
from oddsmith.cli.output import note, show_json
from oddsmith.memory import budget, exceeds
from oddsmith.messages import say
from oddsmith.model.file import load_record
from oddsmith.model.scoring.inputs import stored_types, tables_for
from oddsmith.model.scoring.predictor import Predictor, accept_rows
from oddsmith.model.scoring.reasons import REASONS, Toward, reason_table
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.batches import estimated_bytes
from oddsmith.tables.table import findings_on
from oddsmith.tables.write import TABLE_FORMATS, input_columns, write_table


def score(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    out: Annotated[
        str | None,
        Parameter(
            allow_leading_hyphen=True,
            help="A .csv, .tsv, .xlsx or .parquet file, or - for standard output. By default, a fresh CSV.",
        ),
    ] = None,
    reasons: Annotated[bool, Parameter(help="Add each row's top four reasons.")] = False,
    toward: Annotated[
        Toward, Parameter(help="Give reasons for the row's decision, or always for its risk.")
    ] = "decision",
    unseen: UnseenFlag = "error",
    level: Level = 0.95,
    no_intervals: Annotated[bool, Parameter(help="Leave the intervals out.")] = False,
    language: LanguageFlag = "en",
    memory: Memory = None,
    json: Json = False,
    force: Force = False,
    reading: ReadFlags = ReadFlags(),
) -> None:
    record = load_record(model)
    target = Path(out or fresh("oddsmith-scores.csv"))
    if not (printed := is_standard_output(target, json)):
        target = check_writable(target, force=force, inputs=[model, file], suffixes=TABLE_FORMATS)
    predictor, counts = Predictor(Scorer(record)), Counter[str]()
    streams = exceeds(estimated_bytes(file), budget(memory))

    def scored() -> Iterator[pl.DataFrame]:
        for table in tables_for(record, file, reading.options(), memory):
            inputs = accept_rows(predictor.scorer, table, unseen)
            results = predictor.table(inputs, None if no_intervals else level, unseen, language)
            if reasons:
                results = results.hstack(reason_table(predictor.scorer, inputs, REASONS, toward, language))
            results = results.with_columns(pl.col("notes").replace("", None))
            own = input_columns(table, target, whole=not streams)
            taken = [name for name in results.columns if name in own.columns]
            if not counts:
                for finding in findings_on(table.findings, set(map(table.resolve, stored_types(record)))):
                    note(finding.text(language))
                if taken:
                    note(say("cli.renamed", language, columns=taken))
            counts.update(rows=inputs.count, rows_with_notes=results["notes"].count())
            yield own.hstack(results.rename({name: _unused(name, own.columns) for name in taken}))

    write_table(scored(), target)
    if json:
        show_json({**counts, "out": target})
    note(say("cli.scored", language, rows=counts["rows"], noted=counts["rows_with_notes"]))
    if not printed:
        note(say("cli.wrote", language, paths=[target]))


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"model_{name}", taken) if name in taken else name
