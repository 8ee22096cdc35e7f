"""Whether each number acts as a straight line in log-odds."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.design.encoding import encode
from oddsmith.design.factors import Number, Spline, apply_function, factor_name
from oddsmith.design.sample import Sample
from oddsmith.design.tallies import Distribution
from oddsmith.design.terms import Term
from oddsmith.diagnostics.working_fit import NotApplicableError, WorkingFit, require_binary
from oddsmith.findings import Finding
from oddsmith.inference.coefficients import p_columns
from oddsmith.inference.distributions import chi_square_log_p
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.threads import each, single_threaded_blas

_WIDEST = 1000
_BATCH = 8
# Harrell's five knots, between the limits at which values are held so that no one row decides the test.
_QUANTILES = np.array([0.01, 0.05, 0.275, 0.5, 0.725, 0.95, 0.99])
_LEVEL = 0.01
# With fewer events than this for each coefficient, overfitting makes the test far too ready to reject.
# So does taking imputed values for known.
_AMPLE_EVENTS = 4
_STRICT_LEVEL = 1e-5
_MATERIAL = 0.1


class Bend(NamedTuple):
    """`departure` is the root mean square distance of the best curve from the line, in log-odds."""

    term: Term
    statistic: float
    df: int
    log_p: float
    departure: float


def bends(examined: WorkingFit) -> list[Bend]:
    """Rao's test of letting each straight-line term become a natural spline, with all the others free."""
    design, sample = examined.record.design, examined.sample
    require_binary(examined.record, "The test of linearity")
    if design.has_text or design.width > _WIDEST:
        raise NotApplicableError(
            f"Linearity is not tested beside free text or more than {_WIDEST:,} coefficients. To check a "
            "column, fit it with fewer others, using features= (--features)."
        )
    terms = [term for term in Scorer(examined.record).design.terms if _is_line(term)]
    if not terms:
        return []
    with single_threaded_blas():
        examined = examined.unshrunk()
        roots = np.sqrt(examined.working_weights)
        residuals, model = examined.working_residuals * roots, _orthonormal(examined, roots)

        def tested(some: list[Term]) -> list[Bend]:
            return [
                _bend(*own, sample, residuals, roots) for own in _new_directions(some, sample, roots, model)
            ]

        batches = [terms[start : start + _BATCH] for start in range(0, len(terms), _BATCH)]
        return [bend for found in each(tested, batches, threaded=len(sample) > 2000) for bend in found]


def _is_line(term: Term) -> bool:
    return len(term.factors) == 1 and isinstance(term.factors[0], Number)


def _number(term: Term) -> Number:
    assert isinstance(term.factors[0], Number)
    return term.factors[0]


def _orthonormal(examined: WorkingFit, roots: Floats) -> Floats:
    """Rows that span the model's weighted columns."""
    encoded = encode(examined.record.design, examined.sample.columns, len(roots))
    return _spanning(encoded.matrix(encoded.layout()).dense().T * roots)


def _spanning(vectors: Floats, lengths: Floats | None = None) -> Floats:
    """Orthonormal rows with the same span, less any direction that is negligible beside the `lengths`."""
    gram = vectors @ vectors.T
    lengths = np.maximum(np.sqrt(gram.diagonal()) if lengths is None else lengths, 1e-150)
    sizes, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
    kept = sizes > 1e-11
    return np.asarray((directions[:, kept] / np.sqrt(sizes[kept])).T / lengths @ vectors)


def _curvature(term: Term, sample: Sample) -> Floats | None:
    """The columns that a spline adds to the line. None where there are under three values."""
    factor = _number(term)
    values = apply_function(sample.columns[factor.column], factor.function)
    spread = Distribution.of(values, sample.individuals)
    low, *knots, high = spread.quantiles(_QUANTILES).tolist()
    if len(set(knots)) < 3:  # Most rows share one value.
        low, *knots, high = np.quantile(spread.values, _QUANTILES, method="nearest").tolist()
    if len(spread.values) < 3 or len(set(knots)) < 3:
        return None
    held = np.clip(values, low, high, dtype=np.float64)
    return np.array(Spline(factor.column, sorted(set(knots))).basis(held)[1:])


def _new_directions(
    terms: list[Term], sample: Sample, roots: Floats, model: Floats
) -> Iterator[tuple[Term, Floats]]:
    """For each term that could curve, orthonormal rows for what that would add to the model."""
    curvatures = [(term, own) for term in terms if (own := _curvature(term, sample)) is not None]
    if not curvatures:
        return
    added = np.concatenate([own for _, own in curvatures]) * roots
    lengths, start = np.sqrt(np.einsum("ki,ki->k", added, added)), 0
    added -= (added @ model.T) @ model
    for term, own in curvatures:
        part, start = slice(start, start + len(own)), start + len(own)
        if len(new := _spanning(added[part], lengths[part])):
            yield term, new


def _bend(term: Term, new: Floats, sample: Sample, residuals: Floats, roots: Floats) -> Bend:
    score = new @ residuals
    statistic = gain = float(score @ score)
    if sample.sampling.clusters is not None or sample.sampling.sampling_weights is not None:
        if sample.sampling.clusters is not None:
            parts = np.array([np.bincount(sample.sampling.clusters, own * residuals) for own in new])
        else:
            parts = new * np.sqrt(sample.sampling.sampling_weights)  # type: ignore[arg-type]
        statistic = float(score @ np.linalg.lstsq(parts @ parts.T, score)[0])
    beyond_chance = max(0.0, 1 - len(new) / statistic) if statistic else 0.0
    log_p = float(chi_square_log_p(np.array(statistic), np.array(len(new))))
    return Bend(term, statistic, len(new), log_p, math.sqrt(gain * beyond_chance / (roots @ roots)))


def linearity_table(found: list[Bend]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "term": pl.Series([own.term.name for own in found], dtype=pl.String),
            "statistic": np.array([own.statistic for own in found]),
            "df": np.array([own.df for own in found], dtype=np.int64),
            **p_columns(np.array([own.log_p for own in found])),
            "departure": np.array([own.departure for own in found]),
        }
    )


def linearity_findings(examined: WorkingFit, found: list[Bend], *, imputed: bool) -> list[Finding]:
    events = min(examined.record.statistics.class_counts) / examined.record.design.width
    level = _LEVEL if events >= _AMPLE_EVENTS and not imputed else _STRICT_LEVEL
    curved = [own for own in found if own.log_p < math.log(level / len(found)) and own.departure > _MATERIAL]
    if not curved:
        return []
    curved.sort(key=lambda own: own.log_p)
    splines = [_as_spline(own) for own in curved]
    example = f"{_spelled(examined.record.outcome.column)} ~ . + {' + '.join(splines[:3])}"
    sampled = len(examined.sample) < examined.record.statistics.rows_used
    values = {"splines": splines, "example": example} | ({"rows": len(examined.sample)} if sampled else {})
    columns = [own.term.columns[0] for own in curved]
    return [Finding("nonlinear", "warning", columns, values, "sampled" if sampled else None)]


def _spelled(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _as_spline(bend: Bend) -> str:
    factor = _number(bend.term)
    return f"spline({factor_name(_spelled(factor.column), factor.function)}, {bend.df + 1})"
