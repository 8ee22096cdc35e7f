"""Which effects are shown, and on what steps."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsmith.design.factors import Number
from oddsmith.design.sample import Sample
from oddsmith.design.text import Words
from oddsmith.design.variables import Variable, as_numbers
from oddsmith.inference.effects.odds_ratios import Step, odds_ratios
from oddsmith.inference.effects.predictors import Predictors
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import Language, say
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.report.formats import exact

_GLANCED_ROWS = 5000
_CANDIDATES = 10
_DAY = 86_400


@dataclass(frozen=True)
class Effects:
    fitted: FitResult
    level: float = 0.95

    @cached_property
    def predictors(self) -> Predictors:
        return Predictors(self.fitted)

    @cached_property
    def glanced(self) -> Sample:
        """Enough rows to rank the variables and to choose round steps."""
        sample = self.fitted.complete.sample
        return sample.take(some_rows(len(sample), _GLANCED_ROWS))

    @cached_property
    def ranked(self) -> list[str]:
        """The variables other than free text, by how much their terms' share of the log-odds varies."""
        sample, scorer = self.glanced, Scorer(self.fitted.record)
        totals: dict[str, Any] = dict.fromkeys(self.predictors.names, 0.0)
        for term, shares in scorer.contributions(sample.columns, len(sample)) if totals else ():
            for name in totals.keys() & term.columns:
                totals[name] = totals[name] + shares
        spreads = {name: np.average(own**2, 1, sample.weights).sum() for name, own in totals.items()}
        return sorted(spreads, key=lambda name: -spreads[name])

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name in self.ranked if self.variable(name).role == "number"]

    def variable(self, name: str) -> Variable:
        return self.fitted.record.design.variables[name]

    def is_two_valued(self, name: str) -> bool:
        variable = self.variable(name)
        return bool(np.isin(self.glanced.columns[name], [variable.low, variable.high]).all())  # type: ignore[arg-type]

    def step(self, name: str) -> Step:
        """A round number near the usual spread, so that the effect is large enough to see."""
        variable, terms = self.variable(name), self.predictors.terms_with(name)
        if any(own != Number(name) for term in terms for own in term.factors if own.column == name):
            return "iqr"
        if self.is_two_valued(name):
            return (variable.high or 0.0) - (variable.low or 0.0) or 1.0
        values = as_numbers(self.glanced.columns[name]).astype(np.float64)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        # Where most rows hold one value, the usual distance from it stands in for the quartiles.
        others = np.abs(values - middle)[values != middle]
        spread = min(values.std(), high - low or np.median(others)) if len(others) else 1.0
        unit = _DAY if variable.type.kind == "date" else 1
        step = _round(spread / unit)
        return unit * (max(step, 1.0) if (values % unit == 0).all() else step)

    def ratios(self, names: list[str]) -> pl.DataFrame:
        steps = {name: self.step(name) for name in names if self.variable(name).role == "number"}
        return odds_ratios(self.fitted, steps, columns=names, level=self.level)

    def strongest(self, most: int) -> list[dict[str, Any]]:
        """The clearest contrast of each leading variable, if its interval leaves out no effect."""
        names = self.ranked[:_CANDIDATES]
        if not names:
            return []
        is_clear = (pl.col("ci_low") * pl.col("ci_high") > 0).fill_null(
            self.fitted.record.uncertainty is None
        )
        clear = by_clarity(self.ratios(names).filter(is_clear, pl.col("estimate") != 0))
        first = {row["term"]: row for row in clear.unique("term", keep="first").iter_rows(named=True)}
        return [first[name] for name in names if name in first][:most]

    def change(self, row: dict[str, Any]) -> tuple[str, dict[str, str]]:
        """The kind of change that a row of `ratios` is for, and the values that describe it."""
        variable, step = self.variable(row["term"]), row["step"]
        if row["level"] is not None:
            return "level", {"after": row["level"], "before": variable.levels[0]}
        start = variable.low if row["from"] is None and self.is_two_valued(variable.name) else row["from"]
        if start is not None:
            return "values", {
                "after": value_text(variable, start + step),
                "before": value_text(variable, start),
            }
        return (
            ("days", {"step": exact(step / _DAY)})
            if variable.type.kind == "date"
            else ("step", {"step": exact(step)})
        )


def by_clarity(ratios: pl.DataFrame) -> pl.DataFrame:
    """By how far each interval keeps from no effect or, without intervals, by the size of the effect."""
    margin = pl.max_horizontal(pl.col("ci_low"), -pl.col("ci_high"))
    return ratios.sort(
        margin, pl.col("estimate").abs(), descending=True, nulls_last=True, maintain_order=True
    )


def _round(size: float) -> float:
    """The nearest of 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(size))
    return min(
        (float(f"{digit}e{power}") for digit in (1, 2, 5, 10)), key=lambda own: abs(math.log(own / size))
    )


def value_text(variable: Variable, value: float) -> str:
    if variable.type.kind == "date":
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)).date().isoformat()
    if variable.type.kind == "boolean":
        return str(bool(value)).lower()
    return exact(round(value) if abs(value) >= 1000 else float(f"{value:.4g}"))


def telling_words(record: Record, most: int) -> pl.DataFrame:
    """The `class`, `term`, `word` and `estimate` of the words that go most with each class."""
    classes, slopes = record.equations, record.coefficients
    if record.outcome.link == "binary":
        classes, slopes = record.outcome.classes[::-1], np.vstack([slopes, -slopes])
    design = record.design
    texts = [(own.name, words) for own in design.terms if isinstance(words := own.factors[0], Words)]
    positions = np.concatenate([np.array(design.spans[name])[words.readable] for name, words in texts])
    rows = []
    for index, (name, own) in enumerate(zip(classes, slopes, strict=True)):
        for position in positions[np.argsort(-own[positions], kind="stable")[:most]]:
            if own[position] > 0:
                estimate = record.coefficients[min(index, len(record.coefficients) - 1), position]
                rows.append((name, *record.design.coefficients[position], estimate))
    schema = {"class": pl.String, "term": pl.String, "word": pl.String, "estimate": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def event_text(record: Record, language: Language, name: str | None = None) -> str:
    """The event, or the class `name`, as sentences name it."""
    outcome = record.outcome
    if record.recipe.trials:
        return say("report.event.counted", language, target=outcome.column)
    return say("report.event", language, target=outcome.column, event=name or outcome.event)
