"""Everything that a fitted model knows without its rows. This is the model file, field for field."""

from abc import ABC
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.design.terms import Design
from oddsmith.engine.layout import move_intercepts
from oddsmith.engine.symmetric import (
    DiagonalLowRank,
    Symmetric,
    bordered,
    cells,
    shear,
    submatrix,
    unit_columns,
)
from oddsmith.families import Family, family_type
from oddsmith.findings import Finding
from oddsmith.measures.calibrators import Calibrator
from oddsmith.messages import Message
from oddsmith.model.baseline import Baseline
from oddsmith.model.blanks import Blanks
from oddsmith.model.card_record import CardRecord
from oddsmith.model.group_effects import GroupEffects
from oddsmith.model.recipe import CovarianceKind, Recipe
from oddsmith.tables.types import ColumnType, ReadOptions

FORMAT = 2
# The measures that depend on the rule for decisions.
AT_THRESHOLD = ("accuracy", "majority_rate", "recall", "specificity", "precision", "npv", "f1", "macro_f1")

if TYPE_CHECKING:
    StoredCovariance = Symmetric
else:

    class StoredCovariance(ABC):  # noqa: B024
        """`Symmetric` as one class, since msgspec decodes no union of types that it does not know."""

    StoredCovariance.register(np.ndarray)
    StoredCovariance.register(DiagonalLowRank)


class Outcome(msgspec.Struct, frozen=True, dict=True):
    """`classes` are the non-event and the event, or all classes with the reference first.

    `link` is the name of the family. `members` gives the class of each value that the column may hold.
    """

    column: str
    type: ColumnType
    link: str
    classes: list[str]
    members: dict[str, int]

    @cached_property
    def family(self) -> Family:
        return family_type(self.link)(self.classes)

    @property
    def class_of(self) -> dict[str, int]:
        """As `members`, which is empty where the column counts events out of trials."""
        return self.members or {name: index for index, name in enumerate(self.classes)}


class ProfileLimits(msgspec.Struct, frozen=True, omit_defaults=True):
    """By coefficient, NaN where Wald's figures stand instead. Those `deferred` have none until asked for."""

    level: float
    low: Floats
    high: Floats
    log_p: Floats
    deferred: list[int] = []


class Uncertainty(msgspec.Struct, frozen=True, omit_defaults=True):
    """How precisely the coefficients are known.

    Attributes:
        covariance: Of the equations laid end to end, with each intercept taken at `Record.centre`, where it is
            nearly uncorrelated with the slopes. At zero, a timestamp would cancel every digit of a prediction's.
        df: Degrees of freedom for t tests, by coefficient; None for z tests.
        missing_information: By coefficient, after multiple imputation.
        profile: Kept for a Firth fit, whose table needs it once the rows are gone.
        nuisance: The further rows of `whole`. `df` and `missing_information` then have places for them too.
    """

    kind: CovarianceKind
    covariance: StoredCovariance
    df: Floats | None = None
    missing_information: Floats | None = None
    profile: ProfileLimits | None = None
    nuisance: Floats | None = None

    @staticmethod
    def of(kind: CovarianceKind, whole: Symmetric, nuisance: int, df: Floats | None = None) -> "Uncertainty":
        if not nuisance:
            return Uncertainty(kind, whole, df)
        places = np.arange(len(whole))
        rows = cells(whole, places[-nuisance:], places)
        return Uncertainty(kind, submatrix(whole, places[:-nuisance]), df, nuisance=rows)

    @property
    def whole(self) -> Symmetric:
        """The covariance of the coefficients and then of any nuisance parameters."""
        return self.covariance if self.nuisance is None else bordered(self.covariance, self.nuisance)


class Statistics(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The counts and likelihoods of a fit.

    Attributes:
        method: An "updated" model and one whose coefficients were "given" describe rows that they were not fitted to.
        observations: Rows, counted with their frequency weights.
        individuals: Observations, counted with their trials; `class_counts` divides them by class.
        has_likelihood: False where weights, a penalty or pooling leave AIC and likelihood ratios meaningless.
        optimistic: Whether terms or bins were chosen by looking at the outcome.
        design_df: Of a survey, the clusters or rows that were fitted, less their strata.
        dispersion: Pearson's, where trials vary more than binomially and that was allowed for.
    """

    method: Literal["ml", "firth", "penalised", "updated", "given"]
    rows_read: int
    rows_used: int
    observations: float
    class_counts: list[float]
    parameters: int
    log_likelihood: float
    null_log_likelihood: float
    saturated_log_likelihood: float = 0.0
    penalised_log_likelihood: float | None = None
    has_likelihood: bool = True
    optimistic: bool = False
    iterations: int = 0
    strength: float | None = None
    imputations: int | None = None
    clusters: int | None = None
    design_df: float | None = None
    dispersion: float | None = None

    @property
    def individuals(self) -> float:
        return sum(self.class_counts)


class Threshold(msgspec.Struct, frozen=True, omit_defaults=True):
    """The event is decided where the probability is at least `value`. `target` is what the rule aimed at."""

    value: float = 0.5
    rule: Literal["default", "given", "costs", "recall", "precision", "youden", "score"] = "default"
    target: float | None = None

    @property
    def cutoff(self) -> int | None:
        """The lowest score that a scorecard approves. It then decides by that, and `value` is only its equivalent."""
        return round(self.target) if self.rule == "score" and self.target is not None else None


class MetricRecord(msgspec.Struct, frozen=True):
    estimate: float
    ci_low: float | None
    ci_high: float | None


class ValidationRecord(msgspec.Struct, frozen=True):
    """How the recipe did on rows that it had not seen, by metric."""

    method: str
    rows: float
    metrics: dict[str, MetricRecord]


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """`columns` are the candidate predictors, before any selection."""

    name: str | None = None
    columns: list[str] = []
    reading: ReadOptions | None = None
    fingerprint: str | None = None
    array_width: int | None = None  # Where the columns had no names.


class Repeats(msgspec.Struct, frozen=True, omit_defaults=True):
    """Rows that were found to belong together, though the recipe named no clusters.

    Attributes:
        columns: Identifiers, the coarsest first, or the columns on which copies agree.
        share: Of the rows, those that copy an earlier one.
        in_index: Whether the identifiers are levels of a pandas index.
        crossed: Identifiers that are not nested in the first.
    """

    kind: Literal["identifier", "copies"]
    columns: list[str]
    share: float = 0.0
    has_blanks: bool = False
    in_index: bool = False
    crossed: list[str] = []

    @property
    def as_cluster(self) -> str | None:
        """The column that gives the very same clusters when it is named as `cluster`."""
        return (
            self.columns[0] if self.kind == "identifier" and not (self.has_blanks or self.in_index) else None
        )

    @property
    def cause(self) -> Message:
        return Message(f"dependence.{self.kind}", column=self.columns[0])


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, eq=False):
    """A fitted model.

    Attributes:
        coefficients: In the columns' own units, a row for each of the family's equations.
        nuisance: The family's parameters that belong to no column.
        has_intercept: Without one, coefficient 0 and its variance are zero, and so is `centre`.
        aliased: Positions of the design's columns that were dropped. Their coefficients are zero.
        on_bound: Positions of the coefficients that a bound holds, which have no variance of their own.
        centre: A typical value of each design column, and zero for indicators.
        averages: The training mean of each design column.
        repeats: What the safeguards made clusters of. The recipe names that as `cluster` where it can.
    """

    format: int
    package_version: str
    outcome: Outcome
    design: Design
    coefficients: Floats
    nuisance: list[float] = []
    groups: GroupEffects | None = None
    has_intercept: bool = True
    aliased: list[int]
    on_bound: list[int] = []
    centre: Floats
    averages: Floats
    uncertainty: Uncertainty | None
    blanks: Blanks | None = None
    calibration: list[Calibrator] = []
    threshold: Threshold = Threshold()
    card: CardRecord | None = None
    statistics: Statistics
    findings: list[Finding]
    recipe: Recipe
    repeats: Repeats | None = None
    source: Source = Source()
    validated: ValidationRecord | None = None
    baseline: Baseline | None = None

    @property
    def family(self) -> Family:
        family = self.outcome.family
        return replace(family, nuisance=tuple(self.nuisance)) if self.nuisance else family

    @property
    def equation_labels(self) -> list[str] | None:
        """The `class` of each row of coefficients in a table, or None where tables have no such column."""
        return self.family.equation_labels(len(self.coefficients))

    @property
    def model_equations(self) -> list[range]:
        """The rows of coefficients in each model that was fitted by itself."""
        return self.family.model_equations(len(self.coefficients))

    @property
    def estimated(self) -> Ints:
        """Positions of the design's columns that have a coefficient."""
        return np.setdiff1d(np.arange(0 if self.has_intercept else 1, self.design.width), self.aliased)

    @property
    def spans_constant(self) -> bool:
        """By an intercept or, in its place, by a term with a column for every level."""
        return self.has_intercept or bool(self.design.groups)

    @property
    def aliased_main_effects(self) -> list[int]:
        """The dropped columns outside interactions. Their effects are unknown, not zero."""
        return [place for place in self.aliased if len(self.design.term_at(place).factors) == 1]

    def positions(self, design: Design) -> Ints:
        """Where the coefficients of a `design` with some of these terms are among all."""
        return np.array([0, *(place for term in design.terms for place in self.design.spans[term.name])])

    @property
    def centred_coefficients(self) -> Floats:
        """With each intercept taken at `centre`, to go with the stored covariance."""
        return move_intercepts(self.coefficients, self.centre)

    def parameters(self, centre: Floats) -> Floats:
        """The equations end to end, with their intercepts at this `centre`, and then any nuisance parameters."""
        return np.append(move_intercepts(self.coefficients, centre), self.nuisance)

    def in_tables(self, parameters: Floats) -> Floats:
        """Along the last axis, with the family's `intercepts` in the places of the intercept and the nuisance."""
        if (intercepts := self.family.intercepts()) is None or not intercepts[0]:
            return parameters
        places, shown = [0, *range(self.coefficients.size, parameters.shape[-1])], parameters.copy()
        shown[..., places] = parameters[..., places] @ intercepts[1].T
        return shown

    def table_estimates(self) -> tuple[Floats, Floats]:
        """Every parameter as tables give it, and its variance or NaN."""
        estimates = self.in_tables(np.append(self.coefficients, self.nuisance))
        if self.uncertainty is None:
            return estimates, np.full(len(estimates), np.nan)
        covariance = uncentre_covariance(self.uncertainty.whole, self.centre, len(self.nuisance))
        variances = covariance.diagonal().copy()
        if self.family.intercepts():
            places = np.append(0, np.arange(self.coefficients.size, len(estimates)))
            rows = self.in_tables(unit_columns(len(estimates), places).T)[:, places]
            variances[places] = (rows.T @ cells(covariance, places, places) @ rows).diagonal()
        return estimates, variances

    def covariance(self) -> Floats | None:
        """Of `coefficients.ravel()`."""
        if self.uncertainty is None:
            return None
        return np.asarray(uncentre_covariance(self.uncertainty.covariance, self.centre))


def uncentre_covariance(covariance: Symmetric, centre: Floats, nuisance: int = 0) -> Symmetric:
    """Its last rows may be those of so many nuisance parameters."""
    if not centre.any():
        return covariance
    width = len(centre)
    intercepts, centres = np.zeros((2, len(covariance), (len(covariance) - nuisance) // width))
    for equation in range(centres.shape[1]):
        intercepts[equation * width, equation] = 1.0
        centres[equation * width : (equation + 1) * width, equation] = centre
    return shear(covariance, intercepts, -centres)
