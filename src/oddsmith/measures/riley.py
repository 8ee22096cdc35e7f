"""The sample size that developing a prediction model needs, by the criteria of Riley and others (2019, 2020)."""

import math

import numpy as np
from scipy.special import log_expit, logit, ndtri, xlogy

# The largest acceptable optimism in Nagelkerke's R², and margin of error in the overall risk.
_OPTIMISM, _MARGIN = 0.05, 0.05
SHRINKAGE = 0.9
_NODES = 80


def greatest_r2(prevalence: float) -> float:
    """Cox and Snell's R² of a model that predicts perfectly."""
    return -math.expm1(2 * float(xlogy(prevalence, prevalence) + xlogy(1 - prevalence, 1 - prevalence)))


def r2_from_auc(auc: float, prevalence: float) -> float:
    """Cox and Snell's R² where the log-odds are normal in each class. R's `pmsampsize` simulates this integral."""
    gap = math.sqrt(2) * float(ndtri(auc))
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    centre = logit(prevalence) + gap * nodes
    fit = prevalence * log_expit(centre + gap**2 / 2) + (1 - prevalence) * log_expit(gap**2 / 2 - centre)
    null = math.log1p(-greatest_r2(prevalence)) / 2
    return -math.expm1(2 * (null - float(np.average(fit, weights=weights))))


def rows_needed(
    coefficients: int, prevalence: float, r2: float, shrinkage: float = SHRINKAGE
) -> dict[str, int]:
    """By criterion, and then the largest."""

    def for_shrinkage(factor: float) -> int:
        return math.ceil(coefficients / ((factor - 1) * math.log1p(-r2 / factor)))

    rows = {
        "shrinkage": for_shrinkage(shrinkage),
        "optimism": for_shrinkage(r2 / (r2 + _OPTIMISM * greatest_r2(prevalence))),
        "overall_risk": math.ceil((1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence)),
    }
    return rows | {"required": max(rows.values())}
