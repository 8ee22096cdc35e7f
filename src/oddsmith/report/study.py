"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from oddsmith.findings import Finding
from oddsmith.inference.coefficients import Interval
from oddsmith.messages import Language, say
from oddsmith.model.record import Record
from oddsmith.report.document import ReportBlock, Section
from oddsmith.report.formats import sentences
from oddsmith.report.table_request import TableRequest


@dataclass(frozen=True)
class Study:
    """A model and its findings. `tables` holds the coefficients, at `level` and by `interval`, and any more."""

    record: Record
    findings: Sequence[Finding]
    tables: Mapping[str, pl.DataFrame]
    language: Language
    level: float = 0.95
    interval: Interval | None = None
    request: TableRequest = field(default_factory=TableRequest)

    def say(self, key: str, /, **values: object) -> str:
        return say(key, self.language, **values)

    def sentences(self, *parts: str) -> str:
        return sentences(parts, self.language)

    def section(self, key: str, blocks: Sequence[ReportBlock]) -> Section:
        return Section(key, self.say(f"section.{key}"), blocks)
