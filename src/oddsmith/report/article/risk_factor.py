"""The article on one exposure. It asks nothing of prediction, so it has no measure of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.errors import OddsmithError
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.article.common_tables import step_text
from oddsmith.report.article.groundwork import Groundwork
from oddsmith.report.article.manuscript import Manuscript, outline_table
from oddsmith.report.article.paper import Paper
from oddsmith.report.charts.exposure_charts import SubgroupLine, dose_response_figure, subgroup_figure
from oddsmith.report.charts.forest import ForestLine
from oddsmith.report.document import Chart
from oddsmith.report.effect_choice import Effects
from oddsmith.report.table_blocks import table_of
from oddsmith.report.typesetting import Typesetter, events_cell, fixed, p_text
from oddsmith.studies.column_groups import FEW_VALUES, Grouping, counts_by_group, distribution_of
from oddsmith.studies.dose_response import LEAST_VALUES, dose_response
from oddsmith.studies.exposure import Exposure, SubgroupColumns
from oddsmith.studies.standardisation import has_risks, risk_ratios

# Unless subgroups are named, they are those of the first few covariates with a few groups, each large enough.
_MOST_SUBGROUP_COLUMNS, _MOST_SUBGROUPS, _LEAST_OF_EACH_OUTCOME = 6, 4, 10
# Table 1 has no room for more groups of the exposure, and is then by the outcome.
_MOST_COLUMNS = 5


@dataclass(frozen=True)
class RiskFactorArticle:
    ground: Groundwork
    exposure: Exposure

    @property
    def manuscript(self) -> Manuscript:
        return self.ground.manuscript

    @property
    def words(self) -> Typesetter:
        return self.ground.words

    @property
    def name(self) -> str:
        return self.words.name(self.exposure.name)

    @cached_property
    def sets(self) -> dict[str, list[str]]:
        return self.exposure.named_sets(self.ground.paper.sets)

    @property
    def covariates(self) -> list[str]:
        return self.sets[next(reversed(self.sets))]

    @cached_property
    def values(self) -> int:
        """How many different ones a number has."""
        variable = self.exposure.variable
        return 0 if variable.levels else len(distribution_of(variable, self.exposure.sample).values)

    @cached_property
    def step(self) -> tuple[Any, str]:
        return self.ground.step(self.exposure.refits, self.exposure.name)

    def write(self) -> str:
        """Returns the title."""
        ground, words, exposure = self.ground, self.words, self.exposure
        is_narrow = (
            max(len(exposure.variable.levels), ground.paper.quantiles if self.values else 0) <= _MOST_COLUMNS
        )
        refits = exposure.refits.with_columns([name for names in self.sets.values() for name in names])
        ground.describe_participants((refits, exposure.name, ground.paper.quantiles) if is_narrow else None)
        self.manuscript.methods.append(ground.model_methods())
        steps = [self._models, self._dose_response, self._subgroups, self._risks]
        methods, results = zip(*(step() for step in steps), strict=True)
        table, _ = ground.add_regression_table(words.say("note.other_effects"))
        self.manuscript.methods += [words.sentences(*methods), ground.closing_methods()]
        cited = words.say("results.regression_table", table=table)
        self.manuscript.results += [words.sentences(*results[:2]), words.sentences(*results[2:], cited)]
        return words.say("title.exposure", name=self.name, outcome=ground.outcome)

    def _model_name(self, key: str) -> str:
        return self.words.say("model", number=key) if key.isdigit() else key

    def _adjustment(self, names: list[str]) -> str:
        return (
            self.words.say("adjusted_for", names=self.words.names(names))
            if names
            else self.words.say("unadjusted")
        )

    def _change(self, row: dict[str, Any], level: str | None) -> str:
        """What an odds ratio is for, in words that can follow the exposure's name."""
        words, variable = self.words, self.exposure.variable
        if level is not None:
            after, before = (words.level_name(variable.name, name) for name in (level, variable.levels[0]))
        elif self.step[0] is None:
            after, before = (
                self._amount(value_text(variable, row["from"] + step)) for step in (row["step"], 0)
            )
        elif self.step[1]:
            return self.step[1]
        else:
            after, before = words.say("yes").lower(), words.say("no").lower()
        return words.say("against", after=after, before=before)

    def _firth_note(self, frame: pl.DataFrame, column: str) -> str:
        """For the models that were separated, where the fit itself was not."""
        names = frame.filter(method="firth")[column].unique(maintain_order=True).to_list()
        shown = [self._model_name(name) for name in names] if column == "model" else names
        return self.words.say("note.some_firth", names=self.words.names(shown)) if names else ""

    def _models(self) -> tuple[str, str]:
        words, exposure, level = self.words, self.exposure, self.ground.study.level
        frames = self.manuscript.frames
        adjusted = frames["adjusted"] = exposure.adjusted(self.sets, self.step[0], level)
        rows = list(self._exposure_rows(adjusted))
        described = [
            words.say("model_is", model=self._model_name(key), adjustment=self._adjustment(names))
            for key, names in self.sets.items()
        ]
        methods = [words.say("methods.models", name=self.name), *described]
        firth = self._firth_note(adjusted, "model")
        notes = [words.say("note.odds_ratio"), *described, firth]
        trend = None
        if np.any(self._groups[1] < 0):
            notes.append(words.say("note.counts_recorded", name=self.name))
        if self.values > FEW_VALUES:
            trend = frames["trend"] = exposure.trend(self.ground.paper.quantiles, self.sets, level)
            rows += self._trend_rows(trend)
            methods.append(words.say("methods.trend", name=self.name, groups=trend["level"].n_unique()))
            notes += [words.say("note.trend"), "" if firth else self._firth_note(trend, "model")]
        terms = self.ground.fitted.record.design.terms
        if any(exposure.name in term.columns and len(set(term.columns)) > 1 for term in terms):
            methods.append(words.say("methods.no_interactions", name=self.name))
        counts = words.say("rows" if self.ground.fitted.record.family.event is None else "events")
        pairs = [
            (self._model_name(key), words.say(heading))
            for key in self.sets
            for heading in ("odds_ratio", "p")
        ]
        title = words.say("models.title", name=self.name, outcome=self.ground.outcome)
        note = words.sentences(*notes, *self.ground.pooling_notes())
        table = self.manuscript.add_table(
            outline_table(title, [words.say("variable"), counts, *pairs], rows, note)
        )
        return words.sentences(*methods), words.sentences(*self._model_results(adjusted, trend, table))

    def _cells(self, rows: pl.DataFrame) -> list[str]:
        """Of one contrast, in each model."""
        pairs = ((self.words.ratio_cell(row), p_text(row["p_value"])) for row in rows.iter_rows(named=True))
        return [cell for pair in pairs for cell in pair]

    @property
    def _reference_cells(self) -> list[str]:
        return [self.words.say("reference"), ""] * len(self.sets)

    @cached_property
    def _groups(self) -> tuple[Grouping, Ints]:
        """The exposure's levels, values or halves, and each row's."""
        variable, sample = self.exposure.variable, self.exposure.sample
        grouping = Grouping.of(variable, sample, 2)
        return grouping, grouping.codes(sample.columns[variable.name])

    def _amount(self, numbers: str) -> str:
        return self.words.amount(numbers, self.words.unit(self.exposure.name))

    def _exposure_rows(self, adjusted: pl.DataFrame) -> Iterator[list[str]]:
        variable, sample = self.exposure.variable, self.exposure.sample
        has_events = self.ground.fitted.record.family.event is not None
        grouping, codes = self._groups
        is_line = not variable.levels and self.values > 2
        events, rows = counts_by_group(
            np.minimum(codes, 0) if is_line else codes, len(grouping.names), sample
        )
        counts = [
            events_cell(int(some) if has_events else None, int(total))
            for some, total in zip(events, rows, strict=True)
        ]
        if is_line:
            change = self._change(adjusted.row(0, named=True), None)
            yield [
                self.words.heading(variable.name, change),
                "",
                counts[0],
                *self._cells(adjusted),
            ]
            return
        for place, name in enumerate(grouping.names):
            figures = adjusted.filter(level=name) if variable.levels else adjusted
            cells = self._cells(figures) if place else self._reference_cells
            yield [
                self.words.heading(variable.name),
                self.words.group_name(variable.name, name, grouping.names),
                counts[place],
                *cells,
            ]

    def _trend_rows(self, trend: pl.DataFrame) -> Iterator[list[str]]:
        words = self.words
        heading = words.say("quantile_groups", name=words.label(self.exposure.name))
        for place, group in enumerate(trend.partition_by("level")):
            first = group.row(0, named=True)
            label = words.say("bracket", main=first["level"], aside=first["range"])
            cells = self._cells(group) if place else self._reference_cells
            yield [heading, label, events_cell(first["events"], first["rows"]), *cells]
        tests = trend.filter(level="Q1")["p_trend"]
        yield [heading, words.say("p_trend"), "", *(cell for p in tests for cell in ("", p_text(p)))]

    def _model_results(self, adjusted: pl.DataFrame, trend: pl.DataFrame | None, table: str) -> Iterator[str]:
        words, (first, *others) = self.words, self.sets
        last = others[-1] if others else first
        for place, contrast in enumerate(adjusted.partition_by("level")):
            before, after = (contrast.filter(model=key).row(0, named=True) for key in (first, last))
            values = {
                "name": self.name,
                "change": self._change(after, after["level"]),
                "outcome": self.ground.outcome,
            }
            values |= {"first": words.ratio_in_words(before), "first_model": self._model_name(first)}
            values |= {"last": words.ratio_in_words(after), "last_model": self._model_name(last)}
            cited = "" if place else words.say("cited", name=table)
            yield words.say("results.models" if others else "results.model", cited=cited, **values)
        if trend is not None:
            top = trend.filter(model=last).row(-1, named=True)
            values = {
                "model": self._model_name(last),
                "estimate": words.ratio_in_words(top),
                "p": words.p(top["p_trend"]),
            }
            yield words.say("results.trend", **values)

    def _dose_response(self) -> tuple[str, str]:
        words, paper, exposure = self.words, self.ground.paper, self.exposure
        is_count = isinstance(paper.knots, Integral)
        is_asked = paper.reference_value is not None or not is_count or paper.knots != Paper().knots
        if self.values < LEAST_VALUES and not is_asked:
            return "", ""
        try:
            frame = dose_response(
                exposure, paper.knots, paper.reference_value, self.ground.study.level, self.covariates
            )
        except OddsmithError as error:
            if is_asked or error.code != "knots_tied":
                raise
            self.manuscript.notes.append(words.say("notes.no_spline", cause=error))
            return "", ""
        self.manuscript.frames["dose_response"] = frame
        first, variable = frame.row(0, named=True), exposure.variable
        knots = [value_text(variable, knot) for knot in frame.filter("is_knot")["value"]]
        places, reference = (
            self._amount(words.listed(knots)),
            self._amount(value_text(variable, first["reference"])),
        )
        tests = [words.say(key, p=words.p(first[key])) for key in ("p_overall", "p_nonlinear")]
        labels = (words.heading(exposure.name), words.say("odds_ratio"))
        spread = distribution_of(variable, exposure.sample)
        draw = partial(
            dose_response_figure, frame, variable, spread, labels, words.say("semicolon").join(tests)
        )
        caption = words.sentences(
            words.say(
                "dose.caption",
                reference=reference,
                knots=places,
                adjustment=self._adjustment(self.covariates),
            ),
            words.say("note.firth") if first["method"] == "firth" else "",
        )
        title = words.say("dose.title", name=self.name, outcome=self.ground.outcome)
        data = table_of(frame.select("value", "odds_ratio", "ci_low", "ci_high"), words.language, title)
        figure = self.manuscript.add_figure("dose-response", Chart(title, draw, caption, data))
        placing = "methods.spline.percentiles" if is_count else "methods.spline"
        methods = words.say(placing, count=len(knots), knots=places, reference=reference)
        is_curved = first["p_nonlinear"] is not None and first["p_nonlinear"] < 1 - self.ground.study.level
        findings = self.manuscript.findings
        if not is_curved and any(
            found.code == "nonlinear" and first["term"] in found.columns for found in findings
        ):
            self.manuscript.notes.append(words.say("notes.tails", name=self.name, figure=figure))
        results = words.say(
            f"results.{'curved' if is_curved else 'straight'}",
            overall=tests[0],
            nonlinear=tests[1],
            figure=figure,
        )
        return methods, words.sentences(
            results, words.say("results.only_average") if is_curved and self.step[0] else ""
        )

    def _subgroup_columns(self) -> SubgroupColumns:
        if self.ground.paper.subgroups is not None:
            return self.ground.paper.subgroups
        refits, chosen = self.exposure.refits.with_columns(self.covariates), []
        for name in self.covariates:
            variable = refits.offered.variables[name]
            if len(variable.levels or distribution_of(variable, refits.sample).values) > _MOST_SUBGROUPS:
                continue
            grouping = Grouping.by_value(variable, refits.sample)
            events, rows = counts_by_group(
                grouping.codes(refits.sample.columns[name]), len(grouping.names), refits.sample
            )
            least = (
                rows.min() / 2
                if refits.fitted.record.family.event is None
                else np.minimum(events, rows - events).min()
            )
            if len(rows) > 1 and least >= _LEAST_OF_EACH_OUTCOME:
                chosen.append(name)
        return chosen[:_MOST_SUBGROUP_COLUMNS]

    def _subgroups(self) -> tuple[str, str]:
        words, level = self.words, self.ground.study.level
        if not (columns := self._subgroup_columns()):
            return "", ""
        frame = self.manuscript.frames["subgroups"] = self.exposure.subgroups(
            columns, self.step[0], level, self.covariates
        )
        lines, first = list(self._subgroup_lines(frame)), frame.row(0, named=True)
        counts = words.say("rows" if first["events"] is None else "events")
        headings = (words.say("subgroup"), counts, words.say("odds_ratio"), words.say("p_interaction"))
        is_single = frame["exposure_level"].n_unique() == 1
        change = self._change(first, first["exposure_level"]) if is_single else self._against_reference
        caption = words.sentences(
            words.say(
                "subgroups.caption",
                name=self.name,
                change=change,
                adjustment=self._adjustment(self.covariates),
            ),
            self._firth_note(frame, "subgroup"),
            *self.ground.pooling_notes(),
        )
        title = words.say("subgroups.title", name=self.name, outcome=self.ground.outcome)
        draw = partial(subgroup_figure, lines, headings, words.say("odds_ratio_axis"))
        figure = self.manuscript.add_figure(
            "subgroups", Chart(title, draw, caption, table_of(frame.drop("method"), words.language, title))
        )
        tests = dict(frame.select("subgroup", "p_interaction").drop_nulls().iter_rows())
        differing = [
            words.say("with_p_interaction", name=words.name(name), p=words.p(p))
            for name, p in tests.items()
            if p < 1 - level
        ]
        alike = [name for name, p in tests.items() if p >= 1 - level]
        results = [words.say("results.subgroups", figure=figure)]
        results += [words.say("results.differs", names=words.listed(differing))] if differing else []
        if alike:
            least = p_text(min(tests[name] for name in alike)).lstrip(">")
            key = "results.alike" if alike[1:] else "results.alike.one"
            results.append(words.say(key, names=words.names(alike, "or"), p=least))
        names = words.names(frame["subgroup"].unique(maintain_order=True).to_list())
        return words.say("methods.subgroups", names=names), words.sentences(*results)

    @property
    def _against_reference(self) -> str:
        variable = self.exposure.variable
        return self.words.say("each_against", before=self.words.level_name(variable.name, variable.levels[0]))

    def _subgroup_lines(self, frame: pl.DataFrame) -> Iterator[SubgroupLine]:
        words, is_single = self.words, frame["exposure_level"].n_unique() == 1

        def estimate(label: str, depth: int, counts: str, row: dict[str, Any]) -> SubgroupLine:
            values = (row["odds_ratio"], row["ci_low"], row["ci_high"])
            return SubgroupLine(
                ForestLine(label, depth, words.ratio_cell(row), None if None in values else values), counts
            )

        for subgroup in frame.partition_by("subgroup"):
            column, p_value = subgroup.select("subgroup", "p_interaction").row(0)
            yield SubgroupLine(ForestLine(words.heading(column), 0, is_heading=True), "", p_text(p_value))
            for group in subgroup.partition_by("level"):
                first = group.row(0, named=True)
                label, counts = (
                    words.group_name(
                        column, first["level"], subgroup["level"].unique(maintain_order=True).to_list()
                    ),
                    events_cell(first["events"], first["rows"]),
                )
                if is_single:
                    yield estimate(label, 1, counts, first)
                    continue
                yield SubgroupLine(ForestLine(label, 1), counts)
                for row in group.iter_rows(named=True):
                    yield estimate(words.setting(self.exposure.name, row["exposure_level"]), 2, "", row)

    def _risks(self) -> tuple[str, str]:
        words, exposure, fitted = self.words, self.exposure, self.ground.fitted
        if not has_risks(fitted):
            return "", ""
        refits = exposure.refits.with_columns(self.covariates)
        fit = refits.fit(refits.main_terms(exposure.name) + refits.adjustment(self.covariates))
        per = self.step[0]
        if per is None and not exposure.variable.levels:
            per = self.ground.asked_step(refits, exposure.name) or Effects(fit).round_step(exposure.name)
        frame = self.manuscript.frames["risk_ratios"] = risk_ratios(
            refits, fit, exposure.name, per, self.ground.study.level
        )
        rows, results = [], []
        for row in frame.iter_rows(named=True):
            is_curve = row["level"] is None and self.step[0] is None
            change = (
                step_text(row["step"], exposure.variable, words)
                if is_curve
                else self._change(row, row["level"])
            )
            risks = [fixed(row[key] and 100 * row[key], 1) for key in ("reference_risk", "risk")]
            points, low, high = (
                fixed(row[key] and 100 * row[key], 1)
                for key in frame.columns
                if key.startswith("risk_difference")
            )
            cells = [
                *risks,
                words.ratio_cell(row, "risk_ratio"),
                words.with_limits(points, low, high),
                p_text(row["p_value"]),
            ]
            rows.append([words.heading(exposure.name, change), "", *cells])
            if row["risk_ratio"] is not None:
                values = {
                    "ratio": words.ratio_in_words(row, "risk_ratio"),
                    "points": points,
                    "span": words.span(low, high),
                }
                results.append(words.say("results.risks", name=self.name, change=change, **values))
        is_shifted = self.values > 2
        keys = ("reference_risk", "exposed_risk")
        if is_shifted:
            keys = ("observed_risk", "raised_risk" if frame["step"][0] > 0 else "lowered_risk")
        headings = [words.say(key) for key in ("variable", *keys, "risk_ratio", "risk_difference", "p")]
        note = words.say(
            f"note.risks{'.shifted' if is_shifted else ''}", adjustment=self._adjustment(self.covariates)
        )
        title = words.say("risks.title", name=self.name, outcome=self.ground.outcome)
        table = self.manuscript.add_table(outline_table(title, headings, rows, note))
        if fitted.sample.sampling.population is None:
            self.manuscript.notes.append(words.say("notes.case_control", table=table))
        return words.say("methods.risks"), words.sentences(
            words.say("results.risk_table", table=table), *results
        )
