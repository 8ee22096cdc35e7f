"""What `validate` and `evaluate` return."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding, by_severity
from oddsmith.measures.metrics import Key, Sums, mean_estimates, measure
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.record import MetricRecord, Record, ValidationRecord
from oddsmith.validation.comparison import compared
from oddsmith.validation.curves import Curves, curves_of
from oddsmith.validation.performance_findings import performance_findings
from oddsmith.validation.scheme import Method

_LIMITS = ("estimate", "ci_low", "ci_high")


@dataclass(frozen=True)
class Split:
    """How the rows were held out.

    Attributes:
        folds: Of the cross-validation, which under the bootstrap gives only the curves and counts.
        grouped: Whether clusters or duplicate texts were kept together.
        cutoff: The first held-out value of the column `date`.
        source: The name of the test file.
        is_training: Whether that file holds the training rows, so that nothing was held out at all.
        subgroups: The values of the column `by`, with None for a blank.
        reweighted: Whether the rows were weighted to the population rate given to `calibrate`.
    """

    method: Method
    folds: int = 1
    repeats: int = 1
    grouped: bool = False
    date: str | None = None
    cutoff: str | None = None
    source: str | None = None
    is_training: bool = False
    by: str | None = None
    subgroups: tuple[str | None, ...] = ()
    reweighted: bool = False


@dataclass(frozen=True)
class Resamples:
    """How many refits were tried, and how many of them met each kind of trouble.

    Attributes:
        separated: Fitted by Firth's method or, with several classes, with a slight ridge.
        lost_level: Lacked a level of the rows that they scored, which was then scored as average.
        failed: Could not be fitted, and were left out.
    """

    count: int = 0
    separated: int = 0
    lost_level: int = 0
    failed: int = 0


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """Performance on rows that the model had not seen. Intervals are 95%, and describe the sampling of rows.

    Attributes:
        runs: The held-out predictions of each repeat.
        apparent: The measures on the training rows themselves, which flatter the model.
        whole: Where `runs` is only a random sample, the sums over all the individuals and their number.
        remarks: What was decided about the rows.
    """

    record: Record
    split: Split
    runs: list[Predictions]
    estimates: dict[Key, Estimate]
    apparent: dict[Key, float] | None = None
    resamples: Resamples = field(default_factory=Resamples)
    whole: tuple[Sums, float] | None = None
    remarks: list[Finding] = field(default_factory=list)

    @property
    def method(self) -> Method:
        return self.split.method

    @property
    def rows(self) -> int:
        """The individuals that were predicted."""
        return round(self.whole[1] if self.whole else self.held_out.individuals)

    @cached_property
    def held_out(self) -> Predictions:
        return Predictions.pool_repeats(self.runs)

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """`metric`, `estimate`, `ci_low` and `ci_high`, and `apparent` where the rows are the fit's own."""
        table = _overall(self.estimates)
        if self.apparent is None:
            return table
        return table.with_columns(
            apparent=pl.Series([self.apparent[own] for own in table["metric"]]).fill_nan(None)
        )

    @cached_property
    def classes(self) -> pl.DataFrame:
        """Precision, recall and F1 for each `class` and, with several classes, its AUC against the rest."""
        keys = sorted((key for key in self.estimates if isinstance(key, tuple)), key=lambda key: key[1])
        names = self.record.outcome.classes
        labels = {"class": [names[index] for _, index in keys], "metric": [name for name, _ in keys]}
        return _table(labels, [self.estimates[key] for key in keys])

    @cached_property
    def confusion(self) -> pl.DataFrame:
        """The weighted `count` of each `actual` and `predicted` class, averaged over any repeats."""
        sums, names = self.whole[0] if self.whole else Sums.of(self.held_out), self.record.outcome.classes
        actual, predicted = np.repeat(names, len(names)), np.tile(names, len(names))
        return pl.DataFrame(
            {"actual": actual, "predicted": predicted, "count": sums.confusion.ravel().round(8)}
        )

    @cached_property
    def subgroups(self) -> pl.DataFrame | None:
        """The metrics for each `subgroup` of the column `by`, with its number of `rows`."""
        if self.split.by is None:
            return None
        tables, names = [], self.split.subgroups
        for code in sorted(range(len(names)), key=lambda code: names[code] is None):
            parts = [run.take(np.flatnonzero(run.subgroups == code)) for run in self.runs]
            if parts := [part for part in parts if len(part)]:
                name, rows = pl.lit(names[code], pl.String), pl.lit(round(parts[0].individuals), pl.Int64)
                table = _overall(mean_estimates([measure(part) for part in parts]))
                tables.append(table.select(name.alias("subgroup"), rows.alias("rows"), pl.all()))
        return pl.concat(tables)

    @cached_property
    def curves(self) -> Curves | None:
        """None with several classes, each of which has `class_curves`."""
        return curves_of(self.held_out) if self.held_out.is_binary else None

    def class_curves(self, name: str) -> Curves:
        """For one of several classes against the rest."""
        names = self.record.outcome.classes
        if self.held_out.is_binary:
            raise OddsmithError("This model has two classes, so use curves.")
        if name not in names:
            raise unknown_name("class", name, names)
        return curves_of(self.held_out.against_the_rest(names.index(name)))

    @cached_property
    def findings(self) -> list[Finding]:
        """What the held-out rows show to be wrong, the most severe first."""
        if self.split.is_training:
            return [Finding("test_is_training", "warning"), *self.remarks]
        groups = self.curves.groups if self.curves else None
        found = performance_findings(self.record, self.estimates, groups) + self.remarks
        if self.resamples.failed:
            found.append(Finding("resamples_failed", "warning", values=asdict(self.resamples)))
        if self.whole:
            found.append(
                Finding("measured_on_sample", "info", values={"rows": round(self.held_out.individuals)})
            )
        return by_severity(found)

    def compare(self, other: "Validation") -> pl.DataFrame:
        """AUC (DeLong's paired test), Brier score and log loss against another model's on the same rows.

        `difference` is this model's `estimate` less the `other`; the interval and the test are of that.
        """
        if not isinstance(other, Validation):
            raise OddsmithError("compare takes the other model's result from validate or evaluate.")
        return compared(self.runs, other.runs)

    def for_record(self) -> ValidationRecord:
        figures = {
            key: MetricRecord(
                own.value, *(None if math.isnan(limit) else limit for limit in (own.low, own.high))
            )
            for key, own in self.estimates.items()
            if isinstance(key, str) and not math.isnan(own.value)
        }
        return ValidationRecord(self.method, float(self.rows), figures)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curves."""
        tables = {name: getattr(self, name) for name in ("metrics", "classes", "confusion", "subgroups")}
        threshold = {"threshold": self.record.threshold.value} if self.held_out.is_binary else {}
        counts = {"rows": self.rows, "resamples": asdict(self.resamples)}
        return asdict(self.split) | counts | threshold | tables | {"findings": self.findings}

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=4, fmt_str_lengths=40, tbl_hide_dataframe_shape=True):
            heading = f"Validation ({self.method.replace('_', '-')}) on {self.rows:,} rows"
            return "\n".join([heading, str(self.metrics), *(own.message for own in self.findings)])


def _overall(estimates: Mapping[Key, Estimate]) -> pl.DataFrame:
    names = [key for key in estimates if isinstance(key, str)]
    return _table({"metric": names}, [estimates[name] for name in names])


def _table(labels: dict[str, list[str]], estimates: list[Estimate]) -> pl.DataFrame:
    figures = dict(zip(_LIMITS, np.array(estimates).T, strict=False))
    return pl.DataFrame({**labels, **figures}, nan_to_null=True)
