"""The document for a validation, or for a saved model measured on new rows."""

from collections.abc import Mapping

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.messages import Language, say
from oddsmith.report.document import Document, Findings, Section
from oddsmith.report.formats import shortened
from oddsmith.report.sections import opening
from oddsmith.report.sections.estimates import further_table
from oddsmith.report.sections.performance import performance_blocks
from oddsmith.validation.result import Validation


def result_document(
    result: Validation, language: Language, tables: Mapping[str, pl.DataFrame] | None = None
) -> Document:
    if not isinstance(result, Validation):
        raise OddsmithError(
            f"Expected the result of evaluate or validate, not a {type(result).__name__}. "
            'Give options by name, such as language="zh".'
        )
    record, validated = result.record, result.for_record()
    overview = [
        opening.verdict(record, validated, result.findings, language),
        *opening.cards(record, validated, language),
        *([Findings(result.findings)] if result.findings else []),
    ]
    further = [further_table(key, own, language) for key, own in (tables or {}).items()]
    sections = [
        Section("overview", "", overview),
        Section(
            "performance",
            say("section.performance", language),
            [*further, *performance_blocks(result, language)],
        ),
    ]
    title = say(
        "report.title.result", language, target=shortened(record.outcome.column, opening.LONGEST_NAME)
    )
    return Document(title, sections, language, opening.basis(validated, result.findings, language))
