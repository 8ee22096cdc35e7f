"""A model's predictions for rows with known outcomes."""

from dataclasses import replace

from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.measures.calibrators import Calibrator, apply_calibration, intrinsic
from oddsmith.measures.folds import Cases
from oddsmith.measures.predictions import Predictions
from oddsmith.model.record import Record, Threshold
from oddsmith.model.scoring.points import points_of
from oddsmith.model.scoring.scorer import Scorer


def intrinsic_scores(record: Record, sample: Sample) -> Floats:
    """By row, as `Predictions` takes them, before anything that `calibrate` added."""
    log_odds = Scorer(record).scores(sample.columns, len(sample), sample.offset).log_odds
    return record.family.scores(apply_calibration(log_odds, intrinsic(record.calibration)))


def intrinsic_predictions(record: Record, sample: Sample, subgroups: Ints | None = None) -> Predictions:
    return Predictions.of(sample, intrinsic_scores(record, sample), subgroups, record.family.scale)


def added_calibration(record: Record) -> list[Calibrator]:
    return record.calibration[len(intrinsic(record.calibration)) :]


def apply_decision_rule(
    predictions: Predictions, calibration: list[Calibrator], threshold: Threshold
) -> Predictions:
    if not calibration and threshold.rule == "default":
        return predictions
    scores = apply_calibration(predictions.scores, calibration)
    return replace(predictions, scores=scores, decisions=(expit(scores) >= threshold.value).view("int8"))


def final_predictions(record: Record, sample: Sample, subgroups: Ints | None = None) -> Predictions:
    """As `predict` would score and decide them. Every row needs an outcome and a weight above zero."""
    predictions = intrinsic_predictions(record, sample, subgroups)
    predictions = apply_decision_rule(predictions, added_calibration(record), record.threshold)
    if (cutoff := record.threshold.cutoff) is None:
        return predictions
    scores = points_of(record).scores(sample.columns, len(sample), sample.offset)
    return replace(predictions, decisions=Cases.of_sample(sample).by_case(scores < cutoff).view("int8"))
