"""Decides what one column of text holds, and reads it so; or says why that would not be safe."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.messages import Message
from oddsmith.tables import dates, numbers
from oddsmith.tables.limits import LIMIT_SIGN, implied_limit, limit_number, limit_texts, split_signs
from oddsmith.tables.spellings import MISSING_WORDS, MONEY, is_date, is_figure, is_number, plain, plain_column
from oddsmith.tables.types import ColumnType, DateOrder, DecimalMark, ReadOptions

TEXT = ColumnType("text")
NUMBER = ColumnType("number")
BOOLEAN = ColumnType("boolean")
DATE = ColumnType("date")

LEADING_ZERO = r"^\s*[0０]\d+\s*$"
_FRACTION = r"^\s*-?(\d{1,3}([.,]\d{3})+|\d*)[.,]\d+\s*$"

# Up to this many distinct numbers, a column can well be a set of categories.
_FEW_VALUES = 20
_FEW_STRAYS = 0.05
# Up to this many recurring numbers beside a limit, as in 0, 1, 2, >2, are categories and not measurements.
_FEW_BESIDE_LIMIT = 10
# A laboratory has a few limits for one test. Each gets a coefficient.
_MOST_LIMITS = 20
# With a smaller share of numbers a column is words, and with a larger one it is numbers however varied its words.
_LEAST_NUMBERS, _MOSTLY_NUMBERS = 0.1, 0.9
# Levels recur: their distinct values are at most this share of their rows.
_RECURRING = 0.8
# A few cells from all over a column are enough to tell that it is words. Other questions take a larger sample.
_SMALL_SAMPLE, _SAMPLE = 64, 2_000
_MOST_EXAMPLES, _LONGEST_EXAMPLE = 5, 40
# Survey tools put the question and its identifier in rows below the names.
_MOST_HEADER_ROWS = 3
_TRUTH = {"true": True, "false": False}
_CURRENCY_BYTES = (("£", "cp1252"), ("€", "cp1252"), ("¥", "cp1252"), ("￥", "gbk"))
# Too long to be a quantity, unless it is a time in microseconds or nanoseconds.
_LONG_CODE = re.compile(r"(?!1[0-9]{15}(?:[0-9]{3})?$)[0-9]{15,}[0-9Xx]")


@dataclass(frozen=True)
class ColumnContext:
    """What the user and the rest of the table say about a column."""

    options: ReadOptions
    place: Callable[[int], int]
    separator: str | None  # None outside a text file.
    typed_source: bool  # The source could have held the values as numbers, and did not.
    comma_likely: bool  # The file is of a kind in which 1.234 often means 1234.
    has_layout: bool = False  # The source is a text file or a workbook, whose rows can be skipped.
    is_sample: bool = False
    stored: ColumnType | None = None  # The type that a model, an earlier batch or the user requires.
    is_fixed: bool = False  # `stored` is the whole of the type, and not just its kind.
    is_same_table: bool = False  # `stored` comes from other rows of this table, and not from a model.
    missing: tuple[str, ...] = ()  # The values that were declared missing.
    stored_numbers: pl.Series | None = None  # The cells that the source held as numbers.
    decimal: DecimalMark | None = None  # The mark in use in the other columns.
    guessed_encoding: str | None = None

    def fault(
        self, code: str, texts: pl.Series, wrong: pl.Series, *advice: Any, **values: Any
    ) -> OddsmithError:
        """An error that shows the first of the `wrong` cells."""
        rows = wrong.arg_true()
        first = rows.head(_MOST_EXAMPLES)
        shown = [Message("tables.cell", cell=_shorten(texts[row]), row=self.place(row)) for row in first]
        more = len(rows) - len(shown)
        with_more = "tables.more_cells_in_sample" if self.is_sample else "tables.more_cells"
        cells = Message(with_more if more else "tables.cells", cells=shown, more=more)
        return OddsmithError(code, *advice, column=texts.name, cells=cells, **values)

    def stray_fault(self, texts: pl.Series, strays: pl.Series, expected: Message) -> OddsmithError:
        rows = strays.arg_true()
        is_alone = len(rows) == 1 and len(texts) > 2
        last = self.place(rows[-1])
        is_on_top = (
            self.has_layout and rows[-1] + 1 == len(rows) < len(texts) - 1 and last <= _MOST_HEADER_ROWS
        )
        units = (
            Message("advice.units_row" if last == 1 else "advice.header_rows", rows=last)
            if is_on_top
            else None
        )
        totals = (
            Message("advice.totals_row")
            if self.has_layout and is_alone and rows[0] == len(texts) - 1
            else None
        )
        as_text = None if self.stored else Message("advice.text_column", columns=[texts.name])
        values = {"expected": expected, "words": [_shorten(texts[rows[0]])]}
        return self.fault("stray_cells", texts, strays, units, totals, as_text, **values)


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series
    type: ColumnType
    fault: OddsmithError | None = None
    notes: tuple[str, ...] = ()  # The decisions that the user should hear of.
    decimal: DecimalMark | None = None  # The mark that the values prove.
    doubtful: bool = False  # The decimal mark of other columns could change this reading.


def read_texts(texts: pl.Series, context: ColumnContext) -> TypedColumn:
    if stored := context.stored:
        readers = {"number": _read_numbers, "date": _read_dates, "boolean": _read_booleans}
        return TypedColumn(texts, TEXT) if stored.kind == "text" else readers[stored.kind](texts, context)
    if not (cells := _sampled_cells(texts)):
        return _read_numbers(texts, context)
    distinct = set(cells)
    if all(cell.lower() in _TRUTH for cell in distinct):
        return _read_booleans(texts, context)
    if not (with_digits := [cell for cell in distinct if re.search("[0-9]", cell)]):
        return TypedColumn(texts, TEXT)
    dated = set(filter(is_date, with_digits))
    if sum(cell in dated for cell in cells) > len(cells) / 2:
        return _read_dates(texts, context)
    if sum(bool(_LONG_CODE.fullmatch(cell)) for cell in cells) > len(cells) / 2:
        return TypedColumn(texts, TEXT, notes=("long_codes",))
    numeric = {cell for cell in with_digits if is_number(re.sub(LIMIT_SIGN, "", cell))}
    if sum(cell in numeric for cell in cells) < _LEAST_NUMBERS * len(cells):
        return TypedColumn(texts, TEXT, _garbled_amounts(texts, context))
    are_words = not any(is_figure(re.sub(LIMIT_SIGN, "", cell)) for cell in distinct)
    if len(distinct) <= _FEW_VALUES and are_words and texts.n_unique() <= _FEW_VALUES:
        return TypedColumn(texts, TEXT)  # A few bands, such as "36 months" and "60 months".
    return _as_codes(texts, distinct, context) or _read_numbers(texts, context)


def _garbled_amounts(texts: pl.Series, context: ColumnContext) -> OddsmithError | None:
    """£12 in cp1252 is Ł12 in cp1250, which would pass for an identifier and be left out."""
    if not (encoding := context.guessed_encoding):
        return None
    for sign, written_in in _CURRENCY_BYTES:
        shown = sign.encode(written_in).decode(encoding, "ignore")
        if not shown or is_money(plain(shown)):
            continue
        garbled = texts.str.contains(rf"^[-+( ]*{re.escape(shown)}[-( ]*[0-9][0-9.,' )]*$").fill_null(False)
        if garbled.sum() > texts.count() * _LEAST_NUMBERS:
            values = {"encoding": encoding, "sign": sign, "likely": written_in, "columns": [texts.name]}
            return context.fault("garbled_amounts", texts, garbled, **values)
    return None


def is_plainly_words(texts: pl.Series) -> bool:
    """Whether a column of text is so whatever the number and the shares of its values."""
    cells = _sampled_cells(texts)
    figures = {cell for cell in set(cells) if is_number(re.sub(LIMIT_SIGN, "", cell)) or is_date(cell)}
    return sum(cell in figures and not _LONG_CODE.fullmatch(cell) for cell in cells) <= _LEAST_NUMBERS * len(
        cells
    )


def is_money(unit: str) -> bool:
    return re.fullmatch(MONEY, unit) is not None


def _sampled_cells(texts: pl.Series) -> list[str]:
    sample = texts.gather_every(len(texts) // _SMALL_SAMPLE + 1).to_list()
    cells = _filled_cells(sample)
    if len(cells) < len(sample) / 4:
        return _filled_cells(texts.drop_nulls().unique(maintain_order=True).head(_SAMPLE).to_list())
    return cells


def _filled_cells(sample: list[str | None]) -> list[str]:
    cleaned = {cell: plain(cell) for cell in set(sample) if cell}
    kept = {cell: text for cell, text in cleaned.items() if text.lower() not in MISSING_WORDS}
    return [kept[cell] for cell in sample if cell in kept]


def _as_codes(texts: pl.Series, seen: set[str], context: ColumnContext) -> TypedColumn | None:
    """Digits that name something rather than count it. `seen` holds a few of the values."""
    if any(re.match(_FRACTION, value) for value in seen):
        return None
    if texts.str.contains(LEADING_ZERO).any() and not texts.str.contains(_FRACTION).any():
        return TypedColumn(texts, TEXT, notes=("leading_zeros",))
    if not (context.typed_source and all(value.isdigit() for value in seen)):
        return None
    values = set(_filled_cells(texts.gather_every(len(texts) // _SAMPLE + 1).to_list()))
    widths = set(map(len, values))
    like_codes = len(values) <= _FEW_VALUES or (len(widths) == 1 and min(widths) >= 4)
    # A single "?" is enough to make a spreadsheet or pandas hold a column of numbers as text.
    if like_codes and texts.cast(pl.Int64, strict=False).count() == texts.count():
        return TypedColumn(texts, TEXT, notes=("stored_as_text",))
    return None


def _read_booleans(texts: pl.Series, context: ColumnContext) -> TypedColumn:
    truth = _TRUTH | ({"1": True, "0": False, "1.0": True, "0.0": False} if context.stored else {})
    words = {cell: plain(cell).lower() for cell in texts.drop_nulls().unique()}
    if strays := [cell for cell, word in words.items() if word not in truth and word not in MISSING_WORDS]:
        if not context.stored:
            return TypedColumn(texts, TEXT)
        return TypedColumn(texts, BOOLEAN, context.fault("not_boolean", texts, texts.is_in(strays)))
    known = {cell: truth[word] for cell, word in words.items() if word in truth}
    values = texts.replace_strict(known, default=None, return_dtype=pl.Boolean)
    return TypedColumn(values.cast(pl.Boolean), BOOLEAN)


def _read_dates(texts: pl.Series, context: ColumnContext) -> TypedColumn:
    stored = context.stored or DATE
    if (quick := dates.iso_dates(texts)) is not None:
        return TypedColumn(quick, stored)
    filled, readings = dates.dates_by_order(texts)
    most = max(values.count() for values in readings.values())
    orders: list[DateOrder] = [order for order, values in readings.items() if values.count() == most]
    if given := context.options.date_order or stored.date_order:
        orders = [given]
    values = readings[orders[0]]
    if (strays := filled & values.is_null()).any():
        expected = Message("tables.dates_in_order", order=given) if given else Message("tables.dates")
        return TypedColumn(texts, stored, context.stray_fault(texts, strays, expected))
    for other in orders[1:]:
        if (differing := values != readings[other]).any():
            advice = Message(f"advice.date_orders.{len(orders)}", first=orders[0], second=orders[1])
            return TypedColumn(texts, stored, context.fault("ambiguous_dates", texts, differing, advice))
    if all(values.equals(readings[order]) for order in ("dmy", "mdy")) and not given:
        return TypedColumn(values, stored)
    return TypedColumn(values, msgspec.structs.replace(stored, date_order=orders[0]), notes=("dates",))


def _read_numbers(texts: pl.Series, context: ColumnContext) -> TypedColumn:
    stored = context.stored or NUMBER
    unmarked = texts
    if context.stored_numbers is not None and context.stored_numbers.any():
        unmarked = numbers.without_point(texts).zip_with(context.stored_numbers, texts)
    if quick := _read_plain_numbers(unmarked, context):
        return quick
    signs, unsigned = split_signs(unmarked)
    spellings = numbers.number_spellings(unsigned)
    evident = spellings.evident_mark()
    ambiguous = spellings.ambiguous()
    mark = context.options.decimal or evident or _presumed_mark(texts.filter(ambiguous), context)
    spelling = spellings.parts[mark or "."]
    units = spellings.parts["unit"]
    unit, fitting = _common_unit(units, spelling, context)
    percent = (context.options.percent or stored.percent or "fraction") if unit == "%" else None
    values = numbers.numbers_from(_as_fractions(spelling, units) if percent == "fraction" else spelling)
    signed = signs.is_not_null()
    strays = (spellings.parts["filled"] | signed) & ~(spelling.is_not_null() & fitting)
    if not context.stored and _reads_as_words(texts, spelling, strays, signed, unit):
        return TypedColumn(texts, TEXT)
    limits = stored.limits
    if signed.any():
        values, limits = _with_limits(values, signs, context)
        strays |= signed & values.is_null()
    if strays.any():
        if context.stored and not unit and texts.filter(strays).str.contains("[%％]").all():
            return TypedColumn(texts, stored, context.fault("unexpected_percent", texts, strays))
        expected = Message("tables.numbers_in_unit", unit=unit) if unit else Message("tables.numbers")
        return TypedColumn(texts, stored, context.stray_fault(texts, strays, expected))
    if mark is None:
        return TypedColumn(texts, stored, context.fault("ambiguous_decimal", texts, ambiguous), doubtful=True)
    found = ColumnType("number", mark, spellings.is_grouped(mark), unit, percent, limits=limits)
    notes = _number_notes(found, context) + (("limits",) if signed.any() else ())
    doubtful = evident is None and ambiguous.any()
    return TypedColumn(values.alias(texts.name), found, notes=notes, decimal=evident, doubtful=doubtful)


def _as_fractions(spelling: pl.Series, units: pl.Series) -> pl.Series:
    """Moving the point in the text gives the very number that 0.123 would have been."""
    moved = spelling.zip_with(units != "%", spelling + "e-2")
    divided = (spelling.cast(pl.Float64, strict=False) / 100).cast(pl.String)
    return moved.zip_with(~moved.str.contains("[eE].*e"), divided)


def _with_limits(
    values: pl.Series, signs: pl.Series, context: ColumnContext
) -> tuple[pl.Series, tuple[str, ...]]:
    """The values with a stand-in for each limit, or null for one that the column cannot have; and its limits."""
    cells = limit_texts(signs, values)
    limits = tuple(sorted(cells.drop_nulls().unique(), key=lambda limit: (limit_number(limit), limit)))
    if context.stored and context.is_fixed:
        limits = context.stored.limits
    elif len(limits) > _MOST_LIMITS:
        limits = ()
    implied = {cell: implied_limit(cell, limits) for cell in cells.drop_nulls().unique()}
    numbers = {cell: limit_number(limit) for cell, limit in implied.items() if limit}
    stand_ins = cells.replace_strict(numbers, default=None)
    return values.cast(pl.Float64).zip_with(signs.is_null(), stand_ins.cast(pl.Float64)), limits


def _number_notes(found: ColumnType, context: ColumnContext) -> tuple[str, ...]:
    marks = ("decimal_comma",) if found.decimal == "," else ("thousands",) if found.grouped else ()
    units = (f"percent_{found.percent}",) if found.percent else ("unit",) if found.unit else ()
    was_text = context.typed_source and not context.stored and not found.limits
    return marks + units or (("numbers_in_text",) if was_text else ())


def _read_plain_numbers(texts: pl.Series, context: ColumnContext) -> TypedColumn | None:
    """The quick case: numbers as a program writes them, with either mark, and perhaps words for missing."""
    mark: DecimalMark = "," if texts.head(_SAMPLE).str.contains(",", literal=True).any() else "."
    if mark == "," and texts.str.contains(r"\.|,$").any():
        return None
    values = numbers.numbers_from(texts.str.replace(",", ".", literal=True) if mark == "," else texts)
    words: set[str] = set()
    if values.null_count() > texts.null_count():
        others = texts.filter(values.is_null()).drop_nulls()
        glimpsed_words = _filled_cells(others.head(numbers.GLIMPSE).to_list())
        if glimpsed_words or plain_column(others := others.unique()).count():
            return None
        words = set(map(plain, others)) - {"", "NA"}
    evident: DecimalMark | None = None
    if values.dtype.is_float():
        for cells in (texts.head(_SAMPLE), texts):
            marked = cells.filter(cells.str.contains(mark, literal=True))
            if not marked.str.contains(rf"^[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$").all():
                evident = mark
                break
        if len(marked) and (context.options.decimal or evident or _presumed_mark(marked, context)) != mark:
            return None
    found = ColumnType("number", mark, limits=context.stored.limits if context.stored else ())
    notes = _number_notes(found, context) if values.count() else ()
    if words:
        notes += ("missing_words",)
    doubtful = values.dtype.is_float() and not evident
    return TypedColumn(values, found, notes=notes, decimal=evident, doubtful=doubtful)


def _presumed_mark(ambiguous: pl.Series, context: ColumnContext) -> DecimalMark | None:
    """The mark for values such as 1,234 or 1.234 when nothing else in their column settles it."""
    if ambiguous.is_empty():
        return "."
    if context.options.decimal:
        return context.options.decimal
    has_commas = ambiguous.str.contains("[,，]").any()
    stored = context.stored
    if stored and context.is_same_table and (stored.grouped or stored.decimal == ","):
        return stored.decimal
    if stored and stored.decimal == "," and has_commas and context.decimal == ".":
        return None  # Training says one thing, and the other columns another.
    if context.decimal:
        # Outside a text file, 1.234 may be a number that a program has turned into text.
        may_be_stored = context.separator is None and not has_commas and not stored
        return None if may_be_stored and context.decimal == "," else context.decimal
    if stored and stored.decimal == "," and not has_commas:
        if context.separator == ",":
            return None if stored.grouped else "."
        return "," if stored.grouped else None
    if stored and (stored.grouped or stored.decimal == ","):
        return stored.decimal
    return None if has_commas or context.comma_likely else "."


def _common_unit(units: pl.Series, spelling: pl.Series, context: ColumnContext) -> tuple[str, pl.Series]:
    """The column's unit, and the rows that agree with it."""
    counts = units.filter(spelling.is_not_null()).value_counts(name="rows").sort("rows", "unit").rows()
    named = [name for name, _ in counts if name]
    unit = named[-1] if named else ""
    stored = context.stored
    if stored and stored.unit:
        # A clean file has the same numbers without the unit.
        return stored.unit, units.is_in([stored.unit, ""])
    if is_money(unit):
        return unit, units.is_in([unit, ""])
    declared = stored is None or (unit == "%" and context.options.percent is not None)
    if not declared or not counts or not counts[-1][0]:
        return "", units == ""
    return unit, (units == unit) | (spelling.cast(pl.Float64, strict=False) == 0)


def _reads_as_words(
    texts: pl.Series, spelling: pl.Series, strays: pl.Series, signed: pl.Series, unit: str
) -> bool:
    """Tells levels such as 0, 1, 2, 3+ from numbers with a few words or limits among them."""
    in_words = bool(unit) and not re.fullmatch(f"%|{MONEY}", unit)
    if signed.any():
        measured = spelling.filter(~strays & ~signed).drop_nulls()
        distinct = measured.n_unique()
        if distinct < 2 or (distinct <= _FEW_BESIDE_LIMIT and distinct < _RECURRING * len(measured)):
            strays = strays | signed
    if not strays.any():
        return in_words and spelling.drop_nulls().n_unique() <= _FEW_VALUES
    good = spelling.filter(~strays).drop_nulls()
    words = texts.filter(strays)
    if good.n_unique() > _FEW_VALUES:
        return words.n_unique() > good.n_unique() and spelling.count() < _MOSTLY_NUMBERS * texts.count()
    if len(words) >= len(good) or in_words:
        return True
    most_slips = max(_FEW_STRAYS * len(good), min(2, len(good) / 3))
    return len(words) > most_slips and good.n_unique() < _RECURRING * len(good)


def _shorten(cell: str) -> str:
    return cell.strip() if len(cell) <= _LONGEST_EXAMPLE else cell[:_LONGEST_EXAMPLE] + "…"
