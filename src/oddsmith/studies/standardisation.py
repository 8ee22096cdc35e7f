"""Risk ratios and differences by marginal standardisation: everyone's risk, were they all exposed and were none."""

from dataclasses import replace

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.reweighting import in_population
from oddsmith.design.sampling import Population
from oddsmith.design.variables import Values, Variable
from oddsmith.errors import OddsmithError
from oddsmith.fitting.pipeline import fit_design
from oddsmith.inference.coefficients import result_table, wald_columns
from oddsmith.inference.effects.known_prevalence import with_known_prevalence
from oddsmith.inference.effects.odds_ratios import Change, Step, change_weights, changes_of, is_unknown
from oddsmith.inference.effects.predictors import Predictors, as_column, centred_matrix, is_estimable
from oddsmith.inference.pooling import complete_df_by_function, rubin
from oddsmith.inference.validity import require_unpenalised
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.recalibration import intercept_shift, population_shift
from oddsmith.studies.column_groups import quantities_of
from oddsmith.studies.refits import Refits


def has_risks(fitted: FitResult) -> bool:
    """Whether the model gives the absolute probability of one event."""
    family = fitted.record.family
    return family.event is not None and family.supports("absolute_risk")


def predicts_alone(fitted: FitResult) -> bool:
    """Whether that probability follows from a row's own predictors, with no effect of its group."""
    return has_risks(fitted) and not fitted.record.family.supports("groups")


def require_risks(fitted: FitResult) -> None:
    if not has_risks(fitted):
        raise OddsmithError("no_absolute_risk")


def risk_ratios(
    refits: Refits, fitted: FitResult, column: str, per: Step | None, level: float
) -> pl.DataFrame:
    """Of a model on the rows of `refits`. A number moves by one step from each row's own value."""
    require_risks(fitted)
    require_unpenalised(fitted.record, "exposure")
    predictors = Predictors(fitted)
    variable = predictors.variable(column)
    is_shifted = not variable.levels and not predictors.is_two_valued(variable.name)
    if variable.levels:
        changes = changes_of(predictors, {} if per is None else {variable.name: per}, [variable.name], None)
        changes = list({change.after: change for change in changes}.values())
    elif is_shifted:
        changes = changes_of(predictors, per or "unit", [variable.name], None)[:1]
    else:
        low, high = variable.low or 0.0, variable.high or 0.0
        changes = [Change(variable.name, low, high, {}, high - low, True)]
    fits = [fitted]
    if fitted.imputed:
        job = refits.job.with_recipe(method=fitted.record.statistics.method)
        job = replace(job, plan=fitted.plan)
        fits = [fit_design(job, fitted.record.design, sample) for sample in refits.sets]
    population = refits.fitted.sample.sampling.population
    by_set = [
        [_contrast(fit, population, variable, change, is_shifted) for change in changes] for fit in fits
    ]
    risks, estimates, variances, complete_df = np.moveaxis(np.array(by_set), 2, 0)
    assert fitted.record.uncertainty is not None
    variance, df = variances[0], None if fitted.record.uncertainty.df is None else complete_df[0]
    if fitted.imputed:
        variance, df, _ = rubin(estimates, variances, complete_df[0])
    ratio, difference = (
        wald_columns(
            estimates.mean(axis=0)[:, kind],
            np.sqrt(variance[:, kind]),
            level,
            None if df is None else df[:, kind],
        )
        for kind in (0, 1)
    )
    texts: dict[str, list[str | None]] = {
        "term": [variable.name] * len(changes),
        "level": [change.label.level for change in changes],
    }
    figures = {
        "step": np.array([change.step for change in changes], np.float64),
        "reference_risk": risks.mean(axis=0)[:, 0],
        "risk": risks.mean(axis=0)[:, 1],
        "risk_ratio": np.exp(ratio["estimate"]),
        "ci_low": np.exp(ratio["ci_low"]),
        "ci_high": np.exp(ratio["ci_high"]),
        "p_value": ratio["p_value"],
        "risk_difference": difference["estimate"],
        "risk_difference_low": difference["ci_low"],
        "risk_difference_high": difference["ci_high"],
    }
    return result_table(texts, figures)


def _contrast(
    fit: FitResult, population: Population | None, variable: Variable, change: Change, is_shifted: bool
) -> Floats:
    """Four pairs: the two mean risks; the log of their ratio and their difference; and those two's variances and df."""
    sample = in_population(fit.sample, population)
    fit = with_known_prevalence(replace(fit, sample=fit.sample.with_sampling(population=population)))
    record, weights, shift = fit.record, sample.row_weights, population.shift if population else 0.0
    scenarios: list[Values] = [
        as_column(variable, [end] * len(sample)) for end in (change.before, change.after)
    ]
    if is_shifted:
        # A code or a gap cannot be raised by a step, so those rows are left out of the mean.
        values = quantities_of(variable, sample.columns[variable.name])
        weights = np.where(np.isnan(values), 0.0, weights)
        values = np.where(np.isnan(values), variable.low or 0.0, values)
        scenarios = [values, values + (change.step or 0.0)]
    shares, family = weights / weights.sum(), record.family
    shift += intercept_shift(record.calibration) - population_shift(record.calibration)
    risks, gradients = [], []
    for scenario in scenarios:
        matrix = centred_matrix(
            record, record.design, sample.columns | {variable.name: scenario}, len(sample)
        )
        log_odds = matrix.matvec(record.centred_coefficients) + (
            0.0 if sample.offset is None else sample.offset
        )
        slope, *nuisance = family.risk_slopes(log_odds, shift)[0] * shares
        risks.append(float(family.risks(log_odds, shift)[0] @ shares))
        gradients.append(np.append(matrix.transpose_matvec(slope), [part.sum() for part in nuisance]))
    before, after = risks
    rows = np.array([gradients[1] / after - gradients[0] / before, gradients[1] - gradients[0]])
    assert record.uncertainty is not None
    figures = np.array(
        [
            risks,
            [np.log(after / before), after - before],
            (rows @ record.uncertainty.whole * rows).sum(axis=1),
            complete_df_by_function(record, rows[:, : record.design.width]),
        ]
    )
    partners = {name: Predictors(fit).typical(name) for name in Predictors(fit).partners(variable.name)}
    is_known = (
        is_estimable(fit, rows[:, : record.design.width]).all()
        and not is_unknown(fit, change_weights(record, [replace(change, at=partners)]))[0]
    )
    return figures if is_known else np.full_like(figures, np.nan)
