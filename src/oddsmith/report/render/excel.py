"""A document as a workbook: the words on the first sheet, and each table whole, in numbers, on another."""

import io
import math
import re
from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len
from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname

from oddsmith.messages import Language, say
from oddsmith.report import document as blocks
from oddsmith.report.charts import theme
from oddsmith.report.charts.canvas import draw_figure
from oddsmith.report.charts.print_files import legible_png
from oddsmith.report.formats import SMALLEST_P, CellFormat, cell_text, escape_unprintable, is_absent

_LABEL_WIDTH, _TEXT_WIDTH = 30, 100
_LINE_HEIGHT, _TALLEST_ROW = 15, 409
_NARROWEST, _WIDEST, _ROWS_MEASURED = 10, 60, 200  # For the widths of a table's columns.
_WRAP_SLACK = 1.1  # Lines break between words, short of the edge.
_LONGEST_SHEET_NAME = 31
_CHART_DPI, _POINTS_PER_INCH = 144, 72
_NOT_IN_SHEET_NAMES = re.compile(r"[\[\]:*?/\\']")
_P_FORMAT = "[<0.001]0.0E+00;0.000"
_NUMBER_FORMATS: dict[CellFormat, str] = {"count": "#,##0", "decimal": "0.000", "exact": "General"}
_NUMBER_FORMATS |= {"percent": "0.0%", "p": _P_FORMAT, "log10_p": _P_FORMAT}
_WRAPPED = {"text_wrap": True, "valign": "top"}
_LOOKS: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 16},
    "section": {"bold": True, "font_size": 13, "font_color": theme.BLUE},
    "strong": {"bold": True, **_WRAPPED},
    "label": {"font_color": theme.MUTED, **_WRAPPED},
    "text": _WRAPPED,
    "heading": {"bold": True, "bg_color": theme.WASH, "bottom": 1, "text_wrap": True},
    "ordinary": {"num_format": "#,##0.0000"},
    "extreme": {"num_format": "0.000E+00"},
    **{name: {"num_format": code} for name, code in _NUMBER_FORMATS.items()},
}


def excel_file(document: blocks.Document) -> bytes:
    stream = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with Workbook(stream, options) as book:
        _WorkbookWriter(book, document.language).write(document)
    return stream.getvalue()


class _WorkbookWriter:
    def __init__(self, book: Any, language: Language) -> None:
        self._book, self._language = book, language
        self._row = 0
        self._looks = {name: book.add_format(look) for name, look in _LOOKS.items()}
        self._front = book.add_worksheet(say("report.sheet", language))

    def write(self, document: blocks.Document) -> None:
        self._front.hide_gridlines(2)
        self._front.fit_to_pages(1, 0)
        self._front.set_column(0, 0, _LABEL_WIDTH)
        self._front.set_column(1, 1, _TEXT_WIDTH)
        self._banner(document.title, "title")
        self._line("", document.subtitle)
        for section in blocks.static_sections(document):
            self._row += 1
            self._banner(section.title, "section")
            for block in blocks.leaves(section.blocks):
                table = (block.data or block) if isinstance(block, blocks.Chart | blocks.TableBlock) else None
                if isinstance(table, blocks.TableBlock):
                    self._table(table, table.title or section.title or document.title)
                for line in _lines(block, self._language):
                    self._line(*line)
            charts = [block for block in blocks.leaves(section.blocks) if isinstance(block, blocks.Chart)]
            if charts and document.charts_in_workbook:
                self._charts(charts, say("workbook.charts", self._language, section=section.title))

    def _charts(self, charts: list[blocks.Chart], title: str) -> None:
        """As pictures, one below another."""
        sheet, row = self._linked_sheet(title, "workbook.chart"), 0
        sheet.hide_gridlines(2)
        for chart in charts:
            figure = draw_figure(chart)
            _write_text(sheet, row, 0, chart.title, self._looks["section"])
            _write_text(sheet, row + 1, 0, chart.caption)
            if (image := legible_png(figure, _CHART_DPI)) is None:
                _write_text(sheet, row + 2, 0, say("report.no_font", self._language))
            else:
                picture = {"image_data": io.BytesIO(image), "description": escape_unprintable(chart.title)}
                sheet.insert_image(row + 2, 0, "chart.png", picture)
            row += math.ceil(figure.get_figheight() * _POINTS_PER_INCH / _LINE_HEIGHT) + 4

    def _linked_sheet(self, title: str, kind: str) -> Any:
        sheet = self._book.add_worksheet(self._sheet_name(title))
        self._line(say(kind, self._language), "")
        self._front.write_url(self._row - 1, 1, f"internal:{quote_sheetname(sheet.name)}!A1")
        _write_text(self._front, self._row - 1, 1, title, self._book.get_default_url_format())
        return sheet

    def _banner(self, text: str, look: str) -> None:
        _write_text(self._front, self._row, 0, text, self._looks[look])
        self._row += 1

    def _line(self, label: str, text: str, look: str = "text") -> None:
        """Without a label, the text runs across both columns."""
        sheet, row = self._front, self._row
        if label:
            _write_text(sheet, row, 0, label, self._looks["label"])
        else:
            sheet.merge_range(row, 0, row, 1, "", self._looks[look])
        _write_text(sheet, row, 1 if label else 0, text, self._looks[look])
        room = _TEXT_WIDTH if label else _LABEL_WIDTH + _TEXT_WIDTH
        lines = max(1, math.ceil(_WRAP_SLACK * max(cell_len(text) / room, cell_len(label) / _LABEL_WIDTH)))
        sheet.set_row(row, min(_TALLEST_ROW, _LINE_HEIGHT * lines + 3))
        self._row += 1

    def _table(self, table: blocks.TableBlock, title: str) -> None:
        sheet = self._linked_sheet(title, "report.table")
        if table.note:
            self._line("", table.note, "label")
        sheet.freeze_panes(1, 0)
        sheet.fit_to_pages(1, 0)
        for place, column in enumerate(_single_columns(table, self._language)):
            texts = [cell_text(value, column.format) for value in column.values[:_ROWS_MEASURED]]
            longest = max(_NARROWEST, *map(cell_len, [column.heading, *texts]))
            sheet.set_column(place, place, min(_WIDEST, longest + 2))
            _write_text(sheet, 0, place, column.heading, self._looks["heading"])
            for row, value in enumerate(column.values, 1):
                if (number := _number(value, column.format)) is not None:
                    sheet.write_number(row, place, number, self._looks[_number_look(number, column.format)])
                elif not is_absent(value):
                    _write_text(sheet, row, place, cell_text(value, column.format))

    def _sheet_name(self, title: str) -> str:
        taken = {"history", *(sheet.name.lower() for sheet in self._book.worksheets())}
        name = _NOT_IN_SHEET_NAMES.sub(" ", escape_unprintable(title))[:_LONGEST_SHEET_NAME].strip()
        if name and name.lower() not in taken:
            return name
        return f"{name[: _LONGEST_SHEET_NAME - 5]} {len(taken)}".strip()


def _write_text(sheet: Any, row: int, column: int, text: str, look: Any = None) -> None:
    sheet.write_string(row, column, escape_unprintable(text), look)


def _lines(block: blocks.Leaf, language: Language) -> list[tuple[str, ...]]:
    match block:
        case blocks.Heading(text) | blocks.Verdict(text):
            return [("", text, "strong")]
        case blocks.Paragraph(text):
            return [("", text)]
        case blocks.Code(text):
            return [("", line) for line in text.split("\n")]
        case blocks.Bullets(items):
            return [("", f"• {item}") for item in items]
        case blocks.Facts(pairs):
            return list(pairs)
        case blocks.Cards(cards):
            return [(card.label, f"{card.value}   {card.detail}") for card in cards]
        case blocks.Findings(findings):
            return [(say(f"severity.{found.severity}", language), found.text(language)) for found in findings]
    return []


def _single_columns(table: blocks.TableBlock, language: Language) -> Iterator[blocks.TableColumn]:
    """Each end of an interval has a column. A second interval is named after the column that it follows."""
    headings = [column.heading for column in table.columns]
    for place, column in enumerate(table.columns):
        if column.upper is None:
            yield column
            continue
        is_second = column.heading in headings[:place]
        name = f"{headings[place - 1]} {column.heading}" if is_second else column.heading
        for end, values in (("low", column.values), ("high", column.upper)):
            yield blocks.TableColumn(say(f"report.{end}", language, interval=name), values, column.format)


def _number_look(number: float, format: CellFormat) -> str:
    if format in _NUMBER_FORMATS:
        return format
    return "ordinary" if number == 0 or 0.001 <= abs(number) < 1e7 else "extreme"


def _number(value: Any, format: CellFormat) -> float | None:
    """None for what a spreadsheet's numbers cannot hold."""
    if format == "text" or is_absent(value) or isinstance(value, str):
        return None
    number = float(10**value if format == "log10_p" else value)
    too_small = format in ("p", "log10_p") and number < SMALLEST_P
    return None if too_small or math.isinf(number) else number
