"""An article as it is put together. Tables and figures are numbered in the order in which the text cites them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import polars as pl

from oddsmith.findings import Finding
from oddsmith.report.document import (
    Chart,
    Document,
    Findings,
    Paragraph,
    ReportBlock,
    Section,
    TableBlock,
    TableColumn,
)
from oddsmith.report.typesetting import Typesetter

_ORDER = ("methods", "results", "tables", "figures", "equation")


@dataclass
class Manuscript:
    """`frames` are the numbers behind the tables, by the name of the call that gives each."""

    words: Typesetter
    methods: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    tables: list[TableBlock] = field(default_factory=list)
    figures: dict[str, Chart] = field(default_factory=dict)
    equation: list[ReportBlock] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)

    def add_table(self, table: TableBlock) -> str:
        """Returns the name to cite it by."""
        name = self.words.say("table", number=len(self.tables) + 1)
        self.tables.append(replace(table, title=self.words.say("titled", name=name, title=table.title)))
        return name

    def add_figure(self, key: str, chart: Chart) -> str:
        """Returns the name to cite it by. `key` goes into the names of its files."""
        number = len(self.figures) + 1
        name = self.words.say("figure", number=number)
        titled = replace(
            chart, title=self.words.say("titled", name=name, title=chart.title), draw=cache(chart.draw)
        )
        self.figures[f"figure-{number}-{key}"] = titled
        return name

    def document(self, title: str) -> Document:
        words = self.words
        blocks: dict[str, Sequence[ReportBlock]] = {
            "methods": [Paragraph(text) for text in self.methods if text],
            "results": [Paragraph(text) for text in self.results if text],
            "tables": self.tables,
            "figures": list(self.figures.values()),
            "equation": self.equation,
        }
        sections = [Section(key, words.say(f"section.{key}"), blocks[key]) for key in _ORDER if blocks[key]]
        findings = Findings(self.findings)
        notes: list[ReportBlock] = [Paragraph(text) for text in self.notes]
        notes += [findings] if self.findings else []
        if notes:
            # A serious fault makes the rest unsound, so it is read first.
            place = 0 if findings.tone == "serious" else len(sections)
            sections.insert(place, Section("notes", words.say("section.notes"), notes))
        return Document(title, sections, words.language, is_article=True)


def outline_table(
    title: str, headings: Sequence[str | tuple[str, str]], rows: Sequence[Sequence[str]], note: str
) -> TableBlock:
    """Each row has a name, any level to indent below it, and its cells. A pair is a spanner and a heading."""
    names, levels, *cells = zip(*rows, strict=True)
    first, *others = headings
    columns = [TableColumn(str(first), names), TableColumn("", levels)]
    for heading, texts in zip(others, cells, strict=True):
        if isinstance(heading, str):
            columns.append(TableColumn(heading, texts, "number"))
        else:
            columns.append(TableColumn(": ".join(heading), texts, "number", spanner=heading))
    return TableBlock(title, columns, note, grouped=1)
