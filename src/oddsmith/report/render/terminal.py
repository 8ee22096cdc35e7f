"""A document for the terminal. Every string goes in as `Text`, so none is read as markup."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from oddsmith.locales import Language, say
from oddsmith.report import document as blocks
from oddsmith.report.formats import visible
from oddsmith.report.tables import table_note, text_rows

_MOST_ROWS = 120
_PROSE_WIDTH = 110
_NARROWEST_TEXT = 14
_TONES = {"good": "bold green", "info": "cyan", "warning": "bold yellow", "serious": "bold red"}


class Terminal:
    def __init__(self, document: blocks.Document) -> None:
        self._document = document

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        document = self._document
        yield _text(document.title, "bold")
        if document.subtitle:
            yield _text(document.subtitle, "dim")
        for section in blocks.static_sections(document):
            parts = [
                part
                for block in blocks.leaves(section.blocks)
                for part in _rendered(block, document.language, options.max_width)
            ]
            if parts and section.title:
                yield from (Text(), _text(section.title, "bold underline"))
            yield from parts[1:] if section.title else parts


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style, overflow="fold")


def _rendered(block: blocks.Leaf, language: Language, width: int) -> Iterator[RenderableType]:
    """Starts with the blank line that sets the block apart, where it has one."""
    match block:
        case blocks.Heading(text):
            yield from (Text(), _text(text, "bold"))
        case blocks.Paragraph(text, aside):
            yield from (Text(), _text(text, "dim" if aside else ""))
        case blocks.Verdict(text, tone):
            yield from (Text(), _text(text, _TONES[tone]))
        case blocks.Bullets(items):
            yield from (Text(), _hanging([(Text("•"), _text(item)) for item in items]))
        case blocks.Facts(pairs):
            yield from (Text(), _hanging([(_text(label, "dim"), _text(value)) for label, value in pairs]))
        case blocks.Cards(cards):
            rows = [
                (_text(card.label, "dim"), Text("  ").join([_text(card.value, "bold"), _text(card.detail)]))
                for card in cards
            ]
            yield from (Text(), _hanging(rows))
        case blocks.Findings(findings):
            rows = [
                (
                    _text(say(f"severity.{own.severity}", language), _TONES[own.severity]),
                    _text(own.text(language)),
                )
                for own in findings
            ]
            yield from (Text(), _hanging(rows))
        case blocks.Code(text):
            yield from (Text(), *map(_text, text.split("\n")))
        case blocks.Table():
            yield from _table(block, language, width)


def _hanging(rows: list[tuple[Text, Text]]) -> Grid:
    grid = Grid.grid(padding=(0, 2, 0, 0))
    grid.add_column()
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _table(table: blocks.Table, language: Language, width: int) -> Iterator[RenderableType]:
    rows = text_rows(table, language, _MOST_ROWS)
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in table.columns:
        grid.add_column(
            _text(column.heading), justify="left" if column.format == "text" else "right", overflow="fold"
        )
    for row in rows:
        grid.add_row(*map(_text, row))
    yield Text()
    if table.title:
        yield _text(table.title, "bold")
    yield grid
    if note := table_note(table, language, _MOST_ROWS):
        yield _text(note, "dim")
