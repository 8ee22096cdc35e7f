"""Which columns are missing together, and how the outcome differs with them."""

import numpy as np
import polars as pl

from oddsmith.design.reweighting import in_population
from oddsmith.design.sample import Sample
from oddsmith.design.variables import is_missing
from oddsmith.model.fitted import FitResult


def missing_pattern(fitted: FitResult) -> pl.DataFrame:
    """A row for each set of columns that are missing together, the commonest first.

    A frequency weight counts as that many rows. After a streamed fit the counts are scaled up from its sample.
    Only the `event_rate` takes sampling weights and a population's event rate.
    """
    record = fitted.record
    names = [name for name, variable in fitted.plan.variables.items() if variable.had_gaps]
    population = fitted.sample.sampling.population
    parts = [_patterns(in_population(fitted.sample, population), names, used=True)]
    if fitted.incomplete is not None:
        parts.append(_patterns(in_population(fitted.incomplete, population), names, used=False))
    rows = pl.col("rows") * (record.statistics.rows_used / len(fitted.sample))
    share = (pl.col("rows") / pl.sum("rows")).alias("share")
    event_rate = pl.when(record.family.event is not None).then("event_rate").alias("event_rate")
    patterns = pl.concat(parts).sort("rows", "missing", descending=[True, False])
    return patterns.select("missing", rows.round().cast(pl.Int64), share, event_rate, "used")


def _patterns(sample: Sample, names: list[str], *, used: bool) -> pl.DataFrame:
    weights = sample.row_weights
    repeats = np.ones(len(sample)) if sample.sampling.frequency is None else sample.sampling.frequency
    gaps = {str(place): is_missing(sample.columns[name]) for place, name in enumerate(names)}
    rows = pl.DataFrame({"used": np.full(len(sample), used), **gaps})
    listed = [pl.when(pl.col(str(place))).then(pl.lit(name)) for place, name in enumerate(names)]
    missing = pl.concat_str(listed, separator=", ", ignore_nulls=True) if names else pl.lit("")
    weighted = rows.with_columns(rows=repeats, weight=weights, events=weights * sample.outcome)
    sums = weighted.group_by(rows.columns).agg(pl.sum("rows"), event_rate=pl.sum("events") / pl.sum("weight"))
    return sums.select(missing.alias("missing"), "rows", "event_rate", "used")
