"""The coefficient table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.terms import Coefficient
from oddsmith.errors import OddsmithError, require_choice
from oddsmith.inference.distributions import p_value, two_sided_log_p
from oddsmith.inference.validity import profiles_by_default, require_likelihood
from oddsmith.measures.uncertainty import critical_value
from oddsmith.messages import Option
from oddsmith.model.record import ProfileLimits, Record

Interval: TypeAlias = Literal["wald", "profile"]
_Texts: TypeAlias = Sequence[str | None]


def wald_columns(
    estimates: Floats, errors: Floats, level: float, df: Floats | None = None, *, tested: bool = True
) -> dict[str, Floats]:
    """Estimates with their errors, tests and limits. NaN stands for what there is none of."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimates / errors if tested else np.full(len(estimates), np.nan)
    margin = critical_value(level, df) * errors
    limits = {"ci_low": estimates - margin, "ci_high": estimates + margin}
    return {"estimate": estimates, "std_error": errors, "z": z} | p_columns(two_sided_log_p(z, df)) | limits


def p_columns(log_p: Floats) -> dict[str, Floats]:
    return {"p_value": p_value(log_p), "log10_p": np.minimum(log_p, 0.0) / math.log(10)}


def odds_ratio_columns(columns: dict[str, Floats]) -> dict[str, Floats]:
    sources = {"odds_ratio": "estimate", "odds_ratio_low": "ci_low", "odds_ratio_high": "ci_high"}
    with np.errstate(over="ignore"):
        return {name: np.exp(columns[source]) for name, source in sources.items()}


def result_table(texts: Mapping[str, _Texts | None], numbers: Mapping[str, Any]) -> pl.DataFrame:
    """The `texts` that are not None, and then the `numbers`, with null for NaN."""
    labels = [pl.Series(name, values, pl.String) for name, values in texts.items() if values is not None]
    figures = [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]
    return pl.DataFrame(labels + figures)


def term_table(
    names: Sequence[Coefficient], classes: _Texts | None, columns: Mapping[str, Any]
) -> pl.DataFrame:
    """A table with a row for each name, repeated for each class where there are several."""
    rows = list(names) * (len(classes) if classes else 1)
    terms, levels = [row.term for row in rows], [row.level for row in rows]
    by_class = [label for label in classes for _ in names] if classes else None
    return result_table({"class": by_class, "term": terms, "level": levels}, columns)


def is_symmetric(record: Record) -> bool:
    """Whether every class has an equation, as in a penalised softmax. Only their differences are log-odds."""
    return len(record.coefficients) != record.family.equation_counts[0]


def without_odds_ratios(columns: dict[str, Floats], rows: Bools) -> dict[str, Floats]:
    return columns | {name: np.where(rows, np.nan, columns[name]) for name in columns if "odds_ratio" in name}


def with_profile(columns: dict[str, Floats], profile: ProfileLimits) -> dict[str, Floats]:
    """A Firth fit's profile replaces the p-values as well as the limits."""
    better = {"ci_low": profile.low, "ci_high": profile.high, **p_columns(profile.log_p)}
    figures = {name: np.where(np.isnan(new), columns[name], new) for name, new in better.items()}
    for values in figures.values():
        values[profile.deferred] = np.nan  # Wald's would mislead for these very coefficients.
    return columns | figures


def uses_profile(record: Record, interval: Interval | None) -> bool:
    require_choice("interval", interval, (None, "wald", "profile"))
    return profiles_by_default(record) if interval is None else interval == "profile"


def _stored_profile(record: Record, level: float, interval: Interval | None) -> ProfileLimits:
    require_likelihood(record, "profile", Option("interval", "wald"))
    profile = record.uncertainty.profile if record.uncertainty else None
    if profile is None or (profile.deferred and interval == "profile"):
        raise OddsmithError("profile_not_saved")
    if profile.level != level:
        raise OddsmithError("profile_saved_at_other_level", level=profile.level)
    return profile


def coefficient_table(record: Record, level: float = 0.95, interval: Interval | None = None) -> pl.DataFrame:
    """Aliased columns have no row. Profile limits must be in the record already: see `with_profile_limits`."""
    (estimates, variances), uncertainty = record.table_estimates(), record.uncertainty
    errors = np.sqrt(np.maximum(variances, 0.0))
    errors[record.on_bound] = np.nan
    df = uncertainty.df if uncertainty else None
    columns = wald_columns(estimates, errors, level, df, tested=record.statistics.method != "penalised")
    if uses_profile(record, interval):
        columns = with_profile(columns, _stored_profile(record, level, interval))
    columns |= odds_ratio_columns(columns)
    is_threshold = np.arange(len(estimates)) >= record.coefficients.size
    is_threshold[0] = record.family.intercepts() is not None
    columns = without_odds_ratios(columns, is_threshold | is_symmetric(record))
    if uncertainty and df is not None:
        columns["df"] = df
    if uncertainty and uncertainty.missing_information is not None:
        columns["missing_information"] = uncertainty.missing_information
    names, places = _table_rows(record)
    return term_table(
        names, record.equation_labels, {name: values[places] for name, values in columns.items()}
    )


def _table_rows(record: Record) -> tuple[list[Coefficient], Ints]:
    """The names within one equation, and the place of every row among the parameters."""
    design, estimated = record.design, record.estimated
    if (intercepts := record.family.intercepts()) is None:
        places = (estimated + design.width * np.arange(len(record.coefficients))[:, None]).ravel()
        return [design.coefficients[place] for place in estimated.tolist()], places
    first = [0, *range(design.width, design.width + len(record.nuisance))][: len(intercepts[0])]
    slopes = estimated[1:].tolist()
    return [*intercepts[0], *(design.coefficients[place] for place in slopes)], np.array(
        first + slopes, np.intp
    )
