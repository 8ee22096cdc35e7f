"""A document for the terminal, as styled segments, in which nothing is read as markup.

Lines are broken here because rich breaks them only at spaces, which Chinese does not have.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from oddsmith.messages import Language, say
from oddsmith.report import document as blocks
from oddsmith.report.formats import escape_unprintable, sentences
from oddsmith.report.table_blocks import TextRow, as_text

# Pieces of text, each with its style.
StyledLine: TypeAlias = list[tuple[str, str]]

_MOST_ROWS = 100
_PROSE_WIDTH = 110
_GAP = 2
_LONGEST_HEADING = 12
_WIDEST_TEXT, _COMFORTABLE_TEXT, _NARROWEST_TEXT = 60, 28, 8
_TONES = {"good": "green", "info": "cyan", "warning": "yellow", "serious": "bold red"}
_UNBROKEN = re.compile(r"[（“]*(?:[\u3400-\u9fff]|[^ \u3400-\u9fff（“，。、；：）”]+)?[，。、；：）”]* *")


def segments(document: blocks.Document, width: int) -> Iterator[Segment]:
    for line in _lines(document, width):
        yield from (Segment(text, Style.parse(style) if style else None) for text, style in line)
        yield Segment.line()


def _lines(document: blocks.Document, width: int) -> Iterator[StyledLine]:
    is_blank = not document.title
    if document.title:
        yield from _prose(document.title, width, "bold")
    if document.subtitle:
        yield from _prose(document.subtitle, width, "dim")
    for section in blocks.static_sections(document):
        heading = [blocks.Heading(section.title)] if section.title else []
        above = None
        for block in [*heading, *blocks.leaves(section.blocks)]:
            if lines := list(_block_lines(block, document.language, width)):
                yield from lines if is_blank or isinstance(above, blocks.Heading) else [[], *lines]
                above, is_blank = block, False


def _block_lines(block: blocks.Leaf, language: Language, width: int) -> Iterator[StyledLine]:
    match block:
        case blocks.Heading(text):
            yield from _prose(text, width, "bold")
        case blocks.Paragraph(text, aside):
            yield from _prose(text, width, "dim" if aside else "")
        case blocks.Verdict(text, tone):
            yield from _prose(text, width, _TONES[tone])
        case blocks.Bullets(items):
            yield from _label_lines([("•", "", item) for item in items], width, gap=1)
        case blocks.Facts(pairs):
            yield from _label_lines([(label, "dim", value) for label, value in pairs], width)
        case blocks.Cards(cards):
            widest = max(cell_len(card.value) for card in cards)
            rows = [(card.label, "dim", f"{_pad(card.value, widest)}  {card.detail}") for card in cards]
            yield from _label_lines(rows, width)
        case blocks.Findings():
            rows = [
                (say(f"severity.{severity}", language), _TONES[severity], sentences(words, language))
                for severity, *words in block.entries(language)
            ]
            yield from _label_lines(rows, width)
        case blocks.TableBlock():
            yield from _table(block, language, width)


def _wrap(text: str, width: int) -> list[str]:
    text = escape_unprintable(text)
    width = max(width, 2)  # One Chinese character.
    if cell_len(text) <= width:
        return [text]
    lines = [""]
    for word in filter(None, _UNBROKEN.findall(text)):
        if cell_len(lines[-1] + word.rstrip()) <= width:
            lines[-1] += word
        else:
            lines += chop_cells(word.rstrip(), width)
            lines[-1] += word[len(word.rstrip()) :]
    return [line.rstrip() for line in lines if line]


def _pad(text: str, width: int, right: bool = False) -> str:
    room = " " * (width - cell_len(text))
    return room + text if right else text + room


def _prose(text: str, width: int, style: str) -> Iterator[StyledLine]:
    return ([(line, style)] for line in _wrap(text, min(width, _PROSE_WIDTH)))


def _label_lines(rows: Sequence[tuple[str, str, str]], width: int, gap: int = _GAP) -> Iterator[StyledLine]:
    """Each row is a label, the label's style, and the text beside it."""
    widest = max((cell_len(escape_unprintable(label)) for label, _, _ in rows), default=0)
    indent = min(widest, width * 2 // 5)
    for label, style, text in rows:
        sides = _wrap(label, indent), _wrap(text, min(width, _PROSE_WIDTH) - indent - gap)
        for left, right in itertools.zip_longest(*sides, fillvalue=""):
            yield [(_pad(left, indent + gap), style), (right, "")]


def _table(table: blocks.TableBlock, language: Language, width: int) -> Iterator[StyledLine]:
    columns, rows, note = as_text(table, language, _MOST_ROWS)
    if table.title:
        yield from _prose(table.title, width, "bold")
    for panel in _panels(columns, rows, width):
        right = [columns[place].format != "text" for place in panel]
        yield from _row(TextRow([column.heading for column in columns]), panel, right, "dim")
        yield [("─" * _total_width(panel), "dim")]
        for row in rows:
            yield from _row(row, panel, right, "")
    if note:
        yield from _prose(note, width, "dim")


def _total_width(widths: dict[int, int]) -> int:
    return sum(widths.values()) + _GAP * (len(widths) - 1)


def _panels(columns: list[blocks.TableColumn], rows: list[TextRow], width: int) -> list[dict[int, int]]:
    """The width of each column shown, by its place. Numbers are never cut or broken.

    To fit, words wrap, then minor columns go, and at last the table continues below itself.
    """
    whole = [row for row in rows if len(row.cells) == len(columns)]
    full = {}
    for place, column in enumerate(columns):
        indent = _GAP if place == 0 else 0
        cells = max((cell_len(row.cells[place]) + indent * row.depth for row in whole), default=0)
        heading = cell_len(escape_unprintable(column.heading))
        if heading > _LONGEST_HEADING and not (column.format == "text" and column.heading.isalpha()):
            # Two lines, which will not break exactly in the middle.
            heading = heading // 2 + 3
        full[place] = min(_WIDEST_TEXT, max(cells, heading))
    words = [place for place, column in enumerate(columns) if column.format == "text"]
    snug = full | {place: min(full[place], _COMFORTABLE_TEXT) for place in words}
    for place in reversed([place for place, column in enumerate(columns) if column.minor]):
        if _total_width(snug) > width:
            del snug[place]
    panels = [{0: snug.pop(0)}]
    for place, cells in snug.items():
        if _total_width(panels[-1] | {place: cells}) > width + panels[0][0] // 3 and len(panels[-1]) > 1:
            panels.append({0: panels[0][0]})
        panels[-1][place] = cells
    return [_squeeze({place: full[place] for place in panel}, words, width) for panel in panels]


def _squeeze(widths: dict[int, int], words: list[int], width: int) -> dict[int, int]:
    while _total_width(widths) > width:
        widest = max((place for place in words if place in widths), key=widths.__getitem__, default=None)
        if widest is None or widths[widest] <= _NARROWEST_TEXT:
            break
        widths[widest] -= 1
    return widths


def _row(row: TextRow, widths: dict[int, int], right: list[bool], style: str) -> Iterator[StyledLine]:
    indent = " " * (_GAP * row.depth)
    if len(row.cells) == 1:
        for line in _wrap(row.cells[0], _total_width(widths) - len(indent)):
            yield [(indent + line, style)]
        return
    first, *rest = _wrap(row.cells[0], widths[0] - len(indent))
    if rest:
        # Further lines are set in, so that they are not taken for rows.
        first, *rest = _wrap(row.cells[0], widths[0] - len(indent) - _GAP)
    names = [indent + first, *(indent + " " * _GAP + line for line in rest)]
    cells = [names, *(_wrap(row.cells[place], width) for place, width in widths.items() if place)]
    for parts in itertools.zip_longest(*cells, fillvalue=""):
        padded = map(_pad, parts, widths.values(), right)
        yield [((" " * _GAP).join(padded).rstrip(), style)]
