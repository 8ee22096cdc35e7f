"""What single cells look like: blank, missing, a number or a date."""

import re
import unicodedata

import polars as pl

PADDING = " \t\r\n\x0b\x0c\x00\x1a\xa0\u200b\u202f\u3000\ufeff"

# Missing among numbers, dates and booleans. Among words they are levels.
_MISSING_WORDS = r"""
na n/a n.a. n.a <na> nan -nan nat null (null) \n none nil missing ? . .. - -- --- — /
#n/a #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #field! #blocked! #connect! #busy!
#unknown! #python! #getting_data 缺失 空 空值
"""
MISSING_WORDS = frozenset([*_MISSING_WORDS.split(), ""])

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CNY|RMB|JPY|CHF)"
MONEY = f"{CURRENCY}|元"
_DIGITS = r"[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+"
NUMBER = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{CURRENCY})? ?(?P<inner>[-+(])?"
    rf"(?P<digits>{_DIGITS})(?P<exponent>[eE][-+]?[0-9]+)?(?P<after>[-)])?"
    r" ?(?P<unit>[^0-9\s.,:;+()<>=~_/-][^0-9\s,:;+()<>=~_-]{0,7}[23]?)?(?P<close>\))?$"
)

_TIME = (
    r"(?:[ T]+(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|(?P<zone>[-+][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?"
)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?i:{'|'.join(MONTHS)})[A-Za-z]{{0,6}}"
DATE = (
    rf"^(?P<first>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?P<gap>[-/.年]| |\. )?"
    rf"(?P<middle>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?P<other_gap>[-/.月]| |[.,] )?"
    rf"(?P<last>[0-9]{{1,4}})日?{_TIME}$"
)

_number, _date = re.compile(NUMBER), re.compile(DATE)
_figure = re.compile(rf"[-+( ]*{CURRENCY}?[-( ]*[.,]?[0-9][0-9.,' ]*([eE][-+]?[0-9]+)?[-)% ]*({MONEY})?\)?")


def plain(text: str) -> str:
    """One cell without padding, full-width forms or typographic signs."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").replace("’", "'")
    return text.strip(PADDING)


def plain_column(texts: pl.Series) -> pl.Series:
    """`plain` for a whole column, with null for the words that mean missing."""
    cell = pl.first().str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    cells = texts.to_frame().select(cell.str.strip_chars(PADDING))
    is_missing = pl.first().str.to_lowercase().is_in(MISSING_WORDS)
    return cells.select(pl.when(~is_missing).then(pl.first())).to_series()


def is_number(cell: str) -> bool:
    return _number.match(cell) is not None


def is_figure(cell: str) -> bool:
    """A date, or a number with at most a sign beside it: not a name."""
    cell = plain(cell)
    return bool(_figure.fullmatch(cell)) or is_date(cell)


def is_date(cell: str) -> bool:
    if not (parts := _date.match(cell)):
        return False
    first, gap, middle, other_gap, last = parts.group("first", "gap", "middle", "other_gap", "last")
    if not (first + middle).isdigit():
        return len(last) in (2, 4)
    # Version numbers such as 1.2.10 are not dates.
    has_year = 4 in (len(first), len(last)) or (len(last) == 2 and gap != ".")
    return has_year and gap not in (None, " ") and other_gap == gap.replace("年", "月")
