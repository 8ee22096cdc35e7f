"""What stays fixed when a recipe is run again on other rows."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from oddsmith.arrays import Floats
from oddsmith.design.encoding import TermValues
from oddsmith.design.learning import Plan
from oddsmith.engine.layout import Layout
from oddsmith.model.fitted import FitResult, Procedure
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Outcome


@dataclass(frozen=True)
class Job:
    """A `quick` job is a resample: it needs only scores, so it skips the covariance and the separation LP."""

    recipe: Recipe
    plan: Plan
    outcome: Outcome
    quick: bool = False
    procedure: Procedure | None = None
    # Columns that some other imputed set cannot estimate, and so none does.
    left_out: tuple[int, ...] = ()
    # Firth's estimate for an earlier imputed set, in that problem's basis.
    earlier_estimate: Floats | None = None
    # The fit had no clusters, so any in a resample only keep the copies of a row in one fold.
    has_independent_rows: bool = False

    @staticmethod
    def resample_of(fitted: FitResult) -> "Job":
        job = Job(fitted.record.recipe, fitted.plan, fitted.record.outcome, True, fitted.procedure)
        return replace(job, has_independent_rows=fitted.sample.sampling.clusters is None)

    @property
    def is_newton(self) -> bool:
        """The solvers for penalties and bounds have their own ways with wide models."""
        return not (self.recipe.penalty or self.recipe.bounds)

    def layout_of(self, values: TermValues) -> Layout:
        return self.absorb(
            values.layout() if self.plan.has_intercept else values.layout().without_intercept()
        )

    def absorb(self, layout: Layout) -> Layout:
        """With any category of many levels absorbed, where the model allows it."""
        return layout.absorbing() if self.is_newton and self.outcome.family.supports("absorption") else layout

    def with_intercept(self) -> "Job":
        return replace(self, plan=replace(self.plan, has_intercept=True))

    def with_recipe(self, **options: Any) -> "Job":
        return replace(self, recipe=msgspec.structs.replace(self.recipe, **options))

    def with_strength_of(self, fitted: FitResult) -> "Job":
        """With any penalty held at the strength that this fit chose."""
        penalty, strength = self.recipe.penalty, fitted.record.statistics.strength
        return self.with_recipe(
            penalty=penalty and msgspec.structs.replace(penalty, strength=strength, one_se=False)
        )
