"""Riley's sample size, for a study that is planned and for one that has been fitted."""

from numbers import Integral, Real

import polars as pl

from oddsmith.diagnostics.goodness import candidate_slopes
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.measures.riley import greatest_r2, r2_from_auc, rows_needed
from oddsmith.messages import Option
from oddsmith.model.fitted import FitResult
from oddsmith.studies.standardisation import predicts_alone
from oddsmith.validation.adjustment import check_share
from oddsmith.validation.result import Validation

_MOST_COEFFICIENTS = 100_000
# Nearer to guessing than this, no study is large enough, and other findings say so.
_LEAST_AUC = 0.55


def sample_size_table(
    coefficients: int, prevalence: float, auc: float | None, r2: float | None, shrinkage: float
) -> pl.DataFrame:
    is_whole = isinstance(coefficients, Integral) and not isinstance(coefficients, bool)
    if not (is_whole and 1 <= coefficients <= _MOST_COEFFICIENTS):
        option = Option("coefficients")
        raise OddsmithError(
            "invalid_count", option=option, least=1, most=_MOST_COEFFICIENTS, value=repr(coefficients)
        )
    prevalence, shrinkage = check_share("prevalence", prevalence), check_share("shrinkage", shrinkage)
    if (auc is None) == (r2 is None):
        raise OddsmithError("sample_size_needs_strength")
    if auc is not None:
        if not (isinstance(auc, Real) and 0.5 + 1e-4 <= auc < 1):
            raise OddsmithError("invalid_auc", value=repr(auc))
        r2 = r2_from_auc(auc, prevalence)
    r2 = check_share("r2", r2)
    if r2 >= (most := min(greatest_r2(prevalence), shrinkage)):
        raise OddsmithError("r2_too_large", most=most)
    rows = rows_needed(int(coefficients), prevalence, r2, shrinkage)
    return pl.DataFrame({"criterion": list(rows), "rows": list(rows.values())}).with_columns(
        events=(pl.col("rows") * prevalence).round(9).ceil().cast(pl.Int64),
        events_per_coefficient=pl.col("rows") * prevalence / coefficients,
        r2=pl.lit(r2),
    )


def size_needed(fitted: FitResult, auc: float) -> dict[str, float] | None:
    """For the candidate coefficients, at the validated AUC. None where the criteria do not apply."""
    statistics = fitted.record.statistics
    if not (predicts_alone(fitted) and _LEAST_AUC <= auc < 1) or fitted.record.design.has_text:
        return None
    if (coefficients := candidate_slopes(fitted)) < 1:
        return None
    rows = statistics.individuals
    prevalence = statistics.class_counts[1] / rows
    needed = rows_needed(coefficients, prevalence, r2_from_auc(auc, prevalence))["required"]
    return {
        "rows": rows,
        "needed": needed,
        "coefficients": coefficients,
        "auc": auc,
        "prevalence": prevalence,
    }


def sample_size_findings(fitted: FitResult, result: Validation) -> list[Finding]:
    """A penalty is the remedy, and a scorecard's candidates are not coefficients."""
    recipe = fitted.record.recipe
    if recipe.penalty or recipe.binning or result.split.is_training or not predicts_alone(fitted):
        return []
    size = size_needed(fitted, result.estimates["auc"].value)
    return (
        [Finding("small_for_prediction", "info", values=size)]
        if size and size["rows"] < size["needed"]
        else []
    )
