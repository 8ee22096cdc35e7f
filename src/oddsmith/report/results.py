"""The document for a validation, or for a saved model measured on new rows."""

from collections.abc import Mapping

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, say
from oddsmith.report.document import Document, Findings, Section
from oddsmith.report.sections import opening
from oddsmith.report.sections.card_opening import headline_cards
from oddsmith.report.sections.estimates import further_table
from oddsmith.report.sections.performance import performance_blocks
from oddsmith.validation.result import Validation


def result_document(
    result: Validation, language: Language, tables: Mapping[str, pl.DataFrame] | None = None
) -> Document:
    if not isinstance(result, Validation):
        raise OddsmithError("report_needs_result", type=type(result).__name__)
    record = result.record
    validated = result.for_record()
    verdict = opening.verdict(record, validated, result.findings, language)
    findings = [Findings(result.findings)] if result.findings else []
    further = [further_table(key, frame, language) for key, frame in (tables or {}).items()]
    overview = Section("overview", "", [verdict, *headline_cards(record, validated, language), *findings])
    performance = [*further, *performance_blocks(result, language)]
    sections = [overview, Section("performance", say("section.performance", language), performance)]
    title = opening.title(record, language, "result")
    return Document(title, sections, language, opening.basis(validated, result.findings, language))
