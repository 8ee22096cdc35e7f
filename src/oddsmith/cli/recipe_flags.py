"""The flags that say what to model. They mirror the keywords of `oddsmith.fit`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import msgspec
from cyclopts import Group, Parameter

from oddsmith.cli.flags import Many, pairs
from oddsmith.errors import OddsmithError
from oddsmith.model.recipe import (
    Covariance,
    LetterCase,
    Method,
    Missing,
    Multiclass,
    Penalty,
    PenaltyKind,
    Selection,
    WeightType,
)


@Parameter(name="*", group=Group("What to model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class DataFlags:
    """The columns and their roles.

    Attributes:
        target: The outcome column.
        event: The outcome value, or values, to model.
        non_event: The values that are not the event, where there are more than two in all.
        features: The predictors. By default, every other column but identifiers, dates and free text.
        exclude: Columns to leave out.
        categorical: Columns whose numbers are codes for categories.
        letter_case: Whether levels that differ only in letter case are kept apart or merged.
        weights: A column of weights.
        weight_type: Whether a weight counts identical rows or comes from a survey.
        trials: A column of trials, where the target counts the events among them.
        offset: A column added to the log-odds with a coefficient of 1.
        cluster: A column that groups dependent rows.
        seed: Seeds imputation and validation.
    """

    target: str | None = None
    event: Many = None
    non_event: Many = None
    features: Many = None
    exclude: Many = None
    categorical: Many = None
    letter_case: LetterCase = "auto"
    weights: str | None = None
    weight_type: WeightType | None = None
    trials: str | None = None
    offset: str | None = None
    cluster: str | None = None
    seed: int = 0

    def keywords(self) -> dict[str, Any]:
        return asdict(self)


@Parameter(name="*", group=Group("How to model it", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """The terms and the estimator.

    Attributes:
        formula: Such as "y ~ age * sex + C(region) + spline(income, 4) + log(amount)".
        text: Columns of free text.
        reference: COLUMN=LEVEL, for a reference level other than the first.
        pool_rare: Merge levels with fewer rows than this or, below 1, a smaller share of them.
        missing: auto leaves out incomplete rows while they are at most 5% of each class, and else imputes.
        imputations: The number of imputed data sets.
        method: auto turns to Firth's method under separation, where ml stops.
        multiclass: How to model more than two classes.
        penalty: Shrink the coefficients.
        strength: The penalty's lambda. By default it is cross-validated.
        l1_ratio: The lasso's share of an elastic net.
        select: Choose whole terms, backward by AIC or by the lasso.
        covariance: Model-based or sandwich standard errors.
        class_weight: balanced, or VALUE=WEIGHT.
        expected_signs: TERM=+ or TERM=-; a finding says where the fit disagrees.
    """

    formula: str | None = None
    text: Many = None
    reference: Many = None
    pool_rare: float | None = None
    missing: Missing = "auto"
    imputations: int | None = None
    method: Method = "auto"
    multiclass: Multiclass | None = None
    penalty: PenaltyKind | None = None
    strength: float | None = None
    l1_ratio: float | None = None
    select: Selection | None = None
    covariance: Covariance = "auto"
    class_weight: Many = None
    expected_signs: Annotated[Many, Parameter(alias="--expect")] = None

    def keywords(self) -> dict[str, Any]:
        keywords = asdict(self)
        tuning = keywords.pop("strength"), keywords.pop("l1_ratio")
        if tuning != (None, None) and not (self.penalty or self.text):
            raise OddsmithError("--strength and --l1-ratio need --penalty.")
        return keywords | {
            "penalty": Penalty(self.penalty or "ridge", *tuning) if self.penalty or self.text else None,
            "reference": pairs("--reference", self.reference, "region=north"),
            "expected_signs": pairs("--expected-signs", self.expected_signs, "age=-"),
            "class_weight": self._class_weight(),
        }

    def _class_weight(self) -> Any:
        if self.class_weight == ["balanced"]:
            return "balanced"
        try:
            weights = pairs("--class-weight", self.class_weight, "bad=5")
            return msgspec.convert(weights, dict[str, float] | None, strict=False)
        except msgspec.ValidationError:
            raise OddsmithError(
                "--class-weight takes balanced, or VALUE=WEIGHT with a number for the weight."
            ) from None
