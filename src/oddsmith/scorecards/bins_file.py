"""Bins as a table that a person can edit, and the binning that such a table asks for.

There is a row for each range, level, special value and the gaps. Rows of a column with the same `bin` are one bin.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.design.bins import Bins
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.files import FilePath
from oddsmith.fitting.prepare.roles import split_names
from oddsmith.messages import where
from oddsmith.model.recipe import ROLES, Binning, several
from oddsmith.scorecards.binning_options import GAPS, as_number, check_binning, for_columns, named_columns
from oddsmith.scorecards.card_tables import bin_rules, information_values
from oddsmith.tables.formula_text import escape_formulas
from oddsmith.tables.levels import label_of
from oddsmith.tables.load import load_table
from oddsmith.tables.table import match_names

_RULE: dict[str, Any] = {"column": str, "bin": int, "kind": str, "low": str, "high": str, "value": str}
_FIGURES: dict[str, Any] = {"bin_rows": int, "bin_bads": int, "bad_rate": float, "woe": float, "iv": float}
_KINDS = ("range", "level", "special", "missing")


def editable_table(columns: Iterable[tuple[Variable, Bins]]) -> pl.DataFrame:
    """The figures are there to be read, and are those of the whole bin. Limits are text, as they may be dates."""
    return pl.DataFrame([row for column in columns for row in _rows_of(*column)], _RULE | _FIGURES)


def _rows_of(variable: Variable, bins: Bins) -> Iterable[dict[str, Any]]:
    def text(number: float | None) -> str | None:
        is_date = variable.type.kind == "date"
        return None if number is None else variable.number_text(number) if is_date else label_of(number)

    rules, information = bin_rules(bins, variable), sum(information_values(bins))
    for number, places in enumerate(bins.joined(variable).values(), 1):
        cells = [bins.bins[place] for place in places]
        goods, bads = np.sum([cell.counted for cell in cells], axis=0)
        weight = sum(cell.events + cell.non_events for cell in cells)
        shared = {
            "column": variable.name,
            "bin": number,
            "bin_rows": round(goods + bads),
            "bin_bads": round(bads),
        }
        shared["bad_rate"] = sum(cell.events for cell in cells) / weight if weight else None
        shared |= {"woe": cells[0].woe, "iv": information}
        for rule in (rules[place] for place in places):
            if rule["kind"] == "levels":
                named = (level for level in rule["levels"] if level in variable.levels)
                yield from (shared | {"kind": "level", "value": level} for level in named)
            elif rule["kind"] == "range":
                yield shared | {"kind": "range", "low": text(rule["low"]), "high": text(rule["high"])}
            else:
                yield shared | {"kind": rule["kind"], "value": text(rule.get("low"))}


@dataclass(frozen=True)
class _Line:
    """A row of the file. One with no `bin` is a bin by itself."""

    row: int
    column: str
    bin: str
    kind: str
    low: str | None
    high: str | None
    value: str | None

    def number(self, field: str, blank: float = math.nan) -> float:
        text = getattr(self, field)
        try:
            number = blank if text is None else float(as_number("binning", text))
        except OddsmithError:
            number = math.nan
        if math.isnan(number):
            raise self.fault("bins_file_number", field=field, value=text or "")
        return number

    @property
    def limits(self) -> tuple[float, float]:
        return self.number("low", -math.inf), self.number("high", math.inf)

    def fault(self, code: str, **values: Any) -> OddsmithError:
        return OddsmithError(code, column=self.column, rows=where(self.row), **values)


def bins_path(binning: Any) -> FilePath | None:
    """The file of bins that the `binning` option names, if any."""
    path = binning.get("file") if isinstance(binning, Mapping) else binning
    return path if isinstance(path, str | PathLike) else None


def with_bins_file(binning: Any, keywords: Mapping[str, Any]) -> Any:
    """The `binning` option with any file read into it. Where both speak of a column, the option stands.

    A file may have bins for columns that the other `keywords` leave out.
    """
    if (path := bins_path(binning)) is None:
        return binning
    options = (
        {name: value for name, value in binning.items() if name != "file"} if binning is not path else {}
    )
    given, read = check_binning(options), _read_bins(path)
    read = for_columns(read, _candidates(named_columns(read), keywords))
    for column in given.trends:
        read.cuts.pop(column, None)
    merged = {
        name: read.by_column(name) | given.by_column(name)
        for name in ("cuts", "groups", "specials", "merges")
    }
    return msgspec.structs.replace(given, **merged)


def _candidates(columns: set[str], keywords: Mapping[str, Any]) -> set[str]:
    def named_in(*options: str) -> set[str]:
        names = [
            name
            for option in options
            if keywords.get(option) is not None
            for name in several(keywords[option])
        ]
        return set(match_names(split_names(map(str, names), columns), columns).values())

    offered = columns if keywords.get("features") is None else named_in("features", "keep")
    return offered - named_in("exclude", "date", *ROLES)


def _read_bins(path: FilePath) -> Binning:
    table = load_table(path, as_text=list(_RULE))
    headers = match_names(_RULE, table.types)
    if absent := [name for name in _RULE if name not in headers]:
        raise OddsmithError("bins_file_columns", path=str(path), columns=absent)
    if table.frame.is_empty():
        raise OddsmithError("file_has_no_rows", source=table.source)
    cells = table.cells.verbatim().select(headers[name] for name in _RULE).cast(pl.String)
    if table.cells.separator:  # A name that a spreadsheet would run was written with an apostrophe.
        bare = pl.all().str.strip_prefix("'")
        cells = cells.select(pl.when(escape_formulas(bare) == pl.all()).then(bare).otherwise(pl.all()))
    by_column: dict[str, list[_Line]] = {}
    for place, texts in zip(table.places.tolist(), cells.iter_rows(), strict=True):
        column, name, kind, low, high, value = ((text or "").strip() for text in texts)
        line = _Line(
            place,
            column,
            label_of(name) or f"#{place}",
            kind.lower(),
            low or None,
            high or None,
            value or None,
        )
        if not column or line.kind not in _KINDS or (line.kind == "level" and not value):
            raise line.fault("bins_file_kind", kinds=_KINDS)
        by_column.setdefault(column, []).append(line)
    binning = Binning(specials={})
    for column, lines in by_column.items():
        _add_column(binning, column, lines)
    return binning


def _add_column(binning: Binning, column: str, lines: list[_Line]) -> None:
    ranges, levels, specials, gaps = ([line for line in lines if line.kind == kind] for kind in _KINDS)
    if bool(ranges) == bool(levels) or (levels and specials):
        raise lines[0].fault("bins_file_mixed")
    values = [line.number("value") for line in specials]
    for line, value in zip(specials + gaps, values + [GAPS] * len(gaps), strict=True):
        if (len(gaps) if value == GAPS else values.count(value)) > 1:  # type: ignore[arg-type]
            raise line.fault("bins_file_twice", value=line.value or GAPS)
    # For each bin, a value that lies in it.
    within: dict[str, Any] = {}
    if levels:
        groups: dict[str, list[str]] = {}
        for line in levels:
            groups.setdefault(line.bin, []).append(str(line.value))
        binning.groups[column] = list(groups.values())
        within = {name: group[0] for name, group in groups.items()}
    else:
        starts = _starts_of_bins(ranges)
        binning.cuts[column] = list(starts.values())[1:]
        within = {
            name: math.nextafter(low, math.inf) if low in values else low for name, low in starts.items()
        }
    if values:
        binning.by_column("specials")[column] = values
    for line, source in zip(specials + gaps, [*values, GAPS], strict=False):
        if (host := within.setdefault(line.bin, source)) != source:
            binning.merges.setdefault(column, {})[source] = host


def _starts_of_bins(ranges: list[_Line]) -> dict[str, float]:
    """The ranges must cover every number once, and those of one bin must adjoin."""
    for line in ranges:
        if not line.limits[0] < line.limits[1]:
            raise line.fault("bins_file_backwards", low=line.low, high=line.high)
    ranges = sorted(ranges, key=lambda line: line.limits)
    for before, line in itertools.pairwise(ranges):
        if (end := before.limits[1]) != (start := line.limits[0]):
            code = "bins_file_gap" if end < start else "bins_file_overlap"
            raise line.fault(code, end=before.high or "inf", start=line.low or "-inf")
    for line, field, limit in (
        (ranges[0], "low", ranges[0].limits[0]),
        (ranges[-1], "high", ranges[-1].limits[1]),
    ):
        if math.isfinite(limit):
            raise line.fault("bins_file_end", field=field, value=getattr(line, field))
    starts: dict[str, float] = {}
    for name, run in itertools.groupby(ranges, lambda line: line.bin):
        first = next(run)
        if name in starts:
            raise first.fault("bins_file_apart", bin=name)
        starts[name] = first.limits[0]
    return starts
