"""Models that are refused before anything of their size is made, and values that would blind the solver."""

from oddsmith.design.factors import Number
from oddsmith.design.terms import Design
from oddsmith.engine.layout import Layout
from oddsmith.errors import OddsmithError
from oddsmith.fitting.job import Job
from oddsmith.messages import Message

MOST_LEVELS = 10_000
MOST_COEFFICIENTS = 5_000
MOST_PENALISED_COEFFICIENTS = 5_000_000
_NOTABLE_SHARE = 0.15  # Of the coefficients. To leave out a narrower term would not be the remedy.
_WILDEST = 1e12  # Times the typical spread of a column.
_SMALLEST_SPREAD = 1e-140  # The variance of its coefficient is one over its square, which must not overflow.


def check_levels(column: str, count: int, limit: int = MOST_LEVELS, *, or_ridge: bool = False) -> None:
    if count > limit:
        advice = (
            Message("advice.fewer_levels", columns=[column]),
            Message("advice.or_ridge") if or_ridge else None,
        )
        raise OddsmithError("too_many_levels", *advice, column=column, count=count, limit=MOST_LEVELS)


def check_size(job: Job, design: Design, individuals: float) -> None:
    is_penalised = job.recipe.penalty is not None
    # A category is held as codes, whatever its levels, unless it multiplies a number.
    written_out = {name for term in design.terms if not term.is_coded for name in term.columns}
    for name, variable in design.variables.items():
        if name in written_out:
            check_levels(name, len(variable.levels))
        elif not is_penalised:
            check_levels(name, len(variable.levels), or_ridge=True)
    size = design.width * job.outcome.family.equation_counts[0]
    limit = MOST_PENALISED_COEFFICIENTS if is_penalised else MOST_COEFFICIENTS
    if size > limit:
        raise OddsmithError("too_many_coefficients", *_ways_to_shrink(job, design), size=size, limit=limit)
    if design.width >= individuals and not (is_penalised or job.quick):
        ways = _ways_to_shrink(job, design)
        raise OddsmithError("too_few_rows", *ways, size=design.width, rows=individuals)


def _ways_to_shrink(job: Job, design: Design) -> list[Message]:
    widest = max(design.terms, key=lambda term: len(design.spans[term.name]))
    ways = [Message("advice.fewer_features")]
    if (width := len(design.spans[widest.name])) > max(1, _NOTABLE_SHARE * design.width):
        fewer_levels = Message("advice.fewer_levels", columns=widest.columns)
        ways = [Message("advice.widest_term", fewer_levels, term=widest.name, width=width)]
    return ways if job.recipe.penalty or job.recipe.binning else [*ways, Message("advice.or_ridge")]


def check_spread(design: Design, layout: Layout) -> None:
    """One wild value would supply all of its column's curvature, and hide the other rows from the solver."""
    for term in design.terms:
        if term.factors != [Number(term.name)]:
            continue
        variable, position = design.variables[term.name], design.spans[term.name].start
        centre = float(layout.centre[position])
        extremes = [extreme for extreme in (variable.low, variable.high) if extreme is not None]
        wild = max(extremes, key=lambda extreme: abs(extreme - centre), default=centre)
        if abs(wild - centre) > _WILDEST * layout.scale[position]:
            raise OddsmithError("wild_value", column=term.name, value=wild, values=[wild], centre=centre)
    if (least := layout.scale.min()) < _SMALLEST_SPREAD:
        raise OddsmithError(
            "tiny_units", term=design.term_at(int(layout.scale.argmin())).name, spread=float(least)
        )
