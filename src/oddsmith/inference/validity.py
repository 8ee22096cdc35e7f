"""Which fits allow which kinds of inference, and what to use where they do not."""

from oddsmith.errors import OddsmithError
from oddsmith.model.record import Record


def likelihood_obstacle(record: Record) -> str | None:
    """Why differences in this fit's log-likelihood are not chi-squared, if they are not."""
    recipe = record.recipe
    obstacles = {
        "a penalty shrinks the estimates": record.statistics.method == "penalised",
        "a fit pooled over imputations has no single likelihood": record.statistics.imputations,
        "sampling weights give no true likelihood": recipe.weight_type == "sampling",
        "the likelihood takes rows in one cluster for independent": recipe.cluster,
        "class weights give no true likelihood": recipe.class_weight,
        "one-vs-rest models share no likelihood": record.outcome.link == "ovr",
        f"the likelihood ignores the {recipe.covariance} errors that were asked for": recipe.covariance
        not in ("auto", "model"),
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


def require_likelihood(record: Record, wanted: str, instead: str) -> None:
    require_unpenalised(record, wanted)
    if reason := likelihood_obstacle(record):
        raise OddsmithError(f"{wanted} is not valid here, because {reason}. Use {instead}.")


def require_unpenalised(record: Record, wanted: str) -> None:
    if record.statistics.method == "penalised":
        raise OddsmithError(
            f"{wanted} is not valid for a penalised fit, whose estimates are shrunk on purpose. Fit without "
            "the penalty (and without free text), or compare models by validate()."
        )


def profiles_by_default(record: Record) -> bool:
    """Wald's figures are poor for the very coefficients that call for Firth's method."""
    return record.statistics.method == "firth" and likelihood_obstacle(record) is None
