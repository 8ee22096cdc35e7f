"""A model that its rows cannot support gets the costly defaults only when they are asked for."""

from oddsmith.model.record import Record

# Rows times coefficients squared. Below this, all the imputed sets and folds together take a few seconds.
_COSTLY = 2e7


def reason_to_spare_work(record: Record) -> str | None:
    """Why no more imputed sets or refits could make this fit defensible, where they would also take long.

    It is the variant of the findings that say so.
    """
    statistics = record.statistics
    if statistics.method != "firth" or record.recipe.select or record.recipe.binning:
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
