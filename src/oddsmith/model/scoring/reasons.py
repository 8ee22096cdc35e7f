"""The terms that weigh most in each row's decision, in plain words."""

import string
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Term
from oddsmith.design.text import Words
from oddsmith.design.variables import Values, Variable, as_text, take
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.messages import Language, phrases, say
from oddsmith.model.scoring.contributions import contributions
from oddsmith.model.scoring.predictor import Inputs
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels
from oddsmith.threads import each, single_threaded_blas

Toward: TypeAlias = Literal["decision", "event"]

REASONS = 4
_CHUNK_CELLS = 1_000_000
_NEGLIGIBLE = 1e-9


def reason_table(
    scorer: Scorer, inputs: Inputs, count: int, toward: Toward, language: Language
) -> pl.DataFrame:
    """Columns reason_1 onwards, strongest first, and null once no further term pushes that way."""
    require_choice("toward", toward, ("decision", "event"))
    outcome, terms = scorer.record.outcome, scorer.design.terms
    if count < 1:
        raise OddsmithError(f"The number of reasons must be at least 1, not {count}.")
    if toward == "event" and outcome.link != "binary":
        raise OddsmithError('A multiclass model has no event, so its reasons are toward="decision".')
    step = max(1, _CHUNK_CELLS // (max(1, len(terms)) * len(outcome.classes)))

    def of_chunk(start: int) -> pl.DataFrame:
        rows = slice(start, min(start + step, inputs.count))
        offset, unscored = (None if own is None else own[rows] for own in (inputs.offset, inputs.unscored))
        columns = {name: take(values, rows) for name, values in inputs.columns.items()}
        chunk = replace(inputs, columns=columns, count=rows.stop - start, offset=offset, unscored=unscored)  # type: ignore[arg-type]
        return _worded(scorer, chunk, *_strongest(scorer, chunk, count, toward), language)

    with single_threaded_blas():
        return pl.concat(each(of_chunk, range(0, max(1, inputs.count), step)))


def _strongest(scorer: Scorer, inputs: Inputs, count: int, toward: Toward) -> tuple[Ints, Floats, Ints]:
    """The (count, rows) places of the terms, -1 for none, with their contributions; and each row's class."""
    parts, rows = contributions(scorer, inputs), np.arange(inputs.count)
    log_odds = sum(parts.values(), np.zeros((1, inputs.count)))
    if scorer.record.outcome.link == "binary":
        is_event = (toward == "event") | (
            np.exp(-np.logaddexp(0, -log_odds[0])) >= scorer.record.threshold.value
        )
        own, sign = np.zeros(inputs.count, np.intp), np.where(is_event, 1.0, -1.0)
    else:
        own, sign = log_odds.argmax(axis=0), np.ones(inputs.count)
    if inputs.unscored is not None:
        sign[inputs.unscored] = 0.0
    pushes = np.zeros((inputs.count, len(scorer.design.terms) + 1))
    for place, term in enumerate(scorer.design.terms):
        pushes[:, place] = parts[term.name][own, rows] * sign
    places, sizes = np.empty((count, inputs.count), np.intp), np.empty((count, inputs.count))
    for rank in range(count):
        places[rank] = pushes.argmax(axis=1)
        sizes[rank], pushes[rows, places[rank]] = pushes[rows, places[rank]], 0.0
    return np.where(sizes > _NEGLIGIBLE, places, -1), sizes * sign, own


def _worded(
    scorer: Scorer, inputs: Inputs, places: Ints, sizes: Floats, own: Ints, language: Language
) -> pl.DataFrame:
    subjects = pl.repeat(None, places.size, dtype=pl.String, eager=True)
    cells_by_term = [np.flatnonzero(places.ravel() == place) for place in range(len(scorer.design.terms))]
    texts = [
        _subject(scorer, term, inputs, cells % inputs.count, own, np.sign(sizes.ravel()[cells]), language)
        for term, cells in zip(scorer.design.terms, cells_by_term, strict=True)
        if len(cells)
    ]
    if texts:
        subjects = subjects.scatter(np.concatenate(cells_by_term), pl.concat(texts))
    outcome = scorer.record.outcome
    classes = pl.Series(
        [f"{outcome.column} = {name}" for name in outcome.classes[outcome.link == "binary" :]]
    )
    cells = pl.DataFrame(
        {"subject": subjects, "size": sizes.ravel(), "outcome": classes.gather(np.tile(own, len(places)))}
    )
    factor = pl.col("size").abs().exp()
    percent = (100 * (pl.col("size").exp() - 1)).abs().round().cast(pl.Int64, strict=False)
    named = {"subject": pl.col("subject"), "outcome": pl.col("outcome")}
    worded = cells.select(
        pl.when(percent == 0)
        .then(_filled("reason.slight", language, **named))
        .when((factor >= 2) & (pl.col("size") > 0))
        .then(
            _filled(
                "reason.multiplies",
                language,
                **named,
                factor=factor.round_sig_figs(2).cast(pl.String).str.strip_suffix(".0"),
            )
        )
        .when(pl.col("size") > 0)
        .then(_filled("reason.raises", language, **named, percent=percent))
        .otherwise(_filled("reason.lowers", language, **named, percent=percent.clip(upper_bound=99)))
    ).to_series()
    return pl.DataFrame(
        {f"reason_{rank + 1}": worded.slice(rank * inputs.count, inputs.count) for rank in range(len(places))}
    )


def _filled(key: str, language: Language, **values: pl.Expr) -> pl.Expr:
    """A phrase filled from columns, and null where any of them is."""
    pieces = string.Formatter().parse(phrases(language)[key])
    return pl.concat_str(
        own for text, name, _, _ in pieces for own in (pl.lit(text), *([values[name]] if name else []))
    )


def _subject(
    scorer: Scorer, term: Term, inputs: Inputs, rows: Ints, own: Ints, signs: Floats, language: Language
) -> pl.Series:
    """What these rows hold in the term's columns."""
    if isinstance(words := term.factors[0], Words):
        span = scorer.design.spans[term.name]
        slopes = scorer.coefficients[:, span.start : span.stop]
        slopes = (
            slopes
            if len(slopes) == 1 or len(slopes) == len(scorer.record.outcome.classes)
            else np.vstack([0 * slopes[0], slopes])
        )
        return _telling_word(
            words, as_text(inputs.columns[term.name])[rows], slopes, own[rows], signs, language
        )
    columns = list(dict.fromkeys(term.columns))
    shown = pl.DataFrame(
        [
            _shown(scorer.design.variables[name], take(inputs.columns[name], rows)).alias(str(index))
            for index, name in enumerate(columns)
        ]
    )
    values = (pl.col(index).fill_null(say("reason.missing", language)) for index in shown.columns)
    stated = (
        _filled("reason.value", language, column=pl.lit(name), value=value)
        for name, value in zip(columns, values, strict=True)
    )
    return shown.select(
        pl.concat_str(stated, separator=say("reason.with", language)).alias("subject")
    ).to_series()


def _shown(variable: Variable, values: Values) -> pl.Series:
    if isinstance(values, Labels):
        return pl.Series([*values.names, None], dtype=pl.String).gather(values.codes.astype(np.int64))
    numbers = pl.Series(values, nan_to_null=True).cast(pl.Float64)
    if variable.type.kind == "date":
        return (numbers * 1000).cast(pl.Datetime("ms")).dt.strftime("%F %T").str.strip_suffix(" 00:00:00")
    if variable.type.kind == "boolean":
        return numbers.cast(pl.Boolean).cast(pl.String)
    return (
        numbers.zip_with(numbers.abs() >= 1e6, numbers.round_sig_figs(7))
        .cast(pl.String)
        .str.strip_suffix(".0")
    )


def _telling_word(
    words: Words, texts: pl.Series, slopes: Floats, own: Ints, signs: Floats, language: Language
) -> pl.Series:
    cells = words.matrix(texts).tocoo()
    cells.data = words.readable[cells.col] * np.maximum(
        cells.data * slopes[own[cells.row], cells.col] * signs[cells.row], 0.0
    )
    best, pushes = cells.tocsr().argmax(axis=1), cells.tocsr().max(axis=1).toarray() > 0
    found = pl.DataFrame({"word": pl.Series(words.vocabulary).gather(best), "pushes": pushes})
    named = _filled("reason.word", language, column=pl.lit(words.column), word=pl.col("word"))
    return found.select(
        subject=pl.when("pushes")
        .then(named)
        .otherwise(pl.lit(say("reason.wording", language, column=words.column)))
    ).to_series()
