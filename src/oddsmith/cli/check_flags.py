"""The flags for validation, calibration and the decision threshold."""

from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Group, Parameter

from oddsmith import Fit
from oddsmith.api.checks import check_prevalence, check_threshold, check_validation
from oddsmith.cli.flags import Many, ReadFlags

_VALIDATION_FLAGS = ("folds", "repeats", "bootstrap", "test_size", "test", "date", "cutoff", "by")


@Parameter(name="*", group=Group("checks", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class CheckFlags:
    """How the model is judged, and how its probabilities become decisions."""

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
        """Slips are caught before the fit, which may be long."""
        if self.validation:
            check_validation(**self.validation)
        if self.prevalence is not None:
            check_prevalence(self.prevalence)
        if self._rule:
            check_threshold(**self._rule)

    @property
    def validation(self) -> dict[str, Any]:
        """The keywords for `validate` that were given."""
        return {name: value for name in _VALIDATION_FLAGS if (value := getattr(self, name)) is not None}

    @property
    def _rule(self) -> dict[str, Any]:
        rules = {
            "value": self.threshold,
            "costs": self._costs,
            "recall": self.recall,
            "precision": self.precision,
            "youden": self.youden or None,
        }
        return {name: value for name, value in rules.items() if value is not None}

    @property
    def _costs(self) -> Any:
        """From `1 5`, `1,5` or `fp=1 fn=5`."""
        if self.costs is None:
            return None
        parts = ",".join(self.costs).lower().split(",")
        return dict(part.split("=", 1) for part in parts) if all("=" in part for part in parts) else parts

    def apply(self, fit: Fit, reading: ReadFlags) -> None:
        if self.calibrate or self.prevalence is not None:
            fit.calibrate(self.calibrate, prevalence=self.prevalence)
        if self._rule:
            fit.set_threshold(**self._rule)
        if self.validation:
            fit.validate(**self.validation, **reading.keywords())
