"""From columns to log-odds, their variance, and each term's contribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from oddsmith.arrays import Floats, Ints
from oddsmith.design.encoding import NO_LEVEL, Encoded, encode
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Columns
from oddsmith.engine.columns import Coded, assemble
from oddsmith.engine.layout import Layout
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.softmax import log_softmax, with_reference
from oddsmith.measures.calibrators import calibrated
from oddsmith.model.record import Record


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
        if uncertainty is None or self.record.outcome.link != "binary":
            return None
        return uncertainty.covariance[np.ix_(self.positions, self.positions)]

    @cached_property
    def baseline(self) -> Floats:
        """The log-odds of the average training row, by equation."""
        return self.coefficients @ (self.averages - self.centre)

    def scores(
        self, columns: Columns, count: int, offset: Floats | None = None, *, variance: bool = False
    ) -> Scores:
        encoded = encode(self.design, columns, count)
        rows, extension = self._rows(encoded)
        width = extension.shape[1]
        coefficients = np.hstack([self.coefficients[:, :width], self.coefficients[:, :width] @ extension.T])
        form = self.covariance if variance else None
        if form is not None and len(extension):
            cross = extension @ form
            form = np.block([[form, cross.T], [cross, cross @ extension.T]])

        def score(block: Block) -> Floats:
            products = block.matrix.times(coefficients)
            return products if form is None else np.vstack([products, block.matrix.row_quadratic(form)])

        results = rows.by_row(score)
        log_odds = results[: len(coefficients)]
        for term, values in zip(self.design.terms, encoded.terms, strict=True):
            if term.is_text:
                log_odds += self.coefficients[:, self._slice(term)] @ values.T
        if offset is not None:
            log_odds += offset
        return Scores(log_odds, None if form is None else np.maximum(results[-1], 0.0))

    def _slice(self, term: Term) -> slice:
        span = self.design.spans[term.name]
        return slice(span.start, span.stop)

    def _rows(self, encoded: Encoded) -> tuple[MemoryRows, Floats]:
        """Codes cannot hold an average, so each coded term with unknown rows gains a column that flags them.

        The matrix returned gives each flag as a combination of the ordinary columns.
        """
        width = self.design.width - sum(text.shape[1] for text in encoded.texts)
        numbers, coded, flags, extension = [], [], [], []
        for term, values in zip(self.design.terms, encoded.terms, strict=True):
            span = self._slice(term)
            if isinstance(values, list):
                numbers += _filled(values, self.averages[span])
            elif isinstance(values, Coded):
                coded.append(Coded(values.codes, np.maximum(values.lookup, -1)))
                if (unknown := _unknown_rows(values)) is not None:
                    flags.append(unknown.astype(np.float64))
                    extension.append(np.zeros(width))
                    extension[-1][span] = self.averages[span]
        centre = np.concatenate([self.centre[:width], np.zeros(len(flags))])
        matrix = assemble(
            Layout(centre, np.ones(len(centre)), self.design.groups), encoded.count, numbers + flags, coded
        )
        return MemoryRows(Block(matrix, np.empty(encoded.count))), np.array(extension).reshape(-1, width)

    def contributions(self, columns: Columns, count: int) -> Iterator[tuple[Term, Floats]]:
        """Each term's (equations, rows) log-odds against its training average."""
        for term, values in zip(self.design.terms, encode(self.design, columns, count).terms, strict=True):
            slopes, averages = self.coefficients[:, self._slice(term)], self.averages[self._slice(term)]
            if isinstance(values, list):
                yield (
                    term,
                    slopes @ (np.array(_filled(values, averages), dtype=np.float64) - averages[:, None]),
                )
            elif isinstance(values, Coded):
                average = slopes @ averages
                by_column = np.column_stack([slopes, average, np.zeros(len(slopes))]) - average[:, None]
                yield term, by_column[:, values.lookup].take(values.codes, axis=1)
            else:
                yield term, slopes @ values.T - (slopes @ averages)[:, None]

    def probabilities(self, log_odds: Floats) -> Floats:
        """The event's calibrated probability (rows,), or each class's (classes, rows)."""
        if self.record.outcome.link == "binary":
            return np.asarray(expit(calibrated(log_odds[0], self.record.calibration)))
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


def _unknown_rows(coded: Coded) -> Any:
    """None where every row has a level."""
    is_unknown = coded.lookup == NO_LEVEL
    if coded.codes.min(initial=0) >= 0 and not is_unknown[:-1].any():
        return None
    unknown = is_unknown[coded.codes]
    return unknown if unknown.any() else None
