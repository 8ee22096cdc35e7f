"""The options that are tried in pairs, a table for each pair, and the pairs that are refused."""

import itertools
from datetime import date
from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith
from tests.synthetic import loans

ROWS, PREVALENCE, SAMPLED_SHARE, RIDGE = 900, 0.25, 0.36, 0.01
LEAST_PRO, OUT_OF_TIME = -0.3, date(2024, 11, 1)
# An option with no keywords is in the table, or is a step after the fit.
CORE = {
    "weights": {"weights": "count", "weight_type": "frequency"},
    "survey": {"weights": "survey", "weight_type": "sampling"},
    "offset": {"offset": "prior"},
    "clusters": {"cluster": "branch"},
    "imputation": {"missing": "impute", "imputations": 3},
    "firth": {"method": "firth"},
    "penalty": {"penalty": oddsmith.Penalty("ridge", RIDGE)},
    "multiclass": {"target": "grade", "multiclass": "softmax"},
    "text": {"text": "comment"},
    "codes": {},
    "indicator": {"missing": "indicator"},
    "scorecard": {},
    "calibration": {},
    "streaming": {"memory": "100kB"},
    "prevalence": {},
    "class_weights": {"class_weight": "balanced"},
    "trials": {"target": "events", "trials": "trials"},
    "selection": {"select": "aic"},
    "one_vs_rest": {"target": "grade", "multiclass": "ovr"},
}
DESIGNS = {
    "ordinal": {"target": "stage", "multiclass": "ordinal"},
    "matched": {"matched": "set"},
    "strata": {"strata": "stratum", "subpopulation": "inside"},
    "random_intercept": {"random_intercept": "ward"},
}
FURTHER = {
    "fpc": {"fpc": "sampled", "weights": "survey"},
    "bounds": {"bounds": {"plan[pro]": (LEAST_PRO, None), "age": "-"}},
    "penalty_factors": CORE["penalty"] | {"penalty_factors": {"age": 0, "region": 3, "region[west]": 0.5}},
    "soft_labels": {"target": "risk", "soft_labels": True},
    "keep": {"keep": "noise"},
    "select_p": {"select": "p"},
    "auxiliary": {"auxiliary": "stated_age", "imputations": 3},
    # Outcomes, weights and trials are often 1, and must not be lost.
    "missing_values": {"missing_values": {"age": [1], "region": ["?"]}},
    "no_intercept": {"formula": "~ 0 + ."},
    "identifier": {},
    "structural_gaps": {},
    "no_safeguards": {"safeguards": False},
    "out_of_time": {"date": "opened", "out_of_time": OUT_OF_TIME, "max_terms": 4},
}
OPTIONS = CORE | DESIGNS | FURTHER

IMPUTED = ("imputation", "auxiliary")
PENALISED = ("penalty", "penalty_factors", "text")
SELECTED = ("selection", "select_p")
CARDS = ("scorecard", "out_of_time")
UNORDERED = ("multiclass", "one_vs_rest")
SEVERAL_CLASSES = (*UNORDERED, "ordinal")
GROUPED = ("matched", "random_intercept")
SURVEYS = ("strata", "fpc")
# With no true likelihood there is no AIC, and backward selection keeps to no bounds.
_BY_LASSO = (
    "survey",
    "clusters",
    "class_weights",
    "one_vs_rest",
    "soft_labels",
    "identifier",
    *SURVEYS,
    "bounds",
)

# Each of the first with each of the second, and words of the reason. The first rule that fits holds.
_REFUSALS = [
    (CARDS, ("imputation", "indicator"), "is a bin of its own"),
    (CARDS, ("bounds", "soft_labels", "auxiliary", "no_intercept"), "scorecard cannot take"),
    (CARDS, ("streaming",), "in memory"),
    (CARDS, (*PENALISED, *SEVERAL_CLASSES, *GROUPED, *SURVEYS, "class_weights"), "scorecard"),
    (("offset",), UNORDERED, "offset"),
    (("streaming",), (*IMPUTED, *SELECTED, *GROUPED, "text", "structural_gaps"), "in memory"),
    (("firth", *SELECTED), PENALISED, "cannot go with"),
    (("firth", "calibration", "prevalence", "class_weights"), UNORDERED, "two classes"),
    (("trials",), SEVERAL_CLASSES, "count of events"),
    (("ordinal", *GROUPED), PENALISED, "not offered"),
    (("ordinal", *GROUPED), ("firth",), "Firth"),
    (("ordinal",), ("calibration", "prevalence", "class_weights"), "two classes"),
    (GROUPED, (*SEVERAL_CLASSES, *GROUPED), "Only one of"),
    (("matched",), ("weights", "trials"), "neither weights nor trials"),
    (("matched",), ("calibration", "prevalence"), "no absolute probability"),
    (GROUPED, ("survey", *SURVEYS), "sampling weights"),
    (GROUPED, ("clusters",), "no clusters"),
    (GROUPED, ("class_weights",), "Class weights"),
    (("strata",), ("weights",), "sampling weights"),
    (("bounds", "soft_labels"), (*SEVERAL_CLASSES, *GROUPED), "plain model of two classes"),
    (("bounds",), ("firth",), "takes no bounds"),
    (("bounds",), ("select_p",), "does not keep to bounds"),
    (("soft_labels",), ("firth", "trials"), "already the probability"),
    (("no_intercept",), (*PENALISED, *SELECTED, *SEVERAL_CLASSES, *GROUPED, "class_weights"), "an intercept"),
]
# These set the same keyword, or one is part of the other.
_ALTERNATIVES = [
    ("weights", "survey", "fpc"),
    ("imputation", "indicator"),
    SEVERAL_CLASSES,
    SELECTED,
    CARDS,
    ("penalty", "penalty_factors"),
]


def _reason(pair):
    fitting = (
        words
        for firsts, seconds, words in _REFUSALS
        if any(one in firsts and other in seconds for one, other in (pair, pair[::-1]))
    )
    return next(fitting, None)


PAIRS = [
    pair
    for pair in itertools.combinations(OPTIONS, 2)
    if not any(set(pair) <= set(alternatives) for alternatives in _ALTERNATIVES)
]
REFUSED = {pair: words for pair in PAIRS if (words := _reason(pair))}
WORKING = [pair for pair in PAIRS if pair not in REFUSED]
CORE_WORKING = [pair for pair in WORKING if set(pair) <= CORE.keys()]


def has(pair, *options):
    return not set(pair).isdisjoint(options)


@cache
def _plain_table(seed):
    data, rng = loans(ROWS, seed), np.random.default_rng([seed, 1])
    words = np.array(["paid on time", "called twice", "逾期 late again"])
    remarks = words[rng.binomial(2, 0.4 + 0.2 * data["y"].to_numpy())]
    branch, ward = rng.integers(0, 150, ROWS), rng.integers(0, 30, ROWS)
    return data.with_columns(
        comment=np.char.add(remarks, [f" w{a} w{b}" for a, b in rng.integers(0, 30, (ROWS, 2))]),
        branch=branch,
        stratum=branch % 6,
        ward=ward,
        set=np.arange(ROWS) // 5,
        inside=rng.random(ROWS) < 0.9,
        sampled=SAMPLED_SHARE,
        noise=rng.integers(0, 2, ROWS),
        stated_age=pl.col("age") + rng.normal(0, 2, ROWS),
        opened=pl.date(2024, pl.Series(rng.integers(1, 13, ROWS)), 15),
    )


def table(seed, pair):
    data, rng = _plain_table(seed), np.random.default_rng([seed, 2])
    for_ward, for_stage, for_risk, for_gap, for_code, for_word = rng.random((6, ROWS))
    if has(pair, "random_intercept"):  # A third of the wards have the outcome more often.
        data = data.with_columns(pl.col("y") | ((pl.col("ward") % 3 == 0) & (for_ward < 0.4)).cast(int))
    y, age, region = data["y"].to_numpy(), pl.col("age"), pl.col("region")
    data = data.with_columns(stage=2 * y + (for_stage < 0.5), risk=expit((2 * y - 1) * (1 + 4 * for_risk)))
    if has(pair, *IMPUTED, "indicator"):
        age = pl.when(pl.Series(for_gap > 0.15)).then(age)
    if has(pair, "codes"):
        age = pl.when(pl.Series(for_code < 0.1)).then(-999).otherwise(age)
    if has(pair, "structural_gaps"):
        age = pl.when(pl.col("region") != "north").then(age)
    if has(pair, "missing_values"):
        age = pl.when(pl.Series(for_word < 0.01) & age.is_not_null()).then(1).otherwise(age)
        region = pl.when(pl.Series(for_word > 0.99)).then(pl.lit("?")).otherwise(region)
    if has(pair, "identifier", "no_safeguards"):
        data = data.with_columns(customer_id="branch")
    return data.with_columns(age=age, region=region)


def keywords(pair):
    features = ["age", "region", "plan", *(["noise"] if has(pair, "keep", "select_p") else [])]
    options = {"target": "y", "features": features} | OPTIONS[pair[0]] | OPTIONS[pair[1]]
    if "selection" in pair and has(pair, *_BY_LASSO):
        options["select"] = "lasso"
    if "keep" in pair and has(pair, *CARDS):  # No bins would be found in noise.
        options["binning"] = {"cuts": {"noise": [1]}}
    return options


def build(pair, data, **changes):
    fit = (oddsmith.scorecard if has(pair, *CARDS) else oddsmith.fit)(data, **keywords(pair) | changes)
    if "prevalence" in pair:
        fit.calibrate(prevalence=PREVALENCE)
    return fit.calibrate("platt") if "calibration" in pair else fit


def weights_of(pair, data):
    """Of each row, and its share of events."""
    options = keywords(pair)
    columns = filter(None, map(options.get, ("weights", "trials", "subpopulation")))
    weights = np.prod([np.ones(len(data)), *(data[name] for name in columns)], axis=0)
    outcome = (
        data["events"] / data["trials"]
        if "trials" in pair
        else data["risk" if "soft_labels" in pair else "y"]
    )
    return weights, outcome.to_numpy()
