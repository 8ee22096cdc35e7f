"""Learns a design from column statistics: levels, references, pooling, knots and polynomials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec.structs import replace

from oddsmith.design.factors import (
    LARGEST,
    Category,
    Curve,
    Factor,
    Number,
    Polynomial,
    Spline,
    apply_function,
)
from oddsmith.design.learning_codes import learn_codes, with_range
from oddsmith.design.sample import Sample, Summarisable
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.design.strata import Strata
from oddsmith.design.tallies import ColumnStats, Distribution, LevelTally, Range
from oddsmith.design.terms import Design, Term
from oddsmith.design.text import learn_words
from oddsmith.design.variables import Variable, as_text
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding

POOLED_LEVEL = "(Other)"
RARE_ROWS = 10  # A level with fewer rows has too unsteady a coefficient to pass without a word.


@dataclass(frozen=True)
class Plan:
    """Everything settled about the predictors that a resample must not decide afresh.

    `pool_below` is a number of rows or, below 1, a share of them. `group` is the column of matched sets or of a
    random intercept; the levels of the latter go with the codes of the rows' clusters.
    """

    variables: dict[str, Variable]
    terms: list[TermSpec]
    offset: Variable | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    pool_below: float | None = None
    has_intercept: bool = True
    group: Variable | None = None
    strata: Strata | None = None


def learn_variables(
    plan: Plan, rows: Summarisable, *, safeguards: bool = True
) -> tuple[dict[str, Variable], ColumnStats, list[Finding]]:
    """Each column's codes, range or levels, and the statistics of its values other than codes."""
    stats = rows.column_stats(plan.variables, plan.terms)
    variables, findings = learn_codes(plan.variables, stats, rows, safeguards=safeguards)
    if coded := {name: variable for name, variable in variables.items() if variable.codes}:
        terms: list[TermSpec] = [
            (factor,) for term in plan.terms for factor in term if factor.column in coded
        ]
        stats |= rows.fold_samples(partial(Sample.column_stats, variables=coded, terms=terms))
    rare: dict[str, list[str]] = {}
    for name, tally in stats.columns.items():
        if isinstance(tally, Range):
            variables[name] = with_range(variables[name], tally, safeguards=safeguards)
            continue
        gap_level = variables[name].gap_level if tally.gaps else None
        tally = tally.merge(variables[name].merged).with_gaps_as(gap_level)
        reference = plan.references.get(name)
        if pooled := _levels_to_pool(tally, plan.pool_below, {reference, gap_level}):
            rows_pooled = sum(tally.counts[level] for level in pooled)
            values = {"count": len(pooled), "rows": rows_pooled, "into": POOLED_LEVEL}
            findings.append(Finding("levels_pooled", "info", [name], values, "counted"))
            tally = tally.merge(pooled)
        levels = tally.levels_in_order()
        levels.sort(key=lambda level: (level != reference, level == gap_level, level == POOLED_LEVEL))
        merged = {
            spelling: level for spelling, level in variables[name].merged.items() if level not in pooled
        }
        # Unless it is named, one that differs from a level only in letter case would be taken for that level.
        folded = {level.casefold() for level in (*levels, *merged)}
        merged |= {level: POOLED_LEVEL for level in pooled if level.casefold() in folded}
        fields = {"merged": merged, "gap_level": gap_level, "pooled_level": POOLED_LEVEL if pooled else None}
        variables[name] = replace(variables[name], levels=levels, **fields)
        if scarce := [level for level in levels if tally.counts[level] < RARE_ROWS]:
            rare[name] = [f"{name} = {level} ({tally.counts[level]:,.0f})" for level in scarce]
    if rare:
        listed = [level for levels in rare.values() for level in levels]
        findings.append(Finding("rare_levels", "info", list(rare), {"levels": listed, "rows": RARE_ROWS}))
    return variables, stats, findings


def _levels_to_pool(tally: LevelTally, below: float | None, kept: set[str | None]) -> dict[str, str]:
    """The rare levels. A lone one is joined by the next rarest, or pooling would only rename it."""
    if not below:
        return {}
    least = below * sum(tally.counts.values()) if below < 1 else below
    by_size = sorted(tally.counts.keys() - kept, key=lambda name: (tally.counts[name], name))
    count = sum(tally.counts[name] < least for name in by_size)
    while 0 < count < len(by_size) and sum(tally.counts[name] for name in by_size[:count]) < least:
        count += 1
    return dict.fromkeys(sorted(by_size[:count]), POOLED_LEVEL) if count > 1 else {}


def learn_design(
    plan: Plan, sample: Summarisable, *, safeguards: bool = True
) -> tuple[Design, list[Finding]]:
    """The design that the plan gives on these rows. Only free text needs the rows themselves."""
    variables, stats, findings = learn_variables(plan, sample, safeguards=safeguards)
    categories = [name for name, variable in variables.items() if variable.role == "category"]
    constant = [name for name in categories if len(variables[name].levels) < 2]
    # R's rule: without an intercept, the first category that is a term by itself has all its levels.
    mains = (term for term in plan.terms if len(term) == 1 and term[0].column in categories)
    for_intercept = None if plan.has_intercept else next(mains, None)
    constant = [name for name in constant if (FactorSpec(name),) != for_intercept]
    for name in constant:
        findings.append(Finding("aliased", "warning", [name], {"coefficient": name}, "constant"))
    wanted = [term for term in plan.terms if not any(factor.column in constant for factor in term)]
    margins = {frozenset(), *(frozenset(factor.name for factor in term) for term in wanted)}

    def learn_factor(factor: FactorSpec, term: TermSpec) -> Factor:
        role = variables[factor.column].role
        if role == "text":
            assert isinstance(sample, Sample)
            return learn_words(factor.column, as_text(sample.columns[factor.column]), sample.individuals)
        if role == "category":
            # R's rule: without the term that is left when this factor is taken out, it needs all its levels.
            margin = frozenset(other.name for other in term if other != factor)
            return Category(factor.column, margin not in margins or term == for_intercept)
        variable = variables[factor.column]
        _check_ends(factor, variable)
        if factor.shape == "plain":
            return with_indicators(Number(factor.column, factor.function), variable)
        if factor.shape == "poly":
            return with_indicators(_polynomial(factor, stats.curves[factor.name]), variable)
        return with_indicators(_spline(factor, stats.curves[factor.name], variable), variable)

    terms = [Term(term_name(term), [learn_factor(factor, term) for factor in term]) for term in wanted]
    design = Design(variables, terms, plan.offset)
    wordless = [term for term in terms if term.is_text and not design.labels(term)]
    findings += [Finding("no_shared_words", "warning", [term.name]) for term in wordless]
    terms = sorted((term for term in terms if term not in wordless), key=lambda term: term.is_text)
    return design.with_terms(terms), findings


def with_indicators(curve: Curve, variable: Variable) -> Curve:
    return curve if variable.stand_in is None else replace(curve, indicators=list(variable.indicated))


def _check_ends(spec: FactorSpec, variable: Variable) -> None:
    """A value outside the domain was let through if it looked like a code in its own batch of rows."""
    for end in (variable.low, variable.high) if spec.function else ():
        if not abs(apply_function(np.float64(end), spec.function)) <= LARGEST:
            raise OddsmithError("end_outside_domain", column=spec.column, value=end, function=spec.function)


def _spline(spec: FactorSpec, distribution: Distribution, variable: Variable) -> Spline:
    """As R's `ns`: boundaries at the extremes, and knots at equal quantiles of the values between them."""
    exact = spec.function is None and distribution.cleared_bits > 0
    extremes = np.array([variable.low, variable.high]) if exact else distribution.values[[0, -1]]
    low, high = spec.boundary or extremes.tolist()
    if spec.knots is not None:
        if not all(low < knot < high for knot in spec.knots):
            raise OddsmithError("knots_outside_boundaries", term=spec.name, low=low, high=high)
        inner = list(spec.knots)
    else:
        between = (distribution.values >= low) & (distribution.values <= high)
        inside = Distribution(distribution.values[between], distribution.counts[between])
        shares = np.linspace(0, 1, (spec.size or 1) + 1)[1:-1]
        inner = inside.quantiles(shares).tolist() if between.any() else []
        if len({low, *inner, high}) < len(shares) + 2 <= between.sum():
            # Heavy ties put several quantiles on one value, so spread the knots over the other values.
            counts = np.minimum(inside.counts, np.ceil(np.median(inside.counts)))
            inner = Distribution(inside.values, counts).quantiles(shares).tolist()
    knots = sorted({low, *inner, high})
    return Spline(spec.column, knots if len(knots) > 1 else [low, low + 1], spec.function)


def _polynomial(spec: FactorSpec, distribution: Distribution) -> Polynomial:
    """Orthogonal polynomials by the three-term recurrence, as R's `poly` has them."""
    values, counts, degree = distribution.values, distribution.counts, spec.size or 1
    if len(values) <= degree:
        found = {"column": spec.column, "count": len(values)}
        raise OddsmithError("poly_too_few_values", term=spec.name, degree=degree, **found)
    centres, lengths = [], [float(np.sqrt(counts.sum()))]
    before, current = np.zeros(len(values)), np.full(len(values), 1 / lengths[0])
    for _ in range(degree):
        centres.append(float(counts @ (values * current**2)))
        raised = (values - centres[-1]) * current - lengths[-1] * before
        lengths.append(float(np.sqrt(counts @ raised**2)))
        before, current = current, raised / lengths[-1]
    return Polynomial(spec.column, centres, lengths, spec.function)
