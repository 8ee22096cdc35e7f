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
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.tallies import Distribution
from oddsmith.design.terms import Design
from oddsmith.design.variables import Variable, as_numbers
from oddsmith.diagnostics.working_fit import NotApplicableError, WorkingFit, require_residuals
from oddsmith.findings import Finding
from oddsmith.inference.coefficients import p_columns
from oddsmith.inference.distributions import chi_square_log_p
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.threads import map_threaded, single_threaded_blas

_WIDEST = 1000  # The model's columns are written out densely.
_BATCH = 8  # Terms whose splines share one product with those columns.
_THREADED_ROWS = 2000
# Harrell's five knots, between the limits at which values are held so that no one row decides the test.
_QUANTILES = np.array([0.01, 0.05, 0.275, 0.5, 0.725, 0.95, 0.99])
_LEAST_KNOTS = 3
_LEVEL = 0.01
# With fewer events than this for each coefficient, overfitting makes the test far too ready to reject.
# So does taking imputed values for known.
_AMPLE_EVENTS = 4
_STRICT_LEVEL = 1e-5
_LEAST_DEPARTURE = 0.1


class LinearityTest(NamedTuple):
    """A term's test. `departure` is the root mean square distance of the best curve from the line, in log-odds."""

    term: str
    factor: Number
    statistic: float
    df: int
    log_p: float
    departure: float

    @property
    def has_shape(self) -> bool:
        """Whether a chart has anything to show: the column has more than a few values, or it clearly curves."""
        return self.df > 2 or self.log_p <= math.log(_LEVEL)


def linearity_tests(working: WorkingFit) -> list[LinearityTest]:
    """Rao's test of letting each straight-line term become a natural spline, with all the others free."""
    record, sample = working.record, working.sample
    require_residuals(record, "linearity")
    if record.design.has_text or record.design.width > _WIDEST:
        raise NotApplicableError("linearity_too_wide", most=_WIDEST)
    factors = {term.name: term.factors[0] for term in Scorer(record).design.terms if len(term.factors) == 1}
    # What a bound keeps a slope from fitting would look like a curve.
    held = {name for name, span in record.design.spans.items() if span.start in record.on_bound}
    lines = [
        (name, factor) for name, factor in factors.items() if isinstance(factor, Number) and name not in held
    ]
    if not lines:
        return []
    with single_threaded_blas():
        working = working.undo_shrinkage()
        roots = np.sqrt(working.working_weights)
        residuals = working.working_residuals * roots
        encoded = encode(record.design, sample.columns, len(sample))
        if record.spans_constant:
            columns = encoded.matrix(encoded.layout()).dense()
        else:
            columns = encoded.matrix(encoded.layout().without_intercept()).dense()[:, 1:]
        model = _orthonormalise(columns.T * roots)

        def test_batch(start: int) -> list[LinearityTest]:
            directions = _new_directions(lines[start : start + _BATCH], record.design, sample, roots, model)
            return [_score_test(*line, sample.sampling, residuals, roots) for line in directions]

        starts = range(0, len(lines), _BATCH)
        batches = map_threaded(test_batch, starts, threaded=len(sample) > _THREADED_ROWS)
        return [test for batch in batches for test in batch]


def _orthonormalise(vectors: Floats, lengths: Floats | None = None) -> Floats:
    """Orthonormal rows with the same span, less any direction that is negligible beside the `lengths`."""
    gram = vectors @ vectors.T
    lengths = np.maximum(np.sqrt(gram.diagonal()) if lengths is None else lengths, 1e-150)
    sizes, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
    kept = sizes > 1e-11
    return np.asarray((directions[:, kept] / np.sqrt(sizes[kept])).T / lengths @ vectors)


def _curvature(factor: Number, variable: Variable, sample: Sample) -> Floats | None:
    """The columns that a spline adds to the line. None where there are under three values."""
    numbers = as_numbers(sample.columns[factor.column])
    spread = Distribution.of(
        apply_function(variable.quantities(numbers), factor.function), sample.individuals
    )
    if len(spread.values) < _LEAST_KNOTS:
        return None
    low, *knots, high = spread.quantiles(_QUANTILES).tolist()
    if len(set(knots)) < _LEAST_KNOTS:  # Most rows share one value, so each value counts once instead.
        low, *knots, high = np.quantile(spread.values, _QUANTILES, method="nearest").tolist()
    if len(set(knots)) < _LEAST_KNOTS:
        return None
    held = np.clip(
        apply_function(variable.with_stand_in(numbers), factor.function), low, high, dtype=np.float64
    )
    return np.array(Spline(factor.column, sorted(set(knots))).basis(held)[1:])


def _new_directions(
    lines: list[tuple[str, Number]], design: Design, sample: Sample, roots: Floats, model: Floats
) -> Iterator[tuple[str, Number, Floats]]:
    """Each line that could curve, with orthonormal rows for what that would add to the model."""
    bends = (_curvature(factor, design.variables[factor.column], sample) for _, factor in lines)
    curvatures = [(line, columns) for line, columns in zip(lines, bends, strict=True) if columns is not None]
    if not curvatures:
        return
    added = np.concatenate([columns for _, columns in curvatures]) * roots
    lengths = np.sqrt(np.einsum("ki,ki->k", added, added))
    added -= (added @ model.T) @ model
    stop = 0
    for (term, factor), columns in curvatures:
        start, stop = stop, stop + len(columns)
        if len(directions := _orthonormalise(added[start:stop], lengths[start:stop])):
            yield term, factor, directions


def _score_test(
    term: str, factor: Number, directions: Floats, sampling: SamplingDesign, residuals: Floats, roots: Floats
) -> LinearityTest:
    df = len(directions)
    score = directions @ residuals
    statistic = gain = float(score @ score)
    if not sampling.is_simple:
        # Only clusters need the residuals themselves. Under weights alone their expected size is steadier.
        weights = sampling.sampling_weights
        sizes = np.sqrt(weights) if weights is not None and sampling.clusters is None else residuals
        meat = np.nan_to_num(sampling.meat((directions * sizes).T).matrix)  # One cluster is no evidence.
        statistic = float(score @ np.linalg.lstsq(meat, score)[0])
    beyond_chance = max(0.0, 1 - df / statistic) if statistic else 0.0
    log_p = float(chi_square_log_p(np.array(statistic), np.array(df)))
    departure = math.sqrt(gain * beyond_chance / (roots @ roots))
    return LinearityTest(term, factor, statistic, df, log_p, departure)


def linearity_table(tests: list[LinearityTest]) -> pl.DataFrame:
    statistic, df, log_p, departure = np.array([test[2:] for test in tests]).reshape(-1, 4).T
    figures = {"statistic": statistic, "df": df.astype(np.int64), **p_columns(log_p), "departure": departure}
    return pl.DataFrame({"term": pl.Series([test.term for test in tests], dtype=pl.String), **figures})


def linearity_findings(working: WorkingFit, tests: list[LinearityTest], *, imputed: bool) -> list[Finding]:
    record = working.record
    events = min(record.statistics.class_counts) / record.design.width
    level = _LEVEL if events >= _AMPLE_EVENTS and not imputed else _STRICT_LEVEL
    significant = [test for test in tests if test.log_p < math.log(level / len(tests))]
    if not (curved := [test for test in significant if test.departure > _LEAST_DEPARTURE]):
        return []
    curved.sort(key=lambda test: test.log_p)
    names = [factor_name(_quote(test.factor.column), test.factor.function) for test in curved]
    splines = [f"spline({name}, {test.df + 1})" for name, test in zip(names, curved, strict=True)]
    # A dot in place of the user's own formula would drop its interactions and bring in every other column.
    formula = record.recipe.formula or f"{_quote(record.outcome.column)} ~ ."
    example = " + ".join([formula.strip(), *splines[:3]])
    values: dict[str, object] = {"splines": splines, "example": example}
    columns = [test.factor.column for test in curved]
    variants = []
    if any(test.factor.function for test in curved):
        # The line that fails is then not one in the column itself.
        values["terms"] = names
        variants.append("transformed")
    if len(working.sample) < record.statistics.rows_used:
        values["rows"] = len(working.sample)
        variants.append("sampled")
    return [Finding("nonlinear", "warning", columns, values, "_".join(variants) or None)]


def _quote(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
