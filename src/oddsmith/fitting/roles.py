"""Decides what each column is for: predictor or not, and number, category or free text."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.design.formula import parse_formula
from oddsmith.design.learning import Plan
from oddsmith.design.plan import Wanted, WantedTerm, term_name
from oddsmith.design.terms import INTERCEPT
from oddsmith.design.variables import Role, Variable
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.model.recipe import Recipe
from oddsmith.tables.levels import numbers_of
from oddsmith.tables.table import Table, matched
from oddsmith.tables.types import ColumnType

_SINGLE_USES = ("target", "weights", "trials", "offset", "cluster")
_GLANCE = 2000
_NAMED_AS_DATE = re.compile(r"(?i:(^|[\W_])date|date$|_(at|on)$)|Date|日期|时间")
_NAMED_AS_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(unnamed: ?\d+|row[\W_]?(names?|number|no|id)|seqn)$)"
    r"|[a-z]I[Dd]$|[\u4e00-\u9fff](?i:id)$|(编|序|学|工|账|帐|单|卡|证|流水|住院|病案|病历|客户|手机)号码?$"
)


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
    reserved = {getattr(recipe, use) for use in _SINGLE_USES} | set(recipe.exclude)
    candidates = [name for name in table.types if name not in reserved]
    categorical = set(recipe.categorical) | set(recipe.reference)
    named = set(recipe.text) | set(recipe.features or ())
    if recipe.formula:
        formula = parse_formula(recipe.formula, table.resolve, candidates)
        terms, named, categorical = formula.terms, named | formula.spelled, categorical | formula.categorical
    else:
        terms = [(Wanted(name),) for name in (candidates if recipe.features is None else recipe.features)]
    terms += [(Wanted(name),) for name in recipe.text if (Wanted(name),) not in terms]
    terms = [term for term in terms if not any(factor.column in recipe.exclude for factor in term)]
    used = list(dict.fromkeys(factor.column for term in terms for factor in term))
    if recipe.target in used:
        raise OddsmithError(f'"{recipe.target}" is the outcome, so it cannot also be a predictor.')
    glance = table.frame.gather_every(len(table.frame) // _GLANCE + 1)
    unfit = {
        name: reason
        for name in used
        if name not in named | categorical and (reason := _unfit(table, glance[name], len(used)))
    }
    terms = [term for term in terms if not any(factor.column in unfit for factor in term)]
    variables = {
        name: _variable(
            table, name, "text" if name in recipe.text else "category" if name in categorical else None
        )
        for name in used
        if name not in unfit
    }
    _check_terms(terms, variables, recipe, unfit)
    findings = [
        Finding("column_left_out", "info", [name for name in unfit if unfit[name] == reason], variant=reason)
        for reason in dict.fromkeys(unfit.values())
    ]
    straight = [term[0].column for term in terms if term == (Wanted(term[0].column),)]
    coded = [name for name in straight if variables[name].role == "number" and _may_be_codes(glance[name])]
    if coded and not recipe.binning:
        findings.append(Finding("possible_codes", "info", coded))
    if serial := [name for name in straight if name not in named and _may_be_serial_date(glance[name])]:
        findings.append(Finding("possible_dates", "warning", serial))
    offset = _variable(table, recipe.offset, "number") if recipe.offset else None
    return Plan(variables, terms, offset, pool_below=recipe.pool_rare), findings


def _variable(table: Table, name: str, role: Role | None) -> Variable:
    kind = table.types[name]
    role = role or ("category" if kind.kind == "text" else "number")
    if role != "number" and kind.kind != "text" and (role == "text" or name in table.faults):
        kind = ColumnType("text")
    return Variable(name, role, kind)


def _check_terms(
    terms: list[WantedTerm], variables: dict[str, Variable], recipe: Recipe, unfit: dict[str, str]
) -> None:
    if not terms and recipe.features is None and not recipe.formula:
        why = "".join(
            f' "{name}" was left out ({reason.replace("_", " ")}).'
            for name, reason in list(unfit.items())[:5]
        )
        raise OddsmithError(
            f"The table has no column to predict from.{why} Name predictors with features= (--features), "
            "and free text with text= (--text)."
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
            if role != "number" and factor != Wanted(factor.column):
                raise OddsmithError(
                    f'{factor.function or factor.shape}() needs numbers, but "{factor.column}" is used as a {role}.'
                )
            if role == "text" and len(term) > 1:
                raise OddsmithError(f'The free text "{factor.column}" cannot be part of an interaction.')
    for name in recipe.expected_signs:
        if not any(matched([own], [*variables, *names]) for own in (name, re.split(r" = |\[", name)[0])):
            raise unknown_name("term to expect a sign of, called", name, names[1:])
    for name in recipe.reference:
        if name not in variables and not (name == recipe.target and recipe.multiclass):
            raise OddsmithError(f'A reference level is given for "{name}", which is not a predictor.')


def _unfit(table: Table, glance: pl.Series, candidates: int) -> str | None:
    """Why a column stays out of an automatic feature list, if it does."""
    name, kind = glance.name, table.types[glance.name].kind
    if kind == "date":
        return "date"
    if kind == "text":
        return _unfit_text(glance.cast(pl.String).drop_nulls())
    if kind == "number" and _NAMED_AS_IDENTIFIER.search(name.strip()):
        return "identifier"
    column = table.column(name)
    if column.null_count() == len(column) or (
        column.dtype.is_float() and glance.is_nan().all() and column.is_nan().all()
    ):
        return "empty"
    return "identifier" if candidates > 1 and _counts_rows(column, glance) else None


def _unfit_text(values: pl.Series) -> str | None:
    distinct, count = values.n_unique(), len(values)
    if distinct <= 20 or distinct < count / 4:
        return None
    # A Chinese character takes three bytes, and says about as much as three letters.
    if values.str.len_bytes().mean() > 40 or values.str.count_matches(r"\S\s+\S").mean() >= 3:  # type: ignore[operator]
        return "free_text"
    return (
        "identifier"
        if distinct > count * (0.25 if _NAMED_AS_IDENTIFIER.search(values.name) else 0.8)
        else None
    )


def _whole_numbers(glance: pl.Series) -> Any:
    """The distinct values, if all are whole."""
    if not glance.dtype.is_numeric() or (isinstance(first := glance[0], float) and first % 1 > 0):
        return None
    values = np.unique(numbers_of(glance))
    values = values[~np.isnan(values)]
    return values if np.isfinite(values).all() and (values % 1 == 0).all() else None


def _counts_rows(column: pl.Series, glance: pl.Series) -> bool:
    distinct, count = _whole_numbers(glance), len(column)
    if distinct is None or len(distinct) < len(glance) or count < 10:
        return False
    values = numbers_of(column)
    low = values.min()
    # A short run from elsewhere is more likely to be years or ages, one row each.
    return bool(
        values.max() - low == count - 1 and (low in (0, 1) or count > 200) and column.n_unique() == count
    )


def _may_be_serial_date(glance: pl.Series) -> bool:
    """Spreadsheets count days from 1900, and show the count when a cell loses its format."""
    is_named = glance.dtype.is_numeric() and _NAMED_AS_DATE.search(glance.name)
    return bool(is_named and glance.drop_nans().is_between(15_000, 60_000).all())


def _may_be_codes(glance: pl.Series) -> bool:
    distinct = _whole_numbers(glance)
    return (
        distinct is not None
        and 3 <= len(distinct) <= min(8, len(glance) / 5)
        and 0 <= distinct[0] <= distinct[-1] <= 9
    )
