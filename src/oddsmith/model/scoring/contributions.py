"""Each term's share of a row's log-odds, against the average training row."""

import numpy as np
import polars as pl
from scipy.special import logsumexp

from oddsmith.arrays import Floats
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.model.scoring.predictor import Inputs
from oddsmith.model.scoring.scorer import Scorer

BASELINE = "(Baseline)"
OFFSET = "(Offset)"
CALIBRATION = "(Calibration)"
OTHER_CLASSES = "(Other classes)"


def contributions(scorer: Scorer, inputs: Inputs) -> dict[str, Floats]:
    """By term, (classes, rows), where a binary model has the event alone. They sum to each probability's log-odds."""
    record, shape = scorer.record, (len(scorer.baseline), inputs.count)
    parts = {BASELINE: np.broadcast_to(scorer.baseline[:, None], shape)}
    parts |= {term.name: values for term, values in scorer.contributions(inputs.columns, inputs.count)}
    if inputs.offset is not None:
        parts[OFFSET] = inputs.offset[None]
    total = sum(parts.values(), np.zeros(shape))
    if record.calibration:
        parts[CALIBRATION] = apply_calibration(total, record.calibration) - total
    if record.outcome.link == "binary":
        return parts
    logs = scorer.class_log_probabilities(total)
    log_odds = np.array(
        [logs[own] - logsumexp(np.delete(logs, own, axis=0), axis=0) for own in range(len(logs))]
    )
    if len(total) < len(logs):
        parts = {name: np.vstack([np.zeros(inputs.count), values]) for name, values in parts.items()}
    if record.outcome.link == "softmax":
        # Against the mean of the classes, so that the reference class has reasons like any other.
        parts = {name: values - values.mean(axis=0) for name, values in parts.items()}
    return parts | {OTHER_CLASSES: log_odds - sum(parts.values())}


def explanation_table(scorer: Scorer, inputs: Inputs) -> pl.DataFrame:
    parts = contributions(scorer, inputs)
    values = np.stack([own.T for own in parts.values()], axis=2)
    if inputs.unscored is not None:
        values[inputs.unscored] = np.nan
    classes, terms = (
        np.tile(own, inputs.count) for own in np.indices(values.shape[1:], np.uint32).reshape(2, -1)
    )
    outcome = scorer.record.outcome
    named = {} if outcome.link == "binary" else {"class": pl.Series(outcome.classes).gather(classes)}
    return pl.DataFrame(
        {
            "row": np.repeat(np.arange(inputs.count), values[:1].size),
            **named,
            "term": pl.Series(list(parts)).gather(terms),
            "contribution": pl.Series(values.ravel(), nan_to_null=True),
        }
    )
