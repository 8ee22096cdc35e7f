"""The flags that say what to model. They mirror the keywords of `oddsmith.fit`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import msgspec
from cyclopts import Group, Parameter

from oddsmith import Penalty
from oddsmith.api.keywords import (
    Covariance,
    LetterCase,
    Method,
    Missing,
    Multiclass,
    PenaltyKind,
    Selection,
    WeightType,
)
from oddsmith.cli.flags import Many, split_pairs
from oddsmith.errors import OddsmithError


@Parameter(name="*", group=Group("data", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class DataFlags:
    """The columns and their roles."""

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


@Parameter(name="*", group=Group("model", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """The terms and the estimator."""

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
        del keywords["strength"], keywords["l1_ratio"]
        return keywords | {
            "penalty": self._penalty(),
            "reference": dict(split_pairs("--reference", self.reference, "region=north")),
            "expected_signs": dict(split_pairs("--expected-signs", self.expected_signs, "age=-")),
            "class_weight": self._class_weight(),
        }

    def _penalty(self) -> Penalty | None:
        if self.penalty or self.text:
            return Penalty(self.penalty or "ridge", self.strength, self.l1_ratio)
        if self.strength is not None or self.l1_ratio is not None:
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
