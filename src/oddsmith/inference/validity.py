"""Which fits have a likelihood, and what to use where one has not."""

from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.messages import Message, Option
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Record


def likelihood_obstacle(recipe: Recipe, family: Family | type[Family]) -> Message | None:
    """Why the loss is not the likelihood of independent rows, if it is not. AIC and deviances need that."""
    obstacles = {
        "penalty": recipe.penalty,
        "sampling": recipe.weight_type == "sampling",
        "survey": recipe.is_survey,
        "clusters": recipe.cluster,
        "class_weight": recipe.class_weight,
        "soft_labels": recipe.soft_labels,
        "family": not family.supports("likelihood"),
    }
    reasons = [reason for reason, applies in obstacles.items() if applies]
    return Message(f"no_likelihood.{reasons[0]}") if reasons else None


def ratio_test_obstacle(record: Record) -> Message | None:
    """Why differences in this fit's log-likelihood are not chi-squared, if they are not."""
    if record.statistics.imputations:
        return Message("no_likelihood.imputation")
    if record.on_bound:
        return Message("no_likelihood.on_bound")
    if record.repeats:
        return Message("no_likelihood.found", cause=record.repeats.cause)
    if ratio := record.statistics.dispersion:
        return Message("no_likelihood.found", cause=Message("dependence.dispersion", ratio=ratio))
    if record.statistics.clusters:
        return Message("no_likelihood.clusters")
    if obstacle := likelihood_obstacle(record.recipe, record.family):
        return obstacle
    kind = record.recipe.covariance_kind
    return None if kind == "model" else Message("no_likelihood.robust", kind=kind)


def require_likelihood(record: Record, procedure: str, instead: Option) -> None:
    """`procedure` is the code of the phrase `procedure.CODE`."""
    require_unpenalised(record, procedure)
    if reason := ratio_test_obstacle(record):
        named = Message(f"procedure.{procedure}")
        raise OddsmithError("needs_likelihood", procedure=named, reason=reason, instead=instead)


def require_unpenalised(record: Record, procedure: str) -> None:
    if record.statistics.method == "penalised":
        raise OddsmithError("needs_unpenalised", procedure=Message(f"procedure.{procedure}"))


def defers_limits(record: Record) -> bool:
    """Whether some profile limits would take long, and are left to be asked for."""
    return bool(record.uncertainty and record.uncertainty.profile and record.uncertainty.profile.deferred)


def profiles_by_default(record: Record) -> bool:
    """Wald's figures are poor for the very coefficients that call for Firth's method."""
    return record.statistics.method == "firth" and ratio_test_obstacle(record) is None
