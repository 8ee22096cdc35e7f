"""Why a score is not higher: the points that a row loses in each column, against that column's best bin."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Ints
from oddsmith.design.variables import Columns
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.model.card_record import ReasonCode
from oddsmith.model.record import Record
from oddsmith.model.scoring.points import ColumnPoints, points_of
from oddsmith.tables.levels import label_of
from oddsmith.tables.table import match_names


@dataclass(frozen=True)
class ReasonGroup:
    """The columns that share a code. One that the user gave none has its own name for a code."""

    code: str
    wording: str | None
    columns: list[ColumnPoints]

    @property
    def best(self) -> int:
        return sum(column.best for column in self.columns)


def reason_groups(record: Record) -> list[ReasonGroup]:
    """In the card's order, which also settles ties."""
    given = record.card.reasons if record.card else {}
    groups: dict[str, ReasonGroup] = {}
    for column in points_of(record).columns:
        reason = given.get(column.variable.name) or ReasonCode(column.variable.name)
        groups.setdefault(reason.code, ReasonGroup(reason.code, reason.wording, [])).columns.append(column)
    return list(groups.values())


def largest_losses(groups: list[ReasonGroup], columns: Columns, rows: int, count: int) -> tuple[Ints, Ints]:
    """The (count, rows) places of the groups that lose most, -1 where no other loses any; and the points lost."""
    losses = np.zeros((max(len(groups), count), rows), np.int64)
    for place, group in enumerate(groups):
        losses[place] = group.best - sum(column.earned(column.places(columns)) for column in group.columns)
    places = np.argsort(-losses, axis=0, kind="stable")[:count]
    lost = np.take_along_axis(losses, places, axis=0)
    return np.where(lost > 0, places, -1), lost


def check_reasons(record: Record, reasons: Mapping[str, Any]) -> dict[str, ReasonCode]:
    """From a code, or a code and its wording, by column. One list may serve many cards, so any candidate is allowed."""
    if not isinstance(reasons, Mapping):
        raise OddsmithError("invalid_reason", column="", value=repr(reasons))
    known = [*record.design.variables, *record.source.columns]
    checked = {}
    for name, reason in reasons.items():
        if (column := match_names([str(name)], dict.fromkeys(known)).get(str(name))) is None:
            raise unknown_name("predictor", str(name), known)
        parts = list(reason) if isinstance(reason, tuple | list) else [reason]
        is_plain = all(isinstance(part, str | int | None) for part in parts)
        if not (is_plain and len(parts) in (1, 2) and label_of(parts[0])):
            raise OddsmithError("invalid_reason", column=column, value=repr(reason))
        code, wording, *_ = (str("" if part is None else part).strip() for part in (*parts, None))
        checked[column] = ReasonCode(code, wording or None)
    by_code: dict[str, str | None] = {}
    for reason in checked.values():
        if by_code.setdefault(reason.code, reason.wording) != reason.wording:
            raise OddsmithError("reason_has_two_wordings", code=reason.code)
    return checked
