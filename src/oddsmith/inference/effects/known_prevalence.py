"""The covariance of a case-control fit whose population's event rate is given."""

from msgspec.structs import replace

from oddsmith.model.fitted import FitResult


def with_known_prevalence(fitted: FitResult) -> FitResult:
    """Less the variance of the sample's own event rate, which the design fixed (Prentice and Pyke).

    Only the model's own covariance has that part in closed form. A sandwich stays, and errs on the safe side.
    """
    record, uncertainty = fitted.record, fitted.record.uncertainty
    if not (
        fitted.sample.sampling.population
        and record.has_intercept
        and uncertainty
        and uncertainty.kind == "model"
    ):
        return fitted
    covariance = uncertainty.covariance.copy()
    covariance[0, 0] -= sum(1 / count for count in record.statistics.class_counts)
    return fitted.with_record(uncertainty=replace(uncertainty, covariance=covariance))
