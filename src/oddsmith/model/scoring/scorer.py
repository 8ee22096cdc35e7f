"""From columns to log-odds, their variance, and each term's contribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.encoding import NO_LEVEL, TermValues, encode
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Columns, take
from oddsmith.engine.layout import Layout, dot_rows
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.softmax import log_softmax, with_reference
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.model.record import Record
from oddsmith.threads import each

_CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Scores:
    """`log_odds` is (equations, rows), with the offset but before calibration."""

    log_odds: Floats
    variance: Floats | None = None


@dataclass(frozen=True)
class Scorer:
    """A term that cannot be computed for a row, for whatever reason, takes its training average."""

    record: Record

    @cached_property
    def design(self) -> Design:
        """Without the terms that were dropped whole, whose columns new data need not have."""
        whole, aliased = self.record.design, set(self.record.aliased)
        return whole.with_terms(
            [term for term in whole.terms if not aliased.issuperset(whole.spans[term.name])]
        )

    @cached_property
    def positions(self) -> Ints:
        """Where each of `design`'s coefficients is in the record."""
        spans = self.record.design.spans
        return np.array([0, *(position for term in self.design.terms for position in spans[term.name])])

    @cached_property
    def coefficients(self) -> Floats:
        """With intercepts at `centre`."""
        return np.ascontiguousarray(self.record.centred_coefficients[:, self.positions])

    @cached_property
    def centre(self) -> Floats:
        return self.record.centre[self.positions]

    @cached_property
    def averages(self) -> Floats:
        return self.record.averages[self.positions]

    @cached_property
    def covariance(self) -> Floats | None:
        """For a binary model's intervals."""
        uncertainty = self.record.uncertainty
        if uncertainty is None or self.record.outcome.link != "binary" or self.design.has_text:
            return None
        return uncertainty.covariance.take(self.positions, axis=0).take(self.positions, axis=1)

    @cached_property
    def baseline(self) -> Floats:
        """The log-odds of the average training row, by equation."""
        return dot_rows(self.coefficients, self.averages - self.centre)

    @cached_property
    def _on_average(self) -> dict[str, Floats]:
        spans = {term.name: self._slice(term) for term in self.design.terms}
        return {
            name: dot_rows(self.coefficients[:, span], self.averages[span])[:, None]
            for name, span in spans.items()
        }

    def scores(
        self, columns: Columns, count: int, offset: Floats | None = None, *, variance: bool = False
    ) -> Scores:
        log_odds = np.empty((len(self.baseline), count))

        def add_up(start: int) -> None:
            rows = slice(start, start + _CHUNK_ROWS)
            total = log_odds[:, rows]
            total[:] = self.baseline[:, None] if offset is None else self.baseline[:, None] + offset[rows]
            chunk = (
                columns
                if count <= _CHUNK_ROWS
                else {name: take(columns[name], rows) for name in self.design.variables}
            )
            for _, contribution in self.contributions(chunk, total.shape[1]):
                total += contribution

        each(add_up, range(0, count, _CHUNK_ROWS), threaded=count > _CHUNK_ROWS)
        if not variance or self.covariance is None:
            return Scores(log_odds)
        return Scores(log_odds, self._variance(self._encoded(columns, count), self.covariance))

    def contributions(self, columns: Columns, count: int) -> Iterator[tuple[Term, Floats]]:
        """Each term's (equations, rows) log-odds against its training average."""
        for term, values in zip(self.design.terms, self._encoded(columns, count).terms, strict=True):
            slopes, averages = self.coefficients[:, self._slice(term)], self.averages[self._slice(term)]
            if isinstance(values, list):
                by_column = zip(slopes.T[:, :, None], _filled(values, averages), averages, strict=True)
                yield (
                    term,
                    reduce(np.add, (slope * (column - average) for slope, column, average in by_column)),
                )
            elif isinstance(values, Codes):
                # After the columns come the places that a lookup of NO_LEVEL and of -1 wrap round to.
                average = self._on_average[term.name]
                by_place = np.concatenate([slopes - average, 0 * average, -average], axis=1)
                yield term, by_place[:, values.lookup].take(values.codes, axis=1)
            else:
                yield term, np.array([values @ own for own in slopes]) - self._on_average[term.name]

    def _encoded(self, columns: Columns, count: int) -> TermValues:
        with np.errstate(all="ignore"):  # A value that overflows is remarked on, and its term averaged.
            return encode(self.design, columns, count)

    def _slice(self, term: Term) -> slice:
        span = self.design.spans[term.name]
        return slice(span.start, span.stop)

    def _variance(self, encoded: TermValues, form: Floats) -> Floats:
        """Codes cannot hold an average, so a coded term with unknown rows gains a column that stands for it."""
        numbers, coded, flags, stand_for = [], [], [], []
        for term, values in zip(self.design.terms, encoded.terms, strict=True):
            span = self._slice(term)
            if isinstance(values, list):
                numbers += _filled(values, self.averages[span])
                continue
            coded.append(Codes(values.codes, np.maximum(values.lookup, -1)))
            if (unknown := _unknown_rows(values)) is not None:
                flags.append(unknown.astype(np.float64))
                stand_for.append(np.zeros(len(form)))
                stand_for[-1][span] = self.averages[span]
        if flags:
            cross = np.array(stand_for) @ form
            form = np.block([[form, cross.T], [cross, cross @ np.array(stand_for).T]])
        layout = Layout(np.append(self.centre, np.zeros(len(flags))), np.ones(len(form)), self.design.groups)
        rows = MemoryRows(
            Block(assemble(layout, encoded.count, numbers + flags, coded), np.empty(encoded.count))
        )
        with np.errstate(over="ignore", invalid="ignore"):
            return np.maximum(rows.by_row(lambda block: block.matrix.row_quadratic(form)), 0.0)

    def probabilities(self, log_odds: Floats) -> Floats:
        """The event's calibrated probability (rows,), or each class's (classes, rows)."""
        if self.record.outcome.link == "binary":
            return np.asarray(expit(apply_calibration(log_odds[0], self.record.calibration)))
        return np.exp(self.class_log_probabilities(log_odds))

    def class_log_probabilities(self, log_odds: Floats) -> Floats:
        outcome = self.record.outcome
        if outcome.link == "ovr":
            return log_softmax(log_expit(log_odds))
        return log_softmax(log_odds if len(log_odds) == len(outcome.classes) else with_reference(log_odds))


def _filled(columns: list[Floats], averages: Floats) -> list[Floats]:
    with np.errstate(all="ignore"):
        if all(np.isfinite(np.einsum("i->", column)) for column in columns):
            return columns
    known = np.all([np.isfinite(column) for column in columns], axis=0)
    return [np.where(known, column, average) for column, average in zip(columns, averages, strict=True)]


def _unknown_rows(coded: Codes) -> Any:
    """None where every row has a level."""
    is_unknown = coded.lookup == NO_LEVEL
    if coded.codes.min(initial=0) >= 0 and not is_unknown[:-1].any():
        return None
    unknown = is_unknown[coded.codes]
    return unknown if unknown.any() else None
