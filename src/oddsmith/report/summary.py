"""The summary of a model, for the terminal and the notebook."""

from oddsmith.model.fitted import FitResult
from oddsmith.report.document import Document, Findings, Paragraph, ReportBlock, Section
from oddsmith.report.effect_choice import Effects
from oddsmith.report.sections import estimates, opening
from oddsmith.report.sections.associations import strongest_effects
from oddsmith.report.sections.card import scorecard_summary
from oddsmith.report.sections.card_opening import headline_cards
from oddsmith.report.sections.study_design import design_tables
from oddsmith.report.study import Study


def summary_document(study: Study, fitted: FitResult | None = None) -> Document:
    """What to act on comes last, where a terminal leaves it in view."""
    record, language = study.record, study.language
    points = scorecard_summary(record, language) if record.recipe.scaling else []
    tables = [
        *points,
        *estimates.coefficient_tables(study),
        *design_tables(study, fitted),
        *estimates.further_tables(study),
    ]
    strongest = strongest_effects(study, Effects(fitted, study.level)) if fitted else []
    model = [opening.introduction(study, fitted), *tables, estimates.fit_facts(study), *strongest]
    sections = [Section("model", "", model), study.section("performance", _performance(study, fitted))]
    if study.findings:
        sections.append(study.section("findings", [Findings(study.findings)]))
    return Document(opening.title(record, language), sections, language, opening.subtitle(record, language))


def _performance(study: Study, fitted: FitResult | None) -> list[ReportBlock]:
    record, validated = study.record, study.record.validated
    if validated is None:
        return [Paragraph(study.say("summary.not_validated" if fitted else "summary.not_evaluated"))]
    return [
        *headline_cards(record, validated, study.language),
        opening.verdict(record, validated, study.findings, study.language),
        Paragraph(opening.basis(validated, study.findings, study.language), aside=True),
    ]
