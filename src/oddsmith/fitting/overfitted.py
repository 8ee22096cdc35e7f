"""A Firth fit that its rows cannot support, or a very large one, gets the costly defaults only when asked."""

from oddsmith.engine.symmetric import DiagonalLowRank
from oddsmith.model.record import Record

# Rows times coefficients squared. Below this, all the imputed sets and folds together take a few seconds.
_COSTLY = 2e7
# The same, for the model and for each imputed column. Above this, five folds take from several seconds to minutes.
_MOST_UNASKED = 5e9


def reason_not_to_validate(record: Record) -> str | None:
    """As `reason_to_spare_work`. Each fold also repeats Firth's search and any imputation, which can take minutes."""
    statistics = record.statistics
    if (reason := reason_to_spare_work(record)) or not _is_plain_firth(record):
        return reason
    covariance = record.uncertainty and record.uncertainty.covariance
    width = covariance.border_size if isinstance(covariance, DiagonalLowRank) else statistics.parameters
    imputed = sum(len(found.columns) for found in record.findings if found.code == "imputed")
    return "costly" if statistics.rows_used * width**2 * (1 + imputed) > _MOST_UNASKED else None


def _is_plain_firth(record: Record) -> bool:
    return record.statistics.method == "firth" and not (record.recipe.select or record.recipe.binning)


def reason_to_spare_work(record: Record) -> str | None:
    """Why no more imputed sets or refits could make this fit defensible, where they would also take long.

    It is the variant of the findings that say so.
    """
    statistics = record.statistics
    if not _is_plain_firth(record):
        return None
    if statistics.rows_used * statistics.parameters**2 < _COSTLY:
        return None
    if statistics.parameters > min(statistics.class_counts):
        return "outnumbered"
    is_complete = any(
        found.code == "complete_in_combination"
        or (found.code == "separation" and found.variant in ("complete", "complete_together"))
        for found in record.findings
    )
    return "separated" if is_complete else None
