"""The flags for what follows a fit: validation, calibration, the threshold, tests and effects."""

from typing import Annotated, Any, Literal

import polars as pl

from oddsmith import Fit
from oddsmith.api.checks import check_prevalence, check_threshold, check_validation
from oddsmith.api.keywords import DEFAULT_LEVEL
from oddsmith.api.requested_tables import RequestedTables
from oddsmith.cli.flags import MULTIPLE, ConfidenceLevel, Many, ReadFlags, flag_group, in_panel, split_pairs
from oddsmith.errors import OddsmithError

# Tenths of the range, which fit on a screen.
_CURVE_POINTS = 11
_DECISIONS = in_panel("decisions")
_TABLE_FLAGS = (
    "tests",
    "compare_to",
    "contrast",
    "effects",
    "per",
    "risk_curve",
    "at",
    "missing_pattern",
    "proportional_odds_test",
)
_VALIDATION_FLAGS = (
    "folds",
    "repeats",
    "bootstrap",
    "test_size",
    "test",
    "sampled_alike",
    "date",
    "cutoff",
    "by",
)


@flag_group("checks")
class CheckFlags:
    """How the model is judged, and how its probabilities become decisions."""

    folds: int | None = None
    repeats: int | None = None
    bootstrap: int | None = None
    test_size: float | None = None
    test: str | None = None
    samples: Many = None
    sampled_alike: bool = False
    date: str | None = None
    cutoff: str | None = None
    by: str | None = None
    calibrate: Annotated[Literal["platt", "isotonic"] | None, _DECISIONS] = None
    prevalence: Annotated[float | None, _DECISIONS] = None
    threshold: Annotated[float | None, _DECISIONS] = None
    costs: Annotated[Many, _DECISIONS] = None
    recall: Annotated[float | None, _DECISIONS] = None
    precision: Annotated[float | None, _DECISIONS] = None
    youden: Annotated[bool, _DECISIONS] = False

    def __post_init__(self) -> None:
        """Slips are caught before the fit, which may be long."""
        if self.test and self.samples:
            raise OddsmithError("test_and_samples")
        if self.validation:
            check_validation(**self.validation)
        if self.prevalence is not None:
            check_prevalence(self.prevalence)
        elif self.sampled_alike:
            raise OddsmithError("sampled_alike_needs_prevalence")
        if self._rule:
            check_threshold(**self._rule)

    @property
    def validation(self) -> dict[str, Any]:
        """The keywords for `validate` that were given."""
        given = {name: getattr(self, name) for name in _VALIDATION_FLAGS}
        given["test"] = self._named_tests or self.test
        return {name: value for name, value in given.items() if value is not None and value is not False}

    @property
    def _named_tests(self) -> dict[str, str]:
        return dict(split_pairs("--samples", self.samples, "oot=later.csv"))

    @property
    def test_files(self) -> list[str | None]:
        return [self.test, *self._named_tests.values()]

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
    def has_rule(self) -> bool:
        return bool(self._rule)

    @property
    def _costs(self) -> Any:
        """From `1 5`, `1,5` or `fp=1 fn=5`."""
        if self.costs is None:
            return None
        parts = ",".join(self.costs).lower().split(",")
        return dict(part.split("=", 1) for part in parts) if all("=" in part for part in parts) else parts

    def adjust(self, fit: Fit) -> None:
        if self.calibrate or self.prevalence is not None:
            fit.calibrate(self.calibrate, prevalence=self.prevalence)
        if self._rule:
            fit.set_threshold(**self._rule)

    def validate(self, fit: Fit, reading: ReadFlags) -> None:
        if self.validation:
            fit.validate(**self.validation, **(reading.keywords() if any(self.test_files) else {}))


@flag_group("inference")
class InferenceFlags:
    """Further tables, which go to the summary, the report and --json."""

    level: ConfidenceLevel = DEFAULT_LEVEL
    interval: Literal["wald", "profile"] | None = None
    tests: Literal["auto", "wald", "lr"] | None = None
    compare_to: str | None = None
    contrast: Many = None
    effects: Annotated[list[Literal["odds", "marginal", "crude", "random"]] | None, MULTIPLE] = None
    per: Many = None
    risk_curve: Many = None
    at: Many = None
    missing_pattern: bool = False
    proportional_odds_test: bool = False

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

    def tables(self, fit: Fit) -> RequestedTables:
        """The coefficient table as asked for, then each further table, by its key in `--json`."""
        options = {name: value for name in _TABLE_FLAGS if (value := getattr(self, name))}
        tables = RequestedTables(fit, options)
        tables["coefficients"] = fit.coefficients(self.level, self.interval)
        self._add_tests(tables, fit)
        self._add_effects(tables)
        return tables

    @property
    def _level(self) -> dict[str, float]:
        return {} if self.level == DEFAULT_LEVEL else {"level": self.level}

    def _add_tests(self, tables: RequestedTables, fit: Fit) -> None:
        test = {"test": self.tests} if self.tests else {}
        if self.tests:
            tables |= {name: tables.call(name, **test) for name in ("model_test", "term_tests")}
        if self.proportional_odds_test:
            tables["proportional_odds"] = tables.call("proportional_odds_test")
        if self.compare_to:
            tables["comparison"] = tables.call("compare", self.compare_to, **test)
        if self.contrast:
            tables["contrasts"] = tables.call("contrast", *self.contrast, **self._level)
            if len(self.contrast) > 1 and fit.statistics()["method"] != "penalised":
                tables["joint_test"] = tables.call("joint_test", *self.contrast, **test)

    def _add_effects(self, tables: RequestedTables) -> None:
        effects = self.effects or []
        if "odds" in effects or (self.per and "crude" not in effects):
            tables["odds_ratios"] = tables.call("odds_ratios", self._steps(), **self._at(), **self._level)
        if "crude" in effects:
            tables["crude_odds_ratios"] = tables.call("crude_odds_ratios", self._steps(), **self._level)
        if "marginal" in effects:
            tables["marginal_effects"] = tables.call("marginal_effects", **self._level)
        if "random" in effects:
            tables["random_effects"] = tables.call("random_effects", **self._level)
        if self.risk_curve:
            tables["risk_curve"] = pl.concat(
                tables.call("risk_curve", column, **self._at(column), points=_CURVE_POINTS, **self._level)
                for column in self.risk_curve
            )
        if self.missing_pattern:
            tables["missing_pattern"] = tables.call("missing_pattern")

    def _at(self, moving: str | None = None) -> dict[str, Any]:
        others = {name: value for name, value in self._held_values().items() if name != moving}
        return {"at": others} if others else {}
