"""A report as neutral blocks. Every string in them is plain text, already in the reader's language."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from oddsmith.findings import Finding, Severity
from oddsmith.messages import Language, say
from oddsmith.report.formats import Format, sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone: TypeAlias = Literal["good", "info", "warning", "serious"]

_MOST_STATEMENTS = 12


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    aside: bool = False


@dataclass(frozen=True)
class Verdict:
    """The one sentence to read if nothing else is read."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Bullets:
    """An item that starts with its entry in `leads` has that part set in bold."""

    items: Sequence[str]
    leads: Sequence[str] = ()

    @property
    def parts(self) -> list[tuple[str, str]]:
        pairs = zip_longest(self.leads, self.items, fillvalue="")
        return [(lead, item[len(lead) :]) if item.startswith(lead) else ("", item) for lead, item in pairs]


@dataclass(frozen=True)
class Facts:
    """Labels with their values."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Cards:
    """A few headline figures, set large."""

    cards: Sequence[Card]


@dataclass(frozen=True)
class Code:
    """Lines to copy as they are."""

    text: str


@dataclass(frozen=True)
class Findings:
    findings: Sequence[Finding]

    @property
    def groups(self) -> list[list[Finding]]:
        """Findings of one kind with one remedy, such as several dropped columns, make one entry."""
        groups: dict[tuple[str, ...], list[Finding]] = {}
        for own in self.findings:
            groups.setdefault((own.severity, own.code, own.remedy("en")), []).append(own)
        return list(groups.values())

    def entries(self, language: Language) -> Iterator[tuple[Severity, str, str]]:
        """The severity, statement and remedy of each."""
        for group in self.groups:
            more = len(group[_MOST_STATEMENTS:])
            statements = [own.statement(language) for own in group[:_MOST_STATEMENTS]]
            statements.append(say("report.more_alike", language, count=more) if more else "")
            yield group[0].severity, sentences(statements, language), group[0].remedy(language)


@dataclass(frozen=True)
class Column:
    """With `upper`, each cell is an interval. A narrow screen leaves out the `minor` columns."""

    heading: str
    values: Sequence[Any]
    format: Format = "text"
    upper: Sequence[Any] | None = None
    minor: bool = False


@dataclass(frozen=True)
class Table:
    """The first `grouped` columns head groups of rows, as in an outline.

    Only Excel holds all of a long table. It shows `data` instead, if there is any.
    """

    title: str
    columns: Sequence[Column]
    note: str = ""
    grouped: int = 0
    data: "Table | None" = None

    def __len__(self) -> int:
        return len(self.columns[0].values)


@dataclass(frozen=True)
class Chart:
    """`draw` is called only by the formats that show charts; Excel shows `data` instead, if there is any.

    Narrow charts that follow one another share a row.
    """

    title: str
    draw: Callable[[], "Figure"]
    caption: str = ""
    data: Table | None = None


@dataclass(frozen=True)
class Html:
    """Markup that goes into the page as it is, so whoever makes it escapes it. Other formats leave it out."""

    markup: str


@dataclass(frozen=True)
class Beside:
    """Two runs of blocks: side by side on a wide page, and otherwise one after the other."""

    left: Sequence["Block"]
    right: Sequence["Block"]


Leaf: TypeAlias = (
    Heading | Paragraph | Verdict | Bullets | Facts | Cards | Code | Findings | Table | Chart | Html
)
Block: TypeAlias = Leaf | Beside


@dataclass(frozen=True)
class Section:
    """`key` is the section's anchor in a page."""

    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
    language: Language = "en"
    subtitle: str = ""


def leaves(blocks: Sequence[Block]) -> Iterator[Leaf]:
    for block in blocks:
        if isinstance(block, Beside):
            yield from leaves([*block.left, *block.right])
        else:
            yield block


def static_sections(document: Document) -> list[Section]:
    """The sections for formats other than HTML: those that still have a point without their markup."""
    return [own for own in document.sections if not any(isinstance(block, Html) for block in own.blocks)]
