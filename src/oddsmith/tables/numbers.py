"""Numbers as people spell them: decimal commas, thousands separators, signs and units."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsmith.tables.spellings import NUMBER, plain_column
from oddsmith.tables.types import DecimalMark

OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
# A look at this many cells often spares a pass over the whole column.
GLIMPSE = 20
EXACT_INTEGERS = 2**53  # From here on, a float cannot tell neighbouring integers apart.
_POINT_CURRENCY = r"^(?:\$|£|¥|元)$"


@dataclass(frozen=True)
class NumberSpellings:
    """Each cell of a column read both ways.

    `parts` has, for each row: `filled`, whether the cell holds anything; `.` and `,`, the number's plain
    spelling if that is the decimal mark, or null if it cannot be; `digits`, as typed; and `unit`.
    """

    parts: pl.DataFrame

    def evident_mark(self) -> DecimalMark | None:
        """The mark under which more cells are numbers."""
        points, commas = self.parts["."].count(), self.parts[","].count()
        if points != commas:
            return "." if points > commas else ","
        return "." if self.parts["unit"].str.contains(_POINT_CURRENCY).any() else None

    def ambiguous(self) -> pl.Series:
        """The rows, like 1,234, whose value depends on the mark."""
        return (self.parts["."] != self.parts[","]).fill_null(False)

    def is_grouped(self, mark: DecimalMark) -> bool:
        digits = self.parts["digits"].filter(self.parts[mark].is_not_null())
        return digits.str.contains(OTHER_MARK[mark], literal=True).any()


def number_spellings(texts: pl.Series) -> NumberSpellings:
    """Takes the cells apart. Only those that are not simple go through the full, slow pattern."""
    cell = pl.first()
    is_simple = texts.str.contains(r"^-?[0-9]+(?:[.,](?:[0-9]{1,2}|[0-9]{4,}))?$").fill_null(True)
    point = pl.when(~cell.str.contains(",", literal=True)).then(cell)
    comma = pl.when(~cell.str.contains(".", literal=True)).then(cell.str.replace(",", ".", literal=True))
    columns = {"filled": cell.is_not_null(), ".": point, ",": comma, "digits": cell, "unit": pl.lit("")}
    parts = texts.to_frame("cell").select(**columns)
    if is_simple.all():
        return NumberSpellings(parts)
    rows = (~is_simple).arg_true()
    others = _split_cells(texts.gather(rows))
    return NumberSpellings(pl.DataFrame([parts[name].scatter(rows, others[name]) for name in parts.columns]))


def _split_cells(texts: pl.Series) -> pl.DataFrame:
    cells = plain_column(texts).alias("cell")
    groups = cells.str.extract_groups(NUMBER).struct.unnest().fill_null("").with_columns(cells)
    signs = pl.concat_str("open", "sign", "inner", "after", "close")
    sign = signs.replace_strict({"": "", "+": "", "-": "-", "()": "-"}, default=None)
    # The hyphen in 1234-AB is no minus sign.
    sign = pl.when((pl.col("after") != "-") | ~pl.col("unit").str.contains(r"\p{L}")).then(sign)
    infinite = pl.when(pl.col("cell").str.contains(r"(?i)^[-+]?inf(inity)?$")).then(pl.col("cell"))
    readings = {mark: sign + _bare_digits(mark) + pl.col("exponent") for mark in OTHER_MARK}
    spellings = [pl.coalesce(reading, infinite).alias(mark) for mark, reading in readings.items()]
    filled, unit = pl.col("cell").is_not_null(), pl.concat_str("currency", "unit")
    return groups.select(*spellings, "digits", filled=filled, unit=unit)


def _bare_digits(mark: DecimalMark) -> pl.Expr:
    """The digits with a decimal point and nothing between thousands; null unless they are well grouped."""
    gap = f"[{OTHER_MARK[mark]}' ]"
    western, indian = rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+", r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    whole = f"[0-9]+|{western}|{indian}" if mark == "." else f"[0-9]+|{western}"
    valid = pl.col("digits").str.contains(rf"^(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)$")
    return pl.when(valid).then(pl.col("digits").str.replace_all(gap, "").str.replace(",", ".", literal=True))


def numbers_from(texts: pl.Series) -> pl.Series:
    """Plain spellings as integers if all are, else as floats; null where a cell is neither."""
    floats = texts.cast(pl.Float64, strict=False)
    if (floats.head(GLIMPSE) % 1 > 0).any():
        return floats
    whole = texts.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == floats.null_count() < len(texts) else floats


def narrow(column: pl.Series) -> pl.Series:
    """Whole floats as integers and midnights as dates, where the source could not tell them apart."""
    if column.dtype == pl.Float64 and column.count():
        values = column.drop_nulls().to_numpy()
        if np.array_equal(values, np.rint(values)) and np.abs(values).max() < EXACT_INTEGERS:
            return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.cast(pl.Date)
    return column


def without_point(texts: pl.Series) -> pl.Series:
    """1.25 as 125e-2, which is the same number under either decimal mark."""
    parts = texts.str.extract_groups(
        r"^(?P<whole>-?[0-9]+)\.(?P<fraction>[0-9]+)(?:[eE](?P<power>[-+]?[0-9]+))?$"
    )
    power = pl.col("power").cast(pl.Int64).fill_null(0) - pl.col("fraction").str.len_bytes()
    spelled = parts.struct.unnest().select(pl.concat_str("whole", "fraction", pl.lit("e"), power)).to_series()
    return spelled.fill_null(texts).alias(texts.name)
