"""The flags that say what to model. They mirror the keywords of `oddsmith.fit` and `oddsmith.scorecard`."""

from dataclasses import asdict
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from oddsmith import Penalty
from oddsmith.api import keywords as choices
from oddsmith.cli.flags import Many, flag_group, in_panel, split_pairs
from oddsmith.cli.limit_flags import bounds_from_flag, factors_from_flag
from oddsmith.errors import OddsmithError

_OUTCOME = in_panel("outcome")
_SAMPLING = in_panel("sampling")
_GAPS = in_panel("gaps")
_PREDICTORS = in_panel("predictors")
ESTIMATION = in_panel("estimation")


@flag_group("outcome")
class CandidateFlags:
    """The roles of the columns, for every command that looks at candidate predictors."""

    target: str | None = None
    event: Many = None
    non_event: Many = None
    trials: str | None = None
    features: Annotated[Many, _PREDICTORS] = None
    exclude: Annotated[Many, _PREDICTORS] = None
    categorical: Annotated[Many, _PREDICTORS] = None
    weights: Annotated[str | None, _SAMPLING] = None
    weight_type: Annotated[choices.WeightType | None, _SAMPLING] = None
    cluster: Annotated[str | None, _SAMPLING] = None
    no_safeguards: Annotated[bool, ESTIMATION] = False

    def keywords(self) -> dict[str, Any]:
        keywords = asdict(self)
        return {"safeguards": not keywords.pop("no_safeguards"), **keywords}


@flag_group("outcome")
class DataFlags(CandidateFlags):
    """With those that both a fit and a scorecard take."""

    pool_rare: Annotated[float | None, _PREDICTORS] = None
    letter_case: Annotated[choices.LetterCase, _PREDICTORS] = "auto"
    offset: Annotated[str | None, _PREDICTORS] = None
    method: Annotated[choices.Method, ESTIMATION] = "auto"
    covariance: Annotated[choices.Covariance, ESTIMATION] = "auto"
    seed: Annotated[int, ESTIMATION] = 0
    memory: Annotated[str | None, ESTIMATION] = None


@flag_group("shrinkage")
class ModelFlags:
    """Those that only a fit takes."""

    soft_labels: Annotated[bool, _OUTCOME] = False
    multiclass: Annotated[choices.Multiclass | None, _OUTCOME] = None
    order: Annotated[Many, _OUTCOME] = None

    formula: Annotated[str | None, _PREDICTORS] = None
    reference: Annotated[Many, _PREDICTORS] = None
    text: Annotated[Many, _PREDICTORS] = None

    class_weight: Annotated[Many, _SAMPLING] = None
    strata: Annotated[str | None, _SAMPLING] = None
    fpc: Annotated[str | None, _SAMPLING] = None
    subpopulation: Annotated[str | None, _SAMPLING] = None
    matched: Annotated[str | None, _SAMPLING] = None
    random_intercept: Annotated[str | None, _SAMPLING] = None

    missing: Annotated[choices.Missing, _GAPS] = "auto"
    imputations: Annotated[int | None, _GAPS] = None
    auxiliary: Annotated[Many, _GAPS] = None

    penalty: choices.PenaltyKind | None = None
    strength: float | None = None
    l1_ratio: float | None = None
    one_se: bool = False
    no_standardise: bool = False
    penalty_factors: Many = None
    select: choices.Selection | None = None
    p_remove: float | None = None
    keep: Many = None
    bounds: Many = None
    expected_signs: Annotated[Many, Parameter(alias="--expect")] = None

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
