"""What approving everyone at or above a score would do to the approval rate and the bad rate."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibrators import Isotonic
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.rounding import round_up
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.points import round_points, scaling_of, unrounded_score
from oddsmith.scorecards.scored_rows import ScoredRows
from oddsmith.validation.adjusting import out_of_fold
from oddsmith.validation.adjustment import Adjustment
from oddsmith.validation.result import TRAINING, Validation

_MOST_STEPS = 20
# The cut-offs span all but this share of the cases at either end.
_TAIL = 0.01
_LARGEST_CUTOFF = 1e18  # Within a 64-bit integer.


def cutoff_table(
    fitted: FitResult,
    validation: Validation | None,
    samples: dict[str, ScoredRows],
    at: Sequence[float] | None = None,
) -> pl.DataFrame:
    """The rates at each cut-off, from the validation's predictions or, without one, from the training rows.

    Where the card itself was measured, on the last of its `samples`, the scores are its own sums of whole points.
    """
    if validation is None or (validation.method == "test" and len(samples) > 1):
        rows = samples[TRAINING if validation is None else next(reversed(samples))]
        basis = "apparent" if validation is None or validation.split.is_training else "held-out"
        is_known = ~np.isnan(rows.outcome)
        scores, (goods, bads, _) = rows.scores[is_known], rows.weights[:, is_known]
    else:
        basis, scores, predictions = _held_out_scores(fitted, validation)
        goods, bads = (
            predictions.weights * (1 - predictions.classes),
            predictions.weights * predictions.classes,
        )
    distinct, places = np.unique(scores, return_inverse=True)

    def at_or_above(weights: Floats) -> Floats:
        """With a last entry for a cut-off that approves nobody."""
        return np.append(np.bincount(places, weights)[::-1].cumsum()[::-1], 0.0)

    cases, bads = at_or_above(goods + bads), at_or_above(bads)
    cutoffs = _round_steps(distinct, cases[:-1] / cases[0]) if at is None else check_cutoffs(at)
    if at is None and (stored := fitted.record.threshold.cutoff) is not None:
        cutoffs = np.union1d(cutoffs, [stored])
    first = np.searchsorted(distinct, cutoffs)
    with np.errstate(invalid="ignore"):
        rates = {
            "approval_rate": cases[first] / cases[0],
            "bad_rate": bads[first] / cases[first],
            "refused_bad_rate": (bads[0] - bads[first]) / (cases[0] - cases[first]),
            "bads_refused": 1 - bads[first] / bads[0],
        }
    return pl.DataFrame({"cutoff": cutoffs, **rates}, nan_to_null=True).with_columns(basis=pl.lit(basis))


def _held_out_scores(fitted: FitResult, validation: Validation) -> tuple[str, Ints, Predictions]:
    scaling = scaling_of(fitted.record)
    adjustment = Adjustment.of(fitted)
    if isinstance(adjustment.curve, Isotonic):
        # The score leaves that curve out, but the validation's predictions have been through it.
        plain = out_of_fold(fitted)
        return "out-of-fold", round_points(unrounded_score(plain.scores, scaling)), adjustment.apply(plain)
    basis = "out-of-fold" if validation.method in ("cross_validation", "bootstrap") else "held-out"
    return basis, round_points(unrounded_score(validation.held_out.scores, scaling)), validation.held_out


def check_cutoffs(at: Sequence[float]) -> Ints:
    cutoffs = np.atleast_1d(at)
    is_numeric = cutoffs.ndim == 1 and cutoffs.dtype.kind in "iuf"
    if not (is_numeric and (np.abs(cutoffs) < _LARGEST_CUTOFF).all()) or (cutoffs % 1).any():
        raise OddsmithError("invalid_cutoffs", value=repr(at))
    return np.unique(cutoffs).astype(np.int64)


def _round_steps(scores: Ints, approved: Floats) -> Ints:
    """The lowest score, which approves everyone, and then multiples of a round step."""
    low, high = int(scores[approved >= 1 - _TAIL][-1]), int(scores[approved >= _TAIL][-1])
    step = int(round_up(max((high - low) / _MOST_STEPS, 1)))
    return np.array([scores[0], *range((low // step + 1) * step, high + 1, step)])
