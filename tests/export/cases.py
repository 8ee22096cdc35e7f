"""Models, each with new rows that are hard to score."""

import datetime as dt
from functools import cache

import numpy as np
import polars as pl
from msgspec.structs import replace

import oddsmith
from oddsmith.api.model import Model
from oddsmith.measures.calibrators import Isotonic, Linear
from oddsmith.model.record import Threshold
from tests.support import GERMAN, HARD_CASES

ROWS = 500
ODD_NUMBERS = [None, np.nan, np.inf, -np.inf, 0.0, -1.0, -0.5, 5e-324, -1e-310, 1e-12, 300.0, -800.0, 1e6]
ODD_NUMBERS += [1e45, -1e55, 1e149, 1e151, -1e308]
ODD_LEVELS = [None, "", " ", "never seen", "RED", " blue ", "Green"]
AWKWARD_LEVELS = [
    "O'Brien",
    'say "no"',
    "a\\",
    "\\'; DROP TABLE t; --",
    "</script><b>&amp;",
    "北京",
    "Ａ级",
    "Été",
]
AWKWARD_LEVELS += ["two\nlines", "{0} %s :x ?", "'''\"\"\"", "😀"]
AWKWARD_NAMES = [
    'it\'s "x"',
    "年龄（岁）",
    "back\\slash {0} %s",
    "select",
    "<i>&</script>",
    "in_select",
    "p",
    "a.b",
]


def training(seed=0, gaps=()):
    random = np.random.default_rng(seed)
    x, z, shift = random.normal(size=(3, ROWS))
    colour, size = random.choice(["red", "green", "blue"], ROWS), random.choice(["S", "M", "L"], ROWS)
    log_odds = x - 0.5 * z**2 + (colour == "red") + 0.5 * x * (size == "L") + random.logistic(size=ROWS)
    frame = pl.DataFrame(
        {
            "x": x,
            "z": z,
            "amount": random.lognormal(size=ROWS),
            "tiny": random.random(ROWS) * 1e-10,
            "count": random.integers(0, 9, ROWS),
            "code": random.choice([1, 2, 30], ROWS),
            "flag": random.random(ROWS) < 0.4,
            "colour": colour,
            "size": size,
            "shift": shift / 3,
            "y": np.where(log_odds > 0, "yes", "no"),
            "kind": np.array(["low", "it's", "高"])[np.digitize(log_odds, [-1, 1])],
        }
    )
    return frame.with_columns(
        frame[name].clone().scatter([at, at + 20], None) for at, name in enumerate(gaps)
    )


def with_changes(frame, changes):
    """A few of its rows, and then a row with each change in turn."""
    parts = [frame.head(12)]
    for name, values in changes.items():
        parts.append(frame.tail(len(values)).with_columns(pl.Series(name, values, frame.schema[name])))
    return pl.concat(parts)


def plain():
    frame = training()
    fit = oddsmith.fit(frame, "y", features=["x", "count", "code", "flag", "colour"], categorical="code")
    changes = {"x": ODD_NUMBERS, "colour": ODD_LEVELS, "code": [None, 3], "flag": [None]}
    return fit, with_changes(frame, changes)


def no_intercept():
    frame = training()
    fit = oddsmith.fit(frame, formula="y ~ 0 + x + colour + size")
    return fit, with_changes(frame, {"x": ODD_NUMBERS, "colour": ODD_LEVELS})


def transforms():
    frame = training()
    formula = "y ~ spline(x, 4) + poly(z, 3) + log(amount) + log1p(tiny) + sqrt(count) + exp(shift)"
    changes = dict.fromkeys(["x", "z", "amount", "tiny", "shift"], ODD_NUMBERS) | {"count": [-1, 0, None]}
    changes["shift"] = [*ODD_NUMBERS, 345.0, 346.0, 710.0]
    return oddsmith.fit(frame, formula=formula), with_changes(frame, changes)


def other_transforms():
    frame = training().with_columns(pl.col("count") + 1)
    fit = oddsmith.fit(frame, formula="y ~ abs(x) + spline(log2(amount), 3) + log10(count)")
    return fit, with_changes(frame, {"x": ODD_NUMBERS, "amount": ODD_NUMBERS, "count": [0, 1000]})


def interactions_and_gaps():
    frame = training(gaps=["x", "colour", "flag", "code", "amount"])
    formula = "y ~ spline(x, 3) * colour + colour * size + x:z + flag + C(code) + log(amount):size"
    formula += " + poly(z, 2):C(code):flag"
    changes = {
        "x": ODD_NUMBERS,
        "amount": ODD_NUMBERS,
        "colour": ODD_LEVELS,
        "code": [None, 3],
        "flag": [None],
    }
    rows = with_changes(frame, changes | {"size": [None, "XL"], "z": [None, np.inf]})
    fit = oddsmith.fit(frame, formula=formula, missing="drop")
    return fit, pl.concat([rows, rows.with_columns(x=None, colour=None)], how="vertical_relaxed")


def gap_beside_a_fault():
    """No main effect reads `z` or `size`, so only the interactions can refuse them."""
    frame = training(gaps=["x", "size"])
    rows = with_changes(frame, {"z": [None, np.inf], "size": [None, "XL"]})
    fit = oddsmith.fit(frame, formula="y ~ x + x:z + x:size", missing="drop")
    return fit, pl.concat([rows, rows.with_columns(x=None)], how="vertical_relaxed")


def awkward_text():
    random, frame = np.random.default_rng(1), training()
    columns = {name: random.normal(size=ROWS) for name in AWKWARD_NAMES[1:]}
    columns[AWKWARD_NAMES[0]] = random.choice(AWKWARD_LEVELS, ROWS)
    frame = pl.DataFrame(columns | {"y": frame["y"].replace({"yes": "it's \\ 坏", "no": '"</script>'})})
    fit = oddsmith.fit(frame, "y", event="it's \\ 坏", features=AWKWARD_NAMES, categorical=AWKWARD_NAMES[0])
    return fit, with_changes(
        frame, {AWKWARD_NAMES[0]: [*AWKWARD_LEVELS, "A级", "ÉTÉ", "été", "Ete", "a", "南京"]}
    )


def spellings():
    random, frame = np.random.default_rng(2), training()
    frame = frame.with_columns(
        grade=random.choice(["aa", "AA", "b", "007"], ROWS),
        town=np.array(
            [*random.choice(["Bath", "York"], ROWS - 6), "Ely", "Ely", "Wells", "Rye", "Rye", "Rye"]
        ),
        y=pl.col("y") == "yes",
    )
    fit = oddsmith.fit(frame, "y", features=["grade", "town", "x"], letter_case="keep", pool_rare=5)
    return fit, with_changes(
        frame, {"grade": ["aa", "AA", "Aa", "B", "7"], "town": ["Ely", "RYE", "(Other)", "Hull"]}
    )


def other_alphabets():
    """Each column's levels are trained as they are typed here, and engines disagree on their lower case."""
    random, frame = np.random.default_rng(4), training()
    levels = {
        "city": ["İstanbul", "ΟΔΟΣ", "Straẞe", "თბილისი", "ǅ", "Zürich", "Bath"],
        "dotted": ["İzmir", "Izmir", "ızmır"],
        "grade": ["ＡＢ", "Ｃ　１", "New\xa0York", "f"],
        "Loan\npurpose": ["car", "home"],
    }
    columns = {name: random.choice(values, ROWS) for name, values in levels.items()}
    frame = pl.DataFrame(columns | {"two\n  lines": frame["x"], "y": frame["y"]})
    levels["city"] += ["οδος", "Οδος", "ZÜRICH", "İSTANBUL", "თბილისი".upper()]
    return oddsmith.fit(frame, "y"), with_changes(frame, levels)


def zoned_times():
    frame = training()
    start = dt.datetime(2024, 3, 9, tzinfo=dt.UTC)
    moments = pl.Series([start + dt.timedelta(hours=round(24 * x, 2)) for x in frame["x"]])
    frame = frame.with_columns(moment=moments.dt.convert_time_zone("Europe/Rome"))
    return oddsmith.fit(frame, formula="y ~ moment"), frame.head(12)


def typed_categories():
    frame = training()
    waves = [dt.datetime(2024, 3, 1 + code % 3, 6 * (code % 2)) for code in frame["count"]]
    frame = frame.with_columns(wave=pl.Series(waves))
    names = ["wave", "flag"]
    fit = oddsmith.fit(frame, "y", features=names, categorical=names)
    return fit, with_changes(frame, {"wave": [None, dt.datetime(1999, 1, 1)], "flag": [None]})


def declared_missing():
    frame = training().with_columns(y=(pl.col("y") == "yes").cast(pl.Int64))
    changes = {"count": [-999], "x": [-999.0], "colour": ["unknown", "Red", "Red"]}
    read = oddsmith.ReadOptions(missing_values=("-999", "unknown"))
    data = pl.concat([frame, with_changes(frame, changes).drop_nulls()]).with_columns(pl.col("x").clip(-9))
    fit = oddsmith.fit(data, "y", features=list(changes), read=read, missing="drop")
    return fit, with_changes(frame, changes)


def times():
    random, frame = np.random.default_rng(3), training()
    start = dt.datetime(2024, 2, 28, 23)
    moments = [start + dt.timedelta(seconds=40_000 + 10_000 * x) for x in frame["x"]]
    days = [dt.date(1969, 12, 1) + dt.timedelta(days=int(day)) for day in random.integers(0, 90, ROWS)]
    waves = [dt.date(2020 + int(year), 1, 1) for year in random.integers(0, 3, ROWS)]
    frame = frame.with_columns(
        moment=pl.Series(moments), day=pl.Series([None, *days[1:]]), wave=pl.Series(waves)
    )
    fit = oddsmith.fit(frame, formula="y ~ spline(moment, 3) + day + C(wave) + moment:colour", missing="drop")
    changes = {"moment": [None, start, start.replace(microsecond=999_700)], "wave": [dt.date(1999, 1, 1)]}
    return fit, with_changes(frame, changes)


def calibrated():
    frame = training()
    record = oddsmith.fit(frame, "y", features=["x", "colour"], offset="shift")._record
    curve = Isotonic([-2.0, -1.0, -0.999, 0.5, 2.0], [-3.0, -3.0, -0.4, -0.4, 2.5])
    plateau = Threshold(1 / (1 + np.exp(0.4)), "youden")
    model = Model(replace(record, calibration=[Linear("platt", 0.2, 0.8), curve], threshold=plateau))
    return model, with_changes(frame, {"x": ODD_NUMBERS, "shift": [1e90, 5e-324]})


def multiclass(link, **options):
    frame = training(gaps=["z"])
    fit = oddsmith.fit(frame, formula="kind ~ x * colour + z", multiclass=link, missing="drop", **options)
    return fit, with_changes(frame, {"x": ODD_NUMBERS, "z": ODD_NUMBERS, "colour": ODD_LEVELS})


def matched():
    frame = training(gaps=["z"]).with_columns(set=pl.int_range(ROWS) // 4)
    fit = oddsmith.fit(frame, formula="y ~ x * colour + z", matched="set", missing="drop")
    return fit, with_changes(frame, {"x": ODD_NUMBERS, "z": [None], "colour": ODD_LEVELS}).drop("set")


def random_intercept(groups, strangers):
    frame = training().with_columns(ward=pl.Series(groups).gather(pl.Series(np.arange(ROWS) % len(groups))))
    frame = frame.with_columns(
        y=pl.when(pl.col("ward").is_in(groups[:3]), pl.col("z") > -1).then(pl.lit("yes")).otherwise("y")
    )
    fit = oddsmith.fit(frame, formula="y ~ x + colour", random_intercept="ward")
    return fit, with_changes(frame, {"x": ODD_NUMBERS, "ward": [*strangers, None]})


def scorecard():
    frame = training(gaps=["size"]).with_columns(
        x=pl.when(pl.col("count") > 0).then("x"), z=pl.when(pl.col("count") == 1).then(-999).otherwise("z")
    )
    cuts = {"z": [-0.7, 0.0, 0.1 + 0.2, 1.1], "amount": [1e-3 / 3 + 0.5, 2.0]}
    features = ["x", "z", "amount", "colour", "size", "flag"]
    card = oddsmith.scorecard(
        frame,
        "y",
        features=features,
        binning=oddsmith.Binning(cuts=cuts, specials={"z": [-999]}),
        offset="shift",
    )
    changes = {"colour": ODD_LEVELS, "size": [None, "XL"]}
    for term in card._record.design.terms:
        if term.name in ("x", "z", "amount"):
            edges = [np.nextafter(cut, cut + side) for cut in term.factors[0].cuts for side in (-1, 0, 1)]
            changes[term.name] = [*edges, -999.0, *ODD_NUMBERS]
    return card, with_changes(frame, changes)


def offset_among_the_predictors():
    frame = training()
    fit = oddsmith.fit(frame, "y", features=["x", "count"], categorical="count", offset="count")
    return fit, with_changes(frame, {"count": [12]})


def whole_recipe():
    """Imputed and class-weighted, and then calibrated and cut where a training row sits."""
    frame = training(gaps=["x", "colour"])
    features, weights = ["x", "z", "colour"], {"yes": 3, "no": 1}
    fit = oddsmith.fit(frame, "y", features=features, missing="impute", imputations=3, class_weight=weights)
    return fit.calibrate("isotonic").set_threshold(youden=True), frame.head(60)


def intercept_only():
    frame = training()
    return oddsmith.fit(frame, formula="y ~ 1"), frame.head(2)


def german():
    frame = oddsmith.read(GERMAN)
    return oddsmith.fit(frame, "creditability", event="bad"), frame.head(40)


def hard_case(name):
    return oddsmith.fit(HARD_CASES / f"{name}.csv", "y"), oddsmith.read(HARD_CASES / f"{name}.new.csv")


_BUILDERS = [
    no_intercept,
    plain,
    transforms,
    other_transforms,
    interactions_and_gaps,
    gap_beside_a_fault,
    awkward_text,
]
_BUILDERS += [spellings, declared_missing, times, calibrated, scorecard, whole_recipe, german]
_BUILDERS += [offset_among_the_predictors, other_alphabets, zoned_times]
_BUILDERS += [typed_categories]
CASES = {build.__name__: build for build in _BUILDERS} | {
    "softmax": lambda: multiclass("softmax"),
    "ovr": lambda: multiclass("ovr"),
    "ordinal": lambda: multiclass("ordinal", order=["low", "it's", "高"]),
    "matched": matched,
    "named_groups": lambda: random_intercept(AWKWARD_LEVELS, ["南京", " 北京 "]),
    "numbered_groups": lambda: random_intercept(list(range(5, 25)), [4, -5]),
    "lasso_softmax": lambda: multiclass("softmax", penalty=oddsmith.Penalty("lasso", 0.03)),
    "unix_timestamp": lambda: hard_case("unix-timestamp"),
    "exp_overflow": lambda: hard_case("exp-overflow"),
}


@cache
def case(name):
    return CASES[name]()
