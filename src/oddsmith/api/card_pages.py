"""A scorecard's tables on a screen or in a file, for the commands that give nothing else."""

from dataclasses import dataclass

import polars as pl

from oddsmith.files import FilePath
from oddsmith.language import resolve_language
from oddsmith.report.display import Display, write_document
from oddsmith.report.sections.strategy_tables import tables_document
from oddsmith.tables.write import write_table


@dataclass(frozen=True)
class TablesPage:
    """`tables` are by kind: "screening", "bands", "grades", "swap_sets", "groups" or "mismatches"."""

    tables: dict[str, pl.DataFrame]
    cutoff: int | None = None

    def summary(self) -> Display:
        return Display(tables_document(self.tables, self.cutoff, resolve_language(None)))

    def report(self, path: FilePath) -> None:
        write_document(tables_document(self.tables, self.cutoff, resolve_language(None)), path)

    def save(self, kind: str, path: FilePath) -> None:
        write_table([self.tables[kind]], path)
