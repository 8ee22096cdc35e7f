"""Learns a design from a census: levels, references, pooling, knots and polynomials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from oddsmith.design.factors import Category, Factor, Number, Polynomial, Spline
from oddsmith.design.sample import Sample
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.design.tallies import ColumnStats, Distribution, LevelTally, Range
from oddsmith.design.terms import Design, Term
from oddsmith.design.text import Words, learn_words
from oddsmith.design.variables import Variable, as_text
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding

POOLED_LEVEL = "(Other)"
RARE_ROWS = 10


@dataclass(frozen=True)
class Plan:
    """Everything settled about the predictors that a resample must not decide afresh.

    `pool_below` is a number of rows or, below 1, a share of them.
    """

    variables: dict[str, Variable]
    terms: list[TermSpec]
    offset: Variable | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    pool_below: float | None = None


def learn_variables(plan: Plan, census: ColumnStats) -> tuple[dict[str, Variable], list[Finding]]:
    variables, findings = dict(plan.variables), []
    rare: dict[str, list[str]] = {}
    for name, tally in census.columns.items():
        if isinstance(tally, Range):
            variables[name] = replace(variables[name], low=tally.low, high=tally.high)
            continue
        tally = tally.merge(variables[name].merged)
        reference = plan.references.get(name)
        pooled = _pooled(tally, plan.pool_below, reference)
        if pooled:
            findings.append(
                Finding("levels_pooled", "info", [name], {"levels": list(pooled), "into": POOLED_LEVEL})
            )
            tally = tally.merge(pooled)
        levels = sorted(
            tally.levels_in_order(), key=lambda level: (level != reference, level == POOLED_LEVEL)
        )
        merged = {spelling: pooled.get(level, level) for spelling, level in variables[name].merged.items()}
        variables[name] = replace(variables[name], levels=levels, merged=merged | pooled)
        if scarce := [level for level in levels if tally.counts[level] < RARE_ROWS]:
            rare[name] = [f"{name} = {level} ({tally.counts[level]:,.0f})" for level in scarce]
    if rare:
        listed = [level for levels in rare.values() for level in levels]
        findings.append(Finding("rare_levels", "info", list(rare), {"levels": listed, "rows": RARE_ROWS}))
    return variables, findings


def _pooled(tally: LevelTally, below: float | None, reference: str | None) -> dict[str, str]:
    """A lone rare level is joined by the next rarest, or pooling would only rename it."""
    if not below:
        return {}
    least = below * sum(tally.counts.values()) if below < 1 else below
    by_size = sorted(
        (name for name in tally.counts if name != reference), key=lambda name: (tally.counts[name], name)
    )
    count = sum(tally.counts[name] < least for name in by_size)
    while 0 < count < len(by_size) and sum(tally.counts[name] for name in by_size[:count]) < least:
        count += 1
    return dict.fromkeys(sorted(by_size[:count]), POOLED_LEVEL) if count > 1 else {}


class Summarisable(Protocol):
    def column_stats(self, variables: dict[str, Variable], terms: list[TermSpec]) -> ColumnStats: ...


def learn_design(plan: Plan, sample: Summarisable) -> tuple[Design, list[Finding]]:
    """Only free text needs the rows themselves."""
    census = sample.column_stats(plan.variables, plan.terms)
    variables, findings = learn_variables(plan, census)
    constant = [name for name, own in variables.items() if own.role == "category" and len(own.levels) < 2]
    findings += [
        Finding("aliased", "warning", [name], {"coefficient": name}, "constant") for name in constant
    ]
    wanted = [term for term in plan.terms if not any(factor.column in constant for factor in term)]
    margins = {frozenset(), *(frozenset(factor.name for factor in term) for term in wanted)}

    def learnt(factor: FactorSpec, term: TermSpec) -> Factor:
        role = variables[factor.column].role
        if role == "text":
            assert isinstance(sample, Sample)
            return learn_words(factor.column, as_text(sample.columns[factor.column]), sample.individuals)
        if role == "category":
            # R's rule: without the term that is left when this factor is taken out, it needs all its levels.
            return Category(
                factor.column, frozenset(own.name for own in term if own != factor) not in margins
            )
        if factor.shape == "plain":
            return Number(factor.column, factor.function)
        if factor.shape == "poly":
            return _polynomial(factor, census.curves[factor.name])
        return _spline(factor, census.curves[factor.name], variables[factor.column])

    terms = [Term(term_name(term), [learnt(factor, term) for factor in term]) for term in wanted]
    wordless = [
        term for term in terms if isinstance(words := term.factors[0], Words) and not words.vocabulary
    ]
    findings += [Finding("no_shared_words", "warning", [term.name]) for term in wordless]
    terms = sorted((term for term in terms if term not in wordless), key=lambda term: term.is_text)
    return Design(variables, terms, plan.offset).with_terms(terms), findings


def _spline(wanted: FactorSpec, distribution: Distribution, variable: Variable) -> Spline:
    """As R's `ns`: boundaries at the extremes, and knots at equal quantiles of the values between them."""
    exact = wanted.function is None and distribution.cleared_bits > 0
    extremes = np.array([variable.low, variable.high]) if exact else distribution.values[[0, -1]]
    low, high = wanted.boundary or extremes.tolist()
    if wanted.knots is not None:
        if not all(low < knot < high for knot in wanted.knots):
            raise OddsmithError(
                f'The knots of "{wanted.name}" must lie between its boundaries, {low:g} and {high:g}.'
            )
        inner = list(wanted.knots)
    else:
        between = (distribution.values >= low) & (distribution.values <= high)
        inside = Distribution(distribution.values[between], distribution.counts[between])
        shares = np.linspace(0, 1, (wanted.size or 1) + 1)[1:-1]
        inner = inside.quantiles(shares).tolist() if between.any() else []
        if len({low, *inner, high}) < len(shares) + 2 <= between.sum():
            # Heavy ties put several quantiles on one value, so spread the knots over the other values.
            counts = np.minimum(inside.counts, np.ceil(np.median(inside.counts)))
            inner = Distribution(inside.values, counts).quantiles(shares).tolist()
    knots = sorted({low, *inner, high})
    return Spline(wanted.column, knots if len(knots) > 1 else [low, low + 1], wanted.function)


def _polynomial(wanted: FactorSpec, distribution: Distribution) -> Polynomial:
    values, counts, degree = distribution.values, distribution.counts, wanted.size or 1
    if len(values) <= degree:
        raise OddsmithError(
            f'poly({wanted.name}, {degree}) needs more than {degree} distinct values, but "{wanted.column}" has '
            f"{len(values)}. Lower the degree, or use C({wanted.column})."
        )
    centres, lengths = [], [float(np.sqrt(counts.sum()))]
    before, current = np.zeros(len(values)), np.full(len(values), 1 / lengths[0])
    for _ in range(degree):
        centres.append(float(counts @ (values * current**2)))
        raised = (values - centres[-1]) * current - lengths[-1] * before
        lengths.append(float(np.sqrt(counts @ raised**2)))
        before, current = current, raised / lengths[-1]
    return Polynomial(wanted.column, centres, lengths, wanted.function)
