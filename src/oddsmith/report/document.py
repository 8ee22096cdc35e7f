"""A report as neutral blocks. Every string in them is plain text, already in the reader's language."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from oddsmith.findings import Finding, Severity
from oddsmith.messages import Language, say
from oddsmith.report.formats import CellFormat, sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone: TypeAlias = Literal["good", "info", "warning", "serious"]

_MOST_STATEMENTS = 12
_ALARMING: tuple[Tone, ...] = ("serious", "warning")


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
    """A list. An item that starts with its entry in `leads` has that part set in bold."""

    items: Sequence[str]
    leads: Sequence[str] = ()

    @property
    def parts(self) -> list[tuple[str, str]]:
        pairs = zip_longest(self.leads, self.items, fillvalue="")
        return [(lead, item[len(lead) :]) if item.startswith(lead) else ("", item) for lead, item in pairs]


@dataclass(frozen=True)
class Facts:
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
    has_remedies: bool = True

    @property
    def groups(self) -> list[list[Finding]]:
        """Findings of one kind with one remedy, such as several dropped columns, make one entry."""
        groups: dict[tuple[str, ...], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.severity, finding.code, finding.remedy("en")), []).append(finding)
        return list(groups.values())

    @property
    def tone(self) -> Tone:
        """That of the worst, of those that ask for action."""
        severities = {finding.severity for finding in self.findings}
        return next((severity for severity in _ALARMING if severity in severities), "good")

    def entries(self, language: Language) -> Iterator[tuple[Severity, str, str]]:
        """The severity, statement and remedy of each."""
        for group in self.groups:
            statements = [finding.statement(language) for finding in group[:_MOST_STATEMENTS]]
            if rest := group[_MOST_STATEMENTS:]:
                statements.append(say("report.more_alike", language, count=len(rest)))
            remedy = group[0].remedy(language) if self.has_remedies else ""
            yield group[0].severity, sentences(statements, language), remedy


@dataclass(frozen=True)
class TableColumn:
    """A column of a table. With `upper`, each cell is an interval. A narrow screen leaves out a `minor` one.

    Where a format has headings that span columns, it may show the `spanner` and the shorter heading below it.
    """

    heading: str
    values: Sequence[Any]
    format: CellFormat = "text"
    upper: Sequence[Any] | None = None
    minor: bool = False
    spanner: tuple[str, str] | None = None


@dataclass(frozen=True)
class TableBlock:
    """A table, whose first `grouped` columns head groups of rows, as in an outline.

    Only Excel holds all of a long table. It shows `data` instead, if there is any.
    """

    title: str
    columns: Sequence[TableColumn]
    note: str = ""
    grouped: int = 0
    data: "TableBlock | None" = None

    def __len__(self) -> int:
        return len(self.columns[0].values)


@dataclass(frozen=True)
class Chart:
    """A chart, not yet drawn. Narrow ones that follow one another share a row.

    Only the formats that show charts call `draw`; Excel shows `data` instead, if there is any. `draw_narrow` is
    for a phone, where a wide chart cannot simply be taken apart into its panels.
    """

    title: str
    draw: Callable[[], "Figure"]
    caption: str = ""
    data: TableBlock | None = None
    draw_narrow: Callable[[], "Figure"] | None = None


@dataclass(frozen=True)
class Html:
    """Markup that goes into the page as it is, so whoever makes it escapes it. Other formats leave it out."""

    markup: str


@dataclass(frozen=True)
class Beside:
    """Two runs of blocks: side by side on a wide page, and otherwise one after the other."""

    left: Sequence["ReportBlock"]
    right: Sequence["ReportBlock"]


Leaf: TypeAlias = (
    Heading | Paragraph | Verdict | Bullets | Facts | Cards | Code | Findings | TableBlock | Chart | Html
)
ReportBlock: TypeAlias = Leaf | Beside


@dataclass(frozen=True)
class Section:
    """A titled run of blocks. `key` is its anchor in a page."""

    key: str
    title: str
    blocks: Sequence[ReportBlock]


@dataclass(frozen=True)
class Document:
    """An article is set as a journal asks: three rules to a table, and a figure's legend below it."""

    title: str
    sections: Sequence[Section]
    language: Language = "en"
    subtitle: str = ""
    is_article: bool = False
    charts_in_workbook: bool = False


def keyed_chart(key: str, draw: Callable[[], "Figure"], language: Language) -> Chart:
    """A chart whose title and caption are the phrases `chart.KEY` and `chart.KEY.caption`."""
    return Chart(say(f"chart.{key}", language), draw, say(f"chart.{key}.caption", language))


def leaves(blocks: Sequence[ReportBlock]) -> Iterator[Leaf]:
    for block in blocks:
        if isinstance(block, Beside):
            yield from leaves([*block.left, *block.right])
        else:
            yield block


def static_sections(document: Document) -> list[Section]:
    """The sections for formats other than HTML: those that still have a point without their markup."""
    return [section for section in document.sections if Html not in map(type, section.blocks)]
