"""Other models fitted to the rows of a fit, for comparison with it."""

import re
from collections.abc import Callable
from dataclasses import replace

import msgspec

from oddsmith.design.factors import factor_name
from oddsmith.design.formula import Formula, has_dot, outcome_of, parse_formula, plain_formula
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.fitting.job import Job
from oddsmith.fitting.no_intercept import check_options
from oddsmith.fitting.pipeline import fit_rows
from oddsmith.inference.validity import require_unpenalised
from oddsmith.messages import Message
from oddsmith.model.fitted import FitResult
from oddsmith.tables.table import match_names

_QUOTED_OR_DOT = re.compile(r"`[^`]*`|(?<![^\s~+\-*:(])\.(?![^\s+\-*:^)])")


def with_formula(fitted: FitResult, formula: str) -> FitResult:
    """The formula may use any of the fit's predictors, in the roles they have there."""
    record, variables = fitted.record, fitted.plan.variables
    require_unpenalised(record, "nested_test")
    if record.recipe.binning or fitted.is_sampled:
        raise OddsmithError("scorecard_formula" if record.recipe.binning else "streamed_formula")
    if (outcome := outcome_of(formula)) and not match_names([outcome], [record.outcome.column]):
        raise OddsmithError("formula_outcome_differs", named=outcome, target=record.outcome.column)

    def resolve(name: str) -> str:
        if found := match_names([name], variables).get(name):
            return found
        raise unknown_name("model_predictor", name, variables, Message("advice.fit_larger"))

    fitted_terms = [term for term in fitted.plan.terms if term_name(term) in record.design.spans]
    parsed = _update_formula(formula, resolve, fitted_terms, record.has_intercept)
    factors = {factor for term in parsed.terms for factor in term}
    recast = [name for name in parsed.categorical if variables[name].role == "number"]
    transformed = [factor.column for factor in factors if factor != FactorSpec(factor.column)]
    recast += [name for name in transformed if variables[name].role != "number"]
    if recast:
        role = Message(f"role.{variables[recast[0]].role}")
        raise OddsmithError("role_in_fit", column=recast[0], role=role)
    columns = {factor.column for factor in factors}
    used = {name: variable for name, variable in variables.items() if name in columns}
    plan = replace(fitted.plan, variables=used, terms=parsed.terms, has_intercept=parsed.has_intercept)
    recipe = msgspec.structs.replace(record.recipe, formula=formula, features=None, select=None)
    if not plan.has_intercept:
        check_options(recipe)
    return fit_rows(Job(recipe, plan, record.outcome), fitted.sample)


def _update_formula(
    formula: str, resolve: Callable[[str], str], terms: list[TermSpec], has_intercept: bool
) -> Formula:
    """As in R's `update`, a dot stands for the model. Each term keeps its curve unless the formula spells it out."""

    def names(term: TermSpec) -> frozenset[str]:
        return frozenset(factor.name for factor in term)

    spelled = {names(term) for term in parse_formula(formula, resolve, ["."]).terms}
    quoted = [[factor_name(f"`{factor.column}`", factor.function) for factor in term] for term in terms]
    dot = f"({' + '.join(map(':'.join, quoted)) or 1})"
    expanded = _QUOTED_OR_DOT.sub(
        lambda found: dot if found[0] == "." else found[0], plain_formula(formula, resolve)
    )
    parsed = parse_formula(expanded, resolve, [], has_intercept=has_intercept or not has_dot(formula))
    kept = {names(term): term for term in terms if names(term) not in spelled}
    return replace(parsed, terms=[kept.get(names(term), term) for term in parsed.terms])
