"""The flags for validation, calibration and the decision threshold."""

from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Group, Parameter

from oddsmith.api.fit_result import Fit
from oddsmith.cli.flags import Many
from oddsmith.tables.paths import part_paths
from oddsmith.tables.types import ReadOptions
from oddsmith.validation.adjustment import check_share, threshold_rule
from oddsmith.validation.scheme import Scheme

_SCHEME = ("folds", "repeats", "bootstrap", "test_size", "test", "date", "cutoff", "by")


@Parameter(name="*", group=Group("Validation, calibration and threshold", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class CheckFlags:
    """How the model is judged, and how its probabilities become decisions.

    Attributes:
        folds: Of the cross-validation. By default 10, or 5 for much data or a costly recipe.
        repeats: Of the cross-validation. By default up to 5, where the data is small.
        bootstrap: Validate by the optimism bootstrap, with this many resamples.
        test_size: Validate on this share of the rows, such as 0.2; with --date, the latest.
        test: Validate on this file.
        date: Train on the earlier rows by this column, and validate on the latest quarter of them.
        cutoff: The first value of --date that is held out, such as 2024-07-01.
        by: A column whose values each get their own measures.
        calibrate: Correct the probabilities, as learnt on out-of-fold predictions.
        prevalence: Correct the probabilities to this event rate in the population.
        threshold: Decide the event from this probability.
        costs: Set the threshold from the costs of a false alarm and of a missed event, such as 1 5.
        recall: Set the threshold to catch this share of the events.
        precision: Set the threshold so that this share of the flagged rows are events.
        youden: Set the threshold at the greatest sum of recall and specificity.
    """

    folds: int | None = None
    repeats: int | None = None
    bootstrap: int | None = None
    test_size: float | None = None
    test: str | None = None
    date: str | None = None
    cutoff: str | None = None
    by: str | None = None
    calibrate: Literal["platt", "isotonic"] | None = None
    prevalence: float | None = None
    threshold: float | None = None
    costs: Many = None
    recall: float | None = None
    precision: float | None = None
    youden: bool = False

    def __post_init__(self) -> None:
        """Refuses what can be refused before the fit."""
        Scheme(**self._validation)
        if self.test is not None:
            part_paths(self.test)
        if self.prevalence is not None:
            check_share("prevalence", self.prevalence)
        if self._rule:
            threshold_rule(**self._rule)

    @property
    def inputs(self) -> list[str]:
        """Further files that are read, and so must never be written over."""
        return [self.test] if self.test else []

    @property
    def _validation(self) -> dict[str, Any]:
        return {name: value for name in _SCHEME if (value := getattr(self, name)) is not None}

    @property
    def _rule(self) -> dict[str, Any]:
        rules = {
            "value": self.threshold,
            "costs": self._costs,
            "recall": self.recall,
            "precision": self.precision,
        }
        return {
            name: own for name, own in (rules | {"youden": self.youden or None}).items() if own is not None
        }

    @property
    def _costs(self) -> Any:
        """From `1 5`, `1,5` or `fp=1 fn=5`."""
        if self.costs is None:
            return None
        parts = ",".join(self.costs).lower().split(",")
        return dict(part.split("=", 1) for part in parts) if all("=" in part for part in parts) else parts

    def apply(self, fit: Fit, *, validate: bool, read: ReadOptions | None) -> dict[str, Any]:
        """Does to the fit what the flags ask, and returns what `--json` should show of it.

        A validation that is asked for by name is run even without `validate`.
        """
        if self.calibrate or self.prevalence is not None:
            fit.calibrate(self.calibrate, prevalence=self.prevalence)
        if self._rule:
            fit.set_threshold(**self._rule)
        if self._validation:
            fit.validate(**self._validation, read=read)
        result = fit.validation if validate or self._validation else None
        return {"validation": result.to_dict() if result else None}
