"""The terms that weigh most in each row's decision, in plain words."""

import string
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Term
from oddsmith.design.text import Words
from oddsmith.design.variables import Values, Variable, as_text, take
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.messages import Language, phrases, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.contributions import BASELINE, contributions
from oddsmith.model.scoring.points import points_of
from oddsmith.model.scoring.points_lost import largest_losses, reason_groups
from oddsmith.model.scoring.predictor import Inputs
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.levels import Labels
from oddsmith.tables.limits import limit_number
from oddsmith.threads import map_threaded, single_threaded_blas

Toward: TypeAlias = Literal["auto", "decision", "event"]

REASONS = 4
_CHUNK_CELLS = 1_000_000
# A smaller contribution is rounding.
_NEGLIGIBLE = 1e-9
# From this factor on the odds, "times" reads better than a percentage. Past the second, no figure means much.
_TIMES, _MOST_TIMES = 2, 1e6
# Significant digits in a value. Larger numbers are shown whole.
_DIGITS = 7


def reason_table(
    scorer: Scorer, inputs: Inputs, count: int, toward: Toward, language: Language
) -> pl.DataFrame:
    """Columns reason_1 onwards, strongest first, and null once no further term pushes that way.

    By "auto", a scorecard gives the points lost and any other model explains its decision.
    """
    require_choice("toward", toward, get_args(Toward))
    family = scorer.record.family
    if count < 1:
        raise OddsmithError("reasons_count", count=count)
    if toward == "event" and scorer.record.equation_labels is not None:
        raise OddsmithError("reasons_need_event")
    step = max(1, _CHUNK_CELLS // (max(1, len(scorer.design.terms)) * len(family.classes)))

    def chunk_table(start: int) -> pl.DataFrame:
        chunk = inputs.slice(start, min(start + step, inputs.count))
        if toward == "auto" and scorer.record.recipe.scaling:
            return _points_lost(scorer.record, chunk, count, language)
        return _word_reasons(scorer, chunk, *_strongest_terms(scorer, chunk, count, toward), language)

    with single_threaded_blas():
        return pl.concat(map_threaded(chunk_table, range(0, max(1, inputs.count), step)))


def _points_lost(record: Record, inputs: Inputs, count: int, language: Language) -> pl.DataFrame:
    """Where the user gave codes, reason_code_1 onwards follow the reasons."""
    groups = reason_groups(record)
    places, lost = largest_losses(groups, inputs.columns, inputs.count, count)
    if inputs.unscored is not None:
        places[:, inputs.unscored] = -1
    subjects = pl.repeat(None, places.size, dtype=pl.String, eager=True)
    for place, group in enumerate(groups):
        if len(cells := np.flatnonzero(places.ravel() == place)):
            variables = [column.variable for column in group.columns]
            subjects.scatter(
                cells, group.wording or _statements(variables, inputs, cells % inputs.count, language)
            )
    phrase = partial(
        _phrase, language=language, subject=pl.lit(subjects), points=pl.lit(pl.Series(lost.ravel()))
    )
    texts = pl.when(pl.Series(lost.ravel() == 1)).then(phrase("reason.point_lost"))
    columns = {"reason": pl.select(texts.otherwise(phrase("reason.points_lost"))).to_series()}
    if record.card and record.card.reasons:
        columns["reason_code"] = pl.Series([*(group.code for group in groups), None]).gather(places.ravel())
    return pl.DataFrame(
        {
            f"{name}_{rank + 1}": cells.slice(rank * inputs.count, inputs.count)
            for name, cells in columns.items()
            for rank in range(count)
        }
    )


def _strongest_terms(scorer: Scorer, inputs: Inputs, count: int, toward: Toward) -> tuple[Ints, Floats, Ints]:
    """The (count, rows) places of terms, -1 for none; their contributions; and which probability each row explains."""
    parts = contributions(scorer, inputs)
    decisions = _decisions(scorer, inputs, parts)
    has_one_scale = scorer.record.equation_labels is None
    labels = np.zeros(inputs.count, np.intp) if has_one_scale else decisions
    sign = np.ones(inputs.count)
    if has_one_scale and toward != "event":
        sign[decisions == 0] = -1.0
    if inputs.unscored is not None:
        sign[inputs.unscored] = 0.0
    rows = np.arange(inputs.count)
    pushes = np.zeros((inputs.count, len(scorer.design.terms) + 1))
    for place, term in enumerate(scorer.design.terms):
        pushes[:, place] = parts[term.name][labels, rows] * sign
    places, sizes = np.empty((count, inputs.count), np.intp), np.empty((count, inputs.count))
    for rank in range(count):
        places[rank] = pushes.argmax(axis=1)
        sizes[rank] = pushes[rows, places[rank]]
        pushes[rows, places[rank]] = 0.0
    return np.where(sizes > _NEGLIGIBLE, places, -1), sizes * sign, labels


def _decisions(scorer: Scorer, inputs: Inputs, parts: dict[str, Floats]) -> Ints:
    """Ordered classes and matched sets have no threshold, so there it is whether a row is above the average."""
    record, total = scorer.record, sum(parts.values(), np.zeros((1, inputs.count)))
    if (cutoff := record.threshold.cutoff) is not None:
        return (points_of(record).scores(inputs.columns, inputs.count, inputs.offset) < cutoff).view(np.uint8)
    if record.family.supports("order") or not record.family.supports("absolute_risk"):
        return np.asarray(total[0] >= parts[BASELINE][0]).view(np.uint8)
    return record.family.decide(expit(total), record.threshold.value)


def _word_reasons(
    scorer: Scorer, inputs: Inputs, places: Ints, sizes: Floats, labels: Ints, language: Language
) -> pl.DataFrame:
    subjects = pl.repeat(None, places.size, dtype=pl.String, eager=True)
    cells_by_term = [np.flatnonzero(places.ravel() == place) for place in range(len(scorer.design.terms))]
    texts = [
        _subject(scorer, term, inputs, cells % inputs.count, labels, np.sign(sizes.ravel()[cells]), language)
        for term, cells in zip(scorer.design.terms, cells_by_term, strict=True)
        if len(cells)
    ]
    if texts:
        subjects = subjects.scatter(np.concatenate(cells_by_term), pl.concat(texts))
    column, family = scorer.record.outcome.column, scorer.record.family
    outcomes = pl.Series([f"{column} = {label}" for label in family.labels or (family.event,)])
    if family.supports("order"):
        outcomes = pl.Series([say("report.higher", language, target=column)])
    cells = pl.DataFrame({"subject": subjects, "size": sizes.ravel()})
    cells = cells.with_columns(outcome=outcomes.gather(np.tile(labels, len(places))))
    factor = pl.col("size").exp()
    rounded = factor.clip(upper_bound=_MOST_TIMES).round_sig_figs(2).round(1)
    times = rounded.cast(pl.String).str.strip_suffix(".0")
    percent = (100 * (factor - 1)).abs().round().cast(pl.Int64, strict=False)
    phrase = partial(_phrase, language=language, subject=pl.col("subject"), outcome=pl.col("outcome"))
    reasons = cells.select(
        pl.when(percent == 0)
        .then(phrase("reason.slight"))
        .when(factor > _MOST_TIMES)
        .then(phrase("reason.multiplies_vastly"))
        .when(factor >= _TIMES)
        .then(phrase("reason.multiplies", factor=times))
        .when(pl.col("size") > 0)
        .then(phrase("reason.raises", percent=percent))
        .otherwise(phrase("reason.lowers", percent=percent.clip(upper_bound=99)))
    ).to_series()
    by_rank = (reasons.slice(rank * inputs.count, inputs.count) for rank in range(len(places)))
    return pl.DataFrame({f"reason_{rank}": column for rank, column in enumerate(by_rank, 1)})


def _phrase(key: str, language: Language, **values: pl.Expr) -> pl.Expr:
    """A phrase filled from columns, and null where any of them is."""
    pieces = []
    for text, name, _, _ in string.Formatter().parse(phrases(language)[key]):
        pieces += [pl.lit(text), values[name]] if name else [pl.lit(text)]
    return pl.concat_str(pieces)


def _subject(
    scorer: Scorer, term: Term, inputs: Inputs, rows: Ints, labels: Ints, signs: Floats, language: Language
) -> pl.Series:
    """What these rows hold in the term's columns."""
    if isinstance(words := term.factors[0], Words):
        slopes = scorer.record.family.contributions(scorer.coefficients[:, scorer.span(term)])
        texts = as_text(inputs.columns[term.name])[rows]
        return _telling_word(words, texts, slopes, labels[rows], signs, language)
    variables = [scorer.design.variables[name] for name in dict.fromkeys(term.columns)]
    return _statements(variables, inputs, rows, language)


def _statements(variables: list[Variable], inputs: Inputs, rows: Ints, language: Language) -> pl.Series:
    statements = []
    for variable in variables:
        name = variable.name
        texts = _value_texts(variable, take(inputs.columns[name], rows))
        value = pl.lit(texts.fill_null(say("reason.missing", language)))
        statements.append(_phrase("reason.value", language, column=pl.lit(name), value=value))
    return pl.select(subject=pl.concat_str(statements, separator=say("reason.with", language))).to_series()


def _value_texts(variable: Variable, values: Values) -> pl.Series:
    """As `value_text`, for a whole column at once and closely enough to tell one row from another."""
    if isinstance(values, Labels):
        return pl.Series([*values.names, None], dtype=pl.String).gather(values.codes.astype(np.int64))
    numbers = pl.Series(values, nan_to_null=True).cast(pl.Float64)
    if variable.type.kind == "date":
        return (numbers * 1000).cast(pl.Datetime("ms")).dt.strftime("%F %T").str.strip_suffix(" 00:00:00")
    if variable.type.kind == "boolean":
        return numbers.cast(pl.Boolean).cast(pl.String)
    rounded = numbers.zip_with(numbers.abs() >= 10 ** (_DIGITS - 1), numbers.round_sig_figs(_DIGITS))
    texts = rounded.cast(pl.String).str.strip_suffix(".0")
    for limit in variable.type.limits:
        texts = texts.set((numbers == limit_number(limit)).fill_null(False), limit)
    return texts


def _telling_word(
    words: Words, texts: pl.Series, slopes: Floats, labels: Ints, signs: Floats, language: Language
) -> pl.Series:
    cells = words.matrix(texts).tocoo()
    pushes = cells.data * slopes[labels[cells.row], cells.col] * signs[cells.row]
    cells.data = np.where(words.readable[cells.col], np.maximum(pushes, 0.0), 0.0)
    by_row = cells.tocsr()
    best = pl.Series(words.vocabulary).gather(by_row.argmax(axis=1))
    found = pl.DataFrame({"word": best, "pushes": by_row.max(axis=1).toarray() > 0})
    with_word = _phrase("reason.word", language, column=pl.lit(words.column), word=pl.col("word"))
    without = pl.lit(say("reason.wording", language, column=words.column))
    return found.select(subject=pl.when("pushes").then(with_word).otherwise(without)).to_series()
