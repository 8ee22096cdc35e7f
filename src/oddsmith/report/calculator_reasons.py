"""What the calculator needs to word a case's reasons as `reasons` does."""

from typing import Any

import numpy as np

from oddsmith.export.description import Description
from oddsmith.export.graph import Node
from oddsmith.messages import Language, phrases, say
from oddsmith.model.scoring.points_lost import reason_groups
from oddsmith.model.scoring.reasons import REASONS
from oddsmith.report.formats import escape_unprintable

_PHRASES = (
    "value",
    "with",
    "missing",
    "multiplies",
    "multiplies_vastly",
    "raises",
    "lowers",
    "slight",
    "point_lost",
    "points_lost",
)


def reason_data(description: Description, places: dict[Node, int], language: Language) -> dict[str, Any]:
    fields = {source.name: place for place, source in enumerate(description.inputs)}
    wording = {key: phrases(language)[f"reason.{key}"] for key in _PHRASES}
    shared = {"count": REASONS, "phrases": wording}
    record = description.scorer.record
    if not record.recipe.scaling:
        return shared | _pushes(description, fields, places, language)
    groups = [
        {
            "wording": escape_unprintable(group.wording or ""),
            "best": group.best,
            "fields": [fields[column.variable.name] for column in group.columns],
            "nodes": [places[description.points[column.variable.name]] for column in group.columns],
        }
        for group in reason_groups(record)
    ]
    return shared | {"groups": groups}


def _pushes(
    description: Description, fields: dict[str, int], places: dict[Node, int], language: Language
) -> dict[str, Any]:
    """`mixing` has a row for each outcome, which makes a term's push on it from its part in each equation."""
    record = description.scorer.record
    family, column = record.family, record.outcome.column
    if family.supports("order"):
        toward, outcomes = "total", [say("report.higher", language, target=column)]
    else:
        toward = "class" if family.event is None else "event"
        outcomes = [f"{column} = {label}" for label in family.labels or (family.event,)]
    terms = [
        {
            "fields": [fields[name] for name in dict.fromkeys(term.columns)],
            "nodes": [places[node] for node in description.contributions[term.name]],
        }
        for term in description.scorer.design.terms
    ]
    return {
        "toward": toward,
        "outcomes": list(map(escape_unprintable, outcomes)),
        "mixing": family.contributions(np.eye(len(description.log_odds))).tolist(),
        "terms": terms,
    }
