"""The whole report of a fit."""

from oddsmith.report.calculator import calculator_section
from oddsmith.report.card_document import card_document
from oddsmith.report.charts.caterpillar import caterpillar_chart
from oddsmith.report.charts.diagnostic_charts import path_chart
from oddsmith.report.charts.forest import forest_charts
from oddsmith.report.charts.shapes import boundary_chart, effect_chart, words_chart
from oddsmith.report.document import Beside, Document, Findings, Paragraph, ReportBlock
from oddsmith.report.effect_choice import Effects, used_variables
from oddsmith.report.evidence import Evidence
from oddsmith.report.sections import estimates, opening
from oddsmith.report.sections.associations import strongest_effects
from oddsmith.report.sections.data import data_blocks
from oddsmith.report.sections.diagnostics import diagnostic_blocks
from oddsmith.report.sections.methods import method_blocks, reproduction_blocks
from oddsmith.report.sections.performance import performance_blocks
from oddsmith.report.sections.prediction_rule import isotonic_tables
from oddsmith.report.sections.study_design import design_tables
from oddsmith.report.study import Study
from oddsmith.validation.adjusting import population_rate


def report_document(study: Study, evidence: Evidence) -> Document:
    if study.record.recipe.scaling:
        return card_document(study, evidence)
    record, language, result = study.record, study.language, evidence.validation
    effects = Effects(evidence.fitted, study.level)
    sections = [study.section("overview", _overview(study, effects))]
    unmeasured = Paragraph(opening.unmeasured(study.findings, language))
    prevalence = population_rate(evidence.fitted)
    sections += [
        study.section("effects", _effects(study, effects)),
        study.section("performance", performance_blocks(result, language) if result else [unmeasured]),
        *([study.section("further", [Findings(study.findings)])] if study.findings else []),
        study.section("diagnostics", diagnostic_blocks(study, evidence.fitted, evidence.diagnostics)),
        *(
            [calculator_section(record, language, evidence.fitted)]
            if record.family.supports("absolute_risk")
            else []
        ),
        study.section("data", data_blocks(study, effects)),
        study.section("methods", method_blocks(study, result)),
        study.section("reproduce", reproduction_blocks(study, evidence.scheme, prevalence)),
    ]
    return Document(opening.title(record, language), sections, language, opening.subtitle(record, language))


def _overview(study: Study, effects: Effects) -> list[ReportBlock]:
    record, validated = study.record, study.record.validated
    verdict = opening.verdict(record, validated, study.findings, study.language)
    blocks: list[ReportBlock] = [opening.introduction(study, effects.fitted), verdict]
    if validated:
        blocks += opening.cards(record, validated, study.language)
        blocks.append(Paragraph(opening.basis(validated, study.findings, study.language), aside=True))
    return [*blocks, Beside(strongest_effects(study, effects), opening.first_findings(study))]


def _effects(study: Study, effects: Effects) -> list[ReportBlock]:
    record, language = study.record, study.language
    blocks: list[ReportBlock] = [words_chart(record, language)] if record.design.has_text else []
    blocks += forest_charts(effects, language)
    if record.groups is not None and record.groups.errors.any():  # With no variance, every effect is zero.
        blocks.append(caterpillar_chart(record, study.level, language))
    if numbers := effects.continuous if record.family.supports("absolute_risk") else []:
        blocks.append(effect_chart(effects, language))
    if len(numbers) == len(used_variables(record)) == 2:
        blocks.append(boundary_chart(effects, language, numbers))
    if effects.fitted.path is not None:
        blocks.append(path_chart(effects, language))
    return [
        *blocks,
        *estimates.coefficient_tables(study),
        *design_tables(study, effects.fitted),
        *isotonic_tables(study),
        *estimates.further_tables(study),
    ]
