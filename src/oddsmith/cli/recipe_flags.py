"""The flags that say what to model. They mirror the keywords of `oddsmith.fit` and `oddsmith.scorecard`."""

from dataclasses import asdict
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from oddsmith import Penalty
from oddsmith.api import keywords as choices
from oddsmith.cli.flags import Many, flag_group, split_pairs
from oddsmith.cli.limit_flags import bounds_from_flag, factors_from_flag
from oddsmith.errors import OddsmithError


@flag_group("data", sort_key=1)
class CandidateFlags:
    """The roles of the columns, for every command that looks at candidate predictors."""

    target: str | None = None
    event: Many = None
    non_event: Many = None
    features: Many = None
    exclude: Many = None
    categorical: Many = None
    weights: str | None = None
    weight_type: choices.WeightType | None = None
    trials: str | None = None
    cluster: str | None = None
    no_safeguards: bool = False

    def keywords(self) -> dict[str, Any]:
        keywords = asdict(self)
        return {"safeguards": not keywords.pop("no_safeguards"), **keywords}


@flag_group("data", sort_key=1)
class DataFlags(CandidateFlags):
    """With those that only a fit takes."""

    letter_case: choices.LetterCase = "auto"
    offset: str | None = None
    seed: int = 0


@flag_group("model", sort_key=2)
class ModelFlags:
    formula: str | None = None
    text: Many = None
    reference: Many = None
    pool_rare: float | None = None
    missing: choices.Missing = "auto"
    imputations: int | None = None
    auxiliary: Many = None
    method: choices.Method = "auto"
    multiclass: choices.Multiclass | None = None
    order: Many = None
    matched: str | None = None
    random_intercept: str | None = None
    strata: str | None = None
    fpc: str | None = None
    subpopulation: str | None = None
    penalty: choices.PenaltyKind | None = None
    strength: float | None = None
    l1_ratio: float | None = None
    one_se: bool = False
    no_standardise: bool = False
    select: choices.Selection | None = None
    p_remove: float | None = None
    keep: Many = None
    covariance: choices.Covariance = "auto"
    class_weight: Many = None
    expected_signs: Annotated[Many, Parameter(alias="--expect")] = None
    bounds: Many = None
    penalty_factors: Many = None
    soft_labels: bool = False

    def keywords(self) -> dict[str, Any]:
        keywords = asdict(self)
        del keywords["strength"], keywords["l1_ratio"], keywords["one_se"], keywords["no_standardise"]
        return keywords | {
            "penalty": self._penalty(),
            "reference": dict(split_pairs("--reference", self.reference, "region=north")),
            "expected_signs": dict(split_pairs("--expected-signs", self.expected_signs, "age=-")),
            "class_weight": self._class_weight(),
            "bounds": bounds_from_flag(self.bounds),
            "penalty_factors": factors_from_flag(self.penalty_factors),
        }

    def _penalty(self) -> Penalty | None:
        if self.penalty or self.text:
            return Penalty(
                self.penalty or "ridge", self.strength, self.l1_ratio, self.one_se, not self.no_standardise
            )
        if self.strength is not None or self.l1_ratio is not None or self.one_se or self.no_standardise:
            raise OddsmithError("tuning_needs_penalty")
        return None

    def _class_weight(self) -> str | dict[str, float] | None:
        if self.class_weight == ["balanced"]:
            return "balanced"
        weights = dict(split_pairs("--class-weight", self.class_weight, "bad=5"))
        try:
            return msgspec.convert(weights, dict[str, float], strict=False) or None
        except msgspec.ValidationError:
            raise OddsmithError("class_weight_flag") from None
