"""The article on a prediction model: its development, its rule, and how it performs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.measures.clinical import CalibrationCurve
from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Threshold
from oddsmith.report.article.groundwork import Groundwork
from oddsmith.report.article.manuscript import Manuscript, outline_table
from oddsmith.report.charts.nomogram import nomogram_chart
from oddsmith.report.charts.overlays import (
    CalibrationPanel,
    Trace,
    calibration_figure,
    decision_figure,
    roc_figure,
    trace_of,
)
from oddsmith.report.document import Chart, Code, Paragraph
from oddsmith.report.equation import equation_text
from oddsmith.report.formats import ABSENT, round_percent
from oddsmith.report.sections.estimates import threshold_text
from oddsmith.report.sections.methods import adjustment_sentences
from oddsmith.report.typesetting import Typesetter, events_cell, fixed, p_text
from oddsmith.studies.sample_size import size_needed
from oddsmith.studies.side_by_side import (
    EXTERNAL,
    SampleResult,
    external_rows,
    internal_scheme,
    performance_table,
    results_by_sample,
    tests_of,
)
from oddsmith.validation.curves import Curves, curves_of
from oddsmith.validation.named_samples import named_tests
from oddsmith.validation.result import Validation
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.validate import validate

_PLACES = {
    "calibration_slope": 2,
    "calibration_intercept": 2,
    "oe_ratio": 2,
    "positive_lr": 2,
    "negative_lr": 2,
}
_SHARES = ("recall", "specificity", "precision", "npv")
_AT_THRESHOLD = (*_SHARES, "positive_lr", "negative_lr")
_OF_PROBABILITIES = ("auc", "brier", "calibration_slope", "calibration_intercept", "oe_ratio", "ici")


@dataclass(frozen=True)
class PredictionArticle:
    """`scheme` is the validation that the user chose, if any. The measures' intervals are always 95%."""

    ground: Groundwork
    scheme: Scheme | None
    rivals: Mapping[str, FitResult]

    @property
    def manuscript(self) -> Manuscript:
        return self.ground.manuscript

    @cached_property
    def words(self) -> Typesetter:
        return replace(self.ground.words, level=0.95)

    @cached_property
    def fitted(self) -> FitResult:
        """At the default threshold of 50% a model of a rare event finds none, so the event rate serves instead."""
        fitted = self.ground.fitted
        if fitted.record.threshold.rule != "default":
            return fitted
        sample = fitted.sample
        population = sample.sampling.population
        rate = (
            population.event_rate if population else float(np.average(sample.outcome, weights=sample.weights))
        )
        rounded = float(f"{min(rate, 1 - rate):.2g}")
        return fitted.with_record(
            threshold=Threshold(rounded if rate < 0.5 else round(1 - rounded, 12), "given")
        )

    @cached_property
    def results(self) -> list[SampleResult]:
        return results_by_sample(self.fitted, self.scheme, self.ground.paper.resamples)

    @cached_property
    def held_out(self) -> dict[str, Validation]:
        """Predictions for unseen rows, by the title of their panel. The bootstrap has none, so folds stand in."""
        internal, *external = self.results[1:]
        inside = internal.validation or validate(self.fitted, Scheme(repeats=1))
        title = self.words.say(f"held_out.{inside.method}")
        return {title: inside} | {
            self._name(result): result.validation for result in external if result.validation
        }

    @cached_property
    def rival_results(self) -> dict[str, dict[str, Validation]]:
        """By rival and panel, on the same rows and folds."""
        scheme, titles, found = self.scheme or Scheme(), list(self.held_out), {}
        inside = Scheme(repeats=1) if self.results[1].resamples else internal_scheme(scheme)
        inside = replace(inside, seed=self.fitted.record.recipe.seed if inside.seed is None else inside.seed)
        for name, rival in self.rivals.items():
            results = [validate(rival, inside)]
            if external := self.results[2:]:
                tests = tests_of(validate(rival, scheme))
                results += [tests[result.name] for result in external]
            found[name] = dict(zip(titles, results, strict=True))
        return found

    def write(self) -> str:
        """Returns the title."""
        ground, words, manuscript = self.ground, self.words, self.manuscript
        ground.describe_participants()
        manuscript.results[-1] = words.sentences(manuscript.results[-1], *self._external_participants())
        manuscript.methods.append(
            words.sentences(ground.model_methods(), *adjustment_sentences(ground.study))
        )
        table, _ = ground.add_regression_table()
        kept = ground.refits.model_columns
        model = words.say(
            "results.predictors" if kept else "results.no_predictors", names=words.names(kept), table=table
        )
        size_methods, size_results = self._sample_size()
        manuscript.results.append(
            words.sentences(model, self._nomogram(), words.say("results.equation"), size_results)
        )
        manuscript.results.append(words.sentences(*self._performance()))
        comparison_methods, comparison_results = self._comparison()
        manuscript.results.append(comparison_results)
        manuscript.methods += [
            words.sentences(*self._validation_methods(), comparison_methods, size_methods),
            ground.closing_methods(),
        ]
        manuscript.equation.append(Code(equation_text(self.fitted.record, words.language)))
        manuscript.equation += [Paragraph(text, aside=True) for text in self._equation_key()]
        manuscript.frames["performance"] = performance_table(self.results)
        self._note_findings()
        return words.say("title.prediction", outcome=ground.outcome)

    def _external_participants(self) -> Iterator[str]:
        """Who was left out of each test set or scored in part, and how the samples compare."""
        words, record, rows = self.words, self.fitted.record, {}
        for result in self.results[2:]:
            assert self.scheme is not None and result.validation is not None
            for finding in result.validation.remarks:
                if finding.code in ("test_unlabelled", "test_unseen"):
                    values = {"rows": finding.values["rows"], "names": words.names(finding.columns, "or")}
                    yield words.say(f"results.{finding.code}", sample=self._in_sentence(result), **values)
            if result.validation.whole is None:
                rows[self._name(result)] = external_rows(record, self.scheme, result.name)
        yield self.ground.compare_samples(rows)

    def _equation_key(self) -> Iterator[str]:
        """The equation is in the columns' own names and values, which a reader of the labels would not know."""
        words, record = self.words, self.fitted.record
        for column in (record.outcome.column, *self.ground.refits.model_columns):
            prefix = f"{column}="
            levels = [
                f"{key.removeprefix(prefix)} = {text}"
                for key, text in words.labels.items()
                if key.startswith(prefix)
            ]
            meanings = [*([words.label(column)] if words.label(column) != column else []), *levels]
            if meanings:
                yield words.say("equation_key", column=column, meanings=words.say("semicolon").join(meanings))

    def _note_findings(self) -> None:
        """A test set's findings speak of "these rows", so each is put under that sample's name."""
        words, manuscript = self.words, self.manuscript
        if self.scheme and self.scheme.method == "test":
            given = named_tests(self.scheme.test, self.fitted.record.outcome.column) or [EXTERNAL]
            if len(self.results[2:]) < len(given):
                manuscript.notes.append(words.say("notes.test_is_training"))
        if self.results[2:]:
            manuscript.notes.append(words.say("notes.random_split"))
        for place, (title, result) in enumerate(self.held_out.items()):
            for finding in result.findings:
                if finding in manuscript.findings:
                    continue
                if place:
                    text = finding.text(words.language)
                    manuscript.notes.append(words.say("notes.of_sample", sample=title, finding=text))
                if not place or finding.severity == "serious":
                    manuscript.findings.append(finding)

    def _name(self, result: SampleResult) -> str:
        if result.kind == "external" and result.name != EXTERNAL:
            return result.name
        return self.words.say(f"sample.{result.kind}")

    def _in_sentence(self, result: SampleResult) -> str:
        if result.name == result.kind:
            return self.words.say(f"in.{result.kind}")
        return self.words.say("named_sample", name=result.name)

    def _sample_size(self) -> tuple[str, str]:
        if (size := size_needed(self.fitted, self.results[1].estimates["auc"].value)) is None:
            return "", ""
        verdict = "enough" if size["rows"] >= size["needed"] else "short"
        return self.words.say("methods.size"), self.words.say(f"results.size.{verdict}", **size)

    def _nomogram(self) -> str:
        try:
            chart = nomogram_chart(self.fitted.record, self.fitted, self.words)
        except OddsmithError as error:
            self.manuscript.notes.append(self.words.say("notes.no_nomogram", cause=error))
            return ""
        return self.words.say("results.nomogram", figure=self.manuscript.add_figure("nomogram", chart))

    def _texts(self, metric: str, estimate: Estimate) -> list[str]:
        if metric in _SHARES:
            return [fixed(100 * value, 1) for value in estimate[:3]]
        return [fixed(value, _PLACES.get(metric, 3)) for value in estimate[:3]]

    def _cell(self, result: SampleResult, metric: str) -> str:
        return self.words.with_limits(*self._texts(metric, result.estimates[metric]))

    def _in_words(self, result: SampleResult, metric: str) -> str:
        value, low, high = self._texts(metric, result.estimates[metric])
        if ABSENT in (low, high):
            return value
        return self.words.say("measure", value=value, span=self.words.span(low, high))

    @cached_property
    def _threshold(self) -> str:
        return round_percent(self.fitted.record.threshold.value)

    def _performance(self) -> Iterator[str]:
        words, results = self.words, self.results
        development, internal, *external = results
        rows = [[words.say("events"), "", *(events_cell(*result.counts) for result in results)]]
        rows += [
            [words.say(f"metric.{name}"), "", *(self._cell(result, name) for result in results)]
            for name in _OF_PROBABILITIES
        ]
        heading = words.say("at_threshold", threshold=self._threshold)
        rows += [
            [heading, words.say(f"metric.{name}"), *(self._cell(result, name) for result in results)]
            for name in _AT_THRESHOLD
        ]
        notes = [words.say("note.performance"), words.say("note.apparent"), self._internal_text()]
        block = outline_table(
            words.say("performance.title"),
            [words.say("measure_heading"), *map(self._name, results)],
            rows,
            words.sentences(*notes),
        )
        table = self.manuscript.add_table(block)
        roc, calibration, decision = self._roc(), self._calibration(), self._decision()
        aucs = {"apparent": self._in_words(development, "auc"), "internal": self._in_words(internal, "auc")}
        yield words.say("results.auc", table=table, figure=roc, **aucs)
        figures = {name: self._in_words(internal, name) for name in ("calibration_slope", "oe_ratio", "ici")}
        yield words.say("results.calibration", figure=calibration, **figures)
        for result in external:
            figures = {
                name: self._in_words(result, name) for name in ("auc", "calibration_slope", "oe_ratio", "ici")
            }
            sample = self._in_sentence(result)
            yield words.say(
                "results.external", sample=sample, events=result.counts[0], rows=result.counts[1], **figures
            )
        last = results[-1]
        shares = {name: self._texts(name, last.estimates[name])[0] for name in _AT_THRESHOLD}
        sample = self._in_sentence(last)
        yield words.say("results.threshold", threshold=self._threshold, sample=sample, **shares)
        title, unseen = list(self.held_out.items())[-1]
        useful = _useful_thresholds(unseen.curves)
        if useful is None:
            yield words.say("results.no_benefit", figure=decision, sample=title)
        else:
            low, high = (round_percent(float(f"{end:.2g}")) for end in useful)
            yield words.say("results.benefit", figure=decision, sample=title, low=low, high=high)

    def _internal_text(self) -> str:
        internal = self.results[1]
        if internal.validation is None:
            return self.words.say("internal.bootstrap", count=internal.resamples)
        split = internal.validation.split
        kind = "repeated" if split.repeats > 1 else split.method
        return self.words.say(
            f"internal.{kind}", folds=split.folds, repeats=split.repeats, date=split.date, cutoff=split.cutoff
        )

    def _validation_methods(self) -> Iterator[str]:
        words, record = self.words, self.ground.fitted.record
        yield words.say("methods.measures")
        yield self._internal_text()
        yield words.say("methods.whole_recipe")
        if self.results[1].validation is None or self.results[1].validation.method == "cross_validation":
            yield words.say("methods.widened")
        if self.fitted.sample.units is not None:
            yield words.say("methods.grouped")
        if self.fitted.imputed:
            yield words.say("methods.blank_predictions")
        if self.results[2:]:
            yield words.say("methods.external")
        if record.threshold.rule == "default":
            yield words.say("methods.threshold.rate", threshold=self._threshold)
            self.manuscript.notes.append(words.say("notes.threshold", threshold=self._threshold))
        else:
            rule = (
                self._threshold
                if record.threshold.rule == "given"
                else threshold_text(record, words.language)
            )
            yield words.say("methods.threshold", rule=rule)
        yield words.say("methods.decision")
        if self.results[1].resamples:
            yield words.say("methods.stand_in_folds", folds=next(iter(self.held_out.values())).split.folds)

    def _trace(self, name: str, result: Validation | SampleResult) -> Trace:
        curves = result.curves if isinstance(result, Validation) else curves_of(result.predictions)
        return trace_of(name, curves, result.estimates, self.words.language)

    @cached_property
    def _by_model(self) -> dict[str, list[Trace]]:
        """For each panel of unseen rows, this model and then its rivals."""
        name = self.words.say("this_model")
        return {
            title: [
                self._trace(name, result),
                *(self._trace(rival, results[title]) for rival, results in self.rival_results.items()),
            ]
            for title, result in self.held_out.items()
        }

    def _roc(self) -> str:
        words = self.words
        if self.rivals:
            panels, caption = self._by_model, words.say("roc.caption.models")
        else:
            shown = [result for result in self.results if not result.resamples]
            panels, caption = (
                {"": [self._trace(self._name(result), result) for result in shown]},
                words.say("roc.caption"),
            )
        draw = partial(roc_figure, panels, words.language)
        return self.manuscript.add_figure("roc", Chart(words.say("roc.title"), draw, caption))

    def _calibration(self) -> str:
        words = self.words
        development, internal, *external = self.results

        def panel(result: SampleResult, smooths: dict[str, CalibrationCurve]) -> CalibrationPanel:
            names = ("calibration_slope", "oe_ratio", "ici")
            figures = [
                words.say(f"key.{name}", value=self._texts(name, result.estimates[name])[0]) for name in names
            ]
            return CalibrationPanel(result.predictions, smooths, curves_of(result.predictions), figures)

        smooths = {words.say("key.apparent"): development.curve, words.say("key.corrected"): internal.curve}
        panels = {self._name(internal): panel(internal, smooths)}
        panels |= {
            self._name(result): panel(result, {words.say("key.smoothed"): result.curve})
            for result in external
        }
        how = "bootstrap" if internal.resamples else "held_out"
        caption = words.sentences(words.say("calibration.caption"), words.say(f"calibration.caption.{how}"))
        draw = partial(calibration_figure, panels, words.language)
        return self.manuscript.add_figure("calibration", Chart(words.say("calibration.title"), draw, caption))

    def _decision(self) -> str:
        words = self.words
        draw = partial(decision_figure, self._by_model, words.language)
        return self.manuscript.add_figure(
            "decision", Chart(words.say("decision.title"), draw, words.say("decision.caption"))
        )

    def _comparison(self) -> tuple[str, str]:
        if not self.rivals:
            return "", ""
        words, cuts = self.words, self.ground.paper.risk_cuts
        rows, frames, sentences = [], [], []
        for rival, results in self.rival_results.items():
            for title, result in self.held_out.items():
                other = results[title]
                gain = (
                    result.compare(other)
                    .filter(metric="auc")
                    .drop("estimate", "other")
                    .rename({"difference": "estimate"})
                )
                frame = pl.concat(
                    [
                        gain,
                        result.reclassification(other, cuts).filter(pl.col("metric").is_in(["nri", "idi"])),
                    ]
                )
                frames.append(
                    frame.select(pl.lit(rival).alias("rival"), pl.lit(title).alias("sample"), pl.all())
                )
                figures = frame.select("estimate", "ci_low", "ci_high", "p_value").rows()
                cells = [
                    cell
                    for *values, p in figures
                    for cell in (words.with_limits(*(fixed(value, 3) for value in values)), p_text(p))
                ]
                rows.append([rival, title, fixed(other.estimates["auc"].value, 3), *cells])
            texts = [
                words.say(
                    "estimate",
                    value=fixed(value, 3),
                    span=words.span(fixed(low, 3), fixed(high, 3)),
                    p=words.p(p),
                )
                for value, low, high, p in figures
            ]
            sentences.append(
                words.say(
                    "results.rival", rival=rival, sample=title, auc=texts[0], nri=texts[1], idi=texts[2]
                )
            )
        self.manuscript.frames["rivals"] = pl.concat(frames)
        pairs = [
            (spanner, words.say(key)) for spanner in ("ΔAUC", "NRI", "IDI") for key in ("with_interval", "p")
        ]
        kind = (
            words.say("nri.categories", cuts=words.names(list(map(round_percent, cuts))))
            if len(cuts)
            else words.say("nri.continuous")
        )
        block = outline_table(
            words.say("rivals.title"),
            [words.say("rival"), "AUC", *pairs],
            rows,
            words.say("note.rivals", kind=kind),
        )
        table = self.manuscript.add_table(block)
        return words.say("methods.rivals", kind=kind), words.sentences(
            words.say("results.rivals", table=table), *sentences
        )


def _useful_thresholds(curves: Curves | None) -> tuple[float, float] | None:
    """The ends of the longest run of thresholds at which the model beats treating all and treating none."""
    assert curves is not None
    thresholds, benefit, everyone = curves.decision["threshold", "net_benefit", "flag_all"].to_numpy().T
    is_best = np.concatenate([[False], benefit > np.maximum(everyone, 0) + 1e-12, [False]])
    starts, stops = np.flatnonzero(np.diff(is_best)).reshape(-1, 2).T
    if not len(starts) or (stops - starts).max() < 2:
        return None
    longest = (stops - starts).argmax()
    return float(thresholds[starts[longest]]), float(thresholds[stops[longest] - 1])
