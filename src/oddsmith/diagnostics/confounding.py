"""Effects whose sign changes with adjustment, or is not the one that was expected."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.encoding import encode_term
from oddsmith.design.factors import Category, Number
from oddsmith.design.terms import Term
from oddsmith.design.variables import as_numbers
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.engine.symmetric import cells
from oddsmith.findings import Finding
from oddsmith.inference.effects.odds_ratios import change_weights, changes_of, settings_text
from oddsmith.inference.effects.predictors import Predictors
from oddsmith.measures.subsampling import some_rows
from oddsmith.model.fitted import FitResult
from oddsmith.tables.table import match_names

_MOST_ROWS = 40_000
# Crude and adjusted estimates share their rows, so without confounding their z values are all but equal.
# A gap of three is no accident, and one on each side of zero keeps out effects that merely vanish.
_LEAST_Z, _LEAST_GAP, _SIGNIFICANT = 1.0, 3.0, 1.96
# In log-odds, for a level or for two standard deviations of a number: each effect, and the gap between them.
_LEAST_EFFECT, _LEAST_CHANGE = np.log(1.05), np.log(1.5)


class _Effect(NamedTuple):
    """A term's column, by its position in the design, in one of the rows of `_EffectEvidence.slopes`."""

    term: Term
    position: int
    contrast: int


def confounding_findings(fitted: FitResult, collinear: Collection[str] = ()) -> list[Finding]:
    """Among the `collinear` columns, a sign that flips is only a symptom."""
    evidence = _EffectEvidence(fitted)
    return [*_unexpected_signs(evidence), *_sign_flips(evidence, set(collinear))]


def _has_every_level(term: Term) -> bool:
    """Whether it is the category that stands in for an intercept."""
    return term.factors == [Category(term.name, every_level=True)]


class _EffectEvidence:
    """A fit's adjusted effects, and a sample of its rows for the crude ones.

    `slopes` has a row for each log-odds that the family gives odds ratios of. A penalty leaves their `errors` NaN.
    They are the `coefficients`, except that a category's are always against its first level.
    """

    def __init__(self, fitted: FitResult) -> None:
        record, sample = fitted.record, fitted.complete.sample
        self.record = record
        self.predictors = Predictors(fitted)
        self.sample = sample if len(sample) <= _MOST_ROWS else sample.take(some_rows(len(sample), _MOST_ROWS))
        contrasts, self._classes = record.family.odds_contrasts(len(record.coefficients))
        self.coefficients = contrasts @ record.coefficients
        self.slopes = self.coefficients.copy()
        self.errors: Floats = np.full(self.slopes.shape, np.nan)
        if record.uncertainty is not None and record.coefficients.shape == self.slopes.shape:
            self.errors = np.sqrt(record.uncertainty.covariance.diagonal()).reshape(self.slopes.shape)
        for term in filter(_has_every_level, record.design.terms):
            span = record.design.spans[term.name]
            self.slopes[:, span] -= self.slopes[:, [span.start]]
            if record.uncertainty is not None:
                covariance, places = record.uncertainty.covariance, np.array(span)
                variances, with_first = covariance.diagonal()[span], cells(covariance, places[:1], places)[0]
                self.errors[0, span] = np.sqrt(np.maximum(variances + variances[0] - 2 * with_first, 0.0))

    def name(self, label: object, contrast: int) -> str:
        return f"{label} [{self._classes[contrast]}]" if self._classes else str(label)

    def coefficient_name(self, effect: _Effect) -> str:
        return self.name(self.record.design.coefficients[effect.position], effect.contrast)

    def side_weights(self, contrast: int) -> tuple[Floats, Floats]:
        """Each row's weight of events and of non-events in one log-odds."""
        upper, lower = self.record.family.sides(self.sample.outcome, contrast)
        weights = self.sample.row_weights
        return weights * upper, weights * lower

    @cached_property
    def _term_values(self) -> dict[str, Any]:
        design, columns = self.record.design, self.sample.columns
        return {term.name: encode_term(design, term, columns) for term in design.terms if not term.is_text}

    def crude_tests(self, term: Term, events: Floats, others: Floats) -> tuple[Floats, Floats, float]:
        """Each column's score test by itself, its information, and the step by which its size is judged."""
        values = self._term_values[term.name]
        weights = events + others
        if isinstance(values, Codes):
            levels = values.lookup[values.codes] + 1
            reference = int(_has_every_level(term))
            count = len(self.record.design.spans[term.name]) + 1
            hits, totals = np.bincount(levels, events, count), np.bincount(levels, weights, count)
            together = totals[1:] + totals[reference]
            rate = (hits[1:] + hits[reference]) / together
            squares = totals[1:] * totals[reference] / together
            score = hits[1:] - rate * totals[1:]
            step = 1.0
        else:
            if isinstance(term.factors[0], Number) and term.factors[0].indicators is not None:
                variable = self.record.design.variables[term.columns[0]]
                is_quantity = ~np.isnan(variable.quantities(as_numbers(self.sample.columns[variable.name])))
                weights, events = weights * is_quantity, events * is_quantity
            centred = values[0] - weights @ values[0] / weights.sum()
            rate = events.sum() / weights.sum()
            squares = weights @ centred**2
            score = events @ centred
            step = 2 * np.sqrt(squares / weights.sum())
        information = np.atleast_1d(rate * (1 - rate) * squares)
        return score / np.sqrt(information), information, step

    def confounder(self, effect: _Effect, direction: float) -> Term | None:
        """The term whose adjustment does most to push the effect in `direction`.

        Leaving a term out adds to an effect the slope of that term's log-odds on it (Gelbach, 2016).
        """
        design = self.record.design
        place = effect.position - design.spans[effect.term.name].start
        weights = np.add(*self.side_weights(effect.contrast))
        if isinstance(values := self._term_values[effect.term.name], Codes):
            levels = values.lookup[values.codes]
            exposure = (levels == place).astype(np.float64)
            # Only the reference is its comparison.
            weights[(levels != place) & (levels >= _has_every_level(effect.term))] = 0.0
        else:
            exposure = values[place].astype(np.float64)
        if not weights.any():
            return None
        centred = weights * (exposure - weights @ exposure / weights.sum())

        def push(term: Term) -> float:
            slopes = self.slopes[effect.contrast, design.spans[term.name]]
            if isinstance(values := self._term_values[term.name], Codes):
                log_odds = np.append(slopes, [0.0, 0.0])[values.lookup][values.codes]
                return float(-direction * (centred @ log_odds))
            return float(-direction * (slopes @ [centred @ column for column in values]))

        columns = set(effect.term.columns)
        others = (term for term in design.terms if not term.is_text and columns.isdisjoint(term.columns))
        strongest = max(others, key=push, default=None)
        return strongest if strongest is not None and push(strongest) > 0 else None


def _sign_flips(evidence: _EffectEvidence, collinear: set[str]) -> list[Finding]:
    """One finding, which explains the surest flip and lists the others."""
    if not evidence.record.spans_constant:  # A slope through the origin can flip with no confounder at all.
        return []
    if evidence.record.family.supports("groups"):
        return []  # Crude tests ignore the groups, which may be what flips a sign.
    flips = sorted(_flips(evidence), key=lambda flip: -flip[0])
    for place, (strength, effect) in enumerate(flips):
        direction = np.sign(evidence.slopes[effect.contrast, effect.position])
        confounder = evidence.confounder(effect, direction)
        if confounder is None or collinear.issuperset(columns := effect.term.columns + confounder.columns):
            continue
        rest = [flip for _, flip in flips[place + 1 :] if not collinear.issuperset(flip.term.columns)]
        first, *others = map(evidence.coefficient_name, (effect, *rest))
        # A penalised fit is for prediction, and among its many correlated columns flips are routine.
        matters = strength >= _SIGNIFICANT and evidence.record.statistics.method != "penalised"
        named = list(dict.fromkeys([*columns, *(flip.term.columns[0] for flip in rest)]))
        values = {"effect": first, "covariate": confounder.name} | ({"others": others} if others else {})
        variant = ("up" if direction > 0 else "down") + ("_several" if others else "")
        return [Finding("confounding", "warning" if matters else "info", named, values, variant)]
    return []


def _flips(evidence: _EffectEvidence) -> Iterator[tuple[float, _Effect]]:
    """Each term's surest flip, with the smaller of its two z values. A curve or interaction has no one sign."""
    predictors, record = evidence.predictors, evidence.record
    alone = [term for term, *others in map(predictors.terms_with, predictors.names) if not others]
    main_effects = [term for term in alone if len(term.factors) == 1]
    terms = [term for term in main_effects if isinstance(term.factors[0], Number | Category | Bins)]
    share = min(1.0, len(evidence.sample) / record.statistics.rows_used)
    for contrast, slopes in enumerate(evidence.slopes):
        sides = evidence.side_weights(contrast)
        for term in terms:
            span = record.design.spans[term.name]
            span = span if term.is_coded else span[:1]  # A slope, without its codes.
            with np.errstate(all="ignore"):
                crude, information, step = evidence.crude_tests(term, *sides)
                sizes = step * np.abs([crude / np.sqrt(information), slopes[span]])
                errors = evidence.errors[contrast, span]
                errors = np.where(np.isnan(errors), np.sqrt(share / information), errors)
                adjusted = slopes[span] / errors
                if not evidence.sample.sampling.is_simple:
                    # The rows say less than their number suggests, so the robust error serves for both.
                    crude = crude * np.minimum(1.0, 1 / (errors * np.sqrt(information)))
            least = np.minimum(np.abs(crude), np.abs(adjusted))
            flipped = (crude * adjusted < 0) & (least >= _LEAST_Z) & (np.abs(crude - adjusted) >= _LEAST_GAP)
            flipped &= (sizes.min(axis=0) >= _LEAST_EFFECT) & (sizes.sum(axis=0) >= _LEAST_CHANGE)
            if flipped.any():
                place = int(np.where(flipped, least, 0.0).argmax())
                yield float(least[place]), _Effect(term, span[place], contrast)


def _unexpected_signs(evidence: _EffectEvidence) -> Iterator[Finding]:
    for name, sign in evidence.record.recipe.expected_signs.items():
        if (found := _signed_effects(evidence, name)) is None:
            yield Finding("sign_not_checked", "warning", [], {"name": name})
            continue
        wanted = 1 if sign == "+" else -1
        if wrong := [(label, effect) for label, effect, estimate in found if wanted * estimate < 0]:
            _, effect = wrong[0]
            confounder = evidence.confounder(effect, -wanted)
            columns = [*effect.term.columns, *(confounder.columns if confounder else [])]
            values = {"effects": [label for label, _ in wrong], "covariate": confounder and confounder.name}
            variant = ("down" if wanted > 0 else "up") + ("" if confounder else "_alone")
            yield Finding("unexpected_sign", "warning", columns, values, variant)


def _signed_effects(evidence: _EffectEvidence, name: str) -> list[tuple[str, _Effect, float]] | None:
    """What a sign is expected of: a column's effects as `odds_ratios` gives them, or else coefficients."""
    design, predictors = evidence.record.design, evidence.predictors
    found: list[tuple[object, Term, int, Floats]] = []
    if column := match_names([name], predictors.names).get(name):
        codes = design.variables[column].indicated
        changes = [
            change for change in changes_of(predictors, "iqr", column, None) if change.after not in codes
        ]
        term = predictors.terms_with(column)[0]
        span = design.spans[term.name]
        positions = dict(zip(design.labels(term), span, strict=True))
        estimates = change_weights(evidence.record, changes) @ evidence.slopes.T
        for change, by_contrast in zip(changes, estimates, strict=True):
            label = f"{change.label} ({at})" if (at := settings_text(design, change.at)) else change.label
            found.append((label, term, positions.get(change.label.level, span.start), by_contrast))
    else:
        for position, coefficient in enumerate(design.coefficients[1:], 1):
            spellings = (coefficient.term, str(coefficient), f"{coefficient.term}[{coefficient.level}]")
            if name in spellings and not (term := design.term_at(position)).is_text:
                found.append((coefficient, term, position, evidence.coefficients[:, position]))
        if not found:
            return None
    return [
        (evidence.name(label, contrast), _Effect(term, position, contrast), float(estimate))
        for label, term, position, by_contrast in found
        for contrast, estimate in enumerate(by_contrast)
    ]
