"""The order of an outcome's classes: as given, as declared by its type, or as numbers and known scales run."""

from dataclasses import replace

from oddsmith.design.tallies import LevelTally
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome
from oddsmith.tables.levels import match_value
from oddsmith.tables.order import has_natural_order


def in_class_order(recipe: Recipe, tally: LevelTally) -> LevelTally:
    """The tally of an ordinal outcome, with its order declared. An order is never guessed from the alphabet."""
    column, names = recipe.target, tally.levels_in_order()
    if recipe.order is None:
        if not (tally.declared or has_natural_order(names)):
            raise OddsmithError("order_unknown", column=column, values=names)
        return tally
    order = []
    for value in recipe.order:
        if (name := match_value(value, names)) is None:
            raise OddsmithError("order_empty_class", column=column, value=value, values=names)
        if name in order:
            raise OddsmithError("order_repeats", value=value)
        order.append(name)
    if others := [name for name in names if name not in order]:
        raise OddsmithError("order_lacks_classes", column=column, values=others)
    return replace(tally, declared=tuple(order))


def is_graded(tally: LevelTally) -> bool:
    """Whether the values look like grades. Numbers may be mere codes, so advice only says "if" of them."""
    return len(tally.counts) > 2 and has_natural_order(tally.counts)


def order_findings(recipe: Recipe, outcome: Outcome, tally: LevelTally) -> list[Finding]:
    values = {"order": " < ".join(outcome.classes)}
    if recipe.multiclass == "ordinal":
        return [] if recipe.order else [Finding("class_order", "info", [outcome.column], values)]
    if recipe.multiclass and is_graded(tally):
        values = {"order": " < ".join(tally.levels_in_order())}
        return [Finding("ordered_outcome", "info", [outcome.column], values)]
    return []
