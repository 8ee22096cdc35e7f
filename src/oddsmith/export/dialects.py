"""What each database needs said in its own words: how to read a column, and how to write a number."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from oddsmith.errors import unknown_name

_ALIASES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql", "mariadb": "mysql"}
_NOT_SQL = {"dax", "prql", "solr", "tableau"}
# Space, tab, line ends, and the no-break and ideographic spaces.
_BLANKS = (32, 9, 10, 13, 160, 12288)
_LARGEST_ORACLE_NUMBER = 1e126
_UNIX_SECONDS = "UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6"


@dataclass(frozen=True)
class SqlDialect:
    """A database's SQL. Its templates have {0} for the column; where one is None, sqlglot writes it.

    Attributes:
        text: Trimmed, and in a collation that tells every character apart.
        needs_fence: Whether only OFFSET 0 keeps a step from being pasted into each use, which grows fast.
        stops_at_underflow: Whether a product too small for a double may be an error.
        holds_anything: Whether a column of numbers may hold text.
        prints_exactly: Whether a number cast to text has the shortest digits that identify it.
    """

    name: str
    number: str | None = None
    date: str | None = None
    text: str | None = None
    needs_fence: bool = False
    most_columns: float = math.inf
    stops_at_underflow: bool = True
    holds_anything: bool = False
    prints_exactly: bool = False

    def literal(self, value: float) -> Any:
        """With an exponent where digits alone would be a decimal of limited precision."""
        if self.name == "oracle" and abs(value) >= _LARGEST_ORACLE_NUMBER:
            return self.fill(f"TO_BINARY_DOUBLE('{value!r}')")
        digits = repr(abs(value))
        is_exact = self.name in ("sqlite", "postgres")
        number = exp.Literal.number(digits if "e" in digits or is_exact else f"{digits}e0")
        return exp.Neg(this=number) if value < 0 else number

    def edge(self, value: float) -> Any:
        """A number to compare with. SQLite can misread a decimal's last bit, but it divides exactly."""
        decimal = Fraction(repr(value))
        if self.name != "sqlite" or decimal == value:
            return self.literal(value)
        scale = next(10**digits for digits in itertools.count() if 10**digits % decimal.denominator == 0)
        if max(abs(decimal * scale), scale) < 2**53:
            return self.fill(f"({decimal * scale} / {scale}.0)")
        mantissa, exponent = math.frexp(value)
        return self.fill(f"({int(mantissa * 2**53)} * POWER(2, {exponent - 53}))")

    def string(self, text: str) -> Any:
        return exp.National(this=text) if self.name in ("tsql", "fabric") else exp.Literal.string(text)

    def label(self, value: str | float) -> Any:
        if isinstance(value, str):
            return self.string(value)
        lacks_booleans = self.name in ("tsql", "fabric", "oracle")
        return exp.convert(int(value) if isinstance(value, bool) and lacks_booleans else value)

    def fill(self, template: str, *parts: Any) -> Any:
        """The template, left as it stands, with the parts filled in."""
        return exp.Var(this=template.format(*(part.sql(self.name) for part in parts)))


def _trim(call: str) -> str:
    return f"TRIM({call}, {' || '.join(f'CHR({code})' for code in _BLANKS)})"


_SPECIAL = [
    SqlDialect(
        "sqlite",
        # CAST alone would read any word as 0.
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
        # The fraction is added apart, because SQLite's own dates stop at milliseconds.
        date="CASE WHEN {0} GLOB '????-??-??*' THEN "
        "STRFTIME('%s', SUBSTR({0}, 1, 19) || LTRIM(SUBSTR({0}, 20), '.0123456789')) "
        "+ CAST('0' || SUBSTR({0}, 20) AS REAL) END",
        text=f"TRIM({{0}}, CHAR{_BLANKS})",
        needs_fence=True,
        most_columns=2000,
        stops_at_underflow=False,
        holds_anything=True,
    ),
    SqlDialect(
        "postgres",
        number="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        date="CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        text="B" + _trim('CAST({0} AS TEXT) COLLATE "C"'),
        needs_fence=True,
        most_columns=1664,
        prints_exactly=True,
    ),
    SqlDialect(
        "duckdb",
        number="NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        date="EPOCH({0})",
        text=_trim('CAST({0} AS TEXT) COLLATE "C"'),
        stops_at_underflow=False,
        prints_exactly=True,
    ),
    SqlDialect(
        "mysql",
        date="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6",
        text="TRIM(CONVERT({0} USING utf8mb4)) COLLATE utf8mb4_bin",
    ),
    SqlDialect(
        "tsql",
        date="DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST({0} AS DATETIME2)) / 1e6",
        text="TRIM(CAST({0} AS NVARCHAR(4000))) COLLATE Latin1_General_100_BIN2",
        most_columns=4096,
    ),
    *(SqlDialect(name, date=_UNIX_SECONDS) for name in ("bigquery", "spark", "databricks")),
    SqlDialect("snowflake", date="DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP)) / 1e6"),
    SqlDialect("oracle", text="TRIM(TO_CHAR({0}))", most_columns=1000),
]
DIALECTS = {dialect.name: dialect for dialect in _SPECIAL}
DIALECTS |= {name: SqlDialect(name) for name in sorted(set(DIALECT_MODULE_NAMES) - _NOT_SQL - set(DIALECTS))}


def find_dialect(name: str) -> SqlDialect:
    folded = _ALIASES.get(name.lower(), name.lower())
    if folded not in DIALECTS:
        raise unknown_name("dialect", name, DIALECTS)
    return DIALECTS[folded]
