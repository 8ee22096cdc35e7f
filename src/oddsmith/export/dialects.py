"""What each database needs said in its own words: how to read a column, and how to write a number."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.generator import Generator

from oddsmith.errors import unknown_name
from oddsmith.tables.spellings import PADDING

_ALIASES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql", "mariadb": "mysql"}
_NOT_SQL = {"dax", "prql", "solr", "tableau"}
_BLANKS = tuple(ord(blank) for blank in PADDING if blank != "\0")
_LARGEST_ORACLE_NUMBER = 1e126
_MOST_MYSQL_ROWS = 2**64 - 1


@dataclass(frozen=True)
class SqlDialect:
    """A database's SQL. Its templates have {0} for the column; where one is None, sqlglot writes it.

    Attributes:
        printed: A number as the shortest decimal that identifies it in its column's type, which may be a float32.
        date: Seconds since 1970, whatever the connection's time zone. {1}, {2} and {3} are strings that name the
            column, its table and its schema, which may be null.
        text: Trimmed, and in a collation that tells every character apart.
        fence: The clause that keeps a step from being pasted into each use, which grows fast.
        stops_at_underflow: Whether a product too small for a double may be an error.
        holds_anything: Whether a column of numbers may hold text.
    """

    name: str
    number: str | None = None
    printed: str | None = None
    date: str | None = None
    text: str | None = None
    fence: Literal["offset", "limit"] | None = None
    most_columns: float = math.inf
    stops_at_underflow: bool = True
    holds_anything: bool = False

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
        text = template.format(*(part.sql(self.name) for part in parts))
        # Or a line break within a name would be indented with the query's own.
        return exp.Var(this=text.replace("\n", Generator.SENTINEL_LINE_BREAK))

    def add_fence(self, select: Any) -> None:
        if self.fence == "offset":
            select.offset(0, copy=False)
        elif self.fence == "limit":
            select.limit(_MOST_MYSQL_ROWS, copy=False)


def _trim(call: str) -> str:
    return f"TRIM({call}, {' || '.join(f'CHR({code})' for code in _BLANKS)})"


def _mysql_printed() -> str:
    """MySQL prints a FLOAT with 6 digits, and some need up to 9. Any other type prints exactly."""
    double, text = "CAST({0} AS DOUBLE)", "CAST(CAST({0} AS CHAR) AS DOUBLE)"
    longer = [f"ROUND({double}, {digits - 1} - FLOOR(LOG10(ABS({double}))))" for digits in (7, 8)]
    cases = " ".join(
        f"WHEN CAST({decimal} AS FLOAT) = {double} THEN {decimal}" for decimal in (text, *longer)
    )
    return f"CASE WHEN {text} = {double} THEN {double} {cases} ELSE {double} END"


def _mysql_text() -> str:
    """Its TRIM takes only one kind of blank. The class is in hexadecimal, as controls do not survive an editor."""
    blanks = f"CONVERT(X'{''.join(map(chr, _BLANKS)).encode().hex()}' USING utf8mb4)"
    pattern = f"CONCAT('^[', {blanks}, ']+|[', {blanks}, ']+$')"
    return f"REGEXP_REPLACE(CONVERT({{0}} USING utf8mb4), {pattern}, '') COLLATE utf8mb4_bin"


def _spark(name: str) -> SqlDialect:
    blanks = "".join(f"\\u{code:04x}" for code in _BLANKS)
    return SqlDialect(
        name,
        number="NANVL(CAST({0} AS DOUBLE), NULL)",
        printed="NANVL(CAST(CAST({0} AS STRING) AS DOUBLE), NULL)",
        # A plain cast would take a date, or a time without a zone, to be in the session's zone.
        date="CASE TYPEOF({0}) WHEN 'date' THEN UNIX_DATE(CAST({0} AS DATE)) * 86400e0 "
        "WHEN 'timestamp_ntz' THEN UNIX_MICROS(CAST(CAST({0} AS STRING) || 'Z' AS TIMESTAMP)) / 1e6 "
        "ELSE UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6 END",
        text=f"TRIM(BOTH '{blanks}' FROM CAST({{0}} AS STRING))",
    )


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
        fence="offset",
        most_columns=2000,
        stops_at_underflow=False,
        holds_anything=True,
    ),
    SqlDialect(
        "postgres",
        number="NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        printed="NULLIF(CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION), 'NaN')",
        date="CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        text="B" + _trim('CAST({0} AS TEXT) COLLATE "C"'),
        fence="offset",
        most_columns=1664,
    ),
    SqlDialect(
        "duckdb",
        number="NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        printed="NULLIF(CAST(CAST({0} AS TEXT) AS DOUBLE), CAST('NaN' AS DOUBLE))",
        date="EPOCH({0})",
        text=_trim('CAST({0} AS TEXT) COLLATE "C"'),
        stops_at_underflow=False,
    ),
    SqlDialect(
        "mysql",
        printed=_mysql_printed(),
        # A TIMESTAMP is shown in the connection's zone and a DATETIME is not. Only the catalogue tells them apart.
        date="CASE WHEN EXISTS(SELECT 1 FROM information_schema.COLUMNS WHERE DATA_TYPE = 'timestamp' "
        "AND COLUMN_NAME = {1} AND TABLE_NAME = {2} AND TABLE_SCHEMA = COALESCE({3}, DATABASE())) "
        "THEN UNIX_TIMESTAMP({0}) ELSE TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6 END",
        text=_mysql_text(),
        fence="limit",
    ),
    SqlDialect(
        "tsql",
        date="DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST({0} AS DATETIMEOFFSET)) / 1e6",
        text="TRIM(CAST({0} AS NVARCHAR(4000))) COLLATE Latin1_General_100_BIN2",
        most_columns=4096,
    ),
    *map(_spark, ("spark", "databricks")),
    SqlDialect("bigquery", date="UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6"),
    # Adding nothing makes a timestamp of a date. A cast would drop the zone of a timestamp that has one.
    SqlDialect("snowflake", date="DATE_PART(EPOCH_MICROSECOND, DATEADD(MICROSECOND, 0, {0})) / 1e6"),
    SqlDialect("oracle", text="TRIM(TO_CHAR({0}))", most_columns=1000),
]
DIALECTS = {dialect.name: dialect for dialect in _SPECIAL}
DIALECTS |= {name: SqlDialect(name) for name in sorted(set(DIALECT_MODULE_NAMES) - _NOT_SQL - set(DIALECTS))}


def find_dialect(name: str) -> SqlDialect:
    folded = _ALIASES.get(name.lower(), name.lower())
    if folded not in DIALECTS:
        raise unknown_name("dialect", name, DIALECTS)
    return DIALECTS[folded]
