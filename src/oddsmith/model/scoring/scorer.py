"""From columns to log-odds, their variance, and each term's contribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.encoding import NO_LEVEL, TermValues, encode
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Columns, as_labels, is_missing, take
from oddsmith.engine.layout import Layout, dot_rows
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.symmetric import Symmetric, submatrix, with_combinations
from oddsmith.measures.calibrators import apply_calibration
from oddsmith.model.blanks import BlankShift
from oddsmith.model.record import Record
from oddsmith.model.scoring.case_control import probability_uncertainty
from oddsmith.model.scoring.recalibration import population_shift
from oddsmith.model.scoring.unseen import mask_unseen
from oddsmith.threads import map_threaded

# What a random intercept adds, among a row's contributions.
GROUP = "(Group)"
_CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Scores:
    """`log_odds` is (equations, rows), with the offset but before calibration."""

    log_odds: Floats
    variance: Floats | None = None


@dataclass(frozen=True)
class Scorer:
    """A term that cannot be computed for a row, for whatever reason, takes its training average.

    Effects describe the coefficients `as_fitted`: nothing is added for blanks or groups, and no number is taken for
    a new code. Rows that `are_checked` hold no new code and no empty cell, which saves a pass over them.
    """

    record: Record
    as_fitted: bool = False
    are_checked: bool = False

    @cached_property
    def design(self) -> Design:
        """Without the terms that were dropped whole, whose columns new data need not have."""
        whole = self.record.design
        aliased = set(self.record.aliased)
        estimated = [term for term in whole.terms if not aliased.issuperset(whole.spans[term.name])]
        return whole.with_terms(estimated)

    @cached_property
    def positions(self) -> Ints:
        """Where each of `design`'s coefficients is in the record."""
        return self.record.positions(self.design)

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
    def covariance(self) -> Symmetric | None:
        """For prediction intervals, where there are any."""
        record, family = self.record, self.record.family
        uncertainty = probability_uncertainty(
            record, is_rate_known=bool(population_shift(record.calibration))
        )
        if uncertainty is None or self.design.has_text or not family.supports("prediction_intervals"):
            return None
        return submatrix(uncertainty.covariance, self.positions)

    @cached_property
    def baseline(self) -> Floats:
        """The log-odds of the average training row, by equation."""
        return dot_rows(self.coefficients, self.averages - self.centre) + self.blanks_intercept

    @cached_property
    def blanks_intercept(self) -> Floats:
        blanks = None if self.as_fitted else self.record.blanks
        return np.array(blanks.intercept) if blanks else np.zeros(len(self.coefficients))

    @cached_property
    def blank_shifts(self) -> dict[str, dict[str, BlankShift]]:
        """By term and column. A column's shift counts towards the simplest of its terms."""
        blanks = None if self.as_fitted else self.record.blanks
        shifts: dict[str, dict[str, BlankShift]] = {}
        for name, shift in blanks.columns.items() if blanks else ():
            terms = [term for term in self.design.terms if name in term.columns]
            shifts.setdefault(min(terms, key=lambda term: len(term.factors)).name, {})[name] = shift
        return shifts

    def _blank_parts(self, term: str, columns: Columns) -> Iterator[tuple[BlankShift, Floats]]:
        for name, shift in self.blank_shifts.get(term, {}).items():
            yield shift, is_missing(columns[name]) - shift.share

    @cached_property
    def _on_average(self) -> dict[str, Floats]:
        spans = {term.name: self.span(term) for term in self.design.terms}
        slopes, averages = self.coefficients, self.averages
        return {name: dot_rows(slopes[:, span], averages[span])[:, None] for name, span in spans.items()}

    def equation_log_odds(self, columns: Columns, count: int, offset: Floats | None = None) -> Floats:
        """Before any group's effect."""
        log_odds = np.empty((len(self.baseline), count))

        def add_up(start: int) -> None:
            rows = slice(start, start + _CHUNK_ROWS)
            total = log_odds[:, rows]
            total[:] = self.baseline[:, None] if offset is None else self.baseline[:, None] + offset[rows]
            chunk = columns
            if count > _CHUNK_ROWS:
                chunk = {name: take(columns[name], rows) for name in self.design.variables}
            for _, contribution in self.contributions(chunk, total.shape[1]):
                total += contribution

        map_threaded(add_up, range(0, count, _CHUNK_ROWS), threaded=count > _CHUNK_ROWS)
        return log_odds

    def in_groups(self, log_odds: Floats, columns: Columns) -> Floats:
        """With a random intercept, a known group adds its effect, and any other row is averaged over all groups."""
        group, groups = self.record.design.group, self.record.groups
        if group is None or groups is None or group.name not in columns:
            return np.asarray(self.record.family.over_groups(log_odds))
        places = group.places(as_labels(columns[group.name]))
        result = log_odds + groups.effects[np.maximum(places, 0)]
        result[:, places < 0] = self.record.family.over_groups(log_odds[:, places < 0])
        return np.asarray(result)

    def scores(
        self, columns: Columns, count: int, offset: Floats | None = None, *, variance: bool = False
    ) -> Scores:
        log_odds = self.equation_log_odds(columns, count, offset)
        if not self.as_fitted:
            log_odds = self.in_groups(log_odds, columns)
        if not variance or self.covariance is None:
            return Scores(log_odds)
        spread = self._variance(self._encode(columns, count), self.covariance)
        for term in self.blank_shifts:
            for shift, blank in self._blank_parts(term, columns):
                spread += shift.variances[0] * blank**2
        return Scores(log_odds, spread)

    def contributions(self, columns: Columns, count: int) -> Iterator[tuple[Term, Floats]]:
        """Each term's (equations, rows) log-odds against its training average."""
        for term, log_odds in self._term_log_odds(columns, count):
            for shift, blank in self._blank_parts(term.name, columns):
                log_odds = log_odds + np.outer(shift.log_odds, blank)
            yield term, log_odds

    def _term_log_odds(self, columns: Columns, count: int) -> Iterator[tuple[Term, Floats]]:
        for term, values in zip(self.design.terms, self._encode(columns, count).terms, strict=True):
            slopes, averages = self.coefficients[:, self.span(term)], self.averages[self.span(term)]
            if isinstance(values, list):
                by_column = zip(slopes.T[:, :, None], _fill_gaps(values, averages), averages, strict=True)
                parts = (slope * (column - average) for slope, column, average in by_column)
                yield term, reduce(np.add, parts)
            elif isinstance(values, Codes):
                # After the columns come the places that a lookup of NO_LEVEL and of -1 wrap round to.
                average = self._on_average[term.name]
                by_place = np.concatenate([slopes - average, 0 * average, -average], axis=1)
                yield term, by_place[:, values.lookup].take(values.codes, axis=1)
            else:
                yield term, np.array([values @ equation for equation in slopes]) - self._on_average[term.name]

    def _encode(self, columns: Columns, count: int) -> TermValues:
        with np.errstate(all="ignore"):  # A value that overflows is remarked on, and its term averaged.
            if not (self.as_fitted or self.are_checked):
                columns = mask_unseen(self.design, columns)
            return encode(self.design, columns, count)

    def span(self, term: Term) -> slice:
        """Where the term is in `coefficients`."""
        span = self.design.spans[term.name]
        return slice(span.start, span.stop)

    def _variance(self, encoded: TermValues, form: Symmetric) -> Floats:
        """Codes cannot hold an average, so a coded term with unknown rows gains a column that stands for it."""
        numbers, coded, flags, stand_for = [], [], [], []
        for term, values in zip(self.design.terms, encoded.terms, strict=True):
            span = self.span(term)
            if isinstance(values, list):
                numbers += _fill_gaps(values, self.averages[span])
                continue
            coded.append(Codes(values.codes, np.maximum(values.lookup, -1)))
            if (unknown := _unknown_rows(values)) is not None:
                flags.append(unknown.astype(np.float64))
                stand_for.append(np.zeros(len(form)))
                stand_for[-1][span] = self.averages[span]
        if flags:
            form = with_combinations(form, np.array(stand_for))
        layout = Layout(np.append(self.centre, np.zeros(len(flags))), np.ones(len(form)), self.design.groups)
        matrix = assemble(layout.absorbing(), encoded.count, numbers + flags, coded)
        rows = MemoryRows(Block(matrix, np.empty(encoded.count)))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.maximum(rows.by_row(lambda block: block.matrix.compact_quadratic(form)), 0.0)

    def probabilities(self, log_odds: Floats) -> Floats:
        """Calibrated, with a row for each of the family's `probability_columns`."""
        calibrated = apply_calibration(log_odds, self.record.calibration)
        return np.asarray(self.record.family.probabilities(calibrated))

    def final_scores(self, log_odds: Floats) -> Floats:
        """Calibrated, as `Predictions` takes them."""
        return self.record.family.scores(apply_calibration(log_odds, self.record.calibration))


def _fill_gaps(columns: list[Floats], averages: Floats) -> list[Floats]:
    with np.errstate(all="ignore"):
        if all(np.isfinite(np.einsum("i->", column)) for column in columns):
            return columns
    known = np.all([np.isfinite(column) for column in columns], axis=0)
    return [np.where(known, column, average) for column, average in zip(columns, averages, strict=True)]


def _unknown_rows(coded: Codes) -> Bools | None:
    """None where every row has a level."""
    is_unknown = coded.lookup == NO_LEVEL
    if coded.codes.min(initial=0) >= 0 and not is_unknown[:-1].any():
        return None
    unknown = is_unknown[coded.codes]
    return unknown if unknown.any() else None
