"""What the user asked for. It is kept in the model file, and can be run again on other rows."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import msgspec

from oddsmith.tables.types import EVERY_COLUMN

Missing: TypeAlias = Literal["auto", "impute", "indicator", "drop", "error"]
Method: TypeAlias = Literal["auto", "ml", "firth"]
WeightType: TypeAlias = Literal["frequency", "sampling"]
Multiclass: TypeAlias = Literal["softmax", "ovr", "ordinal"]
PenaltyKind: TypeAlias = Literal["ridge", "lasso", "elasticnet"]
Covariance: TypeAlias = Literal["auto", "model", "HC0", "HC1", "HC2", "HC3"]
Selection: TypeAlias = Literal["aic", "p", "lasso", "lasso_1se"]
LetterCase: TypeAlias = Literal["auto", "keep", "merge"]
Trend: TypeAlias = Literal["rising", "falling", "peak", "valley", "free"]
UpdateMethod: TypeAlias = Literal["intercept", "slope", "refit"]
Sign: TypeAlias = Literal["+", "-"]
CovarianceKind: TypeAlias = Literal[
    "model", "HC0", "HC1", "HC2", "HC3", "cluster", "sampling", "survey", "dispersion", "posterior"
]

# The options that name one column which is not a predictor.
SURVEY_ROLES = ("strata", "fpc", "subpopulation")
ROLES = ("target", "weights", "trials", "offset", "cluster", "matched", "random_intercept", *SURVEY_ROLES)
BINNING_BY_COLUMN = ("cuts", "specials", "trends", "groups", "merges", "min_share", "max_bins")
MAX_TERMS, _MAX_BINS = 20, 8
NO_OUT_OF_TIME = "none"
COLUMN_LISTS = ("features", "exclude", "categorical", "text", "auxiliary", "keep")


# A pickled `TableClassifier` names this class by its module and gives its fields by position, so both must stay.
class Penalty(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Adds strength * (l1_ratio * |b| + (1 - l1_ratio) * b² / 2) to the mean loss, on standardised columns.

    Attributes:
        kind: "ridge", "lasso" or "elasticnet".
        strength: glmnet's lambda. By default it is chosen by cross-validation.
        l1_ratio: The lasso's share of an elastic net; 0.5 by default.
        one_se: Take the strongest penalty whose held-out loss is within one standard error of the least.
        standardise: False penalises the coefficients in their columns' own units, as scikit-learn does.

    Examples:
        >>> ridge = oddsmith.fit("heart_disease.csv", target="disease", penalty=oddsmith.Penalty("ridge", 0.1))
        >>> oddsmith.Penalty("elasticnet").l1_share
        0.5
    """

    kind: PenaltyKind
    strength: float | None = None
    l1_ratio: float | None = None
    one_se: bool = False
    standardise: bool = True

    @property
    def l1_share(self) -> float:
        """The lasso's share of the penalty, from 0 for a ridge to 1 for a lasso."""
        return {"ridge": 0.0, "lasso": 1.0}.get(self.kind, 0.5 if self.l1_ratio is None else self.l1_ratio)


class Binning(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a scorecard cuts its predictors. Where an option is by column, "*" stands for all the others.

    Attributes:
        min_share: The least share of the rows in a range or group. By default a bin may be as small as its
            evidence allows. It may be by column.
        max_bins: The most ranges or groups for one column. It may be by column.
        monotone: Whether risk must only rise or only fall across a number's bins.
        trends: By column: "rising", "falling", "peak", "valley" or "free". Overrides `monotone`.
        groups: Your own groups of levels, by column. Levels that you leave out are grouped for you.
        cuts: Your own cut points, by column. A bin includes its lower cut.
        specials: Values that get a bin of their own, such as -999: by column, or one list for all.
        merges: By column, where "missing" or a special value goes: into the bin that holds some value or level, or
            the "nearest" in bad rate, the "riskiest" or the "safest".

    Examples:
        >>> binning = oddsmith.Binning(max_bins=4, cuts={"age": [45, 60]})
        >>> card = oddsmith.scorecard("heart_disease.csv", target="disease", binning=binning)
    """

    min_share: float | dict[str, float] | None = None
    max_bins: int | dict[str, int] = _MAX_BINS
    monotone: bool = True
    trends: dict[str, Trend] = {}
    groups: dict[str, list[list[str]]] = {}
    cuts: dict[str, list[float]] = {}
    specials: dict[str, list[float]] | list[float] = {}
    merges: dict[str, dict[Any, Any]] = {}

    def by_column(self, option: str) -> dict[str, Any]:
        """Returns an option by column, with a setting for all of them under "*".

        Examples:
            >>> oddsmith.Binning(max_bins=5).by_column("max_bins")
            {'*': 5}
        """
        value = getattr(self, option)
        return value if isinstance(value, dict) else {} if value is None else {EVERY_COLUMN: value}


class Screening(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The limits that a column must meet to be on a scorecard. Whatever they are, its bins must beat chance.

    Attributes:
        min_iv: The least information value.
        max_missing: The greatest share of blanks.
        max_psi: The greatest PSI of a period against the first, where that is significant. It needs `date`.
        max_correlation: Of two columns whose weights of evidence are more alike, the less informative goes.
        max_p: The greatest p-value of a coefficient. By default 0.05, but no limit where every candidate has room
            and there are under 500 bads, as tests on so few drop real information.
        max_vif: The greatest variance inflation factor.

    Examples:
        >>> limits = oddsmith.Screening(min_iv=0.02, max_correlation=0.7)
        >>> card = oddsmith.scorecard("heart_disease.csv", target="disease", screening=limits)
    """

    min_iv: float = 0.0
    max_missing: float = 1.0
    max_psi: float = 0.25
    max_correlation: float = 0.9
    max_p: float | None = None
    max_vif: float = 5.0


class Scaling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A scorecard's scale: `base_score` points at `base_odds` non-events to one event, and `pdo` more as they double.

    Examples:
        >>> card = oddsmith.scorecard("heart_disease.csv", target="disease", scaling=oddsmith.Scaling(pdo=40))
    """

    base_score: float = 600.0
    base_odds: float = 50.0
    pdo: float = 20.0


class Recipe(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The keywords of `oddsmith.fit`, which documents them. A scorecard has `binning` and `scaling`."""

    target: str
    event: list[str] | None = None
    non_event: list[str] | None = None
    features: list[str] | None = None
    exclude: list[str] = []
    formula: str | None = None
    categorical: list[str] = []
    text: list[str] = []
    reference: dict[str, str] = {}
    pool_rare: float | None = None
    letter_case: LetterCase = "auto"
    weights: str | None = None
    weight_type: WeightType | None = None
    trials: str | None = None
    soft_labels: bool = False
    offset: str | None = None
    cluster: str | None = None
    strata: str | None = None
    fpc: str | None = None
    subpopulation: str | None = None
    matched: str | None = None
    random_intercept: str | None = None
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    missing: Missing = "auto"
    imputations: int | None = None
    auxiliary: list[str] = []
    method: Method = "auto"
    multiclass: Multiclass | None = None
    order: list[str] | None = None
    penalty: Penalty | None = None
    select: Selection | None = None
    p_remove: float | None = None
    keep: list[str] = []
    covariance: Covariance = "auto"
    expected_signs: dict[str, Sign] = {}
    bounds: dict[str, tuple[float | None, float | None]] = {}
    penalty_factors: dict[str, float] = {}
    binning: Binning | None = None
    scaling: Scaling | None = None
    screening: Screening | None = None
    max_terms: int | None = None
    date: str | None = None
    out_of_time: str | float | None = None
    holdout: float | None = None
    safeguards: bool = True
    seed: int = 0

    @property
    def roles(self) -> dict[str, str]:
        """The column in each of the `ROLES` that is filled."""
        return {role: name for role in ROLES if (name := getattr(self, role))}

    def keeps(self, columns: list[str]) -> bool:
        """Whether a term of these columns is spared by selection and penalties."""
        return set(columns) <= set(self.keep)

    @property
    def has_shares(self) -> bool:
        """Whether the outcome of a row is a share of events, and not a class."""
        return bool(self.trials or self.soft_labels)

    @property
    def family_name(self) -> str | None:
        """The family that was asked for, if it is not the plain one."""
        return "matched" if self.matched else "multilevel" if self.random_intercept else self.multiclass

    @property
    def grouping(self) -> str | None:
        """The column that says which rows belong together, for whichever reason."""
        return self.cluster or self.matched or self.random_intercept

    @property
    def is_survey(self) -> bool:
        return bool(self.strata or self.fpc or self.subpopulation)

    @property
    def states_dependence(self) -> bool:
        """Whether the user has said how the rows were drawn, so that the safeguards need not look for clusters."""
        return bool(self.grouping or self.strata or self.fpc)

    @property
    def covariance_kind(self) -> CovarianceKind:
        if self.is_survey:
            return "survey"
        if self.cluster:
            return "cluster"
        if self.weight_type == "sampling":
            return "sampling"
        if self.covariance != "auto":
            return self.covariance
        return "HC0" if self.class_weight or self.soft_labels else "model"


def several(value: Any) -> list[Any]:
    """The values of an option that takes one or many."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
