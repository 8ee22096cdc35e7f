"""Effects whose sign changes with adjustment, or is not the one that was expected."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.bins import Bins
from oddsmith.design.encoding import encode_term
from oddsmith.design.factors import Category, Number
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.engine.matrices.by_column import Codes
from oddsmith.findings import Finding
from oddsmith.inference.effects.odds_ratios import change_weights, changes_of, class_pattern, settings_text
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
    """One column of a term, in one of the equations of `_Evidence.slopes`."""

    term: Term
    place: int
    equation: int


def confounding_findings(fitted: FitResult, collinear: Collection[str] = ()) -> list[Finding]:
    """Among the `collinear` columns, a sign that flips is only a symptom."""
    evidence = _Evidence(fitted)
    return [*_unexpected_signs(evidence), *_sign_flips(evidence, set(collinear))]


@dataclass(frozen=True)
class _Evidence:
    fitted: FitResult

    @cached_property
    def design(self) -> Design:
        return self.fitted.record.design

    @cached_property
    def predictors(self) -> Predictors:
        return Predictors(self.fitted)

    @cached_property
    def sample(self) -> Sample:
        sample = self.fitted.complete.sample
        return sample if len(sample) <= _MOST_ROWS else sample.take(some_rows(len(sample), _MOST_ROWS))

    @cached_property
    def slopes(self) -> Floats:
        """A row for each class's log-odds against the reference."""
        return class_pattern(self.fitted.record)[0] @ self.fitted.record.coefficients

    @cached_property
    def errors(self) -> Floats:
        """NaN where a penalty leaves none."""
        record = self.fitted.record
        if record.uncertainty is None or record.coefficients.shape != self.slopes.shape:
            return np.full(self.slopes.shape, np.nan)
        return np.sqrt(record.uncertainty.covariance.diagonal()).reshape(self.slopes.shape)

    def name(self, label: object, equation: int) -> str:
        classes = class_pattern(self.fitted.record)[1]
        return f"{label} [{classes[equation]}]" if classes else str(label)

    def tallies(self, equation: int) -> tuple[Floats, Floats]:
        """Each row's weight of events and of non-events in one equation."""
        sample, link = self.sample, self.fitted.record.outcome.link
        weights = sample.row_weights
        if link == "binary":
            return weights * sample.outcome, weights * (1 - sample.outcome)
        is_event = sample.outcome == equation + (link == "softmax")
        return weights * is_event, weights * (sample.outcome == 0 if link == "softmax" else ~is_event)

    @cached_property
    def _encoded(self) -> dict[str, Any]:
        terms = (term for term in self.design.terms if not term.is_text)
        return {term.name: encode_term(self.design, term, self.sample.columns) for term in terms}

    def column(self, term: Term, place: int) -> tuple[Floats, Floats]:
        """One column's values, and which rows bear on it: for a level, its own and the reference's."""
        values = self._encoded[term.name]
        if not isinstance(values, Codes):
            return values[place].astype(np.float64), np.ones(len(self.sample))
        chosen = values.lookup[values.codes]
        return (chosen == place).astype(np.float64), ((chosen == place) | (chosen < 0)).astype(np.float64)

    def crude(self, term: Term, events: Floats, others: Floats) -> tuple[Floats, Floats, float]:
        """Each column's score test by itself, its information, and the step by which its size is judged."""
        values, weights = self._encoded[term.name], events + others
        if isinstance(values, Codes):
            chosen, size = values.lookup[values.codes] + 1, len(self.design.spans[term.name]) + 1
            hits, totals = (np.bincount(chosen, own, size) for own in (events, weights))
            together = totals[1:] + totals[0]
            rate, squares = (hits[1:] + hits[0]) / together, totals[1:] * totals[0] / together
            score, step = hits[1:] - rate * totals[1:], 1.0
        else:
            centred = values[0] - weights @ values[0] / weights.sum()
            rate, squares, score = events.sum() / weights.sum(), weights @ centred**2, events @ centred
            step = 2 * np.sqrt(squares / weights.sum())
        information = np.atleast_1d(rate * (1 - rate) * squares)
        return score / np.sqrt(information), information, step

    def mover(self, effect: _Effect, direction: float) -> str | None:
        """The term whose adjustment does most to push the effect in `direction`.

        Leaving a term out adds to an effect the slope of that term's log-odds on it (Gelbach, 2016).
        """
        values, counted = self.column(effect.term, effect.place)
        weights = counted * sum(self.tallies(effect.equation))
        if not weights.any():
            return None
        centred, pushes = weights * (values - weights @ values / weights.sum()), {}
        for term in self.design.terms:
            if term.is_text or set(term.columns) & set(effect.term.columns):
                continue
            own, slopes = self._encoded[term.name], self.slopes[effect.equation, self.design.spans[term.name]]
            if isinstance(own, Codes):
                moment = centred @ np.append(slopes, [0.0, 0.0])[own.lookup][own.codes]
            else:
                moment = slopes @ [centred @ column for column in own]
            pushes[term.name] = -direction * float(moment)
        strongest = max(pushes, key=pushes.__getitem__, default=None)
        return strongest if strongest is not None and pushes[strongest] > 0 else None


def _sign_flips(evidence: _Evidence, collinear: set[str]) -> list[Finding]:
    """One finding, which explains the surest flip and lists the others."""
    design, flips = evidence.design, sorted(_flips(evidence), key=lambda flip: -flip[0])

    def position(effect: _Effect) -> int:
        return design.spans[effect.term.name][effect.place]

    for place, (strength, effect) in enumerate(flips):
        direction = np.sign(evidence.slopes[effect.equation, position(effect)])
        mover = evidence.mover(effect, direction)
        if mover is None or collinear.issuperset(columns := effect.term.columns + design.term(mover).columns):
            continue
        rest = [own for _, own in flips[place + 1 :] if not collinear.issuperset(own.term.columns)]
        first, *others = (
            evidence.name(design.coefficients[position(own)], own.equation) for own in (effect, *rest)
        )
        # A penalised fit is for prediction, and among its many correlated columns flips are routine.
        matters = strength >= _SIGNIFICANT and evidence.fitted.record.statistics.method != "penalised"
        return [
            Finding(
                "confounding",
                "warning" if matters else "info",
                list(dict.fromkeys([*columns, *(own.term.columns[0] for own in rest)])),
                {"effect": first, "covariate": mover} | ({"others": others} if others else {}),
                ("up" if direction > 0 else "down") + ("_several" if others else ""),
            )
        ]
    return []


def _flips(evidence: _Evidence) -> Iterator[tuple[float, _Effect]]:
    """Each term's surest flip, with the smaller of its two z values. A curve or interaction has no one sign."""
    predictors, record = evidence.predictors, evidence.fitted.record
    alone = [own[0] for name in predictors.names if len(own := predictors.terms_with(name)) == 1]
    terms = [
        own for own in alone if len(own.factors) == 1 and isinstance(own.factors[0], Number | Category | Bins)
    ]
    share = min(1.0, len(evidence.sample) / record.statistics.rows_used)
    for equation, slopes in enumerate(evidence.slopes):
        tallies = evidence.tallies(equation)
        for term in terms:
            span = evidence.design.spans[term.name]
            with np.errstate(all="ignore"):
                crude, information, step = evidence.crude(term, *tallies)
                sizes = step * np.abs([crude / np.sqrt(information), slopes[span]])
                errors = evidence.errors[equation, span]
                errors = np.where(np.isnan(errors), np.sqrt(share / information), errors)
                adjusted = slopes[span] / errors
                if record.recipe.cluster or record.recipe.weight_type == "sampling":
                    # The rows say less than their number suggests, so the robust error serves for both.
                    crude = crude * np.minimum(1.0, 1 / (errors * np.sqrt(information)))
            least = np.minimum(np.abs(crude), np.abs(adjusted))
            flipped = (crude * adjusted < 0) & (least >= _LEAST_Z) & (np.abs(crude - adjusted) >= _LEAST_GAP)
            flipped &= (sizes.min(axis=0) >= _LEAST_EFFECT) & (sizes.sum(axis=0) >= _LEAST_CHANGE)
            if flipped.any():
                place = int(np.where(flipped, least, 0.0).argmax())
                yield float(least[place]), _Effect(term, place, equation)


def _unexpected_signs(evidence: _Evidence) -> Iterator[Finding]:
    for name, sign in evidence.fitted.record.recipe.expected_signs.items():
        found = _signed_effects(evidence, name)
        if found is None:
            yield Finding("sign_not_checked", "warning", [], {"name": name})
            continue
        wanted = 1 if sign == "+" else -1
        wrong = [(label, effect) for label, effect, estimate in found if wanted * estimate < 0]
        if wrong:
            effect, mover = wrong[0][1], evidence.mover(wrong[0][1], -wanted)
            columns = [*effect.term.columns, *(evidence.design.term(mover).columns if mover else [])]
            values = {"effects": [label for label, _ in wrong], "covariate": mover}
            variant = ("down" if wanted > 0 else "up") + ("" if mover else "_alone")
            yield Finding("unexpected_sign", "warning", columns, values, variant)


def _signed_effects(evidence: _Evidence, name: str) -> list[tuple[str, _Effect, float]] | None:
    """What a sign is expected of: a column's effects as `odds_ratios` gives them, or else coefficients."""
    design, record, predictors = evidence.design, evidence.fitted.record, evidence.predictors
    if column := match_names([name], predictors.names).get(name):
        changes, term = changes_of(predictors, "iqr", column, None), predictors.terms_with(column)[0]
        places = {level: place for place, level in enumerate(design.labels(term))}
        labels = [
            f"{own.label} ({at})" if (at := settings_text(design, own.at)) else str(own.label)
            for own in changes
        ]
        effects = [(term, places.get(own.label.level, 0)) for own in changes]
        estimates = change_weights(record, changes) @ evidence.slopes.T
    else:
        positions = [
            position
            for position, own in enumerate(design.coefficients)
            if position
            and name in (own.term, str(own), f"{own.term}[{own.level}]")
            and not design.term(own.term).is_text
        ]
        if not positions:
            return None
        labels, terms = [str(design.coefficients[own]) for own in positions], map(design.term_at, positions)
        effects = [
            (term, own - design.spans[term.name].start) for term, own in zip(terms, positions, strict=True)
        ]
        estimates = evidence.slopes[:, positions].T
    return [
        (evidence.name(label, equation), _Effect(*effect, equation), float(estimate))
        for label, effect, by_equation in zip(labels, effects, estimates, strict=True)
        for equation, estimate in enumerate(by_equation)
    ]
