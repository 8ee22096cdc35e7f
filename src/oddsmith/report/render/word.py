"""A document for Word, in named styles, so that its reader can restyle it."""

import copy
import io
import itertools
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

import docx
import numpy as np
from docx.document import Document as Word
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Inches, Mm, Pt, RGBColor
from docx.table import Table as WordTable
from docx.table import _Cell as Cell
from docx.text.run import Run

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithWarning
from oddsmith.messages import Language, say
from oddsmith.report import document as blocks
from oddsmith.report.charts import canvas, theme
from oddsmith.report.charts.print_files import legible_png, print_png
from oddsmith.report.formats import escape_unprintable, sentences
from oddsmith.report.table_blocks import TextRow, as_text

_MOST_ROWS = 300
_TABLE_FONT = 8
# The frame that called `report`, counted from `word_file` and past the guard against forks.
_CALLER = 5
# In inches, on A4.
_TEXT_WIDTH, _TALLEST_CHART = 6.85, 8.8
_LABEL_WIDTH, _WIDEST_WORDS, _TABLE_PADDING = 1.9, 3.2, 0.17
_SCREEN_DPI = 200
_GRID_LINES: dict[str, dict[str, object]] = {
    side: {"sz": 4, "color": theme.RULE[1:]} for side in ("top", "bottom", "insideH")
}
_THREE_LINES: dict[str, dict[str, object]] = {
    side: {"sz": 12, "color": "000000"} for side in ("top", "bottom")
}
# An article's tables: how much narrower Times is than the charts' font, and the room between two columns.
_SERIF_WIDTH, _NARROW_PADDING = 0.85, 0.1
_TURNED_WIDTH = 10.25
# Upright, and on its side.
_ROWS_ON_A_PAGE = (44, 26)
# Chinese may break after any character, but a word of two reads better whole.
_UNBROKEN = re.compile(r"[一-鿿]{1,3}|[^ 一-鿿（]+|（[^ 一-鿿]*")
_MANUSCRIPT_SIZES = {"Normal": 11, "Title": 16, "Heading 1": 13, "Aside": 8.5}
_P_VALUE = re.compile(r"(?<![A-Za-z0-9_])(P)(?= [=<>≥]| values?\b| for | ?值|$)")
_TONES = {"good": theme.GREEN, "info": theme.BLUE, "warning": "#8a5600", "serious": theme.RED}
# Name: size, bold, colour, space before, space after.
_STYLES = {
    "Normal": (10, False, theme.INK, 0, 6),
    "Title": (22, True, theme.INK, 0, 4),
    "Subtitle": (10.5, False, theme.MUTED, 0, 8),
    "Heading 1": (15, True, theme.BLUE, 18, 6),
    "Heading 2": (11.5, True, theme.INK, 12, 4),
    "Caption": (10, True, theme.INK, 10, 4),
    "List Bullet": (10, False, theme.INK, 0, 3),
    "Aside": (8.5, False, theme.MUTED, 3, 8),
    "Code": (8.5, False, theme.INK, 0, 0),
    "Table Text": (_TABLE_FONT, False, theme.INK, 1, 1),
    "Table Number": (_TABLE_FONT, False, theme.INK, 1, 1),
}


def word_file(document: blocks.Document) -> bytes:
    word = _new_document(document)
    left_out: list[str] = []
    word.add_paragraph(escape_unprintable(document.title), "Title")
    if document.subtitle:
        word.add_paragraph(escape_unprintable(document.subtitle), "Subtitle")
    for place, section in enumerate(blocks.static_sections(document)):
        if document.is_article:
            tables = [block for block in section.blocks if isinstance(block, blocks.TableBlock)]
            is_wide = any(_RuledTable.of(table, document.language).is_wide for table in tables)
            _turn_page(word, is_wide=is_wide, is_first=not place)
        if section.title:
            word.add_heading(escape_unprintable(section.title), 1)
        for kind, run in itertools.groupby(blocks.leaves(section.blocks), type):
            if kind is blocks.Chart and document.is_article:
                left_out += _add_figures(word, cast(Iterable[blocks.Chart], run), document.language)
            elif kind is blocks.TableBlock and document.is_article:
                for table in cast(Iterable[blocks.TableBlock], run):
                    _add_ruled_table(word, table, document.language)
            elif kind is blocks.Chart:
                left_out += _add_charts(word, cast(Iterable[blocks.Chart], run), document.language)
            else:
                for block in run:
                    _add_block(word, block, document.language)
    if document.is_article:
        _italicise_p(word)
    if left_out:
        titles = list(map(escape_unprintable, left_out))
        warnings.warn(say("report.charts_left_out", titles=titles), OddsmithWarning, stacklevel=_CALLER)
    stream = io.BytesIO()
    word.save(stream)
    return stream.getvalue()


def _element(tag: str, *children: Any, **attributes: object) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    element.extend(children)
    return element


def _colour(code: str) -> RGBColor:
    return RGBColor.from_string(code.removeprefix("#"))


def _new_document(document: blocks.Document) -> Word:
    word = docx.Document()
    properties = word.core_properties
    properties.title = escape_unprintable(document.title)[:255]
    properties.author = "oddsmith"
    properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    page = word.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(18)
    for name in _STYLES:
        _define_style(word, name)
    word.styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    if document.is_article:
        _set_as_manuscript(word)
    word.styles["Normal"].element.get_or_add_rPr().append(_element("lang", val="en-GB", eastAsia="zh-CN"))
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_element("fldSimple", _element("r"), instr="PAGE"))
    return word


def _define_style(word: Word, name: str) -> None:
    size, bold, colour, before, after = _STYLES[name]
    if name not in word.styles:
        word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = word.styles["Normal"]
    style = word.styles[name]
    # The template's theme fonts would override any named here.
    style.element.get_or_add_rPr().clear()
    font, spacing = style.font, style.paragraph_format
    font.name = "Consolas" if name == "Code" else "Calibri"
    style.element.rPr.rFonts.set(qn("w:eastAsia"), "Microsoft YaHei")
    font.size, font.bold, font.color.rgb = Pt(size), bold, _colour(colour)
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.0


def _set_as_manuscript(word: Word) -> None:
    """Black on white, in the typefaces that journals name."""
    for name in _STYLES:
        style = word.styles[name]
        is_heading = name in ("Title", "Heading 1", "Heading 2", "Caption")
        style.font.color.rgb, style.font.size = (
            RGBColor(0, 0, 0),
            Pt(_MANUSCRIPT_SIZES.get(name, _STYLES[name][0])),
        )
        style.font.name = "Courier New" if name == "Code" else "Times New Roman"
        style.element.rPr.rFonts.set(qn("w:eastAsia"), "SimHei" if is_heading else "SimSun")
        for border in style.element.xpath("w:pPr/w:pBdr"):
            border.getparent().remove(border)
    word.styles["Normal"].paragraph_format.line_spacing = 1.5
    word.styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER


def _italicise_p(word: Word) -> None:
    for text in list(word.element.body.iter(qn("w:t"))):
        run, parts = text.getparent(), _P_VALUE.split(text.text or "")
        if len(parts) > 1 and len(run.findall(qn("w:t"))) == 1 and run.find(qn("w:tab")) is None:
            for place, part in enumerate(parts):
                piece = Run(copy.deepcopy(run), word)
                piece.text, piece.italic = part, True if place % 2 else None
                run.addprevious(piece._r)
            run.getparent().remove(run)


def _add_block(word: Word, block: blocks.Leaf, language: Language) -> None:
    match block:
        case blocks.Heading(text):
            word.add_heading(escape_unprintable(text), 2)
        case blocks.Paragraph(text, aside):
            word.add_paragraph(escape_unprintable(text), "Aside" if aside else None)
        case blocks.Verdict(text, tone):
            _add_bold(word.add_paragraph(), text, _TONES[tone])
        case blocks.Bullets():
            for lead, rest in block.parts:
                paragraph = word.add_paragraph(style="List Bullet")
                _add_bold(paragraph, lead, theme.INK)
                paragraph.add_run(escape_unprintable(rest))
        case blocks.Code(text):
            for line in text.split("\n"):
                word.add_paragraph(escape_unprintable(line), "Code")
            word.add_paragraph(style="Code")
        case blocks.Findings():
            for severity, *words in block.entries(language):
                paragraph = word.add_paragraph()
                paragraph.paragraph_format.left_indent = Inches(0.85)
                paragraph.paragraph_format.first_line_indent = Inches(-0.85)
                _add_bold(paragraph, say(f"severity.{severity}", language), _TONES[severity])
                paragraph.add_run(f"\t{escape_unprintable(sentences(words, language))}")
        case blocks.Facts(pairs):
            rows = [TextRow([escape_unprintable(label), escape_unprintable(value)]) for label, value in pairs]
            _add_grid(word, rows, [True, True], [_LABEL_WIDTH, _TEXT_WIDTH - _LABEL_WIDTH])
            word.add_paragraph(style="Table Text")
        case blocks.Cards(cards):
            _add_cards(word, cards)
        case blocks.TableBlock():
            _add_table(word, block, language)


def _add_bold(paragraph: Any, text: str, colour: str) -> Any:
    run = paragraph.add_run(escape_unprintable(text))
    run.bold, run.font.color.rgb = True, _colour(colour)
    return run


def _add_cards(word: Word, cards: Sequence[blocks.Card]) -> None:
    for cell, card in zip(word.add_table(1, len(cards)).rows[0].cells, cards, strict=True):
        cell._tc.get_or_add_tcPr().append(_element("shd", val="clear", fill=theme.WASH[1:]))
        cell.paragraphs[0].style = "Table Text"
        _add_bold(cell.paragraphs[0], card.label, theme.MUTED)
        _add_bold(cell.add_paragraph(style="Table Text"), card.value, theme.INK).font.size = Pt(17)
        cell.add_paragraph(escape_unprintable(card.detail), "Table Text")
    word.add_paragraph(style="Table Text")


def _add_table(word: Word, table: blocks.TableBlock, language: Language) -> None:
    if table.title:
        word.add_paragraph(escape_unprintable(table.title), "Caption").paragraph_format.keep_with_next = True
    columns, body, note = as_text(table, language, _MOST_ROWS)
    rows = [TextRow([escape_unprintable(column.heading) for column in columns]), *body]
    is_text = [column.format == "text" for column in columns]
    widths = _widths([row.cells for row in rows if len(row.cells) == len(columns)], is_text)
    header = _add_grid(word, rows, is_text, widths).rows[0]
    header._tr.get_or_add_trPr().append(_element("tblHeader"))
    for cell in header.cells:
        cell._tc.get_or_add_tcPr().append(_element("shd", val="clear", fill=theme.WASH[1:]))
        cell.paragraphs[0].paragraph_format.keep_with_next = True
        cell.paragraphs[0].runs[0].bold = True
    word.add_paragraph(escape_unprintable(note), "Aside")


class _RuledTable(NamedTuple):
    """An article's table. Each column's `least` width holds any one word in any serif; its `ideal`, a cell in Times."""

    spanners: list[str]
    headings: list[str]
    body: list[TextRow]
    is_text: list[bool]
    note: str
    least: Floats
    ideal: Floats

    @staticmethod
    def of(table: blocks.TableBlock, language: Language) -> "_RuledTable":
        columns, body, note = as_text(table, language, len(table))
        pairs = [column.spanner or ("", column.heading) for column in columns]
        spanners, headings = ([*map(escape_unprintable, texts)] for texts in zip(*pairs, strict=True))
        full = [
            ["\xa0" * 4 * row.depth + row.cells[0], *row.cells[1:]]
            for row in body
            if len(row.cells) == len(columns)
        ]
        least, ideal = [], []
        for heading, *cells in zip(headings, *full, strict=True):
            least.append(_text_inches(word for text in (heading, *cells) for word in _UNBROKEN.findall(text)))
            ideal.append(max(least[-1], _SERIF_WIDTH * _text_inches(cells)))
        is_text = [column.format == "text" for column in columns]
        return _RuledTable(spanners, headings, body, is_text, note, *np.add([least, ideal], _NARROW_PADDING))

    @property
    def is_wide(self) -> bool:
        return bool(self.ideal.sum() > _TEXT_WIDTH)

    def widths(self, room: float) -> list[float]:
        """Where even the page's long side is too short, the longest cells wrap."""
        spare, slack = room - self.least.sum(), self.ideal - self.least
        widths = self.least + slack * np.clip(spare / (slack.sum() or 1.0), 0, 1)
        return list(map(float, widths * room / widths.sum()))


def _text_inches(texts: Iterable[str]) -> float:
    return min(_WIDEST_WORDS, max(map(canvas.text_width, texts), default=0.0) * _TABLE_FONT / theme.FONT_SIZE)


def _turn_page(word: Word, *, is_wide: bool, is_first: bool) -> None:
    """Starts a run of pages that lie on their sides, or stand again."""
    page = word.sections[-1]
    if is_wide != (page.orientation == WD_ORIENT.LANDSCAPE):
        page = page if is_first else word.add_section()
        page.orientation = WD_ORIENT.LANDSCAPE if is_wide else WD_ORIENT.PORTRAIT
        page.page_width, page.page_height = page.page_height, page.page_width


def _add_ruled_table(word: Word, table: blocks.TableBlock, language: Language) -> None:
    """A three-line table: a rule above, one below the headings, and one at the foot."""
    if table.title:
        word.add_paragraph(escape_unprintable(table.title), "Caption").paragraph_format.keep_with_next = True
    layout, is_turned = _RuledTable.of(table, language), word.sections[-1].orientation == WD_ORIENT.LANDSCAPE
    spanners, headings, body, is_text, note, *_ = layout
    header = [TextRow(spanners), TextRow(headings)] if any(spanners) else [TextRow(headings)]
    widths = layout.widths(
        min(_TURNED_WIDTH, max(_TEXT_WIDTH, layout.ideal.sum() / _SERIF_WIDTH)) if is_turned else _TEXT_WIDTH
    )
    grid = _add_grid(word, [*header, *body], is_text, widths, _THREE_LINES)
    margins = (_element(side, w=round(720 * _NARROW_PADDING), type="dxa") for side in ("left", "right"))
    grid._tbl.tblPr.find(qn("w:tblLayout")).addnext(_element("tblCellMar", *margins))
    lines = list(grid._tbl.tr_lst)
    for line in lines[: len(header)]:
        line.get_or_add_trPr().append(_element("tblHeader"))
    if any(spanners):
        cells = iter(lines[0].tc_lst)
        for name, run in itertools.groupby(spanners):
            first, *rest = itertools.islice(cells, len(list(run)))
            first.width = Emu(sum(cell.width or 0 for cell in (first, *rest)))
            first.grid_span = len(rest) + 1
            for cell in rest:
                lines[0].remove(cell)
            if name:
                _underline(first)
    for cell in lines[len(header) - 1].tc_lst:
        _underline(cell)
    # A table that fits on a page stays on one, with its note.
    for line in lines if len(lines) <= _ROWS_ON_A_PAGE[is_turned] else [*lines[: len(header)], lines[-1]]:
        for cell in line.tc_lst:
            cell.p_lst[0].get_or_add_pPr().keepNext_val = True
    word.add_paragraph(escape_unprintable(note), "Aside")


def _underline(cell: Any) -> None:
    cell.get_or_add_tcPr().append(
        _element("tcBorders", _element("bottom", val="single", sz=6, color="000000"))
    )


def _widths(rows: list[list[str]], is_text: list[bool]) -> list[float]:
    """Numbers get the room that they need; words share the rest, and wrap."""
    needs = [_column_width(heading, cells) for heading, *cells in zip(*rows, strict=True)]
    words = sum(itertools.compress(needs, is_text))
    room = max(_TEXT_WIDTH - (sum(needs) - words), 0.8 * sum(is_text))
    shrinkage = min(1, room / words) if words else 1
    widths = [need * shrinkage if text else need for need, text in zip(needs, is_text, strict=True)]
    return [width * _TEXT_WIDTH / sum(widths) for width in widths]


def _column_width(heading: str, cells: list[str]) -> float:
    """A heading may wrap between its words."""
    widths = [canvas.BOLD * canvas.text_width(word) for word in heading.split()]
    widths += map(canvas.text_width, cells)
    return _TABLE_PADDING + min(_WIDEST_WORDS, max(widths, default=0.0) * _TABLE_FONT / theme.FONT_SIZE)


def _add_grid(
    word: Word,
    rows: list[TextRow],
    is_text: list[bool],
    widths: list[float],
    rules: Mapping[str, dict[str, object]] = _GRID_LINES,
) -> WordTable:
    table: WordTable = word.add_table(1, len(widths))
    table.autofit = False
    lines = (_element(side, val="single", **rule) for side, rule in rules.items())
    table._tbl.tblPr.find(qn("w:tblLayout")).addprevious(_element("tblBorders", *lines))
    model = table.rows[0]
    model._tr.get_or_add_trPr().append(_element("cantSplit"))
    for column, cell, text, width in zip(table.columns, model.cells, is_text, widths, strict=True):
        column.width = cell.width = Inches(width)
        cell.paragraphs[0].style = "Table Text" if text else "Table Number"
        cell.paragraphs[0].add_run(" x")
    for row in rows:
        model._tr.addprevious(_copy_row(model._tr, row))
    table._tbl.remove(model._tr)
    return table


def _copy_row(model: Any, row: TextRow) -> Any:
    """Copying one finished row is far quicker than building each cell."""
    line = copy.deepcopy(model)
    first, *rest = line.tc_lst
    paragraph = first.p_lst[0].get_or_add_pPr()
    if len(row.cells) <= len(rest):
        first.grid_span, paragraph.keepNext_val = len(rest) + 1, True
        for cell in rest:
            line.remove(cell)
    if row.depth:
        paragraph.ind_left = Inches(0.15 * row.depth)
    for place, text in zip(line.iter(qn("w:t")), row.cells, strict=True):
        place.text = text
    return line


def _add_charts(word: Word, charts: Iterable[blocks.Chart], language: Language) -> list[str]:
    """Each in a table cell, which keeps its title and caption on its page and lets narrow ones pair up.

    Returns the titles of those that were left out for want of a font.
    """
    left_out = []
    pictures = [(chart, canvas.draw_figure(chart)) for chart in charts]
    for is_narrow, run in itertools.groupby(pictures, lambda pair: pair[1].get_figwidth() <= canvas.NARROW):
        waiting = list(run)
        across = 2 if is_narrow else 1
        for start in range(0, len(waiting), across):
            row = word.add_table(1, across).rows[0]
            row._tr.get_or_add_trPr().append(_element("cantSplit"))
            for cell, (chart, figure) in zip(row.cells, waiting[start:], strict=False):
                if not _add_chart(cell, chart, figure, _TEXT_WIDTH / across - _TABLE_PADDING, language):
                    left_out.append(chart.title)
    word.add_paragraph(style="Table Text")
    return left_out


def _add_chart(cell: Cell, chart: blocks.Chart, figure: Any, room: float, language: Language) -> bool:
    """Returns whether it could be drawn."""
    cell.paragraphs[0].style, cell.paragraphs[0].text = "Caption", escape_unprintable(chart.title)
    if (image := legible_png(figure, _SCREEN_DPI)) is None:
        cell.add_paragraph(say("report.no_font", language))
        return False
    _add_picture(cell.add_paragraph(style="Table Text"), image, figure, room, chart.title)
    if chart.caption:
        cell.add_paragraph(escape_unprintable(chart.caption), "Aside")
    return True


def _add_picture(paragraph: Any, image: bytes, figure: Any, room: float, title: str) -> None:
    width, height = figure.get_size_inches()
    scale = min(1.0, room / width, _TALLEST_CHART / height)
    picture = paragraph.add_run().add_picture(io.BytesIO(image), Inches(width * scale))
    picture._inline.docPr.set("descr", escape_unprintable(title))


def _add_figures(word: Word, charts: Iterable[blocks.Chart], language: Language) -> list[str]:
    """Each above its legend. Returns the titles of those that were left out for want of a font."""
    left_out = []
    for chart in charts:
        figure = canvas.draw_figure(chart)
        holder = word.add_paragraph(style="Table Number")
        if (image := print_png(figure)) is None:
            holder.add_run(say("report.no_font", language))
            left_out.append(chart.title)
        else:
            _add_picture(holder, image, figure, _TEXT_WIDTH, chart.title)
        title = word.add_paragraph(escape_unprintable(chart.title), "Caption")
        holder.paragraph_format.keep_with_next = title.paragraph_format.keep_with_next = True
        word.add_paragraph(escape_unprintable(chart.caption), "Aside")
    return left_out
