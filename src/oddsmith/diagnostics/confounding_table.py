"""Crude odds ratios beside the adjusted ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from oddsmith.design.factors import Category, Curve, Factor
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Term
from oddsmith.design.variables import MISSING_LEVEL, Variable, as_numbers, is_among, is_missing
from oddsmith.fitting.estimate import NothingToEstimateError, SeparatedError
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_design
from oddsmith.inference.effects.odds_ratios import Per, change_table, changes_of
from oddsmith.inference.effects.predictors import Predictors
from oddsmith.inference.pooling import pool_records
from oddsmith.model.fitted import FitResult
from oddsmith.progress import track

_ADJUSTED = ["odds_ratio", "odds_ratio_low", "odds_ratio_high", "p_value"]
_CRUDE = ["crude_odds_ratio", "crude_low", "crude_high", "crude_p_value"]


def crude_odds_ratios(fitted: FitResult, per: Per = "unit", *, level: float = 0.95) -> pl.DataFrame:
    """Each variable alone, unpenalised, on the same rows with the same weights, offset and kind of errors."""
    predictors = Predictors(fitted)
    changes = changes_of(predictors, per, None, None)
    adjusted = change_table(fitted, changes, level)
    classes = len(adjusted) // max(1, len(changes))
    crude = np.full((classes, len(changes), len(_CRUDE)), np.nan)
    for name in track(predictors.names, "crude_effects", len(predictors.names)):
        places = [place for place, change in enumerate(changes) if change.name == name]
        if alone := _fit_alone(fitted, predictors, name):
            table = change_table(alone, [replace(changes[place], at={}) for place in places], level)
            crude[:, places] = table.select(_ADJUSTED).to_numpy().reshape(classes, len(places), -1)
    columns = pl.DataFrame(crude.reshape(-1, len(_CRUDE)), _CRUDE, orient="row").fill_nan(None)
    if fitted.is_sampled:
        columns = columns.with_columns(crude_rows=pl.lit(len(fitted.sample), pl.Int64))
    labels = adjusted.columns[: adjusted.columns.index("odds_ratio")]
    return pl.DataFrame([*adjusted[labels], *columns, *adjusted[_ADJUSTED]])


def _fit_alone(fitted: FitResult, predictors: Predictors, name: str) -> FitResult | None:
    """The fit to one variable. None where it has no estimate: it was matched on, or separates with no remedy."""
    record = fitted.record
    within = predictors.terms_with(name)
    factor = next(factor for factor in within[0].factors if factor.column == name)
    main = Term(name, [Category(name) if isinstance(factor, Category) else factor])
    curves = [] if main.is_coded else [term for term in within if set(term.columns) == {name}]
    design = record.design.with_terms(curves or [main])
    method = "firth" if record.recipe.method == "firth" else "auto"
    job = (
        Job(record.recipe, fitted.plan, record.outcome)
        .with_intercept()
        .with_recipe(penalty=None, method=method)
    )
    samples = [fitted.sample]
    if design.variables[name].had_gaps and fitted.imputed:
        samples = [fit.sample for fit in fitted.imputed if fit.sample is not fitted.sample]
    samples = [_without_unmarked(sample, design.variables[name], factor) for sample in samples]
    try:
        first, *rest = (fit_design(job, design, sample) for sample in samples)
    except (SeparatedError, NothingToEstimateError):
        return None
    if not rest:
        return first
    pooled = pool_records([fit.record for fit in (first, *rest)], len(fitted.sample))
    return replace(first, record=pooled, optima=(), imputed=(first, *rest))


def _without_unmarked(sample: Sample, variable: Variable, factor: Factor) -> Sample:
    """Without the codes and gaps that only another column of the model tells from the rest."""
    values = sample.columns[variable.name]
    if isinstance(factor, Curve) and factor.indicators is not None:
        codes = [code for name, code in variable.indicated.items() if name not in factor.indicators]
        is_unmarked = is_among(as_numbers(values), codes)
    else:
        is_unmarked = is_missing(values) & (variable.gap_level not in (None, MISSING_LEVEL))
    return sample.take(np.flatnonzero(~is_unmarked)) if is_unmarked.any() else sample
