"""Public data sets for the four designs, as R and the tests both read them.

Levels that R and oddsmith would order differently are given a prefix.
"""

import sys
from functools import cache
from pathlib import Path

import polars as pl

from tests.support import outside_data, r_data


def _ranked(column, levels):
    return pl.col(column).replace_strict({level: place for place, level in enumerate(levels)})


def _lettered(*columns):
    return ("x" + pl.col(*columns).cast(pl.String).str.reverse()).name.keep()


def _schools():
    """Every third school of each education authority, some of which have only one."""
    pupils = r_data("mlmRev", "Chem97").with_columns(psu=pl.col("school").rank("dense").over("lea") - 1)
    pupils = pupils.with_columns(population=pl.max("psu").over("lea") + 1).filter(pl.col("psu") % 3 == 0)
    return pupils.select(
        "psu",
        "population",
        "gender",
        "gcsescore",
        y=(pl.col("score") >= 8).cast(int),
        grade=pl.col("score") // 4,
        stratum="lea",
        weight=pl.col("population") / pl.n_unique("psu").over("lea"),
        inside=(pl.col("gcsescore") > 7).cast(int),
    )


def _contraception(**names):
    women = r_data("mlmRev", "Contraception")
    return women.select("age", "urban", "livch", y=(pl.col("use") == "Y").cast(int), **names)


_MAKERS = {
    "wine": lambda: r_data("ordinal", "wine").select("temp", "contact", y="rating"),
    "housing": lambda: r_data("MASS", "housing").select(
        "Type", _lettered("Infl", "Cont"), y=_ranked("Sat", ["Low", "Medium", "High"]), count="Freq"
    ),
    "poverty": lambda: r_data("carData", "WVS").select(
        "age",
        "gender",
        "religion",
        "country",
        y=_ranked("poverty", ["Too Little", "About Right", "Too Much"]),
    ),
    "infertility": lambda: r_data("datasets", "infert").select(
        "spontaneous", "induced", "age", y="case", set="stratum"
    ),
    "retinopathy": lambda: r_data("survival", "retinopathy").select("trt", "risk", y="status", set="id"),
    "wheeze": lambda: r_data("geepack", "ohio").select("age", "smoke", y="resp", set="id"),
    "districts": lambda: _contraception(set="district"),
    "election": lambda: r_data("carData", "CES11").select(
        "gender",
        "urban",
        "weight",
        "population",
        _lettered("importance"),
        y=(pl.col("abortion") == "Yes").cast(int),
        stratum="province",
        inside=(pl.col("gender") == "Female").cast(int),
    ),
    "schools": _schools,
    "nhanes": lambda: pl.read_csv(outside_data("nhanes.csv")).select(
        "RIAGENDR",
        _lettered("race", "agecat"),
        y="HI_CHOL",
        psu="SDMVPSU",
        stratum="SDMVSTRA",
        weight="WTMEC2YR",
        inside=((pl.col("agecat") == "(59,Inf]") & (pl.col("race") != 2)).cast(int),
    ),
    "herds": lambda: r_data("lme4", "cbpp").select("size", _lettered("period"), y="incidence", group="herd"),
    "contraception": lambda: _contraception(group="district"),
    "bacteria": lambda: r_data("MASS", "bacteria").select(
        "trt", "week", y=(pl.col("y") == "y").cast(int), group="ID"
    ),
    "children": lambda: r_data("geepack", "ohio").select("age", "smoke", y="resp", group="id"),
}


@cache
def design_data(name):
    return _MAKERS[name]()


if __name__ == "__main__":
    for name in _MAKERS:
        design_data(name).write_csv(Path(sys.argv[1]) / f"{name}.csv")
