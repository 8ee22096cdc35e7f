"""A case-control fit with the covariance that its probabilities have, once its population's event rate is given."""

from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.case_control import probability_uncertainty


def with_known_prevalence(fitted: FitResult) -> FitResult:
    is_known = fitted.sample.sampling.population is not None
    return fitted.with_record(uncertainty=probability_uncertainty(fitted.record, is_rate_known=is_known))
