"""The rows that `make_studies.R` uses."""

from functools import cache

import polars as pl

from tests.support import r_data, reference

R = reference("studies")
SURVEY = {"weights": "w", "weight_type": "sampling", "cluster": "site"}


@cache
def pima(item="Pima.te"):
    row, births = pl.int_range(1, pl.len() + 1), pl.col("npreg")
    event = (pl.col("type") == "Yes").cast(pl.Int64)
    parity = pl.when(births == 0).then(pl.lit("a none")).when(births < 4).then(pl.lit("b few"))
    return r_data("MASS", item).with_columns(
        y=event,
        parity=parity.otherwise(pl.lit("c many")),
        older=(pl.col("age") > 30).cast(pl.Int64),
        w=1 + row % 3 + event,
        site=row % 40,
        untied=pl.col("ped") + row / 1e7,
    )


def ratio(table, name="odds_ratio", **where):
    return list((table.filter(**where) if where else table).select(name, "ci_low", "ci_high").row(-1))
