"""How far a change moves the log-odds, which an index of shares cannot tell."""

from collections import Counter

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.terms import Design
from oddsmith.model.baseline import Moments

OFFSET = "(Offset)"
# A column's part of one row's log-odds counts up to this, so that a few wild rows do not decide for a batch.
_FARTHEST = 8.0


def term_columns(design: Design) -> dict[str, list[str]]:
    """The columns among which each term's contribution is divided equally."""
    columns = {term.name: term.columns for term in design.terms}
    return columns | ({OFFSET: [design.offset.name]} if design.offset else {})


class EffectSums:
    """Gathers each column's part of some rows' log-odds from its terms, holding none longer than it must."""

    def __init__(self, design: Design, weights: Floats | None, shape: tuple[int, ...]) -> None:
        self._owners = term_columns(design)
        self._terms_due = Counter(name for columns in self._owners.values() for name in columns)
        self._weights = weights
        self._parts: dict[str, Floats] = {}
        self._sums: dict[str | None, Floats] = {}
        self._total = np.zeros(shape)

    def add(self, term: str, contribution: Floats) -> None:
        """`contribution` is (equations, rows)."""
        columns = self._owners[term]
        share = contribution / len(columns) if len(columns) > 1 else contribution
        for name in columns:
            self._parts[name] = self._parts[name] + share if name in self._parts else share
            self._terms_due[name] -= 1
            if not self._terms_due[name]:
                # An offset is not centred, so a bound could hide all of it.
                limit = np.inf if term == OFFSET else _FARTHEST
                part = np.clip(self._parts.pop(name), -limit, limit, dtype=np.float64)
                self._total += part
                self._sums[name] = self._moments(part)

    def sums(self) -> dict[str | None, Floats]:
        """(2, equations) weighted sums of the part and of its square: by column, and under None for them all."""
        return self._sums | {None: self._moments(self._total)}

    def _moments(self, part: Floats) -> Floats:
        weighted = part if self._weights is None else part * self._weights
        return np.array(
            [np.einsum("ij->i", weighted), [row @ other for row, other in zip(weighted, part, strict=True)]]
        )


def effect_of(sums: Floats, weight: float) -> Moments:
    means, squares = sums / weight
    return Moments(means.tolist(), np.sqrt(np.maximum(squares - means**2, 0.0)).tolist())


def effect_distance(before: Moments, now: Moments) -> Floats:
    """The least root-mean-square move of the rows' log-odds that gives the new mean and spread, by equation.

    It is Gelbrich's bound on the Wasserstein distance, and exact for a change of origin or units. Unlike the
    change in the mean, it sees moves that cancel, and a few rows that move far.
    """
    return np.hypot(np.subtract(now.means, before.means), np.subtract(now.deviations, before.deviations))
