"""Result frames as table blocks, and table blocks as rows of text."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from oddsmith.messages import Language, phrases, say
from oddsmith.report.document import Column, Table
from oddsmith.report.formats import Format, is_absent, sentences, shown

_FORMATS: dict[str, Format] = {"p_value": "p", "odds_ratio": "ratio", "z": "decimal", "df": "count"}


def table_of(
    frame: pl.DataFrame,
    language: Language,
    title: str = "",
    *,
    formats: Mapping[str, Format] | None = None,
    headings: Mapping[str, str] | None = None,
    minor: Collection[str] = (),
    note: str = "",
    grouped: int = 0,
    level: float = 0.95,
) -> Table:
    """A column is headed by the phrase `column.NAME`, if there is one, and left out if it is all null.

    `NAME_low` and `NAME_high` become one interval in the format of `NAME` (of `estimate`, for `ci_low`), and
    `log10_p` stands in for `p_value`.
    """
    chosen = _FORMATS | dict(formats or {})
    columns = []
    for series in frame.iter_columns():
        name, upper = series.name, None
        stem = name.removesuffix("_low").removesuffix("_high")
        is_limit = f"{stem}_low" in frame and f"{stem}_high" in frame and stem != name
        if (
            (is_limit and name.endswith("_high"))
            or name == "log10_p"
            or 0 < len(frame) == series.null_count()
        ):
            continue
        heading = say(f"column.{name}", language) if f"column.{name}" in phrases() else name
        format = chosen.get(name, _format_of(series))
        if is_limit:
            heading = say("report.interval", language, level=f"{level * 100:g}")
            format = chosen.get(name, chosen.get("estimate" if stem == "ci" else stem, format))
            upper = frame[f"{stem}_high"].to_list()
        elif name == "p_value" and "log10_p" in frame:
            series, format = frame["log10_p"], "log10_p"
        elif series.dtype == pl.Boolean:
            words = {True: say("report.yes", language), False: say("report.no", language)}
            series = series.replace_strict(words, return_dtype=pl.String)
        columns.append(
            Column((headings or {}).get(name, heading), series.to_list(), format, upper, name in minor)
        )
    return Table(title, columns, note, grouped)


def _format_of(series: pl.Series) -> Format:
    return "count" if series.dtype.is_integer() else "number" if series.dtype.is_float() else "text"


def span(low: float | None, high: float | None, format: Format, language: Language) -> str:
    if is_absent(low) and is_absent(high):
        return shown(None, format)
    return say("report.span", language, low=shown(low, format), high=shown(high, format))


class Row(NamedTuple):
    """`depth` indents the first cell. A row that only heads the rows below it has one cell."""

    cells: list[str]
    depth: int = 0


class TextTable(NamedTuple):
    columns: list[Column]
    rows: list[Row]
    note: str


def as_text(table: Table, language: Language, most: int) -> TextTable:
    """At most `most` rows, with the grouping columns and the one after them merged into an outline."""
    names = list(itertools.takewhile(lambda own: own.format == "text", table.columns[: table.grouped + 1]))
    merged, rows, above = max(1, len(names)), [], [""]
    places = _places_shown(table, names[:-1], most)
    for place, following in itertools.pairwise([*places, len(table)]):
        cells = [_cell(column, place, language) for column in table.columns]
        path = [cell for cell in cells[:merged] if cell] or [""]
        rows += [
            Row([name], depth)
            for depth, name in enumerate(path[:-1])
            if path[: depth + 1] != above[: depth + 1]
        ]
        rows.append(Row([path[-1], *cells[merged:]], len(path) - 1))
        if following > place + 1:
            rows.append(Row([say("report.more_rows", language, count=following - place - 1)], len(path) - 1))
        above = path
    cut = say("report.rows_cut", language, shown=len(places), rows=len(table)) if len(table) > most else ""
    return TextTable(
        [table.columns[0], *table.columns[merged:]], rows, sentences([cut, table.note], language)
    )


def _places_shown(table: Table, grouping: list[Column], most: int) -> Sequence[int]:
    """In a table that is too long, no one group crowds out the others."""
    if len(table) <= most or not grouping:
        return range(min(most, len(table)))
    keys = list(zip(*(column.values for column in grouping), strict=True))
    # With two grouping columns the inner groups may be too many to show, so the outer ones share the room.
    keys = keys if len(set(keys)) <= most else [key[:1] for key in keys]
    groups = [list(run) for _, run in itertools.groupby(range(len(table)), keys.__getitem__)]
    fits = (size for size in range(most // 4, 0, -1) if sum(min(size, len(own)) for own in groups) <= most)
    size = next(fits, 1)
    return [place for group in groups for place in group[:size]][:most]


def _cell(column: Column, place: int, language: Language) -> str:
    if column.upper is None:
        return shown(column.values[place], column.format)
    return span(column.values[place], column.upper[place], column.format, language)
