"""Bounds and penalty factors, from the names that the user gives them to the columns of a design."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.design.factors import Category, Number
from oddsmith.design.learning import Plan
from oddsmith.design.specification import term_name
from oddsmith.design.terms import Design, Term
from oddsmith.engine.bounds import Bounds
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.model.recipe import Recipe
from oddsmith.tables.levels import match_value
from oddsmith.tables.table import match_names

_SIGNS = {"+": (0.0, None), "-": (None, 0.0)}
_WITH_LEVEL = re.compile(r"(.+?)(?:\[(.*)\]| = (.*))")


def check_bound(name: Any, bound: Any) -> tuple[float | None, float | None]:
    """From a sign or a pair, with None for an open side."""
    pair = _SIGNS.get(bound, ()) if isinstance(bound, str) else tuple(bound) if np.iterable(bound) else ()
    if len(pair) == 2 and all(side is None or isinstance(side, Real) for side in pair):
        low, high = (
            float(far if side is None else side)
            for side, far in zip(pair, (-math.inf, math.inf), strict=True)
        )
        if low <= high and low < math.inf and high > -math.inf:
            return (low if math.isfinite(low) else None), (high if math.isfinite(high) else None)
    raise OddsmithError("invalid_bound", name=str(name), value=repr(bound))


def check_factor(name: Any, factor: Any) -> float:
    if not (isinstance(factor, Real) and 0 <= float(factor) < math.inf):
        raise OddsmithError("invalid_penalty_factor", name=str(name), value=repr(factor))
    return float(factor)


def bounds_of(width: int, limits: Iterable[tuple[Any, tuple[float | None, float | None]]]) -> Bounds:
    """From positions, each with its pair."""
    bounds = Bounds.open(width)
    for places, (low, high) in limits:
        bounds.low[places] = -math.inf if low is None else low
        bounds.high[places] = math.inf if high is None else high
    return bounds


def design_bounds(recipe: Recipe, design: Design) -> Bounds | None:
    """A name that the design lacks is passed over, since a resample or a smaller model may have lost it."""
    if not recipe.bounds:
        return None
    limits = []
    for name, pair in _levels_last(recipe.bounds, design):
        term, places = _find(name, design) or (None, [])
        if term and not all(isinstance(factor, Number | Category) for factor in term.factors):
            raise OddsmithError("bound_on_curve", name=name)
        if term and _term_named(name, design):  # A code's indicator is no part of its column's slope.
            places = [place for place in places if not design.indicator_at(place)]
        limits.append((places, pair))
    return bounds_of(design.width, limits)


def penalty_factors(recipe: Recipe, design: Design) -> Floats:
    """What each of the design's columns has its penalty multiplied by."""
    factors = np.ones(design.width)
    for name, factor in _levels_last(recipe.penalty_factors, design):
        if found := _find(name, design):
            factors[found[1]] = factor
    for term in design.terms:
        if recipe.keeps(term.columns):
            factors[design.spans[term.name]] = 0.0
    return factors


def check_term_names(recipe: Recipe, plan: Plan) -> None:
    for name in (*recipe.bounds, *recipe.penalty_factors):
        terms, parts = list(map(term_name, plan.terms)), _WITH_LEVEL.fullmatch(name)
        if not match_names([name, parts[1]] if parts else [name], terms):
            raise unknown_name("term", name, terms)


def check_level_names(recipe: Recipe, design: Design) -> None:
    """Of the terms that are in the fit to all the rows. A reference level has no coefficient."""
    for name in (*recipe.bounds, *recipe.penalty_factors):
        parts = _WITH_LEVEL.fullmatch(name)
        if parts and (term := _term_named(parts[1], design)) and not _find(name, design):
            raise unknown_name(
                "coefficient", name, [f"{term.name}[{label}]" for label in design.labels(term) if label]
            )


def bound_findings(design: Design, coefficients: Floats, held: list[int]) -> list[Finding]:
    if not held:
        return []
    columns = list(dict.fromkeys(name for place in held for name in design.term_at(place).columns))
    names = [f"{design.coefficients[place]} ({coefficients[0, place]:g})" for place in held]
    return [Finding("on_bound", "info", columns, {"coefficients": names})]


def _levels_last(by_name: Mapping[str, Any], design: Design) -> list[tuple[str, Any]]:
    """So that what is said of one level overrules what is said of its term."""
    return sorted(by_name.items(), key=lambda item: _term_named(item[0], design) is None)


def _term_named(name: str, design: Design) -> Term | None:
    found = match_names([name], design.spans).get(name)
    return None if found is None else design.term(found)


def _find(name: str, design: Design) -> tuple[Term, list[int]] | None:
    """The term, and the positions that the name stands for: all of the term's, or one level's."""
    if term := _term_named(name, design):
        return term, list(design.spans[term.name])
    parts = _WITH_LEVEL.fullmatch(name)
    if not (parts and (term := _term_named(parts[1], design))):
        return None
    labelled = zip(design.labels(term), design.spans[term.name], strict=True)
    places = {label: place for label, place in labelled if label is not None}
    level = match_value(parts[2] or parts[3] or "", places)
    return None if level is None else (term, [places[level]])
