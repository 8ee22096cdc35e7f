"""Each candidate by itself, beside the multivariable model."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from oddsmith.design.factors import Category, Number, Polynomial, Spline, is_straight
from oddsmith.design.terms import Term
from oddsmith.design.variables import as_labels, as_numbers, is_among
from oddsmith.errors import OddsmithError
from oddsmith.inference.effects.odds_ratios import Per, changes_of
from oddsmith.inference.effects.predictors import Predictors
from oddsmith.inference.intervals.delta_method import linear_columns
from oddsmith.model.fitted import FitResult
from oddsmith.progress import track
from oddsmith.studies.column_groups import counts_by_group, quantities_of
from oddsmith.studies.effect_tables import block_test, code_indicators, odds_contrast
from oddsmith.studies.refits import Refits

_LABELS = {"term": pl.String, "level": pl.String, "kind": pl.String, "step": pl.Float64}
_FIGURES = (
    "estimate",
    "std_error",
    "wald",
    "df",
    "odds_ratio",
    "ci_low",
    "ci_high",
    "p_value",
    "p_nonlinear",
)


def regression_table(refits: Refits, fitted: FitResult, per: Per, level: float) -> pl.DataFrame:
    """`fitted` is the fit of `refits`, with any profile limits."""
    offered, model = refits.offered, fitted.record.design
    if isinstance(per, Mapping):
        per = {refits.resolve(name): step for name, step in per.items()}
    rows = []
    for name in track(offered.variables, "crude_effects", len(offered.variables)):
        terms = refits.main_terms(name)
        alone = fit_alone(refits, terms)
        step = per.get(name, "unit") if isinstance(per, Mapping) else per
        for term in terms:
            size = _step_size(alone, term, {name: step} if isinstance(per, Mapping) and name in per else step)
            crude = dict(_term_figures(alone, term.name, size, level)) if alone else {}
            adjusted = dict(_term_figures(fitted, term.name, size, level)) if term.name in model.spans else {}
            for labels in _main_rows(refits, term, size):
                alone_figures = {
                    f"crude_{key}": value for key, value in crude.get(labels["level"], {}).items()
                }
                alone_figures["crude_method"] = alone.record.statistics.method if alone else None
                rows.append(labels | alone_figures | adjusted.get(labels["level"], {}))
    for term in (term for term in model.terms if len(set(term.columns)) > 1):
        for label, figures in _term_figures(fitted, term.name, 1.0, level):
            rows.append({"term": term.name, "level": label, "kind": "interaction"} | figures)
    numbers = dict.fromkeys((*(f"crude_{name}" for name in _FIGURES), *_FIGURES), pl.Float64)
    counts = dict.fromkeys(("events", "rows"), pl.Int64)
    table = pl.DataFrame(rows, schema=_LABELS | counts | numbers | {"crude_method": pl.String}).fill_nan(None)
    return table.cast({"df": pl.Int64, "crude_df": pl.Int64})


def fit_alone(refits: Refits, terms: list[Term]) -> FitResult | None:
    """None for a column that sets were matched on, which has no effect to estimate."""
    try:
        return refits.fit(terms)
    except OddsmithError as error:
        if error.code != "nothing_to_estimate.matched":
            raise
        return None


def _step_size(alone: FitResult | None, term: Term, per: Per) -> float:
    if alone is None:
        return 1.0
    predictors, name = Predictors(alone), term.columns[0]
    if name not in predictors.names:
        return 1.0
    changes = changes_of(predictors, per, [name], None)
    is_line = len(alone.record.design.terms) == 1 and is_straight(term.factors[0])
    return changes[0].step or 1.0 if is_line else 1.0


def _is_curve(term: Term) -> bool:
    return any(isinstance(factor, Spline | Polynomial) for factor in term.factors)


def _main_rows(refits: Refits, term: Term, step: float) -> Iterator[dict[str, Any]]:
    """The labels and the observed counts of each row."""
    sample, variable = refits.sample, refits.offered.variables[term.columns[0]]
    values = sample.columns[variable.name]
    labels: list[tuple[str | None, str]]
    if variable.levels:
        codes = variable.places(as_labels(values))
        labels = [(name, "level" if place else "reference") for place, name in enumerate(variable.levels)]
    else:
        indicators = code_indicators(term)
        codes = np.where(np.isnan(quantities_of(variable, values)), -1, 0)
        for place, name in enumerate(indicators, 1):
            codes[is_among(as_numbers(values), [variable.indicated[name]])] = place
        labels = [(None, "curve" if _is_curve(term) else "number"), *((name, "code") for name in indicators)]
    has_events = refits.fitted.record.family.event is not None
    for (label, kind), events, rows in zip(labels, *counts_by_group(codes, len(labels), sample), strict=True):
        counts = {"events": int(events) if has_events else None, "rows": int(rows)}
        yield {
            "term": term.name,
            "level": label,
            "kind": kind,
            "step": step if kind == "number" else None,
        } | counts


def _term_figures(
    fit: FitResult, name: str, step: float, level: float
) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """By level. All of a curve's columns make one row, under None, which has its tests and no odds ratio."""
    record = fit.record
    term, span = record.design.term(name), list(record.design.spans[name])
    labels, factor = record.design.labels(term), term.factors[0]
    if _is_curve(term):
        width = len(span) - len(code_indicators(term))
        nonlinear = block_test(fit, span[1:width])["p_value"] if len(term.factors) == 1 else None
        yield None, block_test(fit, span[:width]) | {"p_nonlinear": nonlinear}
        span, labels = span[width:], labels[width:]
    weights = np.eye(record.design.width)[span]
    if isinstance(factor, Category) and factor.every_level and len(term.factors) == 1:
        weights, span, labels = weights[1:] - weights[0], span[1:], labels[1:]
    if isinstance(factor, Number):
        weights[:1] *= step
    if not span:
        return
    columns = linear_columns(fit, sparse.csr_array(np.kron(odds_contrast(fit), weights)), level)
    columns |= {
        "wald": columns["z"] ** 2,
        "ci_low": columns["odds_ratio_low"],
        "ci_high": columns["odds_ratio_high"],
    }
    for row, (place, label) in enumerate(zip(span, labels, strict=True)):
        if place not in record.aliased:
            yield label, {key: float(columns[key][row]) for key in _FIGURES if key in columns} | {"df": 1}
