"""The figures that describe a model as a whole."""

import math
from typing import Any

from oddsmith.model.record import Record


def model_statistics(record: Record) -> dict[str, Any]:
    """AIC, BIC and deviances are None where the fit has no true likelihood."""
    own, outcome = record.statistics, record.outcome
    criteria = {
        "aic": 2 * own.parameters - 2 * own.log_likelihood,
        "bic": math.log(own.observations) * own.parameters - 2 * own.log_likelihood,
        "deviance": 2 * (own.saturated_log_likelihood - own.log_likelihood),
        "null_deviance": 2 * (own.saturated_log_likelihood - own.null_log_likelihood),
        "df_residual": own.observations - own.parameters,
    }
    if outcome.link == "binary":
        classes = {"event": outcome.event, "events": own.class_counts[1]}
    else:
        classes = {"classes": dict(zip(outcome.classes, own.class_counts, strict=True))}
    optional = ("penalised_log_likelihood", "strength", "imputations", "clusters")
    return {
        "method": own.method,
        "target": outcome.column,
        **classes,
        "rows_read": own.rows_read,
        "rows_used": own.rows_used,
        "observations": own.observations,
        "parameters": own.parameters,
        "covariance": record.uncertainty.kind if record.uncertainty else None,
        "log_likelihood": own.log_likelihood,
        "null_log_likelihood": own.null_log_likelihood,
        **(criteria if own.has_likelihood else dict.fromkeys(criteria)),
        "optimistic": own.optimistic,
        "iterations": own.iterations,
        **{name: value for name in optional if (value := getattr(own, name)) is not None},
    }
