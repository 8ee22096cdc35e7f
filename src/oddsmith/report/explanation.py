"""A few rows' scores, each with its reasons and contributions."""

import numpy as np
import polars as pl

from oddsmith.messages import Language, say
from oddsmith.model.scoring.contributions import explanation_table
from oddsmith.model.scoring.inputs import Unseen
from oddsmith.model.scoring.predictor import Predictor, accept_rows
from oddsmith.model.scoring.reasons import REASONS, reason_table
from oddsmith.report.charts.waterfall import waterfall_chart
from oddsmith.report.document import Block, Bullets, Document, Paragraph, Section, Verdict
from oddsmith.report.table_blocks import table_of
from oddsmith.tables.table import Table


def explanation_document(predictor: Predictor, table: Table, unseen: Unseen, language: Language) -> Document:
    sections = [
        Section(
            f"row-{place}",
            say("explain.row", language, row=place),
            _blocks(predictor, table.take(np.array([row])), unseen, language),
        )
        for row, place in enumerate(table.places)
    ]
    return Document(say("explain.title", language), sections, language, table.source or "")


def _blocks(predictor: Predictor, row: Table, unseen: Unseen, language: Language) -> list[Block]:
    scorer, outcome = predictor.scorer, predictor.scorer.record.outcome
    inputs = accept_rows(scorer, row, unseen)
    result = predictor.table(inputs, None, unseen, language).row(0, named=True)
    notes: list[Block] = [Paragraph(result["notes"], aside=True)] if result["notes"] else []
    if inputs.unscored is not None:
        return notes
    parts, name, key = explanation_table(scorer, inputs), outcome.event, "probability"
    if outcome.link != "binary":
        name = max(outcome.classes, key=lambda own: result[f"probability_{own}"])
        parts, key = parts.filter(pl.col("class") == name), f"probability_{name}"
    verdict = say(
        "explain.verdict",
        language,
        outcome=f"{outcome.column} = {name}",
        probability=result[key],
        decision=result["decision"],
    )
    reasons = reason_table(scorer, inputs, REASONS, "decision", language).row(0)
    shares = parts.select("term", "contribution").sort(pl.col("contribution").abs(), descending=True)
    return [
        Verdict(verdict, "info"),
        *notes,
        Bullets([reason for reason in reasons if reason]),
        waterfall_chart(scorer, inputs, language),
        table_of(
            shares,
            language,
            say("explain.contributions", language),
            headings={"contribution": say("explain.log_odds", language)},
        ),
    ]
