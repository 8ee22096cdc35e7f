"""Other models fitted to the rows of a fit, for comparison with it."""

import re
from collections.abc import Callable
from dataclasses import replace

import msgspec

from oddsmith.design.factors import factor_name
from oddsmith.design.formula import Formula, outcome_of, parse_formula
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.fitting.job import Job
from oddsmith.fitting.pipeline import fit_sample
from oddsmith.inference.validity import require_unpenalised
from oddsmith.model.fitted import FitResult
from oddsmith.tables.table import match_names

_QUOTED_OR_DOT = re.compile(r"`[^`]*`|(?<![^\s~+\-*:(])\.(?![^\s+\-*:^)])")


def with_formula(fitted: FitResult, formula: str) -> FitResult:
    """The formula may use any of the fit's predictors, in the roles they have there."""
    record, variables = fitted.record, fitted.plan.variables
    require_unpenalised(record, "A test of nested models")
    if record.recipe.binning or fitted.is_sampled:
        kind = "A scorecard" if record.recipe.binning else "A streamed fit"
        raise OddsmithError(f"{kind} cannot be refitted from a formula. Use term_tests() or joint_test().")
    if (outcome := outcome_of(formula)) and not match_names([outcome], [record.outcome.column]):
        raise OddsmithError(
            f'The formula\'s outcome is "{outcome}", but the fit\'s is "{record.outcome.column}".'
        )

    def resolve(name: str) -> str:
        if found := match_names([name], variables).get(name):
            return found
        error = unknown_name("model_predictor", name, variables)
        raise OddsmithError(
            f"{error} To test a further column, fit the larger model and compare it with the smaller."
        )

    own_terms = [term for term in fitted.plan.terms if term_name(term) in record.design.spans]
    parsed = _updated(formula, resolve, own_terms)
    factors = {factor for term in parsed.terms for factor in term}
    recast = [name for name in parsed.categorical if variables[name].role == "number"]
    recast += [
        own.column
        for own in factors
        if variables[own.column].role != "number" and own != FactorSpec(own.column)
    ]
    if recast:
        raise OddsmithError(
            f'The fit holds "{recast[0]}" as a {variables[recast[0]].role}. To use it otherwise, fit that model '
            "by itself and compare the two fits."
        )
    used = {factor.column for factor in factors}
    plan = replace(
        fitted.plan,
        variables={name: own for name, own in variables.items() if name in used},
        terms=parsed.terms,
    )
    recipe = msgspec.structs.replace(record.recipe, formula=formula, features=None, select=None)
    return fit_sample(Job(recipe, plan, record.outcome), fitted.sample)


def _updated(formula: str, resolve: Callable[[str], str], terms: list[TermSpec]) -> Formula:
    """As in R's `update`, a dot stands for `terms`. Each keeps its curve unless the formula spells it out."""

    def names(term: TermSpec) -> frozenset[str]:
        return frozenset(factor.name for factor in term)

    spelled = {names(term) for term in parse_formula(formula, resolve, ["."]).terms}
    written = (":".join(factor_name(f"`{own.column}`", own.function) for own in term) for term in terms)
    dot = f"({' + '.join(written) or 1})"
    parsed = parse_formula(
        _QUOTED_OR_DOT.sub(lambda found: dot if found[0] == "." else found[0], formula), resolve, []
    )
    kept = {names(term): term for term in terms if names(term) not in spelled}
    return replace(parsed, terms=[kept.get(names(term), term) for term in parsed.terms])
