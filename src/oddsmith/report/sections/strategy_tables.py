"""A scorecard's result tables as blocks, in a lender's words."""

from collections.abc import Mapping

import polars as pl

from oddsmith.design.variables import MISSING_LEVEL
from oddsmith.messages import Language, phrases, say
from oddsmith.report.document import Document, Paragraph, ReportBlock, Section, TableBlock
from oddsmith.report.formats import CellFormat, exact
from oddsmith.report.table_blocks import known_phrases, table_of, translate_codes
from oddsmith.scorecards.card_tables import UNKNOWN

_SHARES = "share missing bad_rate expected_rate approval_rate share_baseline share_batch"
_CUMULATIVE = "cumulative_share cumulative_bads cumulative_goods"
_DECIMALS = "iv psi csi ks gini auc lift woe correlation impact_ratio vif coefficient points_change"
_FORMATS: dict[str, CellFormat] = {
    **dict.fromkeys(f"{_SHARES} {_CUMULATIVE}".split(), "percent"),
    **dict.fromkeys(_DECIMALS.split(), "decimal"),
    **dict.fromkeys(("rows", "goods", "bads", "mean_score"), "count"),
}
_MINOR = ("goods", "cumulative_goods", "bins", "auc", "mean_score")
# What other columns or the note say too.
_UNSHOWN = {"bands": ["low", "high"], "screening": ["kept"], "swap_sets": ["old_cutoff"], "groups": ["goods"]}


def bins_in_words(language: Language) -> pl.Expr:
    words = {MISSING_LEVEL: say("scorecard.missing", language), UNKNOWN: say("scorecard.unknown", language)}
    return pl.col("bin").str.replace_many(words)


def card_table(
    frame: pl.DataFrame,
    language: Language,
    title: str = "",
    note: str = "",
    *,
    grouped: int = 0,
    further: Mapping[str, tuple[str, str]] | None = None,
) -> TableBlock:
    """`further` has the heading of each other column, and the figure that it holds."""
    further = further or {}
    if "bin" in frame:
        frame = frame.with_columns(bins_in_words(language))
    formats = _FORMATS | {name: _FORMATS[figure] for name, (_, figure) in further.items()}
    named = known_phrases("lending", frame.columns, language) | {
        name: heading for name, (heading, _) in further.items()
    }
    return table_of(
        frame, language, title, formats=formats, headings=named, minor=_MINOR, note=note, grouped=grouped
    )


def result_table_block(kind: str, frame: pl.DataFrame, language: Language) -> TableBlock:
    values = {"old_cutoff": exact(frame["old_cutoff"][0])} if "old_cutoff" in frame else {}
    note = say(key, language, **values) if (key := f"lending_note.{kind}") in phrases() else ""
    if "reason" in frame:
        frame = frame.with_columns(translate_codes(frame["reason"].fill_null("kept"), "dropped", language))
    if "set" in frame:
        frame = frame.with_columns(translate_codes(frame["set"], "swap", language))
    if "group" in frame:
        frame = frame.with_columns(pl.col("group").fill_null(say("scorecard.missing", language)))
    return card_table(
        frame.drop(_UNSHOWN.get(kind, [])), language, say(f"lending_table.{kind}", language), note
    )


def tables_document(tables: Mapping[str, pl.DataFrame], cutoff: int | None, language: Language) -> Document:
    blocks: list[ReportBlock] = []
    if cutoff is not None:
        blocks.append(Paragraph(say("calculator.cutoff", language, cutoff=cutoff)))
    blocks += [result_table_block(kind, frame, language) for kind, frame in tables.items()]
    title = say("lending_table.strategy", language) if "bands" in tables else ""
    return Document(title, [Section("tables", "", blocks)], language)
