"""Makes a recipe of the user's keywords, and refuses combinations that have no valid answer."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from oddsmith.design.formula import outcome_of
from oddsmith.errors import OddsmithError, require_choice, unknown_name
from oddsmith.model.recipe import Penalty, Recipe
from oddsmith.tables.levels import label_of

LEAST_IMPUTATIONS = 2
_POOLED_BY_DEFAULT = 10
_COLUMN = ("target", "weights", "trials", "offset", "cluster")
_COLUMNS = ("features", "exclude", "categorical", "text")


def recipe_of(keywords: Mapping[str, Any]) -> Recipe:
    """None stands for the default, and one name or value for a list of one."""
    given = {name: value for name, value in keywords.items() if value is not None}
    for name, value in given.items():
        if name not in Recipe.__struct_fields__:
            raise unknown_name("option", name, Recipe.__struct_fields__)
        given[name] = _normalised(name, value)
    _settle_target(given)
    if given.get("text"):
        given.setdefault("penalty", Penalty("ridge"))
    for field in msgspec.inspect.type_info(Recipe).fields:  # type: ignore[attr-defined]
        if field.name in given and (choices := _choices(field.type)):
            require_choice(field.name, given[field.name], choices)
    try:
        recipe = msgspec.convert(msgspec.to_builtins(given, enc_hook=lambda value: value.tolist()), Recipe)
    except (msgspec.ValidationError, AttributeError) as error:
        raise OddsmithError(f"An option is not valid: {str(error).replace('$.', '')}.") from None
    _check_values(recipe)
    _check_combinations(recipe)
    return recipe


def _choices(kind: Any) -> tuple[Any, ...]:
    kinds = [own for own in getattr(kind, "types", [kind]) if not isinstance(own, msgspec.inspect.NoneType)]
    return tuple(getattr(kinds[0], "values", ())) if len(kinds) == 1 else ()


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _normalised(name: str, value: Any) -> Any:
    if name in _COLUMN:
        if not isinstance(value, str | int | np.integer):
            raise OddsmithError(
                f"{name} must be the name of a column in the table, not a {type(value).__name__}."
            )
        return str(value)
    if name in _COLUMNS:
        return [str(column) for column in _several(value)]
    if name in ("event", "non_event"):
        return [label_of(own) or "" for own in _several(value)]
    if name == "reference" and isinstance(value, Mapping):
        return {str(column): label_of(level) for column, level in value.items()}
    if name == "class_weight" and isinstance(value, Mapping):
        return {label_of(label): weight for label, weight in value.items()}
    if name == "expected_signs" and isinstance(value, Mapping):
        spelled = {1: "+", -1: "-", "positive": "+", "negative": "-"}
        return {str(term): spelled.get(sign, sign) for term, sign in value.items()}
    if name == "pool_rare" and isinstance(value, bool):
        return _POOLED_BY_DEFAULT if value else None
    if name == "penalty" and isinstance(value, str):
        require_choice("penalty", value, ("ridge", "lasso", "elasticnet"))
        return {"kind": value}
    return value


def _settle_target(given: dict[str, Any]) -> None:
    named = outcome_of(given["formula"]) if isinstance(given.get("formula"), str) else None
    if named and given.setdefault("target", named) != named:
        raise OddsmithError(
            f'The formula\'s outcome is "{named}", but the target is "{given["target"]}". Give one of them.'
        )
    if "target" not in given:
        raise OddsmithError('Name the outcome column with target="column" (--target), or give a formula.')


def _check_values(recipe: Recipe) -> None:
    penalty, weights = recipe.penalty or Penalty("ridge"), recipe.class_weight
    faults = {
        "The penalty's strength must be a positive number.": penalty.strength is not None
        and not 0 < penalty.strength < math.inf,
        "l1_ratio belongs to an elastic net, and lies between 0 and 1.": penalty.l1_ratio is not None
        and not (penalty.kind == "elasticnet" and 0 <= penalty.l1_ratio <= 1),
        "Class weights must be positive numbers.": isinstance(weights, dict)
        and not all(0 < weight < math.inf for weight in weights.values()),
        "pool_rare must be a number of rows or, below 1, a share of them.": not 0
        <= (recipe.pool_rare or 0)
        < math.inf,
        f"imputations must be from {LEAST_IMPUTATIONS} to 1,000.": recipe.imputations is not None
        and not LEAST_IMPUTATIONS <= recipe.imputations <= 1000,
        "seed cannot be negative.": recipe.seed < 0,
    }
    _raise_first(faults)


def _check_combinations(recipe: Recipe) -> None:
    sandwich = recipe.weight_type == "sampling" or recipe.cluster or recipe.class_weight
    penalty = "Free text (which needs a penalty)" if recipe.text else "A penalty"
    faults = {
        'Say what the weights are: weight_type="frequency" (--weight-type) if each counts identical rows, or '
        '"sampling" if they come from a survey or from under-sampling. The standard errors differ.': recipe.weights
        and not recipe.weight_type,
        'weight_type needs weights="column" (--weights).': recipe.weight_type and not recipe.weights,
        "Give either a formula or features, not both.": recipe.formula and recipe.features is not None,
        "With trials, the target is the count of events, so event, non_event and multiclass do not apply.": recipe.trials
        and (recipe.event or recipe.non_event or recipe.multiclass),
        "A multiclass model has no event. To choose its reference class, pass reference={target: class} "
        "(--reference).": recipe.multiclass and (recipe.event or recipe.non_event),
        "An offset is a term in one log-odds, and a multiclass model has several. Use the column as a "
        "predictor instead.": recipe.multiclass and recipe.offset,
        'Firth\'s method is for two classes. With several, pass penalty="ridge" (--penalty ridge).': recipe.multiclass
        and recipe.method == "firth",
        "Class weights are for two classes. With several, decide from the probabilities and your "
        "costs.": recipe.multiclass and recipe.class_weight,
        f"{penalty} cannot go with method={recipe.method!r}. Leave out one of them.": recipe.penalty
        and recipe.method != "auto",
        f"{penalty} gives no standard errors, so covariance does not apply.": recipe.penalty
        and recipe.covariance != "auto",
        f'{penalty} cannot go with select. penalty="lasso" selects by itself.': recipe.penalty
        and recipe.select,
        "Sampling weights, clusters and class weights each need their own sandwich errors, so leave covariance "
        'at "auto".': sandwich and recipe.covariance != "auto",
        "HC2 and HC3 need leverages, which a softmax model does not have. Use HC0 or HC1.": recipe.multiclass
        == "softmax"
        and recipe.covariance in ("HC2", "HC3"),
        "A scorecard bins single columns for a binary outcome, so it cannot take multiclass, text or a formula. "
        "Use fit for those.": recipe.binning and (recipe.multiclass or recipe.text or recipe.formula),
        "In a scorecard, missing is a bin of its own, so nothing is imputed.": recipe.binning
        and (recipe.missing == "impute" or recipe.imputations),
    }
    _raise_first(faults)


def _raise_first(faults: Mapping[str, object]) -> None:
    for message, applies in faults.items():
        if applies:
            raise OddsmithError(message)
