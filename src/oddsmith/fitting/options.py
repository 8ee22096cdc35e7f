"""Makes a recipe of the user's keywords, and refuses combinations that have no valid answer."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
import numpy as np

from oddsmith.design.formula import has_dot, outcome_of
from oddsmith.errors import OddsmithError, invalid_value, require_choice, unknown_name
from oddsmith.families import Binomial, family_type
from oddsmith.families.family import Capability
from oddsmith.fitting.named_limits import check_bound, check_factor
from oddsmith.fitting.prepare.roles import split_names
from oddsmith.inference.validity import likelihood_obstacle
from oddsmith.messages import Message, Option
from oddsmith.model.recipe import COLUMN_LISTS, ROLES, Penalty, PenaltyKind, Recipe, several
from oddsmith.tables.levels import label_of

LEAST_IMPUTATIONS, MOST_IMPUTATIONS = 2, 1000
_POOLED_BY_DEFAULT = 10


def recipe_of(keywords: Mapping[str, Any]) -> Recipe:
    """None stands for the default, and one name or value for a list of one."""
    given = {name: value for name, value in keywords.items() if value is not None}
    for name, value in given.items():
        if name not in Recipe.__struct_fields__:
            raise unknown_name("option", name, Recipe.__struct_fields__)
        given[name] = _normalise(name, value)
    _settle_target(given)
    if "order" in given:
        given.setdefault("multiclass", "ordinal")
    if "weights" in given and given.keys() & {"strata", "fpc"}:
        given.setdefault("weight_type", "sampling")
    if given.get("text"):
        given.setdefault("penalty", Penalty("ridge"))
    for name, choices in _choices().items():
        if name in given:
            require_choice(name, given[name], choices)
    try:
        recipe = msgspec.convert(msgspec.to_builtins(given, enc_hook=lambda value: value.tolist()), Recipe)
    except (msgspec.ValidationError, AttributeError) as error:
        raise invalid_value(error) from None
    _check_values(recipe)
    _check_combinations(recipe)
    return recipe


@cache
def _choices() -> dict[str, tuple[Any, ...]]:
    """The options that take one of a few words. msgspec would refuse another without listing them."""
    choices = {}
    for field in msgspec.structs.fields(Recipe):
        kinds = [field.type] if get_origin(field.type) is Literal else get_args(field.type)
        kinds = [kind for kind in kinds if kind is not type(None)]
        if len(kinds) == 1 and get_origin(kinds[0]) is Literal:
            choices[field.name] = get_args(kinds[0])
    return choices


def _normalise(name: str, value: Any) -> Any:
    if name in ROLES:
        if not isinstance(value, str | int | np.integer):
            raise OddsmithError("not_a_column_name", option=Option(name), kind=type(value).__name__)
        return str(value)
    if name in COLUMN_LISTS:
        return [str(column) for column in several(value)]
    if name == "order" and len(values := several(value)) == 1 and isinstance(values[0], str):
        value = split_names(values)
    if name in ("event", "non_event", "order"):
        return [label_of(label) or "" for label in several(value)]
    if name == "reference":
        if not isinstance(value, Mapping):
            raise OddsmithError("reference_not_by_column")
        return {str(column): label_of(level) for column, level in value.items()}
    if name == "class_weight" and isinstance(value, Mapping):
        return {label_of(label): weight for label, weight in value.items()}
    if name == "expected_signs" and isinstance(value, Mapping):
        spelled = {1: "+", -1: "-", "positive": "+", "negative": "-"}
        return {str(term): spelled.get(sign, sign) for term, sign in value.items()}
    if name in ("bounds", "penalty_factors") and isinstance(value, Mapping):
        check = check_bound if name == "bounds" else check_factor
        return {str(term): check(term, given) for term, given in value.items()}
    if name == "pool_rare" and isinstance(value, bool):
        return _POOLED_BY_DEFAULT if value else None
    if name == "penalty" and isinstance(value, str):
        require_choice("penalty", value, get_args(PenaltyKind))
        return {"kind": value}
    return value


def _settle_target(given: dict[str, Any]) -> None:
    named = outcome_of(given["formula"]) if isinstance(given.get("formula"), str) else None
    if named and given.setdefault("target", named) != named:
        raise OddsmithError("formula_target_differs", named=named, target=given["target"])
    if "target" not in given:
        raise OddsmithError("formula_lacks_outcome" if "formula" in given else "no_target")


def _check_values(recipe: Recipe) -> None:
    penalty = recipe.penalty or Penalty("ridge")
    class_weights = recipe.class_weight.values() if isinstance(recipe.class_weight, dict) else []
    if penalty.strength is not None and not 0 < penalty.strength < math.inf:
        raise OddsmithError("invalid_strength")
    if penalty.l1_ratio is not None and not (penalty.kind == "elasticnet" and 0 <= penalty.l1_ratio <= 1):
        raise OddsmithError("invalid_l1_ratio")
    if not all(0 < weight < math.inf for weight in class_weights):
        raise OddsmithError("invalid_class_weight")
    if not 0 <= (recipe.pool_rare or 0) < math.inf:
        raise OddsmithError("invalid_pool_rare")
    if recipe.imputations is not None and not LEAST_IMPUTATIONS <= recipe.imputations <= MOST_IMPUTATIONS:
        raise OddsmithError("invalid_imputations", least=LEAST_IMPUTATIONS, most=MOST_IMPUTATIONS)
    if recipe.p_remove is not None and not (recipe.select == "p" and 0 < recipe.p_remove < 1):
        raise OddsmithError("invalid_p_remove")
    if penalty.one_se and penalty.strength is not None:
        raise OddsmithError("one_se_and_strength")
    if recipe.seed < 0:
        raise OddsmithError("invalid_seed")


def _check_combinations(recipe: Recipe) -> None:
    names_event, has_covariance = recipe.event or recipe.non_event, recipe.covariance != "auto"
    has_sandwich = (
        recipe.weight_type == "sampling" or recipe.cluster or recipe.class_weight or recipe.is_survey
    )
    imputes = recipe.imputations or recipe.auxiliary
    conflicts = {
        "weights_need_type": recipe.weights and not recipe.weight_type,
        "type_needs_weights": recipe.weight_type and not recipe.weights,
        "features_need_dot": recipe.formula and recipe.features is not None and not has_dot(recipe.formula),
        "trials_and_event": recipe.trials and (names_event or recipe.multiclass),
        "second_sandwich": has_covariance and has_sandwich,
        "multiclass_event": recipe.multiclass and names_event,
        "order_needs_ordinal": recipe.order and recipe.multiclass != "ordinal",
        "order_and_reference": recipe.multiclass == "ordinal" and recipe.target in recipe.reference,
        "two_families": sum(map(bool, (recipe.multiclass, recipe.matched, recipe.random_intercept))) > 1,
        "survey_frequency": recipe.is_survey and recipe.weight_type == "frequency",
        "fpc_needs_weights": recipe.fpc and not recipe.weights,
        "penalty_and_method": recipe.penalty and recipe.method != "auto",
        "penalty_and_covariance": recipe.penalty and has_covariance,
        "penalty_and_select": recipe.penalty and recipe.select,
        "bounds_and_firth": recipe.bounds and recipe.method == "firth",
        "bounds_and_select": recipe.bounds and recipe.select in ("aic", "p"),
        "factors_need_penalty": recipe.penalty_factors
        and not (recipe.penalty or "lasso" in (recipe.select or "")),
        "soft_labels_alone": recipe.soft_labels
        and (names_event or recipe.trials or recipe.method == "firth"),
        "scorecard_terms": recipe.binning and (recipe.multiclass or recipe.text or recipe.formula),
        "scorecard_imputation": recipe.binning and (recipe.missing in ("impute", "indicator") or imputes),
    }
    if conflict := next((code for code, applies in conflicts.items() if applies), None):
        penalty = Message("penalty.for_text" if recipe.text else "penalty.given")
        raise OddsmithError(conflict, penalty=penalty, method=Option("method", recipe.method))

    family = family_type(recipe.family_name) if recipe.family_name else Binomial
    needs: dict[Capability, Any] = {
        "offset": recipe.offset,
        "firth": recipe.method == "firth",
        "class_weight": recipe.class_weight,
        "bounds": recipe.bounds,
        "soft_labels": recipe.soft_labels,
        "penalty": recipe.penalty or "lasso" in (recipe.select or ""),
        "sandwich": has_sandwich or recipe.covariance not in ("auto", "model"),
        "leverage": recipe.covariance in ("HC2", "HC3"),
        "weights": recipe.weights or recipe.trials,
    }
    for capability, is_needed in needs.items():
        if is_needed:
            family.require(capability)
    if recipe.select == "aic" and (reason := likelihood_obstacle(recipe, family)):
        raise OddsmithError("aic_needs_likelihood", reason=reason)
