"""What `validate` and `evaluate` return."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding, by_severity
from oddsmith.inference.coefficients import result_table, wald_columns
from oddsmith.measures.by_cluster import at_own_rates, split_by_cluster
from oddsmith.measures.clinical import reclassification
from oddsmith.measures.metrics import Estimates, MetricKey, Sums, mean_estimates, measure, paired_differences
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.uncertainty import Estimate
from oddsmith.messages import Message, say
from oddsmith.model.record import MetricRecord, Record, ValidationRecord
from oddsmith.result_tables import holds_tables
from oddsmith.validation.adjustment import check_share
from oddsmith.validation.curves import Curves, curves_of
from oddsmith.validation.performance_findings import performance_findings
from oddsmith.validation.scheme import Split as Split
from oddsmith.validation.scheme import SplitMethod

TRAINING = "training"


@dataclass(frozen=True)
class Resamples:
    """How many refits were tried, and how many of them met each kind of trouble.

    Attributes:
        separated: Fitted by Firth's method or, with several classes, with a slight ridge.
        lost_level: Lacked a level of the rows that they scored, which was then scored as average.
        failed: Could not be fitted, and were left out.

    Examples:
        >>> fit.validation.resamples.failed
    """

    count: int = 0
    separated: int = 0
    lost_level: int = 0
    failed: int = 0


@holds_tables
@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """Performance on rows that the model had not seen. Intervals are 95%, and describe the sampling of rows.

    Attributes:
        split: How the rows were held out.
        resamples: How the refits went.
        runs: The held-out predictions of each repeat.
        apparent: The measures on the training rows themselves, which flatter the model.
        whole: Where `runs` is only a random sample, the sums over all the individuals and their number.
        remarks: What was decided about the rows.
        cluster_names: Where each cluster was measured, its name by the number of its first row.
        samples: Where test sets were named, the result for "training" and for each. This one is the last's.

    Examples:
        >>> fit.validation.metrics.filter(metric="auc")
    """

    record: Record
    split: Split
    runs: list[Predictions]
    estimates: Estimates
    apparent: dict[MetricKey, float] | None = None
    resamples: Resamples = field(default_factory=Resamples)
    whole: tuple[Sums, float] | None = None
    remarks: list[Finding] = field(default_factory=list)
    cluster_names: dict[int, str] = field(default_factory=dict)
    samples: dict[str, "Validation"] = field(default_factory=dict)

    @property
    def method(self) -> SplitMethod:
        """The way of validating: "cross_validation", "bootstrap", "holdout", "date" or "test"."""
        return self.split.method

    @property
    def rows(self) -> int:
        """The individuals that were predicted."""
        return round(self.whole[1] if self.whole else self.held_out.individuals)

    @cached_property
    def held_out(self) -> Predictions:
        """The predictions of all the repeats together."""
        return Predictions.pool_repeats(self.runs)

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """`metric`, `estimate`, `ci_low` and `ci_high`, and `apparent` where the rows are the fit's own."""
        table = _overall(self.estimates)
        if self.apparent is None:
            return table
        apparent = [self.apparent[name] for name in table["metric"]]
        return table.with_columns(apparent=pl.Series(apparent).fill_nan(None))

    @cached_property
    def classes(self) -> pl.DataFrame:
        """Precision, recall and F1 for each `class` and, with several classes, its AUC against the rest."""
        self.record.family.require("absolute_risk")
        keys = sorted((key for key in self.estimates if isinstance(key, tuple)), key=lambda key: key[1])
        names = self.record.outcome.classes
        labels = {"class": [names[index] for _, index in keys], "metric": [name for name, _ in keys]}
        return _table(labels, [self.estimates[key] for key in keys])

    @cached_property
    def confusion(self) -> pl.DataFrame:
        """The weighted `count` of each `actual` and `predicted` class, averaged over any repeats."""
        self.record.family.require("absolute_risk")
        sums = self.whole[0] if self.whole else Sums.of(self.held_out)
        names = self.record.outcome.classes
        labels = {"actual": np.repeat(names, len(names)), "predicted": np.tile(names, len(names))}
        return pl.DataFrame({**labels, "count": sums.confusion.ravel().round(8)})

    @cached_property
    def subgroups(self) -> pl.DataFrame | None:
        """The metrics for each `subgroup` of the column `by`, with its number of `rows`."""
        if self.split.by is None:
            return None
        tables = []
        for code, name in sorted(enumerate(self.split.subgroups), key=lambda subgroup: subgroup[1] is None):
            parts = [run.take(np.flatnonzero(run.subgroups == code)) for run in self.runs]
            if parts := [part for part in parts if len(part)]:
                tables.append(_group_table("subgroup", name, parts))
        return pl.concat(tables)

    @cached_property
    def by_sample(self) -> pl.DataFrame | None:
        """Where test sets were named, the metrics for each `sample`, with its `rows`, the training rows first."""
        tables = [
            _overall(result.estimates).select(
                pl.lit(name).alias("sample"), pl.lit(result.rows).alias("rows"), pl.all()
            )
            for name, result in self.samples.items()
        ]
        return pl.concat(tables) if tables else None

    @cached_property
    def clusters(self) -> pl.DataFrame | None:
        """Where a few large clusters were cross-validated, the metrics for each `cluster`, with its `rows`."""
        if not self.split.by_cluster:
            return None
        parts: dict[str, list[Predictions]] = {name: [] for name in self.cluster_names.values()}
        for part in (part for run in self.runs for part in split_by_cluster(run)):
            assert part.places is not None
            parts[self.cluster_names[int(part.places.min())]].append(part)
        return pl.concat(_group_table("cluster", name, runs) for name, runs in parts.items() if runs)

    @cached_property
    def curves(self) -> Curves | None:
        """The tables behind the charts. None with several classes, each of which has `class_curves`."""
        family = self.record.family
        return (
            None if family.event is None or not family.supports("absolute_risk") else curves_of(self.held_out)
        )

    def class_curves(self, name: str) -> Curves:
        """Returns what `curves` holds for a model of two classes, for one of several classes against the rest.

        Examples:
            >>> pain = oddsmith.fit("heart_disease.csv", "chest_pain", features="age", multiclass="softmax")
            >>> pain.validation.class_curves("asymptomatic").groups
        """
        names = self.record.outcome.classes
        if self.record.family.event is not None:
            raise OddsmithError("class_curves_of_two")
        if name not in names:
            raise unknown_name("class", name, names)
        return curves_of(self.held_out.against_the_rest(names.index(name)))

    @cached_property
    def findings(self) -> list[Finding]:
        """What the held-out rows show to be wrong, the most severe first."""
        if self.split.is_training:
            variant = "updated" if self.record.statistics.method == "updated" else None
            return [Finding("test_is_training", "warning", variant=variant), *self.remarks]
        curves = self.curves
        if curves and self.split.by_cluster:
            curves = curves_of(at_own_rates(self.held_out))
        groups = curves.groups if curves else None
        found = performance_findings(self.record, self.estimates, groups, self.split)
        found += self.remarks
        if self.resamples.failed:
            found.append(Finding("resamples_failed", "warning", values=asdict(self.resamples)))
        if self.whole:
            rows = round(self.held_out.individuals)
            found.append(Finding("measured_on_sample", "info", values={"rows": rows}))
        return by_severity(found)

    def compare(self, other: "Validation") -> pl.DataFrame:
        """Returns tests of AUC (DeLong's), Brier score and log loss against another model's on the same rows.

        Each `metric` has this model's `estimate`, the `other`, and their `difference` with its test and limits.

        Examples:
            >>> fit.validation.compare(oddsmith.fit("heart_disease.csv", "disease", exclude="age").validation)
        """
        if not isinstance(other, Validation):
            raise OddsmithError("compare_needs_result")
        return compare_runs(self.runs, other.runs)

    def reclassification(self, other: "Validation", cuts: Sequence[float] = ()) -> pl.DataFrame:
        """Returns the NRI, its parts for events and non-events, and the IDI, of this model over another.

        Args:
            other: A result on the same rows.
            cuts: Probabilities that divide categories of risk. Without any, every move in risk counts.

        Examples:
            >>> fit.validation.reclassification(oddsmith.fit("heart_disease.csv", "disease", exclude="age").validation)
        """
        if not isinstance(other, Validation):
            raise OddsmithError("compare_needs_result")
        if self.record.family.event is None or not self.record.family.supports("absolute_risk"):
            raise OddsmithError("no_absolute_risk")
        cuts = sorted(check_share("risk_cuts", cut) for cut in np.ravel(cuts).tolist())
        runs = [reclassification(*_align(*pair), cuts) for pair in zip(self.runs, other.runs, strict=False)]
        estimate, variance = np.mean([list(run.values()) for run in runs], axis=0).T
        return result_table({"metric": list(runs[0])}, wald_columns(estimate, np.sqrt(variance), 0.95))

    def for_record(self) -> ValidationRecord:
        """Returns the part that a model file keeps: `method`, `rows`, and the overall `metrics` that are defined.

        Examples:
            >>> fit.validation.for_record().metrics["auc"].ci_low
        """
        figures = _overall(self.estimates).drop_nulls("estimate").iter_rows()
        metrics = {name: MetricRecord(*values) for name, *values in figures}
        return ValidationRecord(self.method, float(self.rows), metrics)

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields of `split`, with `rows`, `resamples`, any `threshold`, the tables and the `findings`.

        Examples:
            >>> fit.validation.to_dict()["metrics"]
        """
        names = ("metrics", "classes", "confusion", "subgroups", "clusters", "by_sample")
        undecided = () if self.record.family.supports("absolute_risk") else ("classes", "confusion")
        tables = {name: None if name in undecided else getattr(self, name) for name in names}
        facts = asdict(self.split) | {"rows": self.rows, "resamples": asdict(self.resamples)}
        if self.record.family.supports("calibration"):
            facts["threshold"] = self.record.threshold.value
        return facts | tables | {"findings": self.findings}

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            if name in vars(self).get("estimates", ()):
                raise AttributeError(say("validation_result.metric_is_a_row", name=name))
            return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        heading = say("validation_result.heading", method=Message(f"split.{self.method}"), rows=self.rows)
        with pl.Config(tbl_rows=-1, float_precision=4, fmt_str_lengths=40, tbl_hide_dataframe_shape=True):
            table = self.metrics
            if self.by_sample is not None:
                table = self.by_sample.pivot("sample", index="metric", values="estimate")
            return "\n".join([heading, str(table), *(finding.message for finding in self.findings)])


def compare_runs(first: Sequence[Predictions], second: Sequence[Predictions]) -> pl.DataFrame:
    """Wald tests of the differences. Each model has a run for each repeat; as many are paired as both have."""
    runs = [paired_differences(*_align(*pair)) for pair in zip(first, second, strict=False)]
    estimate, other, variance = np.mean([list(run.values()) for run in runs], axis=0).T
    tests = wald_columns(estimate - other, np.sqrt(variance), 0.95)
    columns = {"estimate": estimate, "other": other, "difference": tests.pop("estimate"), **tests}
    return pl.DataFrame({"metric": list(runs[0]), **columns}, nan_to_null=True)


def _align(first: Predictions, second: Predictions) -> tuple[Predictions, Predictions]:
    first, second = (run.take(np.lexsort((run.weights, run.classes, run.places))) for run in (first, second))  # type: ignore[arg-type]
    same_rows = first.scores.shape == second.scores.shape and np.array_equal(first.places, second.places)  # type: ignore[arg-type]
    same_outcomes = same_rows and np.array_equal(first.classes, second.classes)
    if not (same_outcomes and np.allclose(first.weights, second.weights)):
        raise OddsmithError("results_not_paired")
    if first.scale == second.scale:
        return first, second
    if "matched" in (first.scale, second.scale):
        raise OddsmithError("results_not_both_matched")
    # Concordance needs an order, so both get the AUC of each class against the rest.
    return replace(first, scale="classes"), replace(second, scale="classes")


def _group_table(heading: str, name: str | None, runs: list[Predictions]) -> pl.DataFrame:
    """The measures of some of the cases. Within a single cluster, only its individuals vary."""
    runs = [run.with_sampling(clusters=None) if run.sampling.df == 0 else run for run in runs]
    rows = pl.lit(round(runs[0].individuals), pl.Int64).alias("rows")
    table = _overall(mean_estimates([measure(run) for run in runs]))
    return table.select(pl.lit(name, pl.String).alias(heading), rows, pl.all())


def _overall(estimates: Estimates) -> pl.DataFrame:
    names = [key for key in estimates if isinstance(key, str)]
    return _table({"metric": names}, [estimates[name] for name in names])


def _table(labels: dict[str, list[str]], estimates: list[Estimate]) -> pl.DataFrame:
    value, low, high, _ = np.array(estimates).T
    return result_table(labels, {"estimate": value, "ci_low": low, "ci_high": high})
