"""Each term's share of a row's log-odds, against the average row of the population that the model is for."""

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.model.scoring.predictor import Inputs
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.model.scoring.scorer import GROUP, Scorer

BASELINE = "(Baseline)"
OFFSET = "(Offset)"
CALIBRATION = "(Calibration)"
OTHER_CLASSES = "(Other classes)"


def contributions(scorer: Scorer, inputs: Inputs) -> dict[str, Floats]:
    """By term, (probabilities, rows). They sum to each probability's log-odds or, with one equation, to its own."""
    record = scorer.record
    shape = (len(scorer.baseline), inputs.count)
    parts = {BASELINE: np.broadcast_to(scorer.baseline[:, None], shape)}
    parts |= {term.name: values for term, values in scorer.contributions(inputs.columns, inputs.count)}
    if inputs.offset is not None:
        parts[OFFSET] = inputs.offset[None]
    total = sum(parts.values(), np.zeros(shape))
    if record.groups is not None:
        parts[GROUP] = scorer.in_groups(total, inputs.columns) - total
        total = total + parts[GROUP]
    if shift := population_shift(record.calibration):
        parts[BASELINE] = parts[BASELINE] + shift
    if len(record.calibration) > (1 if shift else 0):
        parts[CALIBRATION] = apply_calibration(total, record.calibration) - total - shift
    if record.equation_labels is None:
        return parts
    parts = {name: record.family.contributions(values) for name, values in parts.items()}
    return parts | {OTHER_CLASSES: record.family.logits(total) - sum(parts.values())}


def explanation_table(scorer: Scorer, inputs: Inputs) -> pl.DataFrame:
    parts = contributions(scorer, inputs)
    values = np.stack([part.T for part in parts.values()], axis=2)
    if inputs.unscored is not None:
        values[inputs.unscored] = np.nan
    classes, terms = np.tile(np.indices(values.shape[1:], np.uint32).reshape(2, -1), inputs.count)
    columns = {"row": pl.Series(np.repeat(np.arange(inputs.count), values[:1].size))}
    if scorer.record.equation_labels:
        columns["class"] = pl.Series(scorer.record.family.labels).gather(classes)
    columns["term"] = pl.Series(list(parts)).gather(terms)
    return pl.DataFrame(columns | {"contribution": pl.Series(values.ravel(), nan_to_null=True)})
