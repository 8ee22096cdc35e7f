"""Which values of the target are the event, or which are the classes."""

from collections.abc import Iterable

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.tallies import LevelTally
from oddsmith.errors import OddsmithError
from oddsmith.families import Binomial, family_for
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.class_order import is_graded
from oddsmith.messages import Message
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome
from oddsmith.tables.levels import Labels, match_value, spelling_variants
from oddsmith.tables.spellings import MISSING_WORDS
from oddsmith.tables.types import ColumnType

MOST_CLASSES = 100
# The non-event and the event.
_OBVIOUS = (
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("否", "是"),
    ("无", "有"),
    ("無", "有"),
    ("阴性", "阳性"),
    ("陰性", "陽性"),
    ("未患病", "患病"),
)


def settle_outcome(recipe: Recipe, kind: ColumnType, tally: LevelTally) -> tuple[Outcome, list[Finding]]:
    target, letter_case = recipe.target, recipe.letter_case
    if recipe.has_shares:
        return Outcome(target, kind, recipe.family_name or Binomial.name, ["0", "1"], {}), []
    if letter_case == "auto" and not recipe.multiclass:
        # A binary outcome's spellings are joined however common they are, unless that would leave one value.
        letter_case = "merge" if len({name.casefold() for name in tally.counts}) > 1 else "keep"
    merged, findings = spelling_variants(target, tally.counts, letter_case=letter_case)
    tally = tally.merge(merged)
    if len(tally.counts) < 2:
        code = "outcome_one_class" if tally.counts else "outcome_empty"
        raise OddsmithError(code, column=target, values=_with_counts(tally))
    groups = _classes(recipe, tally) if recipe.multiclass else _non_events_and_events(recipe, tally)
    members = {name: index for index, group in enumerate(groups) for name in group}
    members |= {variant: members[name] for variant, name in merged.items() if name in members}
    family = family_for([" | ".join(group) for group in groups], recipe.family_name)
    return Outcome(target, kind, family.name, family.classes, members), findings


def _with_counts(tally: LevelTally) -> list[Message]:
    by_size = sorted(tally.counts.items(), key=lambda item: (-item[1], item[0]))
    return [
        Message("value.in_row" if count == 1 else "value.in_rows", name=name, count=count)
        for name, count in by_size
    ]


def is_named(name: str, values: list[str]) -> bool:
    """Whether any of the typed values stands for this outcome value."""
    return any(match_value(part.strip(), [name]) for value in values for part in (value, *value.split(",")))


def _match_values(values: list[str], recipe: Recipe, tally: LevelTally) -> list[str]:
    names = []
    for value in values:
        parts = [value] if match_value(value, tally.counts) else [part.strip() for part in value.split(",")]
        for part in parts:
            if (name := match_value(part, tally.counts)) is None:
                known = _with_counts(tally)
                raise OddsmithError("outcome_lacks_value", column=recipe.target, value=part, values=known)
            names.append(name)
    return list(dict.fromkeys(names))


def _classes(recipe: Recipe, tally: LevelTally) -> list[list[str]]:
    if (count := len(tally.counts)) > MOST_CLASSES:
        raise OddsmithError("too_many_classes", column=recipe.target, count=count, limit=MOST_CLASSES)
    reference = recipe.reference.get(recipe.target)
    first = [] if reference is None else _match_values([reference], recipe, tally)
    return [[name] for name in dict.fromkeys(first + tally.levels_in_order())]


def _non_events_and_events(recipe: Recipe, tally: LevelTally) -> list[list[str]]:
    events = _match_values(recipe.event or [], recipe, tally)
    non_events = _match_values(recipe.non_event or [], recipe, tally)
    if both := set(events) & set(non_events):
        raise OddsmithError("event_and_non_event", value=both.pop())
    if events and non_events:
        return [non_events, events]
    rest = [name for name in tally.levels_in_order() if name not in events + non_events]
    if len(rest) == 1:
        return [non_events or rest, events or rest]
    if not rest:
        raise OddsmithError("one_sided", column=recipe.target)
    if len(tally.counts) > 2:
        raise _too_many_values(recipe, tally)
    folded = {name.casefold(): name for name in rest}
    for pair in _OBVIOUS:
        if set(pair) == set(folded):
            return [[folded[name]] for name in pair]
    values = _with_counts(tally)
    raise OddsmithError("which_event", column=recipe.target, values=values, first=rest[0], second=rest[1])


def _too_many_values(recipe: Recipe, tally: LevelTally) -> OddsmithError:
    count, values = len(tally.counts), _with_counts(tally)
    has_two_classes = recipe.binning or recipe.matched or recipe.random_intercept
    several = "advice.ordinal" if is_graded(tally) else "advice.group_or_multiclass"
    grouping = "advice.group_values" if has_two_classes else several
    way = Message("advice.quantity" if count > MOST_CLASSES else grouping)
    numbers = list(map(_as_number, tally.counts))
    if not has_two_classes and all(number is not None and 0 <= number <= 1 for number in numbers):
        way = Message("advice.soft_labels")
    advice = missing_advice(tally.counts), way, Message("advice.trials") if any(numbers) else None
    return OddsmithError("outcome_many_values", *advice, column=recipe.target, count=count, values=values)


def _as_number(value: str) -> float | None:
    try:
        return float(value)
    except ValueError:
        return None


def missing_advice(values: Iterable[str]) -> Message | None:
    """Among words, NA is a value like any other until the user says otherwise."""
    word = next((value for value in values if value.lower() in MISSING_WORDS), None)
    return Message("advice.means_missing", word=word, words=[word]) if word else None


def class_indices(outcome: Outcome, labels: Labels) -> Floats:
    """Each row's class, and NaN where its value is missing or belongs to none."""
    names = (match_value(name, outcome.members) for name in labels.names)
    indices = [np.nan if name is None else outcome.members[name] for name in names]
    return np.array([*indices, np.nan]).take(labels.codes)
