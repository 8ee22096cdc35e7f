"""The diagnostics."""

import polars as pl

from oddsmith.diagnostics.overview import Diagnostics
from oddsmith.model.fitted import FitResult
from oddsmith.report.charts.diagnostic_charts import convergence_chart, influence_chart, residual_chart
from oddsmith.report.document import Facts, Paragraph, ReportBlock, TableBlock
from oddsmith.report.formats import CellFormat, decimal, number, p_relation
from oddsmith.report.sections.estimates import fit_facts
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import table_of

_MOST_TERMS, _MOST_ROWS = 30, 10
_FORMATS: dict[str, CellFormat] = dict.fromkeys(("statistic", "departure", "std_pearson"), "decimal")
_FORMATS["probability"] = "percent"


def diagnostic_blocks(study: Study, fitted: FitResult, found: Diagnostics) -> list[ReportBlock]:
    language = study.language
    blocks: list[ReportBlock] = [Paragraph(study.say("checks.introduction")), _goodness(study, found)]
    if found.vif is not None and len(found.vif) > 1:
        worst = found.vif.sort("gvif_adjusted", descending=True, maintain_order=True)
        worst = worst.select("term", "df", "gvif", comparable_vif=pl.col("gvif_adjusted") ** 2)
        blocks.append(_table(study, "vif", worst))
    if found.linearity is not None and len(found.linearity):
        tests = found.linearity.sort("log10_p", maintain_order=True)
        blocks.append(_table(study, "linearity", tests, found.sampled_rows))
    if any(panel.curve is not None for panel in found.partial_residuals):
        blocks.append(residual_chart(study.record, found.partial_residuals, language))
    if found.influence is not None:
        rows = found.influence["row", "probability", "std_pearson", "leverage", "cooks_distance"]
        sampled_rows = len(fitted.sample) if fitted.is_sampled else None
        blocks.append(_table(study, "influence", rows.head(_MOST_ROWS), sampled_rows))
        blocks.append(influence_chart(found.influence, language))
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
        relation = p_relation(test.p_value)
        text = study.say("checks.hosmer.result", statistic=number(test.statistic), df=test.df, p=relation)
        pairs.append((study.say("checks.hosmer"), text))
    return Facts(pairs)


def _table(study: Study, check: str, frame: pl.DataFrame, sampled_rows: int | None = None) -> TableBlock:
    """The leading rows of a check, with notes on what is left out."""
    note = study.sentences(
        study.say(f"checks.{check}.note"),
        study.say("checks.uncorrected") if "probability" in frame and study.record.calibration else "",
        study.say("checks.leading", shown=_MOST_TERMS, count=len(frame)) if len(frame) > _MOST_TERMS else "",
        study.say("checks.sampled", rows=sampled_rows) if sampled_rows else "",
    )
    title = study.say(f"checks.{check}.title")
    return table_of(frame.head(_MOST_TERMS), study.language, title, formats=_FORMATS, note=note)
