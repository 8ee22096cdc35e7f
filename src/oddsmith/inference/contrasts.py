"""Linear contrasts, written as sums of named coefficients. The text is matched, never evaluated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.inference.effects.predictors import finite_number
from oddsmith.inference.hypotheses import Test, ratio_test, results_table, uses_likelihood, wald_test
from oddsmith.inference.intervals.delta_method import linear_columns
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record

Contrast: TypeAlias = str | Mapping[str, float]

_MULTIPLIER = re.compile(r"\s*([-+]?)\s*(?:((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*)?\s*")
_BOUNDARY = re.compile(r"\s*([-+]|$)")


@dataclass(frozen=True)
class _Names:
    record: Record

    @cached_property
    def places(self) -> dict[str, tuple[int | None, int | None]]:
        """Each name's equation (None for every one) and column (None for a reference level, which is zero)."""
        design = self.record.design
        columns: dict[str, int | None] = {
            f"{name}[{design.variables[name].levels[0]}]": None
            for name in design.spans
            if name in design.variables and design.variables[name].levels
        }
        for place, (term, level) in enumerate(design.coefficients):
            columns[term if level is None else f"{term}[{level}]"] = place
        classes = [] if self.record.outcome.link == "binary" else self.record.equations
        return {
            name + suffix: (equation, place)
            for equation, suffix in [(None, ""), *((index, f"@{own}") for index, own in enumerate(classes))]
            for name, place in columns.items()
        }

    def parsed(self, text: str) -> dict[str, float]:
        """Names may hold any character, so at each point the longest one that fits is taken."""
        weights: dict[str, float] = {}
        position = 0
        while text[position:].strip():
            found = _MULTIPLIER.match(text, position)
            assert found is not None
            position = found.end()
            fitting = [
                name
                for name in self.places
                if text.startswith(name, position) and _BOUNDARY.match(text, position + len(name))
            ]
            if not fitting:
                raise self.unknown(re.split(r"\s[-+]\s", text[position:])[0].strip())
            name = max(fitting, key=len)
            weights[name] = weights.get(name, 0.0) + float(found[1] + (found[2] or "1"))
            position += len(name)
        return weights

    def unknown(self, name: str) -> OddsmithError:
        error = unknown_name("coefficient", name, self.places)
        return OddsmithError(f'{error} Write a contrast like "10 * age + plan[pro] - plan[plus]".')

    def rows(self, contrast: Contrast) -> dict[str | None, Floats]:
        """Weights on the centred coefficients. With several classes and none named, a row for each class."""
        record, classes = self.record, self.record.equations
        weights = self.parsed(contrast) if isinstance(contrast, str) else contrast
        shared, named = np.zeros(record.design.width), np.zeros(record.coefficients.shape)
        for name, weight in weights.items():
            if name not in self.places:
                raise self.unknown(name)
            equation, place = self.places[name]
            if place in record.aliased:
                raise OddsmithError(
                    f'"{name}" was dropped because it repeats other columns, so it has no estimate.'
                )
            if place is not None:
                (shared if equation is None else named[equation])[place] += finite_number(weight, "A weight")
        self._check(_text(contrast), shared, named)
        if named.any():
            return {None: _centred(named, record)}
        labels: Sequence[str | None] = [None] if record.outcome.link == "binary" else classes
        by_class = zip(labels, np.eye(len(classes)), strict=True)
        return {label: _centred(np.outer(own, shared), record) for label, own in by_class}

    def _check(self, text: str, shared: Floats, named: Floats) -> None:
        if not (shared.any() or named.any()):
            raise OddsmithError(f'The contrast "{text}" is zero whatever the data.')
        if shared.any() and named.any():
            raise OddsmithError(
                f'In "{text}", name the class of every coefficient (as in age@CLASS) or of none.'
            )
        if self.record.outcome.link == "ovr" and np.count_nonzero(named.any(axis=1)) > 1:
            raise OddsmithError(_ACROSS_MODELS)


_ACROSS_MODELS = (
    "One-vs-rest fits each class by itself, so the covariance between classes is unknown. Name one class (as in "
    'age@CLASS), or fit with multiclass="softmax" (--multiclass softmax).'
)


def _centred(weights: Floats, record: Record) -> Floats:
    return (weights - np.outer(weights[:, 0], record.centre)).ravel()


def _text(contrast: Contrast) -> str:
    if isinstance(contrast, str):
        return contrast.strip()
    return " + ".join(f"{weight} * {name}" for name, weight in contrast.items()).replace("+ -", "- ")


def _expanded(record: Record, contrasts: Sequence[Contrast]) -> tuple[list[str], list[str | None], Floats]:
    if not contrasts:
        raise OddsmithError('Give at least one contrast, such as "plan[pro] - plan[plus]".')
    names = _Names(record)
    rows = [(_text(own), label, row) for own in contrasts for label, row in names.rows(own).items()]
    texts, classes, weights = map(list, zip(*rows, strict=True))
    return texts, classes, np.array(weights)


def contrast_table(fitted: FitResult, contrasts: Sequence[Contrast], level: float = 0.95) -> pl.DataFrame:
    texts, classes, weights = _expanded(fitted.record, contrasts)
    columns = linear_columns(fitted, sparse.csr_array(weights), level)
    return pl.DataFrame(
        [
            *([pl.Series("class", classes, pl.String)] if any(classes) else []),
            pl.Series("contrast", texts),
            *(pl.Series(name, values, nan_to_null=True) for name, values in columns.items()),
        ]
    )


def joint_test(fitted: FitResult, contrasts: Sequence[Contrast], test: Test = "auto") -> pl.DataFrame:
    """That all the contrasts are zero. Any that follow from the others are not counted."""
    record, by_likelihood = fitted.record, uses_likelihood(fitted, test)
    weights = _expanded(record, contrasts)[2]
    touched = weights.reshape(len(weights), len(record.coefficients), -1).any(axis=(0, 2))
    if record.outcome.link == "ovr" and touched.sum() > 1:
        raise OddsmithError(_ACROSS_MODELS)
    scaled = weights / np.maximum(np.abs(weights).max(axis=0), 1e-300)
    ranks = [np.linalg.matrix_rank(scaled[: count + 1]) for count in range(len(scaled))]
    weights = weights[np.diff(ranks, prepend=0) > 0]
    return results_table(
        [ratio_test(fitted.optima[0], weights) if by_likelihood else wald_test(fitted, weights)]
    )
