"""A document for Word, in named styles, so that its reader can restyle it."""

import copy
import io
import itertools
import warnings
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, cast

import docx
from docx.document import Document as Word
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Mm, Pt, RGBColor
from docx.table import Table as WordTable
from docx.table import _Cell as Cell

from oddsmith.errors import OddsmithWarning
from oddsmith.messages import Language, say
from oddsmith.report import document as blocks
from oddsmith.report.charts import canvas, theme
from oddsmith.report.formats import escape_unprintable, sentences
from oddsmith.report.table_blocks import TextRow, as_text

_MOST_ROWS = 300
_TABLE_FONT = 8
# The frame that called `report`, counted from `word_file` and past the guard against forks.
_CALLER = 5
# In inches, on A4.
_TEXT_WIDTH, _TALLEST_CHART = 6.85, 8.8
_LABEL_WIDTH, _WIDEST_WORDS, _TABLE_PADDING = 1.9, 3.2, 0.17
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
    for section in blocks.static_sections(document):
        if section.title:
            word.add_heading(escape_unprintable(section.title), 1)
        for kind, run in itertools.groupby(blocks.leaves(section.blocks), type):
            if kind is blocks.Chart:
                left_out += _add_charts(word, cast(Iterable[blocks.Chart], run), document.language)
            else:
                for block in run:
                    _add_block(word, block, document.language)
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
                paragraph.paragraph_format.left_indent = Inches(0.75)
                paragraph.paragraph_format.first_line_indent = Inches(-0.75)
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


def _add_grid(word: Word, rows: list[TextRow], is_text: list[bool], widths: list[float]) -> WordTable:
    table: WordTable = word.add_table(1, len(widths))
    table.autofit = False
    rule = {"val": "single", "sz": 4, "color": theme.RULE[1:]}
    lines = (_element(side, **rule) for side in ("top", "bottom", "insideH"))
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
    width, height = figure.get_size_inches()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Glyph .* missing from font")
            image = theme.as_png(figure)
    except UserWarning:
        cell.add_paragraph(say("report.no_font", language))
        return False
    scale = min(1.0, room / width, _TALLEST_CHART / height)
    picture = cell.add_paragraph(style="Table Text").add_run().add_picture(image, Inches(width * scale))
    picture._inline.docPr.set("descr", escape_unprintable(chart.title))
    if chart.caption:
        cell.add_paragraph(escape_unprintable(chart.caption), "Aside")
    return True
