"""Makes a recipe of the user's keywords, and refuses combinations that have no valid answer."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
import numpy as np

from oddsmith.design.formula import has_dot, outcome_of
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
    for name, choices in _choices().items():
        if name in given:
            require_choice(name, given[name], choices)
    try:
        recipe = msgspec.convert(msgspec.to_builtins(given, enc_hook=lambda value: value.tolist()), Recipe)
    except (msgspec.ValidationError, AttributeError) as error:
        raise OddsmithError(f"An option is not valid: {str(error).replace('$.', '')}.") from None
    if faults := [*_value_faults(recipe), *_combination_faults(recipe)]:
        raise OddsmithError(faults[0])
    return recipe


@cache
def _choices() -> dict[str, tuple[Any, ...]]:
    """The options that take one of a few words. msgspec would refuse another without listing them."""
    choices = {}
    for field in msgspec.structs.fields(Recipe):
        kinds = [field.type] if get_origin(field.type) is Literal else list(get_args(field.type))
        if (
            len(kinds := [kind for kind in kinds if kind is not type(None)]) == 1
            and get_origin(kinds[0]) is Literal
        ):
            choices[field.name] = get_args(kinds[0])
    return choices


def several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _normalised(name: str, value: Any) -> Any:
    if name in _COLUMN:
        if not isinstance(value, str | int | np.integer):
            raise OddsmithError(
                f"{name} must be the name of a column in the table, not a {type(value).__name__}."
            )
        return str(value)
    if name in _COLUMNS:
        return [str(column) for column in several(value)]
    if name in ("event", "non_event"):
        return [label_of(own) or "" for own in several(value)]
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


def _value_faults(recipe: Recipe) -> Iterator[str]:
    penalty = recipe.penalty or Penalty("ridge")
    if penalty.strength is not None and not 0 < penalty.strength < math.inf:
        yield "The penalty's strength must be a positive number."
    if penalty.l1_ratio is not None and not (penalty.kind == "elasticnet" and 0 <= penalty.l1_ratio <= 1):
        yield "l1_ratio belongs to an elastic net, and lies between 0 and 1."
    if isinstance(recipe.class_weight, dict) and not all(
        0 < own < math.inf for own in recipe.class_weight.values()
    ):
        yield "Class weights must be positive numbers."
    if not 0 <= (recipe.pool_rare or 0) < math.inf:
        yield "pool_rare must be a number of rows or, below 1, a share of them."
    if recipe.imputations is not None and not LEAST_IMPUTATIONS <= recipe.imputations <= 1000:
        yield f"imputations must be from {LEAST_IMPUTATIONS} to 1,000."
    if recipe.seed < 0:
        yield "seed cannot be negative."


def _combination_faults(recipe: Recipe) -> Iterator[str]:
    if recipe.weights and not recipe.weight_type:
        yield (
            'Say what the weights are: weight_type="frequency" (--weight-type) if each counts identical rows, '
            'or "sampling" if they come from a survey or from under-sampling. The standard errors differ.'
        )
    if recipe.weight_type and not recipe.weights:
        yield 'weight_type needs weights="column" (--weights).'
    if recipe.formula and recipe.features is not None and not has_dot(recipe.formula):
        yield "With a formula, features are what its dot stands for. Add a dot, as in y ~ . + a:b, or leave them out."
    if recipe.trials and (recipe.event or recipe.non_event or recipe.multiclass):
        yield "With trials, the target is the count of events, so event, non_event and multiclass do not apply."
    if recipe.covariance != "auto" and (
        recipe.weight_type == "sampling" or recipe.cluster or recipe.class_weight
    ):
        yield 'Sampling weights, clusters and class weights need their own sandwich errors. Leave covariance at "auto".'
    if recipe.multiclass:
        yield from _multiclass_faults(recipe)
    if recipe.penalty:
        yield from _penalty_faults(recipe)
    if recipe.binning and (recipe.multiclass or recipe.text or recipe.formula):
        yield "A scorecard bins single columns for two classes. For multiclass, text or a formula, use fit."
    if recipe.binning and (recipe.missing == "impute" or recipe.imputations):
        yield "In a scorecard, missing is a bin of its own, so nothing is imputed."


def _multiclass_faults(recipe: Recipe) -> Iterator[str]:
    if recipe.event or recipe.non_event:
        yield "A multiclass model has no event. To set its reference class, pass reference= (--reference TARGET=CLASS)."
    if recipe.offset:
        yield "An offset is a term in one log-odds, and a multiclass model has several. Use it as a predictor."
    if recipe.method == "firth":
        yield 'Firth\'s method is for two classes. With several, pass penalty="ridge" (--penalty ridge).'
    if recipe.class_weight:
        yield "Class weights are for two classes. With several, decide from the probabilities and your costs."
    if recipe.multiclass == "softmax" and recipe.covariance in ("HC2", "HC3"):
        yield "HC2 and HC3 need leverages, which a softmax model does not have. Use HC0 or HC1."


def _penalty_faults(recipe: Recipe) -> Iterator[str]:
    penalty = "Free text (which needs a penalty)" if recipe.text else "A penalty"
    if recipe.method != "auto":
        yield f'{penalty} cannot go with method="{recipe.method}". Leave out one of them.'
    if recipe.covariance != "auto":
        yield f"{penalty} gives no standard errors, so covariance does not apply."
    if recipe.select:
        yield f'{penalty} cannot go with select. penalty="lasso" selects by itself.'
