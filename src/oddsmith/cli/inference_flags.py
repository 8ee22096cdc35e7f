"""The flags for further tests, intervals and effects."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
from cyclopts import Group, Parameter

from oddsmith.api.fit_result import Fit
from oddsmith.cli.flags import Level, Many, pairs
from oddsmith.errors import OddsmithError

Effect = Literal["odds", "marginal", "crude"]


@Parameter(name="*", group=Group("Tests, intervals and effects", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class InferenceFlags:
    """Further tables, which go to the summary, the report and --json.

    Attributes:
        interval: By default Wald's, but the penalised profile for a Firth fit.
        tests: Test the whole model and each term. auto takes the likelihood ratio where it is valid and quick.
        compare_to: A formula for a nested model, such as ". - age" or ". + age:sex".
        contrast: Sums of coefficients, such as "plan[pro] - plan[plus]". Several are also tested jointly.
        effects: Odds ratios, average marginal effects, or crude beside adjusted odds ratios.
        per: The step for odds ratios: sd, iqr or a number, or COLUMN=STEP.
        risk_curve: Predictors over whose range to give the predicted probability.
        at: COLUMN=VALUE, where to hold other predictors for odds ratios and risk curves.
        missing_pattern: Show which predictors are missing together.
    """

    level: Level = 0.95
    interval: Literal["wald", "profile"] | None = None
    tests: Literal["auto", "wald", "lr"] | None = None
    compare_to: str | None = None
    contrast: Many = None
    effects: Annotated[list[Effect] | None, Parameter(consume_multiple=True)] = None
    per: Many = None
    risk_curve: Many = None
    at: Many = None
    missing_pattern: bool = False

    def __post_init__(self) -> None:
        """Slips are caught before the fit, which may be long."""
        if self._held() and not (self.risk_curve or self.per or "odds" in (self.effects or ())):
            raise OddsmithError("--at needs --effects odds or --risk-curve.")
        self._steps()

    def _held(self) -> dict[str, Any]:
        return pairs("--at", self.at, "age=40") or {}

    def _steps(self) -> Any:
        if self.per and len(self.per) == 1 and "=" not in self.per[0]:
            return self.per[0]
        return pairs("--per", self.per, "age=10") or "unit"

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
        tables, held, level = {}, self._held(), self.level
        effects = self.effects or []
        if "odds" in effects or (self.per and "crude" not in effects):
            tables["odds_ratios"] = fit.odds_ratios(self._steps(), at=held, level=level)
        if "crude" in effects:
            tables["crude_odds_ratios"] = fit.crude_odds_ratios(self._steps(), level=level)
        if "marginal" in effects:
            tables["marginal_effects"] = fit.marginal_effects(level=level)
        if self.risk_curve:
            tables["risk_curve"] = pl.concat(
                fit.risk_curve(
                    name, at={other: held[other] for other in held if other != name}, points=11, level=level
                )
                for name in self.risk_curve
            )
        if self.missing_pattern:
            tables["missing_pattern"] = fit.missing_pattern()
        return tables
