"""What approving everyone at or above a score would do to the approval rate and the bad rate."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError
from oddsmith.measures.calibrators import Isotonic
from oddsmith.measures.predictions import Predictions
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.points import points_of, scaling_of, unrounded_score, whole
from oddsmith.validation.adjustment import Adjustment
from oddsmith.validation.result import Validation
from oddsmith.validation.validate import out_of_fold

# Each case's score, and its weights of goods and of bads.
_Scores: TypeAlias = tuple[Ints, Floats, Floats]

_MOST_STEPS = 20
# The cut-offs span all but this share of the cases at either end.
_TAIL = 0.01


def cutoff_table(
    fitted: FitResult, validation: Validation | None, at: Sequence[float] | None = None
) -> pl.DataFrame:
    """From the validation's predictions or, without one, from the training rows' own scores."""
    basis, (scores, goods, bads) = (
        ("apparent", _apparent(fitted)) if validation is None else _held_out(fitted, validation)
    )
    distinct, places = np.unique(scores, return_inverse=True)
    # From the top down, with a last entry for a cut-off that approves nobody.
    cases, bads = (
        np.append(np.bincount(places, own)[::-1].cumsum()[::-1], 0.0) for own in (goods + bads, bads)
    )
    cutoffs = _round_steps(distinct, cases[:-1] / cases[0]) if at is None else _asked(at)
    first = np.searchsorted(distinct, cutoffs)
    with np.errstate(invalid="ignore"):
        rates = {
            "approval_rate": cases[first] / cases[0],
            "bad_rate": bads[first] / cases[first],
            "refused_bad_rate": (bads[0] - bads[first]) / (cases[0] - cases[first]),
            "bads_refused": 1 - bads[first] / bads[0],
        }
    return pl.DataFrame({"cutoff": cutoffs, **rates}, nan_to_null=True).with_columns(basis=pl.lit(basis))


def _apparent(fitted: FitResult) -> _Scores:
    """Weighted to the population's bad rate where `calibrate` was given one, as a validation is."""
    sample = fitted.sample
    cases = Predictions.of(
        sample, points_of(fitted.record).scores(sample.columns, len(sample), sample.offset) * 1.0
    ).in_population()
    bads = cases.weights * cases.classes
    return cases.scores.astype(np.int64), cases.weights - bads, bads


def _held_out(fitted: FitResult, validation: Validation) -> tuple[str, _Scores]:
    record, scored = fitted.record, validation.held_out
    log_odds, is_folded = scored.scores, validation.method in ("cross_validation", "bootstrap")
    if isinstance(Adjustment.of(fitted).curve, Isotonic):
        # The score leaves that curve out, but the validation's predictions have been through it.
        plain = out_of_fold(fitted)
        scored, log_odds, is_folded = Adjustment.of(fitted).applied(plain), plain.scores, True
    bads = scored.weights * scored.classes
    scores = whole(unrounded_score(log_odds, scaling_of(record)))
    return "out-of-fold" if is_folded else "held-out", (scores, scored.weights - bads, bads)


def _asked(at: Sequence[float]) -> Ints:
    cutoffs = np.atleast_1d(at)
    if (
        cutoffs.ndim > 1
        or cutoffs.dtype.kind not in "iuf"
        or not (np.abs(cutoffs) < 1e18).all()
        or (cutoffs % 1).any()
    ):
        raise OddsmithError(f"Cut-offs are whole scores, such as [500, 520], not {at!r}.")
    return np.unique(cutoffs).astype(np.int64)


def _round_steps(scores: Ints, approved: Floats) -> Ints:
    """The lowest score, which approves everyone, and then multiples of a round step."""
    low, high = int(scores[approved >= 1 - _TAIL][-1]), int(scores[approved >= _TAIL][-1])
    steps = (size * 10**power for power in range(19) for size in (1, 2, 5))
    step = next(step for step in steps if high - low <= step * _MOST_STEPS)
    return np.array([scores[0], *range((low // step + 1) * step, high + 1, step)])
