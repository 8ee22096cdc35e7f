"""A challenger from the stored recipe, compared with the current model on rows that neither was fitted on."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.pipeline import fit_training
from oddsmith.fitting.prepare.training import prepare_table
from oddsmith.measures.calibration import platt
from oddsmith.measures.folds import Cases, stratified_folds
from oddsmith.measures.metrics import point_values
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Record, Statistics
from oddsmith.model.scoring.case_control import rates_if_sampled
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.reading import blank_unusable, header_of, read_batch
from oddsmith.monitor.tally import row_scores
from oddsmith.scorecards.binning_options import for_columns, named_columns, without_levels
from oddsmith.scorecards.development import develop_scorecard
from oddsmith.tables.levels import labels_of, match_value
from oddsmith.tables.table import Table
from oddsmith.tables.types import ReadOptions
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjusting import apply_adjustment, out_of_fold
from oddsmith.validation.adjustment import Adjustment, calibration_curve
from oddsmith.validation.result import compare_runs
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.validate import validate

_RECALIBRATION_FOLDS = 10
_MEASURES = ("auc", "brier", "log_loss")
_SCHEMA = {"model": str} | dict.fromkeys((*_MEASURES, "log_loss_change", "ci_low", "ci_high"), float)


@dataclass(frozen=True)
class Challenge:
    """The challenger, its measures beside the current model's, and which of them did best."""

    fitted: FitResult
    comparison: pl.DataFrame
    finding: Finding


def challenge_model(record: Record, table: Table, read: ReadOptions | None) -> Challenge:
    fitted = refit_recipe(record, table, read)
    validation = validate(fitted, Scheme(repeats=1))
    challenger = validation.runs[0]
    models = {"current": _current_predictions(record, table, challenger), "challenger": challenger}
    with single_threaded_blas():
        if record.family.supports("calibration"):
            models = _with_recalibration(models, record.recipe.seed)
        rows = [_comparison_row(name, model, models["current"]) for name, model in models.items()]
        finding = Finding("refit_compared", "info", variant=_best_model(models))
    fitted = fitted.with_record(validated=validation.for_record())
    return Challenge(fitted, pl.DataFrame(rows, _SCHEMA), finding)


def refit_recipe(record: Record, table: Table, read: ReadOptions | None) -> FitResult:
    recipe = _without_found_clusters(record)
    table = _known_columns(record, recipe, blank_unusable(Scorer(record).design, table))
    training = prepare_table(table, _recipe_for(recipe, table), read)
    fitted = develop_scorecard(training, record.card) if record.recipe.binning else fit_training(training)
    if fitted.record.outcome.classes != record.outcome.classes and record.recipe.multiclass:
        raise OddsmithError("refit_lacks_classes", classes=record.outcome.classes)
    if not record.family.supports("calibration"):
        return fitted
    # New rows come from the population itself, so a correction for how the old ones were sampled lapses.
    adjustment = Adjustment(calibration_curve(record), None, record.threshold)
    fitted = apply_adjustment(fitted, adjustment, cache(partial(out_of_fold, fitted)))
    return fitted.with_record(
        findings=sampling_findings(record, fitted.record.statistics) + fitted.record.findings
    )


def sampling_findings(record: Record, rows: Statistics) -> list[Finding]:
    """Whether learning these rows' level of risk would undo the correction to a population's."""
    rates = rates_if_sampled(record, rows.class_counts[1] / rows.individuals)
    return [Finding("update_seems_sampled", "warning", values=rates)] if rates else []


def _without_found_clusters(record: Record) -> Recipe:
    """They are looked for afresh, in columns that stay out of the model whatever the new rows hold."""
    if not record.repeats:
        return record.recipe
    recipe = msgspec.structs.replace(record.recipe, cluster=None)
    settled = {*record.source.columns, *recipe.roles.values(), *recipe.exclude}
    unused = [name for name in record.repeats.columns if name not in settled]
    return msgspec.structs.replace(recipe, exclude=[*recipe.exclude, *unused])


def _known_columns(record: Record, recipe: Recipe, table: Table) -> Table:
    """The table without columns that the recipe never saw, such as scores, which it would take up."""
    wanted = (*record.source.columns, *record.design.variables, *recipe.exclude, *recipe.roles.values())
    kept = dict.fromkeys(filter(None, (header_of(table, name) for name in wanted)))
    return replace(table, frame=table.frame[list(kept)], types={name: table.types[name] for name in kept})


def _recipe_for(recipe: Recipe, table: Table) -> Recipe:
    """The recipe less the optional columns, and the levels of references and bins, that these rows lack."""

    def present(names: list[str]) -> list[str]:
        return [name for name in names if header_of(table, name)]

    @cache
    def levels_of(name: str) -> set[str]:
        return set(labels_of(table.column(name)).names if header_of(table, name) else ())

    def lacks(name: str, level: str) -> bool:
        return level not in levels_of(name) and not match_value(level, levels_of(name))

    weights, binning = header_of(table, recipe.weights), recipe.binning
    if binning is not None:
        binning = without_levels(for_columns(binning, present(list(named_columns(binning)))), lacks)
    return msgspec.structs.replace(
        recipe,
        features=recipe.features and present(recipe.features),
        exclude=present(recipe.exclude),
        categorical=present(recipe.categorical),
        reference={name: level for name, level in recipe.reference.items() if not lacks(name, level)},
        binning=binning,
        weights=weights,
        weight_type=recipe.weight_type if weights else None,
        cluster=header_of(table, recipe.cluster),
        subpopulation=header_of(table, recipe.subpopulation),
        date=None,
        out_of_time=None,
        holdout=None,
    )


def _current_predictions(record: Record, table: Table, challenger: Predictions) -> Predictions:
    """The current model's predictions for the challenger's held-out cases."""
    scorer = Scorer(record)
    sample = read_batch(scorer, table)
    scores = scorer.final_scores(row_scores(scorer, sample).log_odds)
    assert challenger.places is not None
    rows = table.places[sample.row_numbers - 1].searchsorted(challenger.places)
    return replace(challenger, scores=scores[..., rows], decisions=None)


def _with_recalibration(models: dict[str, Predictions], seed: int) -> dict[str, Predictions]:
    """Adds the current model with a new intercept and slope, which are learnt out of fold too."""
    current = models["current"]
    cases = Cases(None, current.classes, current.counts)
    folds = stratified_folds(cases, _RECALIBRATION_FOLDS, seed, current.sampling.clusters)
    parts: dict[str, list[Predictions]] = {"current": [], "recalibrated": [], "challenger": []}
    for fold in range(folds.count):
        line = platt(current.with_counts(folds.training(fold)))
        recalibrated = replace(current, scores=line.apply(current.scores))
        for name, model in (models | {"recalibrated": recalibrated}).items():
            parts[name].append(model.with_counts(folds.held_out_counts(fold)))
    return {name: Predictions.concatenate(by_fold) for name, by_fold in parts.items()}


def _loss_change(model: Predictions, other: Predictions) -> dict[str, float]:
    """The paired difference in log loss, with its 95% limits."""
    change = compare_runs([model], [other]).filter(metric="log_loss").fill_null(math.nan)
    return change.select("ci_low", "ci_high", log_loss_change="difference").row(0, named=True)


def _comparison_row(name: str, model: Predictions, current: Predictions) -> dict[str, Any]:
    values = point_values(model)
    row = {"model": name} | {measure: values.get(measure) for measure in _MEASURES}
    return row if model is current else row | _loss_change(model, current)


def _best_model(models: dict[str, Predictions]) -> str:
    """In order of how much they change, each model must clearly beat the best before it."""
    best = "current"
    for name in list(models)[1:]:
        if _loss_change(models[name], models[best])["ci_high"] < 0:
            best = name
    return best
