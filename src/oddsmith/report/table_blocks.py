"""Result frames as table blocks, and table blocks as rows of text."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from oddsmith.messages import Language, phrases, say
from oddsmith.report.document import TableBlock, TableColumn
from oddsmith.report.formats import CellFormat, cell_text, is_absent, level_text, ratio_with_limits, sentences

_FORMATS: dict[str, CellFormat] = {"p_value": "p", "odds_ratio": "ratio", "z": "decimal", "df": "count"}


def table_of(
    frame: pl.DataFrame,
    language: Language,
    title: str = "",
    *,
    formats: Mapping[str, CellFormat] | None = None,
    headings: Mapping[str, str] | None = None,
    minor: Collection[str] = (),
    note: str = "",
    grouped: int = 0,
    level: float = 0.95,
) -> TableBlock:
    """A column is headed by the phrase `column.NAME`, if there is one, and left out if it is all null.

    `NAME_low` and `NAME_high` become one interval in the format of `NAME` (of `estimate`, for `ci_low`), and
    `log10_p` stands in for `p_value`.
    """
    chosen = _FORMATS | dict(formats or {})
    columns = []
    for series in frame.iter_columns():
        name, upper = series.name, None
        stem = name.removesuffix("_low").removesuffix("_high")
        is_limit = stem != name and _has_interval(frame, stem, chosen)
        is_merged = (name == "log10_p" and "p_value" in frame) or (is_limit and name.endswith("_high"))
        if is_merged or 0 < len(frame) == series.null_count():
            continue
        heading = say(f"column.{name}", language) if f"column.{name}" in phrases() else name
        format = chosen.get(name, _format_of(series)) if _takes_format(series) else "text"
        if is_limit:
            heading = say("report.interval", language, level=level_text(level))
            format = chosen.get(name, chosen.get("estimate" if stem == "ci" else stem, format))
            upper = frame[f"{stem}_high"].to_list()
        elif name == "p_value" and "log10_p" in frame:
            series, format = frame["log10_p"], "log10_p"
        elif series.dtype == pl.Boolean:
            words = {True: say("report.yes", language), False: say("report.no", language)}
            series = series.replace_strict(words, return_dtype=pl.String)
        heading = (headings or {}).get(name, heading)
        columns.append(TableColumn(heading, series.to_list(), format, upper, name in minor))
    return TableBlock(title, columns, note, grouped)


def _has_interval(frame: pl.DataFrame, stem: str, formats: Collection[str]) -> bool:
    """Limits need an estimate that they belong to, since a user's `price_low` and `price_high` are no interval."""
    is_estimate = stem == "ci" or stem in frame or f"{stem}_low" in formats
    return is_estimate and f"{stem}_low" in frame and f"{stem}_high" in frame


def _takes_format(series: pl.Series) -> bool:
    """A user's table may have dates or lists under the name of one of our figures."""
    return series.dtype.is_numeric() or series.dtype in (pl.String, pl.Null, pl.Object)


def _format_of(series: pl.Series) -> CellFormat:
    return "count" if series.dtype.is_integer() else "number" if series.dtype.is_float() else "text"


def span(
    low: float | None, high: float | None, format: CellFormat, language: Language, estimate: Any = None
) -> str:
    """An interval. One of odds ratios shares its places with the `estimate`."""
    if is_absent(low) and is_absent(high):
        return cell_text(None, format)
    if format == "ratio":
        _, first, last = ratio_with_limits(estimate, low, high)
    else:
        first, last = cell_text(low, format), cell_text(high, format)
    return say("report.span", language, low=first, high=last)


def known_phrases(prefix: str, names: Iterable[str], language: Language) -> dict[str, str]:
    """The phrase `PREFIX.NAME` of each name that has one."""
    return {name: say(key, language) for name in names if (key := f"{prefix}.{name}") in phrases()}


def translate_codes(codes: pl.Series, prefix: str, language: Language) -> pl.Series:
    return codes.replace(known_phrases(prefix, codes, language)) if codes.dtype == pl.String else codes


class TextRow(NamedTuple):
    """A row of text, whose first cell `depth` indents. One that only heads the rows below it has one cell."""

    cells: list[str]
    depth: int = 0


class TextTable(NamedTuple):
    columns: list[TableColumn]
    rows: list[TextRow]
    note: str


def as_text(table: TableBlock, language: Language, most: int) -> TextTable:
    """At most `most` rows, with the grouping columns and the one after them merged into an outline."""
    leading = table.columns[: table.grouped + 1]
    names = list(itertools.takewhile(lambda column: column.format == "text", leading))
    merged = max(1, len(names))
    rows: list[TextRow] = []
    above = [""]
    places = _rows_to_show(table, names[:-1], most)
    for place, following in itertools.pairwise([*places, len(table)]):
        cells = _row_texts(table.columns, place, language)
        path = [cell for cell in cells[:merged] if cell] or [""]
        for depth, name in enumerate(path[:-1]):
            if path[: depth + 1] != above[: depth + 1]:
                rows.append(TextRow([name], depth))
        rows.append(TextRow([path[-1], *cells[merged:]], len(path) - 1))
        if skipped := following - place - 1:
            rows.append(TextRow([say("report.more_rows", language, count=skipped)], len(path) - 1))
        above = path
    cut = say("report.rows_cut", language, shown=len(places), rows=len(table)) if len(table) > most else ""
    columns = [table.columns[0], *table.columns[merged:]]
    return TextTable(columns, rows, sentences([cut, table.note], language))


def _rows_to_show(table: TableBlock, grouping: list[TableColumn], most: int) -> Sequence[int]:
    """In a table that is too long, no one group crowds out the others."""
    if len(table) <= most or not grouping:
        return range(min(most, len(table)))
    keys = list(zip(*(column.values for column in grouping), strict=True))
    # With two grouping columns the inner groups may be too many to show, so the outer ones share the room.
    keys = keys if len(set(keys)) <= most else [key[:1] for key in keys]
    groups = [list(run) for _, run in itertools.groupby(range(len(table)), keys.__getitem__)]
    sizes = range(most // 4, 0, -1)
    size = next((size for size in sizes if sum(min(size, len(group)) for group in groups) <= most), 1)
    return [place for group in groups for place in group[:size]][:most]


def _row_texts(columns: Sequence[TableColumn], place: int, language: Language) -> list[str]:
    """An interval of ratios belongs to the ratio in the column before it."""
    texts: list[str] = []
    for before, column in zip([None, *columns], columns, strict=False):
        if column.upper is None:
            texts.append(cell_text(column.values[place], column.format))
            continue
        estimate, low, high = None, column.values[place], column.upper[place]
        if before and before.upper is None and before.format == column.format == "ratio":
            estimate = before.values[place]
            texts[-1] = ratio_with_limits(estimate, low, high)[0]
        texts.append(span(low, high, column.format, language, estimate))
    return texts
