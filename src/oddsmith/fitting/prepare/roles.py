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
from oddsmith.fitting.prepare.suitability import (
    Unfit,
    left_out_findings,
    may_be_codes,
    may_be_serial_date,
    unfit_reason,
)
from oddsmith.model.recipe import Recipe
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.types import ColumnType

_SINGLE_USES = ("target", "weights", "trials", "offset", "cluster")


def with_headers(recipe: Recipe, table: Table) -> Recipe:
    """The recipe with each column's name as the table spells it."""
    changes: dict[str, Any] = {
        use: table.resolve(name) for use in _SINGLE_USES if (name := getattr(recipe, use))
    }
    for use in ("features", "exclude", "categorical", "text"):
        if (names := getattr(recipe, use)) is not None:
            changes[use] = list(
                dict.fromkeys(table.resolve(name) for name in split_names(names, table.types))
            )

    def by_header(by_name: dict[str, Any]) -> dict[str, Any]:
        return {table.resolve(name): value for name, value in by_name.items()}

    changes["reference"] = by_header(recipe.reference)
    if binning := recipe.binning:
        keyed = {
            field: by_header(getattr(binning, field)) for field in ("cuts", "specials", "trends", "groups")
        }
        changes["binning"] = msgspec.structs.replace(binning, **keyed)
    uses = [changes[use] for use in _SINGLE_USES if use in changes]
    if repeated := [name for name in uses if uses.count(name) > 1]:
        raise OddsmithError(f'Column "{repeated[0]}" is given two of the roles {", ".join(_SINGLE_USES)}.')
    return msgspec.structs.replace(recipe, **changes)


def split_names(names: Iterable[str], headers: Iterable[str] = ()) -> list[str]:
    """Names may be typed as one text with commas, unless that is itself a header."""
    known = set(headers)
    return [
        part.strip()
        for name in names
        for part in ([name] if name in known else re.split("[,，]", name))
        if part.strip()
    ]


def plan_for(recipe: Recipe, table: Table) -> tuple[Plan, list[Finding]]:
    terms, categorical, named = _asked_for(recipe, table)
    used = list(dict.fromkeys(factor.column for term in terms for factor in term))
    if recipe.target in used:
        raise OddsmithError(f'"{recipe.target}" is the outcome, so it cannot also be a predictor.')
    automatic = [name for name in used if name not in named and name not in categorical]
    unfit = {name: why for name in automatic if (why := unfit_reason(table, name, is_alone=len(used) == 1))}
    terms = [term for term in terms if not any(factor.column in unfit for factor in term)]
    roles: dict[str, Role] = {**dict.fromkeys(categorical, "category"), **dict.fromkeys(recipe.text, "text")}
    variables = {name: _variable(table, name, roles.get(name)) for name in used if name not in unfit}
    _check_terms(terms, variables, recipe, unfit)
    findings = left_out_findings(unfit)
    straight = [term[0].column for term in terms if term == (FactorSpec(term[0].column),)]
    numbers = [table.frame[name] for name in straight if variables[name].role == "number"]
    if not recipe.binning and (coded := [own.name for own in numbers if may_be_codes(own)]):
        findings.append(Finding("possible_codes", "info", coded))
    if serial := [own.name for own in numbers if own.name not in named and may_be_serial_date(own)]:
        findings.append(Finding("possible_dates", "warning", serial))
    offset = _variable(table, recipe.offset, "number") if recipe.offset else None
    return Plan(variables, terms, offset, pool_below=recipe.pool_rare), findings


def _asked_for(recipe: Recipe, table: Table) -> tuple[list[TermSpec], set[str], set[str]]:
    """The terms, the columns declared categorical, and those that the user named as predictors."""
    reserved = {getattr(recipe, use) for use in _SINGLE_USES} | set(recipe.exclude)
    candidates = [name for name in table.types if name not in reserved]
    categorical, named = {*recipe.categorical, *recipe.reference}, {*recipe.text, *(recipe.features or ())}
    candidates = candidates if recipe.features is None else recipe.features
    if recipe.formula:
        formula = parse_formula(recipe.formula, table.resolve, candidates)
        terms, named, categorical = formula.terms, named | formula.spelled, categorical | formula.categorical
    else:
        terms = [(FactorSpec(name),) for name in candidates]
    terms += [(FactorSpec(name),) for name in recipe.text if (FactorSpec(name),) not in terms]
    return (
        [term for term in terms if not any(own.column in recipe.exclude for own in term)],
        categorical,
        named,
    )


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
        why = "".join(
            f' "{name}" was left out ({reason.replace("_", " ")}).'
            for name, reason in list(unfit.items())[:5]
        )
        text = "" if recipe.binning else ", and free text with text= (--text)"
        raise OddsmithError(
            f"The table has no column to predict from.{why} Name predictors with features= (--features){text}."
        )
    names = [INTERCEPT, *map(term_name, terms)]
    if len(set(names)) < len(names):
        clash = next(name for name in names if names.count(name) > 1)
        raise OddsmithError(
            f'Two terms would both be called "{clash}". Rename the column that has this name.'
        )
    for term in terms:
        for factor in term:
            role = variables[factor.column].role
            if role != "number" and factor != FactorSpec(factor.column):
                raise OddsmithError(
                    f'{factor.function or factor.shape}() needs numbers, but "{factor.column}" is used as a {role}.'
                )
            if role == "text" and len(term) > 1:
                raise OddsmithError(f'The free text "{factor.column}" cannot be part of an interaction.')
    for name in recipe.expected_signs:
        if not any(match_names([own], [*variables, *names]) for own in (name, re.split(r" = |\[", name)[0])):
            raise unknown_name("signed_term", name, names[1:])
    for name in recipe.reference:
        if name not in variables and not (name == recipe.target and recipe.multiclass):
            raise OddsmithError(f'A reference level is given for "{name}", which is not a predictor.')
