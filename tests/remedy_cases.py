"""A case that raises each finding whose remedy names options."""

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith
from tests.remedy_tables import (
    ROWS,
    Case,
    blanked,
    cells,
    copied,
    days,
    graded,
    in_fours,
    indexed_parquet,
    near_a,
    overdispersed,
    pick,
    plus,
    sentences,
    stata_file,
    text_file,
    undersampled,
    visits,
    whole_numbers,
    with_a_class_in_one_cluster,
    with_one_extreme,
    with_rare_levels,
    with_totals,
    workbook,
)

PLAIN, CV = plus(), {"folds": 5, "repeats": 1}
CSV, CARD = text_file(), oddsmith.scorecard
ON, OFF = {"safeguards": True}, {"safeguards": False}
RARE_LEVELS, GAPS = plus(c=with_rare_levels), plus(a=blanked(0.2))
PATIENTS = plus(patient_id=visits, ward=lambda rng, data: np.arange(len(data)) // 12 * 7 % 50)
SERIAL_DATES = lambda rng, data: rng.integers(44_000, 45_000, len(data))  # noqa: E731
ROW_INDEX = plus(**{"index": lambda rng, data: rng.permutation(50 * len(data))[: len(data)]})
CODED = plus(a=blanked(0.1, code=-999))
TWINS, WIDE = plus(twin=near_a), plus(noise=25)
FEW, ORDINAL = {"features": ["a", "b"]}, {"multiclass": "ordinal"}
GRADES = plus(c=pick(1, 2, 3, 4))

CASES = [
    # The model.
    Case(
        "leakage",
        plus(c=lambda rng, data: data["y"] + 0.2 * rng.normal(size=len(data))),
        {"exclude": ...},
        undoes=("exclude",),
    ),
    Case("collinear", TWINS, {"exclude": ..., "penalty": ...}),
    Case("nonlinear", plus(lambda a, b: a + b**2 - 1), {"formula": ...}),
    Case("influential_rows", with_one_extreme, {"formula": "y ~ log(a) + b"}, rows=100),
    Case("few_events", WIDE, {"penalty": ..., **FEW}, rows=200),
    Case("small_for_prediction", WIDE, {"penalty": ...}, CV, rows=200),
    Case("few_events.selected", plus(noise=12), {"penalty": ..., **FEW}, {"select": "aic"}, rows=150),
    Case(
        "separation",
        plus(c=lambda rng, data: data["y"] * (rng.random(len(data)) < 0.2)),
        {"exclude": ...},
        undoes=("exclude",),
    ),
    Case("separation", RARE_LEVELS, {"pool_rare": ...}),
    Case(
        "firth.sandwich",
        plus(c=with_rare_levels, w=lambda rng, data: rng.uniform(1, 3, len(data))),
        {"pool_rare": ...},
        {"weights": "w", "weight_type": "sampling"},
    ),
    Case("firth.dependent", plus(c=with_rare_levels, patient_id=visits), {"pool_rare": ...}),
    Case("firth.pooled", plus(c=with_rare_levels, a=blanked(0.2)), {"pool_rare": 10, "missing": ...}),
    Case("rare_levels", RARE_LEVELS, {"pool_rare": ...}),
    Case("class_weighted", PLAIN, {"costs": (1, 5)}, {"class_weight": "balanced"}),
    Case("strength_chosen", PLAIN, {"strength": 0.002}, {"penalty": "ridge"}),
    Case(
        "strength_from_sample",
        PLAIN,
        {"strength": 0.002},
        {"penalty": "ridge", "memory": "100kB"},
        rows=5000,
        write=CSV,
    ),
    Case(
        "confounding",
        plus(
            lambda a, b: 2 * a,
            c=lambda rng, data: data["a"] + data["b"],
            y=lambda rng, data: (
                rng.random(len(data)) < expit(3 * data["a"].to_numpy() - data["c"].to_numpy())
            ).astype(int),
        ),
        {"exclude": ["b", "a"]},
        {"exclude": "b"},
        undoes=("exclude",),
    ),
    # Study designs.
    Case("ordered_outcome", graded(), {"multiclass": ...}, {"multiclass": "softmax"}),
    Case("class_order", graded(), {"order": ["high", "medium", "low"]}, ORDINAL),
    Case(
        "odds_not_proportional", graded(lambda a, b: np.exp(b / 2)), {"multiclass": ...}, ORDINAL, rows=2000
    ),
    Case("few_events.ordered", graded(noise=25), FEW, ORDINAL, rows=200),
    Case("few_events.unpenalised", plus(noise=25, set=in_fours), FEW, {"matched": "set"}, rows=200),
    Case("collinear.unpenalised", plus(twin=near_a, set=in_fours), {"exclude": ...}, {"matched": "set"}),
    Case(
        "overdispersed.within_groups",
        lambda seed, rows: overdispersed(seed, rows).with_columns(ward=pl.int_range(rows) % 40),
        {"cluster": "ward"},
        {"trials": "n", "random_intercept": "ward"},
    ),
    # The columns.
    Case("column_left_out.free_text", plus(c=sentences), {"text": ...}),
    Case(
        "no_shared_words",
        plus(c=lambda rng, data: ["abcd"[row % 4] * (1 + row % 40 // 4) for row in range(len(data))]),
        {"categorical": ...},
        {"text": "c"},
        rows=80,
        undoes=("categorical",),
    ),
    Case("possible_codes", GRADES, {"categorical": ...}),
    Case("possible_dates", plus(start_date=SERIAL_DATES), {"exclude": ...}, OFF),
    Case("rows_dropped", GAPS, {"missing": ...}, {"missing": "drop"}),
    Case("imputed", GAPS, {"missing": ...}),
    Case("few_imputations", plus(a=blanked(0.8)), {"imputations": ...}, {"missing": "impute"}, rows=300),
    # The safeguards.
    Case("repeated_identifier", PATIENTS, {"cluster": "ward", **OFF}),
    Case("repeated_identifier.ignored", PATIENTS, {"cluster": ...}, OFF),
    Case("copied_rows", copied, OFF),
    Case("overdispersed", overdispersed, OFF, {"trials": "n"}),
    Case("column_left_out.row_index", ROW_INDEX, OFF),
    Case("column_left_out.serial_date", plus(start_date=SERIAL_DATES), OFF),
    Case("doubtful_predictor", ROW_INDEX, {"exclude": ...}, OFF),
    Case("codes", CODED, {"missing_values": ..., **OFF}),
    Case(
        "codes.limits",
        plus(
            c=lambda rng, data: [
                f"{value:.1f}" if value > 5 else "<5" for value in rng.uniform(0, 30, len(data))
            ]
        ),
        OFF,
        write=CSV,
    ),
    Case("structural_gaps", plus(c=pick("f", "m"), a=blanked(lambda data: data["c"] == "m")), OFF),
    Case("telling_blanks", plus(a=blanked(lambda data: 0.05 + 0.4 * data["y"])), {"missing": ..., **OFF}),
    # Advice that names its option in words.
    Case("copied_rows.ignored", copied, ON, OFF),
    Case("overdispersed.ignored", overdispersed, ON, {"trials": "n", **OFF}),
    Case("codes.at_face_value", CODED, ON, OFF),
    Case(
        "structural_gaps.ordinary", plus(c=pick("f", "m"), a=blanked(lambda data: data["c"] == "m")), ON, OFF
    ),
    Case("telling_blanks.as_average", plus(a=blanked(lambda data: 0.05 + 0.4 * data["y"])), ON, OFF),
    Case(
        "other_outcomes",
        graded(),
        {"non_event": ["low", "medium"]},
        {"event": "high", "non_event": "low"},
        undoes=("non_event",),
    ),
    Case("option_unused.categorical", GRADES, {"features": ["a", "b", "c"]}, {"categorical": "c", **FEW}),
    Case("selected", plus(noise=2), {"select": None}, {"select": "aic"}),
    Case("penalised", PLAIN, {"penalty": None}, {"penalty": "ridge"}),
    Case("on_bound", PLAIN, {"bounds": None}, {"bounds": {"a": (None, 0.2)}}),
    Case("few_groups", GRADES, {"categorical": "c"}, {"random_intercept": "c"}),
    Case("empty_bin", PLAIN, {"cuts": {"a": [0]}}, {"cuts": {"a": [0, 900]}}, call=CARD),
    # Validation.
    Case("no_discrimination", plus(noise=1), FEW, {"features": "noise0", **CV}),
    Case("miscalibrated.extreme", WIDE, {"calibrate": ...}, CV, rows=200),
    Case("miscalibrated.timid", PLAIN, {"calibrate": ...}, {"penalty": oddsmith.Penalty("ridge", 0.5), **CV}),
    Case(
        "miscalibrated.level",
        plus(lambda a, b: a - b - 1),
        {"calibrate": ...},
        {"formula": "y ~ 0 + a + b", **CV},
    ),
    Case("miscalibrated", plus(lambda a, b: 2 * np.sign(a - b)), {"calibrate": ...}, CV, rows=4000),
    Case("rare_class_missed", plus(lambda a, b: a - b - 2.5), {"costs": ..., "recall": ...}, CV),
    Case("rare_class_missed.non_event", plus(lambda a, b: a - b + 2.5), {"costs": ..., "youden": ...}, CV),
    Case("test_is_training", PLAIN, {"folds": ...}, {"test": PLAIN(0, ROWS)}),
    Case(
        "test_seems_sampled",
        undersampled,
        {"sampled_alike": ...},
        {"prevalence": 0.06, "test": undersampled(2, ROWS)},
    ),
    Case(
        "resamples_failed",
        with_a_class_in_one_cluster,
        {"test": with_a_class_in_one_cluster(2, ROWS)},
        {"multiclass": "softmax", "cluster": "c", **CV},
    ),
    # Scorecards.
    Case(
        "collinear.scorecard",
        plus(lambda a, b: 2 * a, twin=lambda rng, data: data["a"] + 0.02 * rng.normal(size=len(data))),
        {"exclude": ...},
        {"screening": {"max_correlation": 1, "max_vif": 1e6, "max_p": 1}},
        call=CARD,
        rows=3000,
    ),
    Case("candidates_dropped", TWINS, {"keep": ["a", "twin"]}, call=CARD, rows=3000),
    Case(
        "candidates_dropped.term_limit",
        PLAIN,
        {"max_terms": 2, "keep": ["a", "b"]},
        {"max_terms": 1},
        call=CARD,
    ),
    Case("few_events.scorecard", WIDE, FEW, call=CARD, rows=300),
    Case("no_information", plus(noise=1), {"cuts": {"noise0": [0]}}, call=CARD),
    Case("no_information", plus(c=pick("p", "q", "r")), {"groups": {"c": [["p"], ["q", "r"]]}}, call=CARD),
    Case(
        "wrong_sign_dropped",
        plus(lambda a, b: 2 * a - b, c=lambda rng, data: data["a"] + data["b"]),
        {"exclude": ["b", "a"]},
        {"exclude": "b"},
        call=CARD,
        rows=3000,
        undoes=("exclude",),
    ),
    Case("not_monotone", plus(lambda a, b: a + b**2 - 1), {"trends": {"b": "free"}}, call=CARD, rows=2000),
    Case(
        "not_monotone",
        plus(lambda a, b: 1.5 * a, a=lambda rng, data: np.where(data["a"] > 1, -999, data["a"])),
        {"specials": {"a": [-999]}},
        OFF,
        call=CARD,
        rows=2000,
    ),
    Case(
        "one_class_bin",
        plus(c=lambda rng, data: data["y"] * (rng.random(len(data)) < 0.2)),
        {"exclude": "c", "min_share": 0.15},
        call=CARD,
        undoes=("exclude", "min_share"),
    ),
    Case(
        "one_class_bin",
        plus(
            a=lambda rng, data: np.where(
                data["y"].to_numpy() * (rng.random(len(data)) < 0.02), np.nan, data["a"]
            )
        ),
        {"merges": {"a": {"missing": "nearest"}}},
        call=CARD,
    ),
    Case("small_bin", plus(a=blanked(0.02)), {"merges": {"a": {"missing": "nearest"}}}, call=CARD),
    Case("small_bin", plus(lambda a, b: 2.5 * a), {"min_share": 0.2}, call=CARD, rows=150),
    # Monitoring.
    Case(
        "periods_too_small",
        PLAIN,
        {"every": "month"},
        {"by": "day", "every": "day"},
        batch=lambda: plus(day=days)(2, 900),
    ),
    # Reading.
    Case(
        "encoding", plus(c=pick("北京分行", "上海分行")), {"encoding": "gbk"}, write=text_file(encoding="gbk")
    ),
    Case("separator", PLAIN, {"separator": ";"}, write=text_file(separator=";")),
    Case("sheet", PLAIN, {"sheet": "second"}, write=workbook),
    Case("title_rows", PLAIN, {"header_row": 2}, write=text_file(lambda text: "Loans of 2024\n" + text)),
    Case("comment_lines", PLAIN, {"header_row": 2}, write=text_file(lambda text: "# Loans\n" + text)),
    Case(
        "no_header",
        PLAIN,
        {"header_row": ...},
        {"target": "column_3"},
        write=text_file(lambda text: text.replace("a,b,y", "0.5,1.5,1")),
    ),
    Case(
        "unnamed_columns",
        GRADES,
        {"exclude": "column_4"},
        write=text_file(lambda text: text.replace(",c\n", ",\n")),
    ),
    Case(
        "totals_row",
        lambda seed, rows: plus(c=pick("p", "q"))(seed, rows).select("c", "a", "b", "y"),
        {"footer_rows": ...},
        {"event": 1, "non_event": 0},
        write=text_file(with_totals),
    ),
    Case("value_labels", GRADES, {"value_labels": ...}, write=stata_file(dict(enumerate("pqrs", 1)))),
    Case(
        "value_labels.partial",
        plus(c=pick(*range(1, 12), 99)),
        {"missing_values": ["99"]},
        write=stata_file({99: "No answer"}),
    ),
    Case(
        "pandas_index",
        plus(c=pick(11, 25, 37)),
        {"text_columns": ["c"], "number_columns": ["c"]},
        write=indexed_parquet,
    ),
    Case("column_read_as", plus(c=pick("n/a", *map(str, range(6, 30)))), {"text_columns": ["c"]}, write=CSV),
    Case(
        "column_read_as.limits",
        plus(c=pick("<5", *map(str, range(6, 30)))),
        {"text_columns": ["c"]},
        write=CSV,
    ),
    Case("column_read_as.decimal_comma", whole_numbers(cells("{},5")), {"decimal": ...}, write=CSV),
    Case(
        "column_read_as.thousands",
        whole_numbers(cells("{},250")),
        {"decimal": ...},
        {"decimal": "."},
        write=CSV,
    ),
    Case("column_read_as.percent_fraction", cells("{}%"), {"percent": ...}, write=CSV),
    Case("column_read_as.percent_whole", cells("{}%"), {"percent": ...}, {"percent": "whole"}, write=CSV),
    Case("column_read_as.leading_zeros", cells("00{}"), {"number_columns": ["c"]}, write=CSV),
    Case("column_read_as.long_codes", cells("{}", 10**17), {"number_columns": ["c"]}, write=CSV),
    Case("column_read_as.stored_as_text", cells("{}"), {"number_columns": ["c"]}),
    Case(
        "column_read_as.dates",
        plus(c=pick("24/02/03", "23/11/05")),
        {"date_order": "ymd"},
        {"date_order": "dmy", "features": ["a", "b", "c"]},
        write=CSV,
    ),
    Case("spellings_merged", plus(c=pick("North", "north", "South")), {"letter_case": ...}, write=CSV),
    Case("missing_word_level", plus(c=pick("p", "q", "?")), {"missing_values": ...}, write=CSV),
]
# These options stand in place of another, which goes.
REPLACES = {
    ("few_events.selected", "penalty"): ["select"],
    ("class_weighted", "costs"): ["class_weight"],
    ("no_shared_words", "categorical"): ["text"],
    ("overdispersed.within_groups", "cluster"): ["random_intercept"],
    ("few_groups", "categorical"): ["random_intercept"],
    ("test_is_training", "folds"): ["test"],
    ("resamples_failed", "test"): list(CV),
}
# These findings record a fact that the option does not change. They must still predict no worse.
STILL_TRUE = {"column_read_as.dates"}
