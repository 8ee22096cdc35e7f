"""The coefficients, the figures of the whole fit, and the further tables that were asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from oddsmith.design.factors import Category, Polynomial, Spline, is_straight
from oddsmith.design.terms import INTERCEPT
from oddsmith.design.variables import MISSING_LEVEL
from oddsmith.families.ordinal import THRESHOLD
from oddsmith.inference.coefficients import is_symmetric, uses_profile
from oddsmith.inference.hypotheses import ALL_TERMS
from oddsmith.inference.statistics import model_statistics
from oddsmith.inference.validity import defers_limits, profiles_by_default
from oddsmith.messages import Language, most_specific, phrases, say
from oddsmith.model.record import Record
from oddsmith.report.document import Facts, TableBlock
from oddsmith.report.effect_choice import event_text, telling_words
from oddsmith.report.formats import CellFormat, count, number, round_percent
from oddsmith.report.sections.prediction_rule import prediction_note
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import table_of, translate_codes

_WORDS_IN_ALL, _FEWEST_WORDS = 40, 5
_NAMES = ("class", "term", "level")
_FORMATS: dict[str, CellFormat] = {
    **dict.fromkeys(("probability", "share", "event_rate", "missing_information"), "percent"),
    **dict.fromkeys(("crude_odds_ratio", "crude_low"), "ratio"),
    "crude_p_value": "p",
    "residual_df": "count",
}
_MINOR = ("std_error", "z", "df", "missing_information")


def coefficient_tables(study: Study) -> list[TableBlock]:
    """Free text has a table of its most telling words instead of a row for each."""
    record, frame = study.record, study.tables["coefficients"]
    if texts := [term.name for term in record.design.terms if term.is_text]:
        frame = frame.filter(~pl.col("term").is_in(texts))
    is_kept = (pl.col("estimate") != 0) | (pl.col("term") == INTERCEPT)
    kept = frame.filter(is_kept) if record.recipe.penalty else frame
    describe = partial(
        table_of,
        language=study.language,
        title=study.say("table.coefficients"),
        formats=_FORMATS,
        headings={"z": "t"} if "df" in kept else None,
        minor=_MINOR,
        note=study.sentences(*_notes(study, zeros=len(frame) - len(kept))),
        grouped=2 if "class" in kept else 1,
        level=study.level,
    )
    shown = kept if is_symmetric(record) else kept.drop("ci_low", "ci_high")
    table = describe(_with_references(shown, record, study.language))
    table = replace(table, data=describe(kept))
    if not texts:
        return [table]
    return [_words(study)] if len(texts) == len(record.design.terms) else [table, _words(study)]


def _notes(study: Study, zeros: int) -> Iterator[str]:
    record, family, design = study.record, study.record.family, study.record.design
    kind = "symmetric" if is_symmetric(record) else family.name
    event = event_text(record, study.language)
    yield study.say(f"coefficients.{kind}", event=event, reference=family.classes[0])
    if not record.has_intercept:
        standing_in = [term.name for term in design.terms if term.is_coded][:1]
        yield study.say(f"coefficients.no_intercept{'.levels' if standing_in else ''}", term=standing_in)
    if record.recipe.scaling:
        yield study.say("coefficients.evidence")
    if any(len(term.factors) == 1 and is_straight(term.factors[0]) for term in design.terms):
        yield study.say("coefficients.units")
    coded = [variable for variable in design.variables.values() if variable.stand_in is not None]
    if coded and not record.recipe.scaling:
        means = [f"{variable.name} = {variable.number_text(variable.stand_in or 0.0)}" for variable in coded]
        yield study.say("coefficients.codes", means=means)
    has_curves = any(isinstance(term.factors[0], Spline | Polynomial) for term in design.terms)
    if has_curves or any(len(term.factors) > 1 for term in design.terms):
        yield study.say("coefficients.parts")
    if zeros:
        yield study.say("coefficients.zeros", count=zeros)
    if aliased := [str(design.coefficients[position]) for position in record.aliased]:
        yield study.say(most_specific("coefficients.aliased", record.family.name), names=aliased)
    yield from interval_notes(study)
    yield prediction_note(study)


def interval_notes(study: Study) -> Iterator[str]:
    """How the intervals and p-values were found, and whether to trust them."""
    record = study.record
    kind: str = record.uncertainty.kind if record.uncertainty else "none"
    if uses_profile(record, study.interval):
        kind = "firth" if record.statistics.method == "firth" else "profile"
    elif profiles_by_default(record):
        kind = "firth_wald"
    elif kind == "model" and record.groups and record.groups.are_few:
        kind = "few_groups"
    elif record.statistics.method in ("updated", "given") and not record.recipe.penalty:
        kind = "updated" if record.uncertainty else "given"
    yield study.say(f"coefficients.intervals.{'sandwich' if kind.startswith('HC') else kind}")
    if kind == "firth" and defers_limits(record):
        yield study.say("coefficients.intervals.deferred")
    if record.statistics.optimistic:
        yield study.say("coefficients.optimistic")


def _with_references(frame: pl.DataFrame, record: Record, language: Language) -> pl.DataFrame:
    """Each category's name says which level the others are set against."""
    design = record.design
    names = {
        INTERCEPT: say("coefficients.intercept", language),
        THRESHOLD: say("coefficients.threshold", language),
    }
    for name in (term.name for term in design.terms if term.factors == [Category(term.name)]):
        names[name] = say("coefficients.against", language, term=name, level=design.variables[name].levels[0])
    gap = pl.col("level").replace(MISSING_LEVEL, say("scorecard.missing", language))
    return frame.with_columns(pl.col("term").replace(names), *([gap] if "level" in frame else []))


def _words(study: Study) -> TableBlock:
    record, classes = study.record, study.record.outcome.classes
    words = telling_words(record, max(_FEWEST_WORDS, _WORDS_IN_ALL // len(classes)))
    events = {name: event_text(record, study.language, name) for name in classes}
    words = words.select(pl.col("class").replace(events), "word", "term", "estimate")
    total = sum(len(record.design.spans[term.name]) for term in record.design.terms if term.is_text)
    words = words if words["term"].n_unique() > 1 else words.drop("term")
    headings = {"class": study.say("column.word")}
    note = study.say("coefficients.words", count=total)
    return table_of(words, study.language, study.say("chart.words"), headings=headings, note=note, grouped=1)


def further_table(key: str, frame: pl.DataFrame, language: Language, level: float = 0.95) -> TableBlock:
    """A table of oddsmith's by its key, or any table of the user's by its title."""
    if "odds_ratio_low" in frame:
        frame = frame.drop("ci_low", "ci_high", strict=False)
    words = [translate_codes(frame[name], name, language) for name in ("test", "metric") if name in frame]
    if frame.schema.get("term") == pl.String:
        words.append(frame["term"].replace(ALL_TERMS, say("table.all_terms", language)))
    if frame.schema.get("missing") == pl.String:
        words.append(frame["missing"].replace("", say("report.nothing_missing", language)))
    names = [name for name in _NAMES if name in frame and frame[name].null_count() < len(frame)]
    frame = frame.with_columns(words)
    title = say(f"table.{key}", language) if f"table.{key}" in phrases() else key
    formats: dict[str, CellFormat] = _FORMATS | {"ci_low": "percent"} if "probability" in frame else _FORMATS
    minor = ("std_error", "z", "estimate") if "odds_ratio" in frame else ("std_error", "z")
    grouped = max(0, len(names) - 1)
    note = say(f"table.{key}.note", language) if f"table.{key}.note" in phrases() else ""
    return table_of(
        frame, language, title, formats=formats, minor=minor, note=note, grouped=grouped, level=level
    )


def further_tables(study: Study) -> list[TableBlock]:
    keys = [key for key in study.tables if key != "coefficients"]
    return [further_table(key, study.tables[key], study.language, study.level) for key in keys]


def fit_facts(study: Study) -> Facts:
    record = study.record
    figures = model_statistics(record)
    facts = {"parameters": count(figures["parameters"])}
    if not record.statistics.imputations:
        names = ("log_likelihood", "null_log_likelihood", "aic", "bic")
        is_pseudo = record.recipe.weight_type == "sampling" or record.recipe.class_weight
        suffix = ".weighted" if is_pseudo else ""
        facts |= {name + suffix: f"{figures[name]:,.2f}" for name in names if figures[name] is not None}
    facts |= {
        name: count(figures[name]) for name in ("imputations", "clusters", "design_df") if name in figures
    }
    facts |= {name: number(figures[name]) for name in ("dispersion", "strength") if name in figures}
    if record.family.supports("calibration"):
        facts["threshold"] = threshold_text(record, study.language)
    return Facts([(study.say(f"fit.{name}"), text) for name, text in facts.items()])


def threshold_text(record: Record, language: Language) -> str:
    threshold = record.threshold
    if threshold.cutoff is not None:
        return say("threshold_rule.score", language, cutoff=threshold.cutoff)
    rule, target = str(threshold.rule), threshold.target or 0.0
    aim = f"{max(target, 1 / target):.4g}" if rule == "costs" else round_percent(target)
    rule = "costly_alarms" if rule == "costs" and target < 1 else rule
    return say(f"threshold_rule.{rule}", language, threshold=round_percent(threshold.value), target=aim)
