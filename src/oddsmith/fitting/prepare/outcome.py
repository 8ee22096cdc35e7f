"""Which values of the target are the event, or which are the classes."""

from collections.abc import Iterable

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.tallies import LevelTally
from oddsmith.errors import OddsmithError, list_text
from oddsmith.findings import Finding
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome
from oddsmith.tables.levels import Labels, label_of, spelling_variants
from oddsmith.tables.spellings import MISSING_WORDS
from oddsmith.tables.types import ColumnType, option

MOST_CLASSES = 100
_OBVIOUS = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("否", "是"))
_SAME_TRUTH = {"true": "1", "1": "true", "false": "0", "0": "false"}


def counted_outcome(recipe: Recipe, kind: ColumnType) -> Outcome:
    """For events out of trials."""
    return Outcome(recipe.target, kind, "binary", ["0", "1"], {})


def settle_outcome(recipe: Recipe, kind: ColumnType, tally: LevelTally) -> tuple[Outcome, list[Finding]]:
    target = recipe.target
    # A binary outcome's spellings are joined however common they are, unless that would leave one value.
    caseless = len({name.casefold() for name in tally.counts}) > 1
    letter_case = (
        recipe.letter_case
        if recipe.multiclass or recipe.letter_case != "auto"
        else ("keep", "merge")[caseless]
    )
    merged, findings = spelling_variants(target, tally.counts, letter_case=letter_case)
    tally = tally.merge(merged)
    if len(tally.counts) < 2:
        found = f"only one class, {_with_counts(tally)}" if tally.counts else "no values"
        raise OddsmithError(
            f'The outcome "{target}" has {found}. A model needs rows of at least two classes.'
        )
    groups = _classes(recipe, tally) if recipe.multiclass else _non_events_and_events(recipe, tally)
    members = {name: index for index, group in enumerate(groups) for name in group}
    members |= {variant: members[name] for variant, name in merged.items() if name in members}
    link = recipe.multiclass if recipe.multiclass and len(groups) > 2 else "binary"
    return Outcome(target, kind, link, [" | ".join(group) for group in groups], members), findings


def _with_counts(tally: LevelTally) -> str:
    by_size = sorted(tally.counts.items(), key=lambda item: (-item[1], item[0]))
    return list_text(f'"{name}" ({count:,.0f} row{"s" * (count != 1)})' for name, count in by_size)


def match_value(value: str, names: Iterable[str]) -> str | None:
    """The name that a typed value stands for, whatever its letter case or its way of writing a number."""
    known = list(names)
    folded = {name.casefold(): name for name in known} | {name: name for name in known}
    spellings = [value, value.casefold(), _SAME_TRUTH.get(value.casefold())]
    if value.removeprefix("-").replace(".", "", 1).isdecimal():
        spellings.append(label_of(float(value)))
    return next((folded[spelling] for spelling in spellings if spelling in folded), None)


def is_named(name: str, values: list[str]) -> bool:
    """Whether any of the typed values stands for this outcome value."""
    return any(match_value(part.strip(), [name]) for value in values for part in (value, *value.split(",")))


def _named(values: list[str], recipe: Recipe, tally: LevelTally) -> list[str]:
    names = []
    for value in values:
        parts = [value] if match_value(value, tally.counts) else [part.strip() for part in value.split(",")]
        for part in parts:
            if (name := match_value(part, tally.counts)) is None:
                raise OddsmithError(
                    f'The outcome "{recipe.target}" never has the value "{part}". Its values are {_with_counts(tally)}.'
                )
            names.append(name)
    return list(dict.fromkeys(names))


def _classes(recipe: Recipe, tally: LevelTally) -> list[list[str]]:
    if len(tally.counts) > MOST_CLASSES:
        raise OddsmithError(
            f'The outcome "{recipe.target}" has {len(tally.counts):,} values, and the limit is {MOST_CLASSES} classes. '
            "Check that it is the right column, or group its values first."
        )
    first = (
        _named([recipe.reference[recipe.target]], recipe, tally) if recipe.target in recipe.reference else []
    )
    return [[name] for name in dict.fromkeys(first + tally.levels_in_order())]


def _non_events_and_events(recipe: Recipe, tally: LevelTally) -> list[list[str]]:
    events, non_events = (_named(values or [], recipe, tally) for values in (recipe.event, recipe.non_event))
    if both := set(events) & set(non_events):
        raise OddsmithError(f'"{both.pop()}" is given as both an event and a non-event.')
    if events and non_events:
        return [non_events, events]
    rest = [name for name in tally.levels_in_order() if name not in events + non_events]
    if len(rest) == 1:
        return [non_events or rest, events or rest]
    if not rest:
        raise OddsmithError(f'Every value of "{recipe.target}" is on one side, which leaves only one class.')
    if len(tally.counts) > 2:
        raise OddsmithError(
            f'The outcome "{recipe.target}" has {len(tally.counts):,} values: {_with_counts(tally)}. '
            f"{missing_advice(tally.counts)}{_ways_to_two_classes(recipe, tally)} "
            "For counts of events, pass trials= (--trials)."
        )
    folded = {name.casefold(): name for name in rest}
    for pair in _OBVIOUS:
        if set(pair) == set(folded):
            return [[folded[name]] for name in pair]
    raise OddsmithError(
        f'The outcome "{recipe.target}" has the values {_with_counts(tally)}. Which is the event? '
        f'Say so with event="{rest[0]}" or event="{rest[1]}" (--event).'
    )


def _ways_to_two_classes(recipe: Recipe, tally: LevelTally) -> str:
    if len(tally.counts) > MOST_CLASSES:
        return "A logistic model is for classes, not for a quantity: check that this is the right column."
    several = "" if recipe.binning else ', or model each with multiclass="softmax" (--multiclass softmax)'
    return (
        "Correct any that is a slip. Otherwise group them with event= and non_event= (--event, --non-event), "
        f"which leaves out the rest{several}."
    )


def missing_advice(values: Iterable[str]) -> str:
    """Among words, NA is a value like any other until the user says otherwise."""
    word = next((value for value in values if value.lower() in MISSING_WORDS), None)
    return f'If "{word}" means missing, pass {option("missing_values", [word])}. ' if word else ""


def class_indices(outcome: Outcome, labels: Labels) -> Floats:
    """Each row's class, and NaN where its value is missing or belongs to none."""
    names = (match_value(name, outcome.members) for name in labels.names)
    return np.array([*(np.nan if name is None else outcome.members[name] for name in names), np.nan]).take(
        labels.codes
    )
