"""The coefficients, the figures of the whole fit, and the further tables that were asked for."""

from dataclasses import replace
from functools import partial

import polars as pl

from oddsmith.design.factors import Category, Number, Polynomial, Spline
from oddsmith.design.terms import INTERCEPT, Term
from oddsmith.inference.coefficients import uses_profile
from oddsmith.inference.statistics import model_statistics
from oddsmith.messages import Language, phrases, say
from oddsmith.model.record import Record
from oddsmith.report.document import Facts, Table
from oddsmith.report.effect_choice import event_text, telling_words
from oddsmith.report.formats import Format, count, number, round_percent, sentences
from oddsmith.report.study import Study
from oddsmith.report.table_blocks import table_of

_WORDS_IN_ALL = 40
_NAMES = ("class", "term", "level")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("share", "event_rate", "missing_information"), "percent"),
    **dict.fromkeys(("crude_odds_ratio", "crude_low"), "ratio"),
    "crude_p_value": "p",
    "residual_df": "count",
}
_MINOR = ("std_error", "z", "df", "missing_information")


def coefficient_tables(study: Study) -> list[Table]:
    """Free text has a table of its most telling words instead of a row for each."""
    record, frame = study.record, study.tables["coefficients"]
    if record.design.has_text:
        frame = frame.filter(~pl.col("term").is_in([own.name for own in record.design.terms if own.is_text]))
    is_kept = (pl.col("estimate") != 0) | (pl.col("term") == INTERCEPT)
    kept = frame.filter(is_kept) if record.recipe.penalty else frame
    notes = [
        study.say(
            f"coefficients.{record.outcome.link}",
            event=event_text(record, study.language),
            reference=record.outcome.classes[0],
        )
        if len(record.coefficients) < len(record.outcome.classes) or record.outcome.link == "ovr"
        else study.say("coefficients.symmetric"),
        study.say("coefficients.evidence") if record.recipe.scaling else "",
        study.say("coefficients.units")
        if any(own.factors == [Number(own.name)] for own in record.design.terms)
        else "",
        study.say("coefficients.parts") if any(_is_part(own) for own in record.design.terms) else "",
        study.say("coefficients.zeros", count=len(frame) - len(kept)) if len(kept) < len(frame) else "",
        study.say(f"coefficients.intervals.{interval_kind(study)}"),
        study.say("coefficients.optimistic") if record.statistics.optimistic else "",
    ]
    describe = partial(
        table_of,
        language=study.language,
        title=study.say("table.coefficients"),
        formats=_FORMATS,
        headings={"z": "t"} if "df" in kept else None,
        minor=_MINOR,
        note=sentences(notes, study.language),
        grouped=1 + ("class" in kept),
        level=study.level,
    )
    table = describe(_with_references(kept.drop("ci_low", "ci_high"), record, study.language))
    table = replace(table, data=describe(kept))
    if not record.design.has_text:
        return [table]
    return [_words(study)] if all(own.is_text for own in record.design.terms) else [table, _words(study)]


def _is_part(term: Term) -> bool:
    return len(term.factors) > 1 or isinstance(term.factors[0], Spline | Polynomial)


def interval_kind(study: Study) -> str:
    record = study.record
    if uses_profile(record, study.interval):
        return "firth" if record.statistics.method == "firth" else "profile"
    kind = record.uncertainty.kind if record.uncertainty else "none"
    return "sandwich" if kind.startswith("HC") else kind


def _with_references(frame: pl.DataFrame, record: Record, language: Language) -> pl.DataFrame:
    """Each category's name says which level the others are set against."""
    design = record.design
    names = {
        term.name: say(
            "coefficients.against", language, term=term.name, level=design.variables[term.name].levels[0]
        )
        for term in design.terms
        if term.factors == [Category(term.name)]
    }
    return frame.with_columns(
        pl.col("term").replace(names | {INTERCEPT: say("coefficients.intercept", language)})
    )


def _words(study: Study) -> Table:
    record = study.record
    words = telling_words(record, max(5, _WORDS_IN_ALL // len(record.outcome.classes)))
    several = words["term"].n_unique() > 1
    named = {own: event_text(record, study.language, own) for own in record.outcome.classes}
    return table_of(
        words.with_columns(pl.col("class").replace(named)).select(
            "class", "word", *["term"] * several, "estimate"
        ),
        study.language,
        study.say("chart.words"),
        headings={"class": study.say("column.word")},
        note=study.say(
            "coefficients.words",
            count=sum(len(record.design.spans[own.name]) for own in record.design.terms if own.is_text),
        ),
        grouped=1,
    )


def further_table(key: str, frame: pl.DataFrame, language: Language, level: float = 0.95) -> Table:
    if "odds_ratio_low" in frame:
        frame = frame.drop("ci_low", "ci_high", strict=False)
    coded = {
        name: pl.Series([say(f"{name}.{own}", language) for own in frame[name]], dtype=pl.String)
        for name in ("test", "metric")
        if name in frame
    }
    if "missing" in frame:
        coded["missing"] = frame["missing"].replace("", say("report.nothing_missing", language))
    names = [name for name in _NAMES if name in frame and frame[name].null_count() < len(frame)]
    return table_of(
        frame.with_columns(**coded),
        language,
        say(f"table.{key}", language) if f"table.{key}" in phrases() else key,
        formats=_FORMATS
        | ({"probability": "percent", "ci_low": "percent"} if "probability" in frame else {}),
        minor=(*_MINOR[:2], *["estimate"] * ("odds_ratio" in frame)),
        grouped=max(0, len(names) - 1),
        level=level,
    )


def further_tables(study: Study) -> list[Table]:
    return [
        further_table(key, own, study.language, study.level)
        for key, own in study.tables.items()
        if key != "coefficients"
    ]


def fit_facts(study: Study) -> Facts:
    record, figures = study.record, model_statistics(study.record)
    pairs = [(study.say("fit.parameters"), count(figures["parameters"]))]
    if not record.statistics.imputations:
        names = ("log_likelihood", "null_log_likelihood", "aic", "bic")
        pairs += [
            (study.say(f"fit.{name}"), f"{figures[name]:,.2f}") for name in names if figures[name] is not None
        ]
    pairs += [
        (study.say(f"fit.{name}"), count(figures[name]))
        for name in ("imputations", "clusters")
        if name in figures
    ]
    if "strength" in figures:
        pairs.append((study.say("fit.strength"), number(figures["strength"])))
    if record.outcome.link == "binary":
        pairs.append((study.say("fit.threshold"), threshold_text(record, study.language)))
    return Facts(pairs)


def threshold_text(record: Record, language: Language) -> str:
    threshold = record.threshold
    rule, target = str(threshold.rule), threshold.target or 0.0
    aim = f"{max(target, 1 / target):.4g}" if rule == "costs" else round_percent(target)
    rule = "costly_alarms" if rule == "costs" and target < 1 else rule
    return say(f"threshold_rule.{rule}", language, threshold=round_percent(threshold.value), target=aim)
