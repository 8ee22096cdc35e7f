"""Other models on a fit's own rows and imputations, so that the tables of one article agree with each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from oddsmith.design.factors import Category, Factor
from oddsmith.design.learning import Plan, learn_design
from oddsmith.design.sample import Sample
from oddsmith.design.specification import FactorSpec
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Values, Variable, is_missing, read_columns
from oddsmith.errors import OddsmithError
from oddsmith.fitting.impute.gap_design import gaps_of
from oddsmith.fitting.impute.imputation import KnownSets, plan_imputation
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_design
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.tables.table import match_names
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.split_columns import training_places

# Columns to add to one set of rows, such as the quartile of each.
Derivation: TypeAlias = Callable[[Sample], dict[str, Values]]


def require_plain_terms(fitted: FitResult) -> None:
    """An article's tables have a row for each variable, with one odds ratio, on rows that are all in memory."""
    record = fitted.record
    obstacles = {
        "streamed": fitted.is_sampled,
        "scorecard": record.recipe.binning,
        "text": record.design.has_text,
        "limits": record.recipe.bounds or record.recipe.soft_labels,
        "classes": len(record.family.odds_contrasts(len(record.coefficients))[0]) > 1,
    }
    if reason := next((name for name, applies in obstacles.items() if applies), None):
        raise OddsmithError("no_article", reason=Message(f"no_article.{reason}"))


def _completed_sets(fitted: FitResult, offered: Design) -> list[Sample]:
    """They are drawn again, just the same, where the fit was too large to keep them."""
    kept = [fit.sample for fit in fitted.imputed]
    if kept and not any(gaps_of(offered, sample) for sample in kept):
        return kept
    job = Job(fitted.record.recipe, fitted.plan, fitted.record.outcome)
    imputation = plan_imputation(job, offered, fitted.sample)[1]
    if imputation is None:
        return [fitted.sample]
    is_spared = any(finding.code == "imputations_spared" for finding in fitted.record.findings)
    return list(imputation.leading_sets() if is_spared else imputation.sets())


@dataclass(frozen=True)
class Refits:
    """`offered` has every term that the fit was offered, before any selection. `sets` have no gaps to impute."""

    fitted: FitResult
    offered: Design
    sample: Sample
    sets: list[Sample]

    @staticmethod
    def of(fitted: FitResult) -> "Refits":
        require_plain_terms(fitted)
        offered = learn_design(fitted.plan, fitted.sample, safeguards=fitted.record.recipe.safeguards)[0]
        return Refits(fitted, offered, fitted.sample, _completed_sets(fitted, offered))

    @cached_property
    def job(self) -> Job:
        """With no search and no penalty."""
        record = self.fitted.record
        job = Job(record.recipe, self.fitted.plan, record.outcome).with_intercept()
        return job.with_recipe(penalty=None, penalty_factors={}, select=None)

    @cached_property
    def model_columns(self) -> list[str]:
        """Without any that was dropped as a copy of others, or that a penalty shrank to nothing."""
        record = self.fitted.record
        design = Scorer(record).design
        if record.recipe.penalty:
            slopes, spans = record.coefficients, record.design.spans
            design = design.with_terms([term for term in design.terms if slopes[:, spans[term.name]].any()])
        return list(design.variables)

    def resolve(self, name: str) -> str:
        """A candidate predictor, or any other column of the table that has no role."""
        if found := match_names([name], self.offered.variables).get(name):
            return found
        assert self.fitted.table is not None
        header = self.fitted.table.resolve(name)
        if header in self.fitted.record.recipe.roles.values():
            raise OddsmithError("column_has_role", column=header)
        return header

    def with_columns(self, names: Sequence[str], *, allow_gaps: bool = False) -> "Refits":
        """With columns of the table that the fit was not offered. Their gaps were never imputed."""
        if not (new := [name for name in dict.fromkeys(names) if name not in self.offered.variables]):
            return self
        table, recipe = self.fitted.table, self.fitted.record.recipe
        assert table is not None
        variables = {}
        for name in new:
            is_category = table.types[name].kind == "text" or name in recipe.categorical
            variables[name] = Variable(name, "category" if is_category else "number", table.types[name])

        def extend(sample: Sample) -> Sample:
            rows = table.take(training_places(replace(self.fitted, sample=sample)))
            return replace(sample, columns=sample.columns | read_columns(rows, variables))

        sample = extend(self.sample)
        for name in () if allow_gaps else new:
            if gaps := int(is_missing(sample.columns[name]).sum()):
                raise OddsmithError("gaps_outside_fit", column=name, rows=gaps)
        plan = Plan(variables, [(FactorSpec(name),) for name in new])
        added = learn_design(plan, sample, safeguards=recipe.safeguards)[0]
        if constant := [name for name in new if name not in added.variables]:
            raise OddsmithError("column_is_constant", column=constant[0])
        offered = self.offered
        design = Design(offered.variables | added.variables, offered.terms + added.terms, offered.offset)
        return Refits(self.fitted, design, sample, list(map(extend, self.sets)))

    def main_terms(self, name: str) -> list[Term]:
        """The column by itself, in the shape that it was offered in."""
        if self.offered.variables[name].levels:
            return [Term(name, [Category(name)])]
        terms = [term for term in self.offered.terms if name in term.columns]
        factor: Factor = next(factor for factor in terms[0].factors if factor.column == name)
        return [term for term in terms if set(term.columns) == {name}] or [Term(name, [factor])]

    def adjustment(self, names: Sequence[str]) -> list[Term]:
        """These columns, and the model's interactions among them."""
        terms = [term for name in names for term in self.main_terms(name)]
        in_model = [term for term in self.offered.terms if term.name in self.fitted.record.design.spans]
        return terms + [
            term for term in in_model if len(set(term.columns)) > 1 and {*term.columns} <= {*names}
        ]

    def fit(
        self, terms: list[Term], variables: Sequence[Variable] = (), derive: Derivation | None = None
    ) -> FitResult:
        """The model of these terms. Any `variables` that were not offered get their columns from `derive`."""
        known = self.offered.variables | {variable.name: variable for variable in variables}
        design = Design(known, terms, self.offered.offset).with_terms(terms)

        def with_derived(sample: Sample) -> Sample:
            return replace(sample, columns=sample.columns | derive(sample)) if derive else sample

        sample = with_derived(self.sample)
        with single_threaded_blas():
            if len(self.sets) == 1 or not (variables or gaps_of(design, sample)):
                return fit_design(self.job, design, sample)
            gaps = gaps_of(self.offered, self.sample)
            sets = KnownSets(self.job, design, sample, gaps, list(map(with_derived, self.sets)))
            return sets.pool(design, fit_design)
