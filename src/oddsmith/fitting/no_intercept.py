"""What a model without an intercept cannot be given."""

from oddsmith.design.factors import Spline
from oddsmith.design.terms import Design
from oddsmith.errors import OddsmithError
from oddsmith.messages import Option
from oddsmith.model.recipe import Recipe

# Each leaves the overall level of risk to an intercept.
_NEED_INTERCEPT = ("text", "penalty", "select", "class_weight", "multiclass", "random_intercept")


def check_options(recipe: Recipe) -> None:
    if recipe.matched:
        raise OddsmithError("matched_has_no_intercept")
    for name in _NEED_INTERCEPT:
        if getattr(recipe, name):
            raise OddsmithError("option_needs_intercept", option=Option(name))


def check_terms(design: Design) -> None:
    for name, variable in design.variables.items():
        if len(variable.levels) == 1:
            raise OddsmithError("one_level_as_intercept", column=name)
    for term in design.terms:
        # Where such a curve is held at zero would depend on its basis, and R's differs.
        if not design.groups and any(isinstance(factor, Spline) for factor in term.factors):
            raise OddsmithError("spline_needs_intercept", term=term.name)
