"""The figures that describe a model as a whole."""

import math
from typing import Any

from oddsmith.inference.random_intercept import spread_statistics
from oddsmith.model.record import Record


def model_statistics(record: Record) -> dict[str, Any]:
    """AIC, BIC and deviances are None where the fit has no true likelihood."""
    figures, outcome = record.statistics, record.outcome
    criteria = {
        "aic": 2 * figures.parameters - 2 * figures.log_likelihood,
        "bic": math.log(figures.observations) * figures.parameters - 2 * figures.log_likelihood,
        "deviance": 2 * (figures.saturated_log_likelihood - figures.log_likelihood),
        "null_deviance": 2 * (figures.saturated_log_likelihood - figures.null_log_likelihood),
        "df_residual": figures.observations - figures.parameters,
    }
    if record.family.event is not None:
        classes = {"event": record.family.event, "events": figures.class_counts[1]}
    else:
        classes = {"classes": dict(zip(outcome.classes, figures.class_counts, strict=True))}
    optional = ("penalised_log_likelihood", "strength", "imputations", "clusters", "dispersion")
    return {
        "method": figures.method,
        "target": outcome.column,
        **classes,
        **{name: getattr(figures, name) for name in ("rows_read", "rows_used", "observations", "parameters")},
        "covariance": record.uncertainty.kind if record.uncertainty else None,
        "log_likelihood": figures.log_likelihood,
        "null_log_likelihood": figures.null_log_likelihood,
        **(criteria if figures.has_likelihood else dict.fromkeys(criteria)),
        **spread_statistics(record),
        **({"design_df": figures.design_df} if figures.design_df else {}),
        "optimistic": figures.optimistic,
        "iterations": figures.iterations,
        **{name: value for name in optional if (value := getattr(figures, name)) is not None},
    }
