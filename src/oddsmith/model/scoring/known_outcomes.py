"""A model's predictions for rows with known outcomes."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.measures.calibrators import Calibrator, apply_calibration, intrinsic
from oddsmith.measures.folds import Cases
from oddsmith.measures.predictions import Predictions
from oddsmith.model.record import Record, Threshold
from oddsmith.model.scoring.scorer import Scorer


def cases_of(sample: Sample) -> Cases:
    return Cases.of(sample.outcome, sample.individuals, shares=sample.trials is not None)


def unscored(sample: Sample, cases: Cases, subgroups: Ints | None = None) -> Predictions:
    """The cases with all but their scores."""
    return Predictions(
        np.zeros(len(cases)),
        cases.classes,
        counts=cases.counts,
        sampling=cases.by_case(sample.sampling),
        clusters=cases.by_case(sample.clusters),
        places=cases.by_case(sample.row_numbers),
        subgroups=cases.by_case(subgroups),
    )


def intrinsic_scores(record: Record, sample: Sample) -> Floats:
    """By row, as `Predictions` takes them, before anything that `calibrate` added."""
    scorer = Scorer(record)
    log_odds = scorer.scores(sample.columns, len(sample), sample.offset).log_odds
    if record.outcome.link != "binary":
        return scorer.class_log_probabilities(log_odds)
    return apply_calibration(log_odds[0], intrinsic(record.calibration))


def intrinsic_predictions(record: Record, sample: Sample, subgroups: Ints | None = None) -> Predictions:
    cases = cases_of(sample)
    return replace(unscored(sample, cases, subgroups), scores=cases.by_case(intrinsic_scores(record, sample)))


def apply_decision_rule(
    scored: Predictions, calibration: list[Calibrator], threshold: Threshold
) -> Predictions:
    if not calibration and threshold.rule == "default":
        return scored
    scores = apply_calibration(scored.scores, calibration)
    return replace(scored, scores=scores, decisions=(expit(scores) >= threshold.value).view(np.int8))


def added_calibration(record: Record) -> list[Calibrator]:
    return record.calibration[len(intrinsic(record.calibration)) :]


def final_predictions(record: Record, sample: Sample, subgroups: Ints | None = None) -> Predictions:
    """As `predict` would score and decide them. Every row needs an outcome and a weight above zero."""
    return apply_decision_rule(
        intrinsic_predictions(record, sample, subgroups), added_calibration(record), record.threshold
    )
