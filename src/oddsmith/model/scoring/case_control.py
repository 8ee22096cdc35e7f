"""What follows from a population's event rate being given for rows that were sampled by outcome."""

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit

from oddsmith.engine.symmetric import plus_diagonal
from oddsmith.model.record import Record, Uncertainty
from oddsmith.model.scoring.recalibration import population_shift

# In log-odds. Rows this near the population's rate may well be of it, whatever the training rows' rate was.
_LEAST_EXCESS = 0.4


def probability_uncertainty(record: Record, *, is_rate_known: bool) -> Uncertainty | None:
    """That of the coefficients, less the variance of an event rate that the design fixed (Prentice and Pyke).

    Only the model's own covariance has that part in closed form. A sandwich stays, and errs on the safe side.
    So does one that ignores a search for terms or bins, which has no width to spare.
    """
    uncertainty, statistics = record.uncertainty, record.statistics
    if uncertainty is None or uncertainty.kind != "model" or statistics.optimistic:
        return uncertainty
    if not (is_rate_known and record.recipe.safeguards and record.has_intercept):
        return uncertainty
    # Firth's method lends each class up to half a case a coefficient. Without those, a variance could go below 0.
    lent = statistics.parameters / 2 if statistics.method == "firth" else 0.0
    change = np.zeros(len(uncertainty.covariance))
    change[0] = -sum(1 / (count + lent) for count in statistics.class_counts)
    return replace(uncertainty, covariance=plus_diagonal(uncertainty.covariance, change))


def rates_if_sampled(record: Record, event_rate: float) -> dict[str, float]:
    """That of new rows and the population's, where theirs is much nearer the training rows'. Otherwise empty."""
    shift = population_shift(record.calibration)
    if not shift or record.recipe.weight_type == "sampling":
        return {}
    population = logit(record.statistics.class_counts[1] / record.statistics.individuals) + shift
    excess = logit(event_rate) - population
    if abs(excess) > _LEAST_EXCESS and abs(excess + shift) < abs(excess) / 2:
        return {"event_rate": event_rate, "prevalence": float(expit(population))}
    return {}
