"""The diagnostics."""

import polars as pl

from oddsmith.diagnostics.overview import Diagnostics
from oddsmith.model.fitted import FitResult
from oddsmith.report.charts.diagnostic_charts import convergence_chart, influence_chart, residual_chart
from oddsmith.report.document import Facts, Paragraph, ReportBlock, TableBlock
from oddsmith.report.formats import decimal, number, p_value
from oddsmith.report.sections.estimates import fit_facts
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import table_of

_MOST_TERMS, _MOST_ROWS = 30, 10


def diagnostic_blocks(study: Study, fitted: FitResult, found: Diagnostics) -> list[ReportBlock]:
    language = study.language
    blocks: list[ReportBlock] = [Paragraph(study.say("checks.introduction")), _goodness(study, found)]
    if found.vif is not None and len(found.vif) > 1:
        blocks.append(_collinearity(study, found.vif))
    if found.linearity is not None and len(found.linearity):
        blocks.append(_linearity(study, found.linearity, found.sampled_rows))
    if any(panel.curve is not None for panel in found.partial_residuals):
        blocks.append(residual_chart(study.record, found.partial_residuals, language))
    if found.influence is not None:
        blocks += [_influence(study, fitted, found.influence), influence_chart(found.influence, language)]
    if len(fitted.history) > 2:
        blocks.append(convergence_chart(fitted.history, language))
    checks = {"vif": found.vif, "linearity": found.linearity, "influence": found.influence}
    if skipped := [study.say(f"checks.{name}") for name, result in checks.items() if result is None]:
        blocks.append(Paragraph(study.say("checks.skipped", checks=skipped), aside=True))
    return blocks


def _goodness(study: Study, found: Diagnostics) -> Facts:
    pairs = list(fit_facts(study).pairs)
    if found.events_per_coefficient is not None:
        pairs.insert(1, (study.say("checks.events"), number(found.events_per_coefficient, 3)))
    if found.pseudo_r2:
        named = [f"{study.say(f'checks.{name}')} {decimal(value)}" for name, value in found.pseudo_r2.items()]
        pairs.append((study.say("checks.pseudo_r2"), study.say("list.separator").join(named)))
    if (test := found.hosmer_lemeshow) is not None:
        p_text = p_value(test.p_value)
        relation = f"< {p_text[1:]}" if p_text.startswith("<") else f"= {p_text}"
        text = study.say("checks.hosmer.result", statistic=number(test.statistic), df=test.df, p=relation)
        pairs.append((study.say("checks.hosmer"), text))
    return Facts(pairs)


def _cut_note(study: Study, terms: int) -> str:
    return study.say("checks.leading", shown=_MOST_TERMS, count=terms) if terms > _MOST_TERMS else ""


def _collinearity(study: Study, vif: pl.DataFrame) -> TableBlock:
    worst = vif.sort("gvif_adjusted", descending=True, maintain_order=True).head(_MOST_TERMS)
    return table_of(
        worst.select("term", "df", "gvif", comparable_vif=pl.col("gvif_adjusted") ** 2),
        study.language,
        study.say("checks.vif.title"),
        note=study.sentences(study.say("checks.vif.note"), _cut_note(study, len(vif))),
    )


def _linearity(study: Study, tests: pl.DataFrame, sampled: int | None) -> TableBlock:
    sample_note = study.say("checks.sampled", rows=sampled) if sampled else ""
    return table_of(
        tests.sort("log10_p", maintain_order=True).head(_MOST_TERMS),
        study.language,
        study.say("checks.linearity.title"),
        formats={"statistic": "decimal", "departure": "decimal"},
        note=study.sentences(study.say("checks.linearity.note"), _cut_note(study, len(tests)), sample_note),
    )


def _influence(study: Study, fitted: FitResult, influence: pl.DataFrame) -> TableBlock:
    sampled = study.say("checks.sampled", rows=len(fitted.sample)) if fitted.is_sampled else ""
    return table_of(
        influence.head(_MOST_ROWS).select("row", "probability", "std_pearson", "leverage", "cooks_distance"),
        study.language,
        study.say("checks.influence.title"),
        formats={"probability": "percent", "std_pearson": "decimal"},
        note=study.sentences(study.say("checks.influence.note"), sampled),
    )
