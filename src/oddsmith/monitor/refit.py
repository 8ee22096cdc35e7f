"""A challenger from the stored recipe, compared with the current model on rows that neither was fitted on."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import msgspec
import polars as pl

from oddsmith.errors import OddsmithError, list_text
from oddsmith.findings import Finding
from oddsmith.fitting.pipeline import fit_training
from oddsmith.fitting.prepare.outcome import match_value
from oddsmith.fitting.prepare.training import prepare_table
from oddsmith.measures.calibration import platt
from oddsmith.measures.folds import Cases, stratified_folds
from oddsmith.measures.metrics import paired_differences, point_values
from oddsmith.measures.predictions import Z_95, Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.outcomes import final_scores
from oddsmith.monitor.reading import header_of, read_batch, with_unusable_blank
from oddsmith.monitor.tally import row_scores
from oddsmith.scorecards.procedure import fit_scorecard
from oddsmith.tables.levels import labels_of
from oddsmith.tables.table import Table
from oddsmith.tables.types import ReadOptions
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjustment import Adjustment, calibration_curve
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.validate import apply_adjustment, out_of_fold, validate

_RECALIBRATION_FOLDS = 10
_MEASURES = ("auc", "brier", "log_loss")
_SCHEMA: dict[str, Any] = {"model": pl.String} | dict.fromkeys(
    (*_MEASURES, "log_loss_change", "ci_low", "ci_high"), pl.Float64
)


@dataclass(frozen=True)
class Challenge:
    fitted: FitResult
    comparison: pl.DataFrame
    finding: Finding


def challenged(record: Record, table: Table, read: ReadOptions | None) -> Challenge:
    fitted = _challenger(record, table, read)
    validation = validate(fitted, Scheme(repeats=1))
    challenger = validation.runs[0]
    models = {"current": _current(record, table, challenger), "challenger": challenger}
    with single_threaded_blas():
        if challenger.is_binary:
            models = _with_recalibration(models, record.recipe.seed)
        rows = [_row(name, own, models["current"]) for name, own in models.items()]
        best = _best(models)
    finding = Finding("refit_compared", "info", variant=best)
    return Challenge(
        fitted.with_record(validated=validation.for_record()), pl.DataFrame(rows, _SCHEMA), finding
    )


def _challenger(record: Record, table: Table, read: ReadOptions | None) -> FitResult:
    table = _own_columns(record, with_unusable_blank(Scorer(record).design, table))
    fitted = fit_training(
        prepare_table(table, _recipe_for(record.recipe, table), read),
        fit_scorecard if record.recipe.binning else None,
    )
    if fitted.record.outcome.classes != record.outcome.classes and record.recipe.multiclass:
        raise OddsmithError(
            f"They do not have all of the model's classes, {list_text(record.outcome.classes)}."
        )
    if record.outcome.link != "binary":
        return fitted
    # New rows come from the population itself, so a correction for how the old ones were sampled lapses.
    adjustment = Adjustment(calibration_curve(record), None, record.threshold)
    return apply_adjustment(fitted, adjustment, cache(partial(out_of_fold, fitted)))


def _own_columns(record: Record, table: Table) -> Table:
    """Without columns that the recipe never saw, such as the model's own scores, which it would take up."""
    recipe = record.recipe
    roles = (recipe.target, recipe.weights, recipe.trials, recipe.offset, recipe.cluster)
    wanted = (*record.source.columns, *record.design.variables, *recipe.exclude, *roles)
    kept = dict.fromkeys(filter(None, (header_of(table, name) for name in wanted)))
    return replace(table, frame=table.frame[list(kept)], types={name: table.types[name] for name in kept})


def _recipe_for(recipe: Recipe, table: Table) -> Recipe:
    """Less the optional columns and the reference levels that these rows lack."""

    def present(names: list[str]) -> list[str]:
        return [name for name in names if header_of(table, name)]

    weights = header_of(table, recipe.weights)
    return msgspec.structs.replace(
        recipe,
        features=recipe.features and present(recipe.features),
        exclude=present(recipe.exclude),
        categorical=present(recipe.categorical),
        reference={
            name: level
            for name, level in recipe.reference.items()
            if header_of(table, name) and match_value(level, labels_of(table.column(name)).names)
        },
        weights=weights,
        weight_type=recipe.weight_type if weights else None,
        cluster=header_of(table, recipe.cluster),
    )


def _current(record: Record, table: Table, challenger: Predictions) -> Predictions:
    """The current model's predictions for the challenger's held-out cases."""
    scorer = Scorer(record)
    sample = read_batch(scorer, table).sample
    scores = final_scores(scorer, row_scores(scorer, sample).log_odds)
    assert challenger.places is not None
    return replace(
        challenger, scores=scores[..., sample.row_numbers.searchsorted(challenger.places)], decisions=None
    )


def _with_recalibration(models: dict[str, Predictions], seed: int) -> dict[str, Predictions]:
    """Adds the current model with a new intercept and slope, which are learnt out of fold too."""
    current = models["current"]
    folds = stratified_folds(
        Cases(None, current.classes, current.counts), _RECALIBRATION_FOLDS, seed, current.sampling.clusters
    )
    parts: dict[str, list[Predictions]] = {"current": [], "recalibrated": [], "challenger": []}

    def part(scored: Predictions, counts: Any) -> Predictions:
        return scored.with_counts(counts)

    for fold in range(folds.count):
        held, line = folds.held_out(fold), platt(part(current, folds.training(fold)))
        three = models | {"recalibrated": replace(current, scores=line.apply(current.scores))}
        for name, own in three.items():
            parts[name].append(part(own, held))
    return {name: Predictions.concatenate(own) for name, own in parts.items()}


def _loss_change(model: Predictions, other: Predictions) -> tuple[float, float, float]:
    """With its 95% limits."""
    own, theirs, variance = paired_differences(model, other)["log_loss"]
    reach = Z_95 * math.sqrt(variance)
    return own - theirs, own - theirs - reach, own - theirs + reach


def _row(name: str, model: Predictions, current: Predictions) -> dict[str, Any]:
    values = point_values(model)
    row = {"model": name} | {measure: values[measure] for measure in _MEASURES}
    if model is current:
        return row
    return row | dict(
        zip(("log_loss_change", "ci_low", "ci_high"), _loss_change(model, current), strict=True)
    )


def _best(models: dict[str, Predictions]) -> str:
    """In order of how much they change, each model must clearly beat the best before it."""
    best = "current"
    for name in list(models)[1:]:
        if _loss_change(models[name], models[best])[2] < 0:
            best = name
    return best
