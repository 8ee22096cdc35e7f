"""A few rows' scores, each with its reasons and contributions."""

import numpy as np
import polars as pl

from oddsmith.messages import Language, say
from oddsmith.model.scoring.contributions import explanation_table
from oddsmith.model.scoring.inputs import Unseen
from oddsmith.model.scoring.predictor import Predictor, accept_rows
from oddsmith.model.scoring.reasons import REASONS, reason_table
from oddsmith.report.charts.waterfall import waterfall_chart
from oddsmith.report.document import Bullets, Document, Paragraph, ReportBlock, Section, Verdict
from oddsmith.report.table_blocks import table_of
from oddsmith.tables.table import Table


def explanation_document(predictor: Predictor, table: Table, unseen: Unseen, language: Language) -> Document:
    sections = []
    for row, place in enumerate(table.places):
        blocks = _blocks(predictor, table.take(np.array([row])), unseen, language)
        sections.append(Section(f"row-{place}", say("explain.row", language, row=place), blocks))
    return Document(say("explain.title", language), sections, language, table.source or "")


def _blocks(predictor: Predictor, row: Table, unseen: Unseen, language: Language) -> list[ReportBlock]:
    scorer, outcome = predictor.scorer, predictor.scorer.record.outcome
    inputs = accept_rows(scorer, row, unseen)
    result = predictor.table(inputs, None, unseen, language).row(0, named=True)
    notes: list[ReportBlock] = [Paragraph(result["notes"], aside=True)] if result["notes"] else []
    if inputs.unscored is not None:
        return notes
    parts, name = explanation_table(scorer, inputs), outcome.family.event
    probabilities = [result[column] for column in outcome.family.probability_columns]
    if labels := outcome.family.labels:
        name = labels[np.argmax(probabilities)]
    parts = parts.filter(pl.col("class") == name) if "class" in parts else parts
    decides, subject = outcome.family.supports("absolute_risk"), f"{outcome.column} = {name}"
    if decides:
        values = {"probability": max(probabilities), "decision": result["decision"]}
        verdict = say("explain.verdict", language, outcome=subject, **values)
    else:
        verdict = say("explain.verdict.matched", language, outcome=subject, ratio=probabilities[0])
    reasons = reason_table(scorer, inputs, REASONS, "auto", language).row(0)[:REASONS]
    shares = parts.select("term", "contribution").sort(pl.col("contribution").abs(), descending=True)
    headings = {"contribution": say("explain.log_odds", language)}
    table = table_of(shares, language, say("explain.contributions", language), headings=headings)
    bullets = Bullets([reason for reason in reasons if reason])
    charts = [waterfall_chart(scorer, inputs, language)] if decides else []
    return [Verdict(verdict, "info"), *notes, bullets, *charts, table]
