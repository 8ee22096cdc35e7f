"""Decides what each column is for: predictor or not, and number, category or free text."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from oddsmith.design.formula import parse_formula
from oddsmith.design.learning import Plan
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.design.terms import INTERCEPT
from oddsmith.design.variables import Role, Variable
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.fitting.no_intercept import check_options
from oddsmith.fitting.prepare.column_names import unit_naming
from oddsmith.fitting.prepare.suitability import Screen, Unfit, Verdicts, code_findings, verdict_findings
from oddsmith.fitting.prepare.survey_design import refuse_replicate_weights
from oddsmith.fitting.size_limits import MOST_COEFFICIENTS, MOST_PENALISED_COEFFICIENTS
from oddsmith.messages import Message, Option
from oddsmith.model.recipe import BINNING_BY_COLUMN, COLUMN_LISTS, Recipe
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import EVERY_COLUMN, ColumnType


def with_headers(recipe: Recipe, table: Table) -> Recipe:
    """The recipe with each column's name as the table spells it."""
    changes: dict[str, Any] = {role: table.resolve(name) for role, name in recipe.roles.items()}
    for use in COLUMN_LISTS:
        if (names := getattr(recipe, use)) is not None:
            changes[use] = list(dict.fromkeys(map(table.resolve, split_names(names, table.types))))

    def by_header(by_name: dict[str, Any]) -> dict[str, Any]:
        return {
            name if name == EVERY_COLUMN else table.resolve(name): value for name, value in by_name.items()
        }

    changes["reference"] = by_header(recipe.reference)
    changes["date"] = recipe.date and table.resolve(recipe.date)
    if binning := recipe.binning:
        options = {key: getattr(binning, key) for key in BINNING_BY_COLUMN}
        keyed = {key: by_header(value) for key, value in options.items() if isinstance(value, dict)}
        changes["binning"] = msgspec.structs.replace(binning, **keyed)
    recipe = msgspec.structs.replace(recipe, **changes)
    for name in recipe.roles.values():
        if len(roles := [Option(role) for role, other in recipe.roles.items() if other == name]) > 1:
            raise OddsmithError("two_roles", column=name, roles=roles)
    return recipe


def code_columns(recipe: Recipe) -> list[str]:
    """Those whose codes the reader must not turn into numbers."""
    named = [*recipe.categorical, *recipe.text]
    return [*named, *split_names(named), *filter(None, [recipe.grouping, recipe.strata])]


def split_names(names: Iterable[str], headers: Iterable[str] = ()) -> list[str]:
    """Names may be typed as one text with commas, unless that is itself a header."""
    known = set(headers)
    parts = (part for name in names for part in ([name] if name in known else re.split("[,，]", name)))
    return [part.strip() for part in parts if part.strip()]


def screen_for(recipe: Recipe, table: Table, *, is_whole: bool) -> Screen:
    """`is_whole` says that no more rows follow the table's."""
    terms, categorical, named, _ = _requested_terms(recipe, table)
    used = _columns_of(terms)
    if recipe.target in used:
        raise OddsmithError("outcome_as_predictor", column=recipe.target)
    automatic = [name for name in used if name not in named and name not in categorical]
    if recipe.weight_type == "sampling":
        refuse_replicate_weights(automatic)
    # Once the user has named the clusters, an identifier matters only as a would-be predictor.
    settled = {*automatic, *recipe.roles.values()}
    # A number that the user names as a predictor is a quantity, unless its name says otherwise.
    settled |= {name for name in used if table.frame[name].dtype.is_numeric() and not unit_naming(name)}
    others = [] if recipe.states_dependence else [name for name in table.types if name not in settled]
    screen = Screen.of(table, automatic, others, is_alone=len(used) == 1, is_whole=is_whole)
    if not is_whole:
        return screen
    screen = screen.without_unlabelled_columns(table, recipe.target)
    # A row for each level is the usual form of counted data, and a penalty or bins can make use of one.
    may_use_labels = recipe.trials or recipe.weights or recipe.penalty or recipe.binning
    return screen if may_use_labels or screen.is_alone else screen.without_row_labels(table)


def _columns_of(terms: list[TermSpec]) -> list[str]:
    return list(dict.fromkeys(factor.column for term in terms for factor in term))


def plan_for(recipe: Recipe, table: Table, verdicts: Verdicts) -> tuple[Plan, list[Finding]]:
    terms, categorical, _, has_intercept = _requested_terms(recipe, table)
    used, unfit = _columns_of(terms), verdicts.unfit
    terms = [term for term in terms if not any(factor.column in unfit for factor in term)]
    roles: dict[str, Role] = {**dict.fromkeys(categorical, "category"), **dict.fromkeys(recipe.text, "text")}
    variables = {name: _variable(table, name, roles.get(name)) for name in used if name not in unfit}
    _check_terms(terms, variables, recipe, unfit)
    for name in (name for name in recipe.auxiliary if name not in recipe.exclude):
        if name in variables or name in recipe.roles.values():
            raise OddsmithError("auxiliary_in_model", column=name)
        variables[name] = _variable(table, name, roles.get(name))
    straight = [term[0].column for term in terms if term == (FactorSpec(term[0].column),)]
    numbers = [table.frame[name] for name in straight if variables[name].role == "number"]
    findings = verdict_findings(verdicts) + ([] if recipe.binning else code_findings(numbers))
    offset = _variable(table, recipe.offset, "number") if recipe.offset else None
    grouping = recipe.matched or recipe.random_intercept
    if grouping in variables:
        raise OddsmithError("group_as_predictor", column=grouping)
    group = _variable(table, grouping, "category") if grouping else None
    return Plan(variables, terms, offset, {}, recipe.pool_rare, has_intercept, group), findings


def _requested_terms(recipe: Recipe, table: Table) -> tuple[list[TermSpec], set[str], set[str], bool]:
    """The terms, the columns declared categorical, those named as predictors, and whether there is an intercept."""
    reserved = {*recipe.roles.values(), *recipe.exclude, *recipe.auxiliary, recipe.date}
    candidates = [name for name in table.types if name not in reserved]
    categorical, named = (
        {*recipe.categorical, *recipe.reference},
        {*recipe.text, *recipe.keep, *(recipe.features or ())},
    )
    candidates = candidates if recipe.features is None else recipe.features
    if recipe.formula:
        # Terms may yet be subtracted, so a product may pass the limit on coefficients.
        most_terms = MOST_PENALISED_COEFFICIENTS if recipe.penalty else 2 * MOST_COEFFICIENTS
        formula = parse_formula(recipe.formula, table.resolve, candidates, most_terms)
        terms, named, categorical = formula.terms, named | formula.spelled, categorical | formula.categorical
        if not (has_intercept := formula.has_intercept):
            check_options(recipe)
    else:
        terms, has_intercept = [(FactorSpec(name),) for name in candidates], True
    terms += [(FactorSpec(name),) for name in recipe.text if (FactorSpec(name),) not in terms]
    terms = [term for term in terms if not any(factor.column in recipe.exclude for factor in term)]
    return terms, categorical, named, has_intercept


def _variable(table: Table, name: str, role: Role | None) -> Variable:
    kind = table.types[name]
    role = role or ("category" if kind.kind == "text" else "number")
    if role != "number" and kind.kind != "text" and (role == "text" or name in table.faults):
        kind = ColumnType("text")
    return Variable(name, role, kind)


def _check_terms(
    terms: list[TermSpec], variables: dict[str, Variable], recipe: Recipe, unfit: dict[str, Unfit]
) -> None:
    if not terms and recipe.features is None and not recipe.formula:
        reasons = [Message(f"left_out.{reason}", column=name) for name, reason in list(unfit.items())[:5]]
        advice = Message("advice.name_features" if recipe.binning else "advice.name_features_or_text")
        raise OddsmithError("no_predictors", *reasons, advice)
    names = [INTERCEPT, *map(term_name, terms)]
    if len(set(names)) < len(names):
        clash = next(name for name in names if names.count(name) > 1)
        raise OddsmithError("term_name_clash", name=clash)
    for term in terms:
        for factor in term:
            role = variables[factor.column].role
            if role != "number" and factor != FactorSpec(factor.column):
                function, use = factor.function or factor.shape, Message(f"role.{role}")
                raise OddsmithError("needs_numbers", function=function, column=factor.column, role=use)
            if role == "text" and len(term) > 1:
                raise OddsmithError("text_interaction", column=factor.column)
    for name in recipe.expected_signs:
        if not match_names([name, re.split(r" = |\[", name)[0]], [*variables, *names]):
            raise unknown_name("signed_term", name, names[1:])
    for name in recipe.keep:
        if name not in variables or name in recipe.text:
            raise OddsmithError("keep_not_predictor", column=name)
    for name in recipe.reference:
        if name not in variables and not (name == recipe.target and recipe.multiclass):
            raise OddsmithError("reference_not_predictor", column=name)
