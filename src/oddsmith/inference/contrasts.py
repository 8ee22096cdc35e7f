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
from oddsmith.engine.precision import TINY
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.inference.coefficients import is_symmetric, result_table, without_odds_ratios
from oddsmith.inference.effects.predictors import finite_number
from oddsmith.inference.hypotheses import Test, constraint_test, hypothesis_table, uses_likelihood
from oddsmith.inference.intervals.delta_method import linear_columns
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record

Contrast: TypeAlias = str | Mapping[str, float]

_MULTIPLIER = re.compile(r"\s*([-+]?)\s*(?:((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*)?\s*")
_BOUNDARY = re.compile(r"\s*([-+]|$)")


@dataclass(frozen=True)
class _ContrastReader:
    record: Record

    @cached_property
    def places(self) -> dict[str, tuple[int | None, int | None]]:
        """Each name's equation (None for every one) and column (None for a reference level, which is zero)."""
        design = self.record.design
        main = [design.variables[name] for name in design.spans if name in design.variables]
        references = [f"{variable.name}[{variable.levels[0]}]" for variable in main if variable.levels]
        columns: dict[str, int | None] = dict.fromkeys(references)
        for place, (term, level) in enumerate(design.coefficients):
            if place or (self.record.has_intercept and self.record.family.intercepts() is None):
                columns[term if level is None else f"{term}[{level}]"] = place
        suffixes = enumerate(f"@{label}" for label in self.record.equation_labels or ())
        endings = [(None, ""), *suffixes]
        return {name + ending: (equation, columns[name]) for equation, ending in endings for name in columns}

    def parse(self, text: str) -> dict[str, float]:
        """Names may hold any character, so at each point the longest one that fits is taken."""
        weights: dict[str, float] = {}
        position = 0
        while text[position:].strip():
            multiplier = _MULTIPLIER.match(text, position)
            assert multiplier is not None
            position = multiplier.end()
            prefixes = [name for name in self.places if text.startswith(name, position)]
            candidates = [name for name in prefixes if _BOUNDARY.match(text, position + len(name))]
            if not candidates:
                name = re.split(r"\s[-+]\s", text[position:])[0].strip()
                raise unknown_name("coefficient", name, self.places, Message("advice.contrast_syntax"))
            name = max(candidates, key=len)
            weights[name] = weights.get(name, 0.0) + float(multiplier[1] + (multiplier[2] or "1"))
            position += len(name)
        return weights

    def rows(self, contrast: Contrast) -> dict[str | None, Floats]:
        """Weights on the centred coefficients. With several classes and none named, a row for each log-odds."""
        record = self.record
        weights = self.parse(contrast) if isinstance(contrast, str) else contrast
        shared, by_class = np.zeros(record.design.width), np.zeros(record.coefficients.shape)
        for name, weight in weights.items():
            if name not in self.places:
                raise unknown_name("coefficient", name, self.places, Message("advice.contrast_syntax"))
            equation, place = self.places[name]
            if place in record.aliased:
                raise OddsmithError("contrast_aliased", name=name)
            if place is not None:
                row = shared if equation is None else by_class[equation]
                row[place] += finite_number(weight, Message("quantity.contrast_weight"))
        if not (shared.any() or by_class.any()):
            raise OddsmithError("contrast_zero", contrast=_text(contrast))
        if shared.any() and by_class.any():
            raise OddsmithError("contrast_some_classes", contrast=_text(contrast))
        if by_class.any():
            _require_one_model(record, by_class)
            return {None: _centre(by_class, record)}
        contrasts, classes = record.family.odds_contrasts(len(record.coefficients))
        labels: Sequence[str | None] = classes or [None]
        units = zip(labels, contrasts, strict=True)
        return {label: _centre(np.outer(unit, shared), record) for label, unit in units}


def _require_one_model(record: Record, weights: Floats) -> None:
    """Models that are fitted apart have no covariance between them."""
    by_equation = weights.reshape(-1, *record.coefficients.shape)
    if np.count_nonzero([by_equation[:, model].any() for model in record.model_equations]) > 1:
        raise OddsmithError("contrast_across_models")


def _centre(weights: Floats, record: Record) -> Floats:
    return (weights - np.outer(weights[:, 0], record.centre)).ravel()


def _text(contrast: Contrast) -> str:
    if isinstance(contrast, str):
        return contrast.strip()
    return " + ".join(f"{weight} * {name}" for name, weight in contrast.items()).replace("+ -", "- ")


def _expand(record: Record, contrasts: Sequence[Contrast]) -> tuple[list[str], list[str | None], Floats]:
    """The text, the class and the weights of each row."""
    if not contrasts:
        raise OddsmithError("no_contrasts")
    reader = _ContrastReader(record)
    rows = [(_text(contrast), *row) for contrast in contrasts for row in reader.rows(contrast).items()]
    texts, classes, weights = map(list, zip(*rows, strict=True))
    return texts, classes, np.array(weights)


def contrast_table(fitted: FitResult, contrasts: Sequence[Contrast], level: float = 0.95) -> pl.DataFrame:
    texts, classes, weights = _expand(fitted.record, contrasts)
    columns = linear_columns(fitted, sparse.csr_array(weights), level)
    if is_symmetric(fitted.record):
        over_classes = weights.reshape(-1, *fitted.record.coefficients.shape).sum(axis=1)
        columns = without_odds_ratios(columns, ~np.isclose(over_classes, 0).all(axis=1))
    return result_table({"class": classes if any(classes) else None, "contrast": texts}, columns)


def joint_test(fitted: FitResult, contrasts: Sequence[Contrast], test: Test = "auto") -> pl.DataFrame:
    """That all the contrasts are zero. Any that follow from the others are not counted."""
    by_likelihood = uses_likelihood(fitted, test)
    weights = _expand(fitted.record, contrasts)[2]
    _require_one_model(fitted.record, weights)
    scaled = weights / np.maximum(np.abs(weights).max(axis=0), TINY)
    ranks = [np.linalg.matrix_rank(scaled[: count + 1]) for count in range(len(scaled))]
    independent = weights[np.diff(ranks, prepend=0) > 0]
    return hypothesis_table([constraint_test(fitted, independent, by_likelihood)])
