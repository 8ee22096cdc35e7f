"""The flags for what follows a fit: validation, calibration, the threshold, tests and effects."""

from typing import Annotated, Any, Literal

import polars as pl

from oddsmith import Fit
from oddsmith.api.checks import check_prevalence, check_threshold, check_validation
from oddsmith.cli.flags import MULTIPLE, ConfidenceLevel, Many, ReadFlags, flag_group, split_pairs
from oddsmith.errors import OddsmithError

# Tenths of the range, which fit on a screen.
_CURVE_POINTS = 11
_VALIDATION_FLAGS = ("folds", "repeats", "bootstrap", "test_size", "test", "date", "cutoff", "by")


@flag_group("checks", sort_key=3)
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


@flag_group("inference", sort_key=4)
class InferenceFlags:
    """Further tables, which go to the summary, the report and --json."""

    level: ConfidenceLevel = 0.95
    interval: Literal["wald", "profile"] | None = None
    tests: Literal["auto", "wald", "lr"] | None = None
    compare_to: str | None = None
    contrast: Many = None
    effects: Annotated[list[Literal["odds", "marginal", "crude"]] | None, MULTIPLE] = None
    per: Many = None
    risk_curve: Many = None
    at: Many = None
    missing_pattern: bool = False

    def __post_init__(self) -> None:
        """Slips are caught before the fit, which may be long."""
        if self._held_values() and not (self.risk_curve or self.per or "odds" in (self.effects or ())):
            raise OddsmithError("at_needs_effects")
        self._steps()

    def _held_values(self) -> dict[str, str]:
        return dict(split_pairs("--at", self.at, "age=40"))

    def _steps(self) -> Any:
        if self.per and len(self.per) == 1 and "=" not in self.per[0]:
            return self.per[0]
        return dict(split_pairs("--per", self.per, "age=10")) or "unit"

    def tables(self, fit: Fit) -> dict[str, pl.DataFrame]:
        """The coefficient table as asked for, then each further table, by its key in `--json`."""
        tables = {"coefficients": fit.coefficients(self.level, self.interval)}
        return tables | self._tests(fit) | self._effects(fit)

    def _tests(self, fit: Fit) -> dict[str, pl.DataFrame]:
        tables: dict[str, pl.DataFrame] = {}
        test = self.tests or "auto"
        if self.tests:
            tables |= {"model_test": fit.model_test(test), "term_tests": fit.term_tests(test)}
        if self.compare_to:
            tables["comparison"] = fit.compare(self.compare_to, test)
        if self.contrast:
            tables["contrasts"] = fit.contrast(*self.contrast, level=self.level)
            if len(self.contrast) > 1 and fit.statistics()["method"] != "penalised":
                tables["joint_test"] = fit.joint_test(*self.contrast, test=test)
        return tables

    def _effects(self, fit: Fit) -> dict[str, pl.DataFrame]:
        tables = {}
        effects = self.effects or []
        if "odds" in effects or (self.per and "crude" not in effects):
            tables["odds_ratios"] = fit.odds_ratios(self._steps(), at=self._held_values(), level=self.level)
        if "crude" in effects:
            tables["crude_odds_ratios"] = fit.crude_odds_ratios(self._steps(), level=self.level)
        if "marginal" in effects:
            tables["marginal_effects"] = fit.marginal_effects(level=self.level)
        if self.risk_curve:
            tables["risk_curve"] = pl.concat(self._risk_curve(fit, column) for column in self.risk_curve)
        if self.missing_pattern:
            tables["missing_pattern"] = fit.missing_pattern()
        return tables

    def _risk_curve(self, fit: Fit, column: str) -> pl.DataFrame:
        others = {name: value for name, value in self._held_values().items() if name != column}
        return fit.risk_curve(column, at=others, points=_CURVE_POINTS, level=self.level)
