"""The parts of an article that describe the participants and the model, whatever its question."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.design.factors import is_straight
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError
from oddsmith.fitting.impute.gap_design import gaps_of, in_any
from oddsmith.inference.effects.odds_ratios import Step, changes_of
from oddsmith.inference.effects.predictors import Predictors
from oddsmith.inference.proportional_odds import is_affordable, proportional_odds_test
from oddsmith.inference.random_intercept import spread_statistics
from oddsmith.inference.validity import profiles_by_default
from oddsmith.measures.folds import Cases
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Outcome
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.article.common_tables import (
    characteristics_table,
    regression_block,
    step_text,
    tests_used,
)
from oddsmith.report.article.manuscript import Manuscript
from oddsmith.report.article.paper import Paper
from oddsmith.report.document import TableBlock
from oddsmith.report.effect_choice import Effects
from oddsmith.report.formats import percent
from oddsmith.report.sections.data import LEFT_OUT
from oddsmith.report.sections.methods import estimation_sentences, term_sentences
from oddsmith.report.study import Study
from oddsmith.report.typesetting import Typesetter, fixed
from oddsmith.studies.characteristics import MOST_KURTOSIS, MOST_SKEWNESS, characteristics, groups_by
from oddsmith.studies.column_groups import FEW_VALUES, distribution_of
from oddsmith.studies.refits import Refits
from oddsmith.studies.regression_table import fit_alone, regression_table
from oddsmith.studies.side_by_side import stack_samples
from oddsmith.tables.levels import Labels
from oddsmith.tables.table import match_names
from oddsmith.tables.types import ColumnType


@dataclass(frozen=True)
class Groundwork:
    study: Study
    refits: Refits
    paper: Paper
    manuscript: Manuscript

    @property
    def fitted(self) -> FitResult:
        return self.refits.fitted

    @property
    def words(self) -> Typesetter:
        return self.manuscript.words

    @cached_property
    def outcome(self) -> str:
        return self.words.outcome(self.fitted.record)

    def asked_step(self, refits: Refits, name: str) -> Step | None:
        return {refits.resolve(column): step for column, step in self.paper.per.items()}.get(name)

    def step(self, refits: Refits, name: str) -> tuple[Step | None, str]:
        """The step of a straight line's odds ratio, and its words. Any other predictor has neither.

        Two values are always compared with each other, as the tables' rows and the risks have them.
        """
        variable, terms = refits.offered.variables[name], refits.main_terms(name)
        asked = self.asked_step(refits, name)
        if variable.levels and asked is not None:
            raise OddsmithError("step_of_category", column=name)
        if variable.levels or len(terms) > 1 or not is_straight(terms[0].factors[0]):
            return None, ""
        if (alone := fit_alone(refits, terms)) is None:
            return None, ""
        predictors = Predictors(alone)
        if name not in predictors.names:
            return None, ""
        if predictors.is_two_valued(name):
            ends = [value_text(variable, end or 0.0) for end in (variable.high, variable.low)]
            after, before = (self.words.level_name(name, end) for end in ends)
            is_flag = (after, before) in (("1", "0"), ("true", "false"))
            text = "" if is_flag else self.words.say("against", after=after, before=before)
            return (variable.high or 0.0) - (variable.low or 0.0), text
        step = Effects(alone).step(name) if asked is None else asked
        size = changes_of(predictors, step, [name], None)[0].step or 1.0
        text = step_text(size, variable, self.words)
        return size, self.words.say(f"per_{step}", step=text) if step in ("sd", "iqr") else text

    def describe_participants(self, groups: tuple[Refits, str, int] | None = None) -> None:
        """Table 1, by `table_by`, or else by the quantiles of a column of some refits, or else by the outcome."""
        words, refits = self.words, self.refits
        target = self.fitted.record.outcome.column
        if groups:
            refits = groups[0]
        if (asked := self.paper.table_by) is not None:
            is_target = bool(match_names([asked], [target]))
            column = target if is_target else refits.resolve(asked)
            refits = refits if is_target else refits.with_columns([column], allow_gaps=True)
            groups = None if is_target else (refits, column, self.paper.quantiles)
        sample, outcome, _ = _with_outcome(refits.sample, self.fitted.record.outcome)
        variables = refits.offered.variables
        by = variables[groups[1]] if groups else outcome
        grouping = groups_by(by, sample, groups[2] if groups else 2)
        described = [variable for variable in (*variables.values(), outcome) if variable is not by]
        is_cut = not by.levels and len(distribution_of(by, sample).values) > FEW_VALUES
        codes = grouping.codes(sample.columns[by.name])
        frame = characteristics(sample, described, codes, grouping.names, self.paper.summaries)
        if is_cut:
            numbered = {
                name: words.say("bracket", main=f"Q{place}", aside=name)
                for place, name in enumerate(grouping.names, 1)
            }
            frame = frame.rename(numbered)
        frame = self._with_event_row(frame)
        block = self._characteristics_block(frame, by.name, sample)
        if ungrouped := int((codes < 0).sum()):
            note = words.say("note.ungrouped", rows=ungrouped, by=words.name(by.name))
            block = replace(block, note=words.sentences(block.note, note))
        table = self.manuscript.add_table(block)
        self.manuscript.frames["table_one"] = frame
        self.manuscript.methods.append(self._description_methods(frame))
        subject = words.say("quantiles_of", name=words.name(by.name)) if is_cut else words.name(by.name)
        cited = words.say("results.characteristics", table=table, by=subject)
        self.manuscript.results.append(words.sentences(*self._flow(), cited))

    def _with_event_row(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Of an outcome with two values, only the event's row."""
        record = self.fitted.record
        if record.family.event is None:
            return frame
        return frame.filter(
            (pl.col("term") != record.outcome.column) | (pl.col("level") == record.family.event)
        )

    def _characteristics_block(self, frame: pl.DataFrame, by: str, sample: Sample) -> TableBlock:
        target, is_weighted = self.fitted.record.outcome.column, sample.sampling.sampling_weights is not None
        event = (
            self.outcome if self.outcome.startswith(target) else self.outcome[:1].upper() + self.outcome[1:]
        )
        return characteristics_table(
            frame, by, self.words, is_weighted=is_weighted, row_names={target: event}
        )

    def compare_samples(self, tests: Mapping[str, Sample]) -> str:
        """A table of the model's predictors and its outcome in each sample. Returns the sentence that cites it."""
        words, record = self.words, self.fitted.record
        samples = [self.fitted.sample, *tests.values()]
        if not tests or not all(sample.sampling.is_simple for sample in samples):
            return ""
        variables = Scorer(record).design.variables
        stacked, codes = stack_samples(samples, variables)
        stacked, outcome, rows = _with_outcome(stacked, record.outcome)
        names = [words.say("sample.development"), *tests]
        summaries = dict(self.manuscript.frames["table_one"].select("term", "summary").drop_nulls().rows())
        kinds = {name: summaries[name] for name in variables if summaries.get(name, "count") != "count"}
        frame = characteristics(stacked, [*variables.values(), outcome], codes[rows], names, kinds)
        frame = self.manuscript.frames["samples"] = self._with_event_row(frame)
        block = self._characteristics_block(frame, words.say("samples"), stacked)
        table = self.manuscript.add_table(replace(block, title=words.say("samples.title")))
        return words.say("results.samples", table=table)

    def _description_methods(self, frame: pl.DataFrame) -> str:
        words, kinds = self.words, set(frame["summary"])
        chosen = "chosen" if self.paper.summaries else "shape"
        sentences = [
            words.say(f"methods.numbers.{chosen}", skewness=MOST_SKEWNESS, kurtosis=MOST_KURTOSIS)
            if kinds & {"mean", "median"}
            else "",
            words.say("methods.counts") if "count" in kinds else "",
            words.say("methods.tests", tests=words.listed(tests))
            if (tests := tests_used(frame, words))
            else "",
        ]
        return words.sentences(*sentences)

    def _flow(self) -> list[str]:
        words, record, sample = self.words, self.fitted.record, self.fitted.sample
        statistics, sentences = record.statistics, []
        if left_out := statistics.rows_read - statistics.rows_used:
            reasons = [
                words.say(f"left_out.{finding.code}", rows=finding.values["rows"])
                for finding in record.findings
                if finding.code in LEFT_OUT
            ]
            key = "results.left_out.reasons" if reasons else "results.left_out"
            sentences.append(
                words.say(key, read=statistics.rows_read, rows=left_out, reasons=words.listed(reasons))
            )
        rows = round(statistics.individuals)
        if record.family.event is None:
            sentences.append(words.say("results.rows", rows=rows))
        else:
            events = round(statistics.class_counts[1])
            values = {"rows": rows, "events": events, "rate": percent(events / rows), "outcome": self.outcome}
            sentences.append(words.say("results.events", **values))
            if sample.sampling.sampling_weights is not None:
                rate = percent(float(np.average(sample.outcome, weights=sample.weights)))
                sentences.append(words.say("results.weighted", rate=rate))
        if len(self.refits.sets) > 1:
            is_incomplete = in_any(gaps_of(self.refits.offered, sample))
            count = (
                is_incomplete.sum() if sample.individuals is None else sample.individuals[is_incomplete].sum()
            )
            sentences.append(words.say("results.imputed", rows=round(count), share=percent(count / rows)))
        return sentences

    def model_methods(self) -> str:
        """The model as the usual report states it, under the article's names for the columns."""
        words, record = self.words, self.fitted.record
        kind = "selected" if record.recipe.select else "given"
        names = words.names(list(self.refits.offered.variables))
        family = words.say(f"family.{record.family.name}")
        opening = words.say(f"methods.model.{kind}", family=family, outcome=self.outcome, names=names)
        is_complete = any(finding.code == "rows_dropped" for finding in record.findings)
        gaps = words.say("methods.complete_cases") if is_complete else ""
        if record.family.supports("order"):
            order = " < ".join(
                words.level_name(record.outcome.column, name) for name in record.outcome.classes
            )
            opening = words.sentences(opening, words.say("methods.order", order=order))
        rest = [*term_sentences(self.study, words.marked_name), gaps, *estimation_sentences(self.study)]
        return words.respaced(words.sentences(opening, *map(in_journal_style, rest)))

    def group_spread(self) -> str:
        """For a random intercept, how much its groups differ. Its intervals are always 95%."""
        record, words = self.study.record, replace(self.words, level=0.95)
        if "random_p_value" not in (figures := spread_statistics(record)):
            return ""

        def measure(name: str, places: int) -> str:
            value, low, high = (fixed(figures[name + end], places) for end in ("", "_low", "_high"))
            return words.say("measure", value=value, span=words.span(low, high))

        return words.say(
            "results.group_spread",
            count=figures["groups"],
            name=words.name(str(record.recipe.random_intercept)),
            variance=measure("random_variance", 3),
            icc=measure("icc", 3),
            ratio=measure("median_odds_ratio", 2),
            p=words.p(figures["random_p_value"]),
        )

    def proportional_odds(self) -> str:
        """For ordered classes, the test of the assumption on which every odds ratio rests."""
        if not (self.fitted.record.family.supports("order") and is_affordable(self.fitted)):
            return ""
        tests = self.manuscript.frames["proportional_odds"] = proportional_odds_test(self.fitted)
        if not len(tests) or (p_value := tests["p_value"][0]) is None:
            return ""
        verdict = "fails" if p_value < 1 - self.study.level else "holds"
        return self.words.say(f"results.proportional.{verdict}", p=self.words.p(p_value))

    def closing_methods(self) -> str:
        alpha = f"{1 - self.study.level:.3g}"
        return self.words.say("methods.closing", alpha=alpha, version=self.fitted.record.package_version)

    def add_regression_table(self, *notes: str) -> tuple[str, pl.DataFrame]:
        """Returns the name to cite it by, and its numbers."""
        words, record = self.words, self.fitted.record
        steps = {name: self.step(self.refits, name) for name in self.refits.offered.variables}
        per = {name: step for name, (step, _) in steps.items() if step is not None}
        frame = regression_table(self.refits, self.fitted, per, self.study.level)
        remarks = [*notes, *self.pooling_notes()]
        if record.recipe.select:
            remarks.append(words.say("note.selected"))
        if record.recipe.penalty:
            remarks.append(words.say("note.penalised"))
        if record.statistics.method == "firth":
            remarks.append(words.say("note.firth"))
        if profiles_by_default(record):
            remarks.append(words.say("note.profile"))
        elif record.uncertainty and record.uncertainty.df is not None:
            remarks.append(words.say("note.wald_f"))
        block = regression_block(frame, words, {name: text for name, (_, text) in steps.items()}, remarks)
        self.manuscript.frames["regression_table"] = frame
        return self.manuscript.add_table(block), frame

    def pooling_notes(self) -> list[str]:
        notes = (
            [self.words.say("note.pooled", sets=len(self.refits.sets))] if len(self.refits.sets) > 1 else []
        )
        is_weighted = self.fitted.sample.sampling.sampling_weights is not None
        return [*notes, self.words.say("note.counts_unweighted")] if is_weighted else notes


def in_journal_style(sentence: str) -> str:
    return sentence.replace("p-value", "P value").replace(" p 值", " P 值")


def _with_outcome(sample: Sample, outcome: Outcome) -> tuple[Sample, Variable, Ints]:
    """The rows with one outcome each, that outcome as one more column, and the row that each came from."""
    cases = Cases.of_sample(sample)
    rows = np.arange(len(sample)) if cases.rows is None else cases.rows
    if cases.rows is not None:
        sample = sample.take(cases.rows).with_sampling(frequency=cases.counts, trials=None)
    labels = Labels(cases.classes.astype(np.intp), tuple(outcome.classes))
    variable = Variable(outcome.column, "category", ColumnType("text"), levels=outcome.classes)
    return replace(sample, columns=sample.columns | {outcome.column: labels}), variable, rows
