"""What a scorecard's file holds beyond the model: how its columns were chosen, and the user's words for reasons."""

from typing import Literal, TypeAlias

import msgspec

DropReason: TypeAlias = Literal[
    "unsuitable",
    "missing",
    "constant",
    "low_iv",
    "unstable",
    "correlated",
    "wrong_sign",
    "not_significant",
    "collinear",
    "no_points",
    "term_limit",
    "not_selected",
]


class Candidate(msgspec.Struct, frozen=True, omit_defaults=True):
    """A column that was offered. It is on the card unless there is a `reason` that it was dropped.

    Attributes:
        missing: The share of the training rows that are blank.
        psi: The largest of any period against the first.
        correlate: The column whose weights of evidence are most like its own. For one that was dropped as
            "correlated", the column that stayed in its place.
    """

    column: str
    missing: float
    iv: float | None = None
    bins: int | None = None
    psi: float | None = None
    correlate: str | None = None
    correlation: float | None = None
    reason: DropReason | None = None


class ReasonCode(msgspec.Struct, frozen=True, omit_defaults=True):
    code: str
    wording: str | None = None


class CardRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """`out_of_time` is the first date of the rows that the card never saw. `reasons` are by column."""

    candidates: list[Candidate] = []
    out_of_time: str | None = None
    reasons: dict[str, ReasonCode] = {}
