"""Moves a model's average row to another population.

Contributions and reasons are set against that row, and a term that cannot be computed takes its value there.
"""

import numpy as np
from msgspec.structs import replace

from oddsmith.arrays import Floats
from oddsmith.design.encoding import NO_LEVEL, encode_term
from oddsmith.design.sample import Sample
from oddsmith.design.variables import is_missing
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.model.blanks import Blanks, BlankShift
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.unseen import mask_unseen


def design_averages(record: Record, sample: Sample) -> Floats:
    """Each design column's weighted mean over the rows that have its term. Where none has, the record's own."""
    design, weights, averages = Scorer(record).design, sample.row_weights, record.averages.copy()
    columns = mask_unseen(design, sample.columns)
    for term in design.terms:
        span = record.design.spans[term.name]
        with np.errstate(all="ignore"):
            values = encode_term(design, term, columns)
        if isinstance(values, Codes):
            # Counted from NO_LEVEL, the unknown rows come first and the reference level's second.
            totals = np.bincount(values.lookup[values.codes] - NO_LEVEL, weights, len(span) - NO_LEVEL)
            sums, weight = totals[-NO_LEVEL:], totals[1:].sum()
        elif isinstance(values, list):
            is_known = np.all([np.isfinite(column) for column in values], axis=0)
            sums = np.array([column[is_known] @ weights[is_known] for column in values])
            weight = weights[is_known].sum()
        else:
            sums, weight = values.T @ weights, weights.sum()
        if weight:
            averages[span] = sums / weight
    return averages


def with_averages(record: Record, averages: Floats, sample: Sample) -> Record:
    """A blank that has log-odds of its own keeps its score. `sample` gives the new share of such blanks."""
    if record.blanks is None:
        return replace(record, averages=averages)
    moves = record.coefficients * (averages - record.averages)
    intercept, shifts = np.array(record.blanks.intercept), {}
    for name, shift in record.blanks.columns.items():
        spans = [record.design.spans[term.name] for term in record.design.terms if name in term.columns]
        log_odds = np.array(shift.log_odds) - sum(moves[:, span].sum(axis=1) for span in spans)
        share = float(np.average(is_missing(sample.columns[name]), weights=sample.weights))
        intercept += share * log_odds - shift.share * np.array(shift.log_odds)
        shifts[name] = BlankShift(log_odds.tolist(), shift.variances, share)
    return replace(record, averages=averages, blanks=Blanks(intercept.tolist(), shifts))
