"""Tables to report on, and ways to read a report back."""

import io
from functools import cache

import openpyxl
import polars as pl
from rich.console import Console

import oddsmith
from tests.support import GERMAN
from tests.synthetic import loans

TARGET = "$y$<b>"
SCRIPT, FORMULA, MATHS, MARKUP = "<script>alert(1)</script>", "=1+1", "$x$ $\\frac{$", "[red]{0}{{x}}"
CONTROLS, CONTROLS_SHOWN = "a\x1b[31m\x07\u202eb", "a\\x1b[31m\\x07\\u202eb"
RICH_TEXT = "<r>x</r>"
LONG = "a_very_long_name_" * 9


@cache
def german():
    return oddsmith.fit(GERMAN, "creditability", event="bad")


@cache
def hostile():
    levels = {"east": FORMULA, "north": CONTROLS, "south": "很长的中文水平名称" * 8, "west": "W" * 90}
    frame = loans(300).select(
        pl.col("age").alias(SCRIPT),
        pl.col("income").alias(LONG),
        pl.col("prior").alias(MATHS),
        pl.col("region").replace(levels).alias(MARKUP),
        pl.col("plan").replace({"plus": "</svg><img src=x>", "pro": RICH_TEXT}).alias("@SUM(1)"),
        pl.col("y").alias(TARGET),
    )
    return oddsmith.fit(frame, TARGET)


def printed(display, width):
    stream = io.StringIO()
    Console(file=stream, width=width).print(display)
    return stream.getvalue()


def prose(display):
    return " ".join(printed(display, 200).split())


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def workbook(fit, folder, **options):
    """The report's sheets, and all the words of its first. Excel draws no charts, so it is quick."""
    fit.report(folder / "report.xlsx", **options)
    found = sheets(folder / "report.xlsx")
    return found, "\n".join(" ".join(filter(None, row)) for row in next(iter(found.values())))
