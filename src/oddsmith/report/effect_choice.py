"""Which effects are shown, and on what steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.factors import is_straight
from oddsmith.design.sample import Sample
from oddsmith.design.text import Words
from oddsmith.design.variables import MISSING_LEVEL, Variable, as_numbers
from oddsmith.inference.effects.odds_ratios import Change, Step, change_table, changes_of
from oddsmith.inference.effects.predictors import Predictors, Setting
from oddsmith.measures.rounding import nearest_round
from oddsmith.measures.subsampling import some_rows
from oddsmith.messages import Language, say
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.model.scoring.value_text import value_text
from oddsmith.report.formats import exact

T = TypeVar("T")

_SUBSAMPLE_ROWS = 5000
_CURVE_SHARES = (0.1, 0.5, 0.9)
DAY = 86_400


@dataclass(frozen=True)
class Effects:
    """The effects of a fit's variables, with intervals at `level`."""

    fitted: FitResult
    level: float = 0.95

    @cached_property
    def predictors(self) -> Predictors:
        return Predictors(self.fitted)

    @cached_property
    def subsample(self) -> Sample:
        """Enough rows to rank the variables and to choose round steps."""
        sample = self.predictors.complete_sample
        return sample.take(some_rows(len(sample), _SUBSAMPLE_ROWS))

    @cached_property
    def ranking(self) -> list[str]:
        """The variables other than free text, by how much their terms' share of the log-odds varies."""
        sample = self.subsample
        totals: dict[str, Any] = dict.fromkeys(self.predictors.names, 0.0)
        if not totals:
            return []
        for term, shares in Scorer(self.fitted.record, as_fitted=True).contributions(
            sample.columns, len(sample)
        ):
            for name in totals.keys() & term.columns:
                totals[name] = totals[name] + shares
        spreads = {name: np.average(total**2, 1, sample.weights).sum() for name, total in totals.items()}
        return sorted(spreads, key=lambda name: -spreads[name])

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name in self.ranking if self.variable(name).role == "number"]

    @cached_property
    def continuous(self) -> list[str]:
        return [name for name in self.numbers if not self.predictors.is_two_valued(name)]

    @cached_property
    def typical(self) -> dict[str, Setting]:
        return {name: self.predictors.typical(name) for name in self.predictors.names}

    def variable(self, name: str) -> Variable:
        return self.fitted.record.design.variables[name]

    def _quantities(self, name: str) -> Floats:
        values = self.variable(name).quantities(as_numbers(self.subsample.columns[name]))
        is_known = ~np.isnan(values)
        return values[is_known] if is_known.any() else self.predictors.distribution(name).values

    def step(self, name: str) -> Step:
        """A round number near the usual spread, so that the effect is large enough to see."""
        return self.round_step(name) if all(map(is_straight, self.predictors.factors_of(name))) else "iqr"

    def round_step(self, name: str) -> float:
        variable = self.variable(name)
        if self.predictors.is_two_valued(name):
            return (variable.high or 0.0) - (variable.low or 0.0) or 1.0
        values = self._quantities(name).astype(np.float64)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        # Where most rows hold one value, the usual distance from it stands in for the quartiles.
        others = np.abs(values - middle)[values != middle]
        spread = min(values.std(), high - low or np.median(others)) if len(others) else 1.0
        unit = DAY if variable.type.kind == "date" else 1
        step = nearest_round(spread / unit)
        return unit * (max(step, 1.0) if (values % unit == 0).all() else step)

    def changes(self, names: list[str]) -> list[Change]:
        steps = {name: self.step(name) for name in names if self.variable(name).role == "number"}
        return changes_of(self.predictors, steps, names, None)

    def ratios(self, names: list[str]) -> pl.DataFrame:
        changes = [part for change in self.changes(names) for part in self._either_side(change)]
        return change_table(self.fitted, changes, self.level)

    def _either_side(self, change: Change) -> list[Change]:
        """One contrast would hide a turn, so such a curve has a low and a high value against the median."""
        if change.step is None or not self.predictors.can_turn(change.name):
            return [change]
        low, middle, high = self.predictors.quantiles(change.name, _CURVE_SHARES)
        sides = [
            replace(change, before=middle, after=end, step=end - middle)
            for end in (low, high)
            if end != middle
        ]
        return sides or [change]

    def change(self, row: dict[str, Any]) -> tuple[str, dict[str, str]]:
        """The kind of change that a row of `ratios` is for, and the values that describe it."""
        variable, step = self.variable(row["term"]), row["step"]
        if variable.levels:
            return "gap_level" if row["level"] == MISSING_LEVEL else "level", {
                "after": row["level"],
                "before": variable.levels[0],
            }
        if row["level"] is not None:
            kind = "gap" if row["level"] == variable.gap_level else "code"
            return kind, {"after": row["level"], "before": value_text(variable, row["from"])}
        start = (
            variable.low
            if row["from"] is None and self.predictors.is_two_valued(variable.name)
            else row["from"]
        )
        if start is not None:
            before, after = value_text(variable, start), value_text(variable, start + step)
            return "values", {"after": after, "before": before}
        if variable.type.kind == "date":
            return "days", {"step": exact(step / DAY)}
        return "step", {"step": exact(step)}


def by_clarity(ratios: pl.DataFrame) -> pl.DataFrame:
    """By how far each interval keeps from no effect or, without intervals, by the size of the effect."""
    margin = pl.max_horizontal(pl.col("ci_low"), -pl.col("ci_high"))
    size = pl.col("estimate").abs()
    return ratios.sort(margin, size, descending=True, nulls_last=True, maintain_order=True)


def telling_words(record: Record, most: int) -> pl.DataFrame:
    """The `class`, `term`, `word` and `estimate` of the words that go most with each class."""
    design, coefficients = record.design, record.coefficients
    if labels := record.equation_labels:
        sides = [(label, slopes, 1) for label, slopes in zip(labels, coefficients, strict=True)]
    else:
        # One equation speaks for both ends of the outcome.
        lowest, *_, highest = record.outcome.classes
        sides = [(highest, coefficients[0], 1), (lowest, coefficients[0], -1)]
    texts = [(term.name, words) for term in design.terms if isinstance(words := term.factors[0], Words)]
    positions = np.concatenate([np.array(design.spans[name])[words.readable] for name, words in texts])
    rows = [
        (label, *design.coefficients[position], slopes[position])
        for label, slopes, sign in sides
        for position in positions[np.argsort(-sign * slopes[positions], kind="stable")[:most]]
        if sign * slopes[position] > 0
    ]
    schema = {"class": pl.String, "term": pl.String, "word": pl.String, "estimate": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def split_leading(ranking: list[T], most: int) -> tuple[list[T], list[T]]:
    """Those to show and those to sum up in one more row, which is not spent on just one of them."""
    return (ranking, []) if len(ranking) <= most + 1 else (ranking[:most], ranking[most:])


def used_variables(record: Record) -> list[str]:
    """The model's variables, without any that was dropped whole as a copy of others."""
    return list(Scorer(record).design.variables)


def event_text(record: Record, language: Language, name: str | None = None) -> str:
    """The event, or the class `name`, as sentences name it."""
    outcome = record.outcome
    if record.recipe.has_shares:
        return say(
            "report.event.counted" if record.recipe.trials else "report.event.soft",
            language,
            target=outcome.column,
        )
    return say("report.event", language, target=outcome.column, event=name or outcome.family.event)


def outcome_kind(record: Record) -> str:
    """Whether sentences speak of one event, of each class, of ordered classes or of matched sets."""
    if record.family.scale != "classes":
        return record.family.scale
    return "classes" if record.family.labels else "event"
