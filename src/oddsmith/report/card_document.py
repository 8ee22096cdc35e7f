"""A scorecard's report: the document that a validator signs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import polars as pl

from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.card_record import CardRecord, DropReason
from oddsmith.model.recipe import MAX_TERMS, Screening
from oddsmith.monitor.rule import LIMITS
from oddsmith.report import document as blocks
from oddsmith.report.calculator import calculator_section
from oddsmith.report.charts.sample_charts import band_charts, evidence_chart, ks_chart
from oddsmith.report.document import Card, Document, Paragraph, ReportBlock, Section, TableBlock
from oddsmith.report.effect_choice import Effects, event_text
from oddsmith.report.evidence import Evidence
from oddsmith.report.formats import cell_text, percent
from oddsmith.report.sections import estimates, opening
from oddsmith.report.sections.card import MOST_CHARTS, bin_blocks, cutoff_blocks, points_blocks
from oddsmith.report.sections.card_opening import measure_card
from oddsmith.report.sections.data import data_blocks
from oddsmith.report.sections.methods import method_blocks, reproduction_blocks
from oddsmith.report.sections.performance import subgroup_tables, validation_text
from oddsmith.report.sections.prediction_rule import isotonic_tables
from oddsmith.report.sections.samples import sample_name
from oddsmith.report.sections.strategy_tables import card_table, result_table_block
from oddsmith.report.study import Study
from oddsmith.scorecards.card_tables import information_table, screening_table
from oddsmith.scorecards.sample_tables import by_period, evidence_table, performance_table
from oddsmith.scorecards.scored_rows import ScoredRows
from oddsmith.scorecards.stepwise import p_limit
from oddsmith.scorecards.strategy import band_edges, band_table, grade_table
from oddsmith.validation.adjusting import population_rate
from oddsmith.validation.result import TRAINING

_LEADING_VARIABLES = 5
# A page has room for so many columns of periods. The workbook has them all.
_MOST_PERIOD_COLUMNS = 8


def card_document(study: Study, evidence: Evidence) -> Document:
    record, language, dossier = study.record, study.language, _Dossier(study, evidence)
    assert evidence.cutoffs is not None

    def section(key: str, contents: Iterator[ReportBlock] | list[ReportBlock]) -> Section:
        return Section(key, study.say(f"scorecard.section.{key}"), list(contents))

    sections = [
        study.section("overview", list(dossier.overview())),
        section("performance", dossier.performance()),
        study.section("further", [blocks.Findings(study.findings)] if study.findings else []),
        section("screening", dossier.screening()),
        section("variables", dossier.variables()),
        section("points", [*points_blocks(record, language), *dossier.reason_codes()]),
        section("bins", bin_blocks(record, language)),
        section("stability", dossier.stability()),
        section("bands", dossier.bands()),
        section("cutoffs", cutoff_blocks(evidence.cutoffs, language)),
        calculator_section(record, language, evidence.fitted),
        section("data", data_blocks(study, Effects(evidence.fitted, study.level))),
        section("candidates", dossier.candidates()),
        study.section("methods", method_blocks(study, evidence.validation)),
        study.section(
            "reproduce", reproduction_blocks(study, evidence.scheme, population_rate(evidence.fitted))
        ),
    ]
    title, subtitle = opening.title(record, language), opening.subtitle(record, language)
    return Document(
        title, [part for part in sections if part.blocks], language, subtitle, charts_in_workbook=True
    )


@dataclass(frozen=True)
class _Dossier:
    """The blocks of each section, and the tables that several of them share."""

    study: Study
    evidence: Evidence

    @cached_property
    def _samples(self) -> dict[str, ScoredRows]:
        """Under their names in the reader's language, unless two would then be the same."""
        samples = self.evidence.samples
        named = {sample_name(name, self.study.language): rows for name, rows in samples.items()}
        return named if len(named) == len(samples) else samples

    @property
    def _training(self) -> ScoredRows:
        return self.evidence.samples[TRAINING]

    @cached_property
    def _figures(self) -> pl.DataFrame:
        return performance_table(self._samples, self._training, "sample")

    @cached_property
    def _periods(self) -> tuple[dict[str, ScoredRows], list[list[str]]]:
        periods, sources = by_period(self._samples)
        return (periods, sources) if len(periods) > 1 else ({}, [])

    @cached_property
    def _woe_by_sample(self) -> pl.DataFrame:
        return evidence_table(self._samples, self._training)

    @cached_property
    def _ranked(self) -> pl.DataFrame:
        return information_table(self.study.record, by="range")

    @property
    def _refits(self) -> Mapping[Any, Estimate] | None:
        """The validation's measures, where they are not those of one of the samples."""
        result = self.evidence.validation
        is_of_sample = result is None or (result.method == "test" and len(self._samples) > 1)
        return None if is_of_sample or result is None else result.estimates

    @property
    def _seen(self) -> list[str]:
        """The other samples that turned out to be the training rows."""
        result, names = self.evidence.validation, dict(zip(self.evidence.samples, self._samples, strict=True))
        results = (result.samples or {list(names)[-1]: result}) if result else {}
        return [
            names[key]
            for key, found in results.items()
            if found.split.is_training and key in names.keys() - {TRAINING}
        ]

    def overview(self) -> Iterator[ReportBlock]:
        study, record, training = self.study, self.study.record, self._figures.row(0, named=True)
        values = {"target": record.outcome.column, "event": event_text(record, study.language)}
        values |= {"rate": percent(training["bad_rate"]), "candidates": f"{len(record.source.columns):,}"}
        yield Paragraph(study.say("dossier.opening", variables=len(self._ranked), **values, **training))
        yield from self._headline()
        yield self._sample_table()
        yield Paragraph(self._provenance())
        leading = self._ranked.head(_LEADING_VARIABLES).to_dicts()
        items = [study.say("dossier.range", **row) for row in leading]
        widest: list[ReportBlock] = [
            blocks.Heading(study.say("dossier.widest")),
            blocks.Bullets(items, [row["term"] for row in leading]),
        ]
        yield blocks.Beside(widest, opening.first_findings(study))

    def _headline(self) -> Iterator[ReportBlock]:
        study, last, refits = self.study, self._figures.row(-1, named=True), self._refits
        basis, limits = last["sample"], (last["gini_low"], last["gini_high"])
        ks, gini = last["ks"], last["gini"]
        if refits:
            basis = self._refit_name
            ks, gini, limits = (
                refits["ks"].value,
                refits["gini"].value,
                (refits["gini"].low, refits["gini"].high),
            )
        is_unseen = refits or (len(self._samples) > 1 and basis not in self._seen)
        tone, advice = (
            blocks.Findings(study.findings).tone,
            opening.advice_text(study.findings, study.language),
        )
        if ks is None or gini is None or ks != ks:
            yield blocks.Verdict(
                study.sentences(study.say("dossier.one_outcome", names=[basis]), advice), "warning"
            )
            return
        key = "apparent" if not is_unseen else "chance" if (limits[0] or gini) <= 0 else "measured"
        sentences = [
            study.say(
                f"dossier.verdict.{key}", basis=basis, ks=ks, gini=gini, training=self._figures["ks"][0]
            )
        ]
        if (last["psi"] or 0) >= LIMITS["psi"].warning:
            sentences.append(study.say("dossier.verdict.psi", sample=last["sample"], psi=last["psi"]))
        moved = self._woe_by_sample.filter(pl.col("csi") >= LIMITS["psi"].alarm, part=last["sample"])
        if columns := [f"{term} ({csi:.2f})" for term, csi in dict(moved["term", "csi"].rows()).items()]:
            sentences.append(study.say("dossier.verdict.csi", columns=columns))
        if key == "chance":
            tone = "serious"
        elif tone == "good" and (key == "apparent" or sentences[1:]):
            tone = "warning"
        yield blocks.Verdict(study.sentences(*sentences, advice), tone)
        cards = [
            Card("KS", cell_text(ks, "decimal"), basis),
            measure_card("gini", gini, *limits, study.language),
        ]
        if last["psi"] is not None:
            detail = study.say("dossier.against_training", sample=last["sample"])
            cards.append(
                Card(study.say("monitor.heading.score_psi"), cell_text(last["psi"], "decimal"), detail)
            )
        if (cutoff := study.record.threshold.cutoff) is not None and self.evidence.cutoffs is not None:
            at = self.evidence.cutoffs.filter(cutoff=cutoff).row(0, named=True)
            detail = study.say(
                "dossier.at_cutoff", cutoff=cutoff, bad_rate=cell_text(at["bad_rate"], "percent")
            )
            cards.append(Card(study.say("column.approval_rate"), percent(at["approval_rate"]), detail))
        yield blocks.Cards(cards)

    @property
    def _refit_name(self) -> str:
        assert self.evidence.validation is not None
        return self.study.say(f"dossier.refit.{self.evidence.validation.method}")

    def _sample_table(self) -> TableBlock:
        table, result = self._figures, self.evidence.validation
        if result and (refits := self._refits):
            row = {"sample": self._refit_name, "rows": result.rows, "bad_rate": refits["event_rate"].value}
            row |= {"expected_rate": refits["mean_probability"].value}
            row |= {name: refits[name].value for name in ("ks", "gini", "auc")}
            row |= {"gini_low": refits["gini"].low, "gini_high": refits["gini"].high}
            table = pl.concat([table, pl.DataFrame([row]).fill_nan(None)], how="diagonal_relaxed")
        note = self.study.sentences(
            self.study.say("dossier.samples_note"), self._lacking(self._figures, "sample")
        )
        block = card_table(table, self.study.language, self.study.say("samples.title"), note)
        return self._for_page(block, "expected_rate", "mean_score")

    def _for_page(self, table: TableBlock, *extra: str) -> TableBlock:
        """Without the columns for which a printed page has no room. The workbook keeps them."""
        headings = {self.study.say(f"lending.{name}") for name in extra}
        return replace(
            table, columns=[part for part in table.columns if part.heading not in headings], data=table
        )

    def _lacking(self, figures: pl.DataFrame, heading: str) -> str:
        names = figures.filter(pl.col("ks").is_null())[heading].to_list()
        return self.study.say("dossier.one_outcome", names=names) if names else ""

    def _provenance(self) -> str:
        """Whether the card that is saved saw the rows that it was measured on."""
        study, result, card = self.study, self.evidence.validation, self.study.record.card or CardRecord()
        names, parts = dict(zip(self.evidence.samples, self._samples, strict=True)), []
        if set_aside := [names[name] for name in self.evidence.fitted.set_aside]:
            parts.append(study.say("dossier.set_aside", names=set_aside))
        if card.out_of_time:
            parts.append(
                study.say("dossier.out_of_time", date=study.record.recipe.date, start=card.out_of_time)
            )
        if given := [name for name in list(self._samples)[1:] if name not in (*set_aside, *self._seen)]:
            parts.append(study.say("dossier.given", names=given))
        if self._seen:
            parts.append(study.say("dossier.seen", names=self._seen))
        if result and self._refits:
            parts.append(validation_text(result, study.language))
            if result.method != "test":
                parts.append(
                    study.say("dossier.refit_saw" if result.method == "date" else "dossier.refit_other")
                )
        elif len(self._samples) > 2:
            parts.append(study.say("dossier.last_sample", sample=list(self._samples)[-1]))
        binning = study.record.recipe.binning
        if binning and (binning.cuts or binning.groups):
            parts.append(study.say("dossier.own_bins"))
        return study.sentences(*parts) or study.say("verdict.unknown")

    def performance(self) -> Iterator[ReportBlock]:
        study, (periods, sources) = self.study, self._periods
        yield ks_chart(
            {name: rows for name, rows in self._samples.items() if rows.has_both_outcomes}, study.language
        )
        if periods:
            figures = performance_table(periods, self._training, "period").drop(
                "auc", "gini_low", "gini_high"
            )
            names = pl.Series("sample", [study.say("list.separator").join(source) for source in sources])
            note = study.sentences(study.say("dossier.periods_note"), self._lacking(figures, "period"))
            block = card_table(
                figures.insert_column(1, names), study.language, study.say("dossier.periods"), note
            )
            yield self._for_page(block, "mean_score", "gini")
        if self.evidence.validation:
            yield from subgroup_tables(self.evidence.validation, study.language)

    def screening(self) -> Iterator[ReportBlock]:
        study, record, recipe = self.study, self.study.record, self.study.record.recipe
        if not (record.card and (candidates := record.card.candidates)):
            return
        limits = recipe.screening or Screening()
        values: dict[str, Any] = {name: getattr(limits, name) for name in limits.__struct_fields__}
        values["max_p"] = p_limit(recipe, len(record.source.columns), min(record.statistics.class_counts))
        values["max_terms"] = max(recipe.max_terms or MAX_TERMS, len(recipe.keep))
        rules = {
            "chance": True,
            "min_iv": limits.min_iv,
            "max_missing": limits.max_missing < 1,
            "max_psi": recipe.date,
        }
        rules |= {
            "max_correlation": limits.max_correlation < 1,
            "max_p": values["max_p"] < 1,
            "stepwise": True,
        }
        items = [study.say(f"dossier.rule.{rule}", **values) for rule, applies in rules.items() if applies]
        yield blocks.Bullets(
            items + ([study.say("dossier.rule.keep", columns=recipe.keep)] if recipe.keep else [])
        )
        counts, left = Counter(candidate.reason for candidate in candidates), len(candidates)
        steps: list[tuple[str, int | None, int]] = [(study.say("dossier.offered"), None, left)]
        for reason in (reason for reason in get_args(DropReason) if counts[reason]):
            left -= counts[reason]
            steps.append((study.say(f"dropped.{reason}"), counts[reason], left))
        funnel = pl.DataFrame(steps, {"step": str, "dropped": int, "left": int}, orient="row")
        yield card_table(funnel, study.language, study.say("dossier.funnel"))

    def candidates(self) -> Iterator[ReportBlock]:
        if candidates := (self.study.record.card or CardRecord()).candidates:
            yield result_table_block("screening", screening_table(candidates), self.study.language)

    def variables(self) -> Iterator[ReportBlock]:
        study, language = self.study, self.study.language
        table = self._ranked.select(
            "term", "range", "fewest_points", "most_points", "bins", iv="information_value"
        )
        fitted = study.tables["coefficients"].select(
            "term", pl.col("estimate").alias("coefficient"), "p_value"
        )
        table = table.join(fitted, on="term", how="left", maintain_order="left")
        if (inflation := self.evidence.diagnostics.vif) is not None:
            table = table.join(
                inflation.select("term", vif="gvif"), on="term", how="left", maintain_order="left"
            )
        yield card_table(
            table, language, study.say("dossier.variables"), study.say("scorecard.information_note")
        )
        yield from estimates.coefficient_tables(study)
        yield from isotonic_tables(study)
        yield from estimates.further_tables(study)

    def reason_codes(self) -> Iterator[ReportBlock]:
        reasons = (self.study.record.card or CardRecord()).reasons
        if rows := [
            (name, found.code, found.wording) for name in self._ranked["term"] if (found := reasons.get(name))
        ]:
            table = pl.DataFrame(rows, dict.fromkeys(["term", "code", "wording"], str), orient="row")
            yield card_table(table, self.study.language, self.study.say("dossier.reasons"))

    def stability(self) -> Iterator[ReportBlock]:
        study, language, by_sample = self.study, self.study.language, self._woe_by_sample
        if len(self._samples) > 1:
            others = by_sample.filter(pl.col("part") != next(iter(self._samples)))
            for (name,), rows in others.filter("backwards").partition_by("part", as_dict=True).items():
                columns = rows["term"].unique(maintain_order=True).to_list()
                yield blocks.Verdict(study.say("dossier.backwards", sample=name, columns=columns), "warning")
            yield self._side_by_side({"iv": by_sample, "csi": others}, ["term"], "by_variable")
            yield self._side_by_side(
                {"share": by_sample, "woe": by_sample}, ["term", "bin", "points"], "by_sample"
            )
        if periods := self._periods[0]:
            woe = evidence_table(periods, self._training)
            latest = woe.filter(pl.col("part").is_in(list(periods)[-_MOST_PERIOD_COLUMNS:]))
            shown, whole = (
                self._side_by_side({"woe": rows}, ["term", "bin"], "by_period") for rows in (latest, woe)
            )
            cut = (
                study.say("dossier.latest_periods", count=_MOST_PERIOD_COLUMNS)
                if len(latest) < len(woe)
                else ""
            )
            yield replace(shown, data=whole, note=study.sentences(shown.note, cut))
            yield blocks.Heading(study.say("dossier.woe_charts"))
            yield Paragraph(study.say("dossier.woe_charts_note"), aside=True)
            yield from (
                evidence_chart(woe, term, language) for term in self._ranked["term"].head(MOST_CHARTS)
            )

    def _side_by_side(self, figures: Mapping[str, pl.DataFrame], keys: list[str], kind: str) -> TableBlock:
        """Each figure has a column for each part of its `evidence_table`. The terms are in order of their range."""
        study, table, further = self.study, self._ranked.select("term"), dict[str, tuple[str, str]]()
        for figure, evidence in figures.items():
            for (part,), rows in evidence.partition_by("part", as_dict=True).items():
                name = f"{figure} {len(further)}"
                label = study.say(f"lending.{figure}")
                further[name] = (f"{part} {label}" if len(figures) > 1 else part, figure)
                rows = rows.select(*keys, pl.col(figure).alias(name)).unique(
                    keys, keep="first", maintain_order=True
                )
                table = table.join(
                    rows, on=[key for key in keys if key in table], maintain_order="left_right"
                )
        title, note = study.say(f"dossier.{kind}"), study.say(f"dossier.{kind}_note")
        return card_table(table, study.language, title, note, grouped=int("bin" in keys), further=further)

    def bands(self) -> Iterator[ReportBlock]:
        study, edges = self.study, band_edges(self._training)
        tables = {name: band_table(rows, edges) for name, rows in self._samples.items()}
        yield from band_charts(tables, study.language)
        for place, (name, table) in enumerate(tables.items(), 1):
            block = result_table_block("bands", table, study.language)
            block = replace(
                block, title=study.say("dossier.bands", sample=name), note=block.note if place == 1 else ""
            )
            yield self._for_page(block, "share", "cumulative_goods")
        if len(self._samples) > 1 and edges:
            name, rows = list(self._samples.items())[-1]
            table = (
                grade_table(rows, edges)
                .reverse()
                .drop("low", "high", "share", "goods")
                .rename({"grade": "band"})
            )
            yield card_table(
                table,
                study.language,
                study.say("dossier.calibration", sample=name),
                study.say("lending_note.grades"),
            )
