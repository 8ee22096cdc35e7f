"""Two classes, ordinal outcomes, matched sets, surveys and random intercepts, beside R and GPBoost."""

from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith
from benchmarks.harness import Contestant, Workload
from benchmarks.workloads.inference import in_r

LARGE, SMALL = (200_000, 20), (1000, 8)

# A small fit is run once before it is timed, and then timed over many calls.
_TIMED = """
suppressMessages(library({package}))
terms <- paste(grep("^x", names(d), value = TRUE), collapse = " + ")
call <- function() {{ {call} }}
calls <- if (nrow(d) < 10000) ceiling(min(20, 2 / system.time(call())[["elapsed"]])) else 1
seconds <- system.time(for (i in seq_len(calls)) slopes <- call())[["elapsed"]] / calls
finish(slopes[grep("^x", names(slopes))], seconds)
"""
_RMS = 'fit <- lrm(as.formula(paste("y ~", terms)), d); v <- vcov(fit); coef(fit)'
_CLOGIT = 'coef(clogit(as.formula(paste("y ~ strata(set) +", terms)), d, method = "{method}"))'
_SVYGLM = (
    "design <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = d, nest = TRUE); "
    'coef(svyglm(as.formula(paste("y ~", terms)), design, family = quasibinomial()))'
)
_FASTGLM = """
suppressMessages(library(fastglm))
x <- cbind(1, as.matrix(d[grep("^x", names(d))]))
call <- function() fastglm(x, d$y, binomial(), method = 2, tol = {tolerance})
seconds <- min(replicate(5, system.time(call())[["elapsed"]]))
finish(coef(call())[-1], seconds)
"""
_GLMER = 'fixef(glmer(as.formula(paste("y ~ (1 | group) +", terms)), d, binomial))'


def _predictors(rows, columns):
    rng = np.random.default_rng(rows)
    values = rng.normal(size=(columns, rows))
    table = pl.DataFrame({f"x{place}": column for place, column in enumerate(values)})
    return table, rng.normal(0, 0.3, columns) @ values, rng


def binary(rows, columns):
    table, log_odds, rng = _predictors(rows, columns)
    return table.with_columns(y=rng.binomial(1, expit(log_odds)))


def graded(rows, columns):
    table, log_odds, rng = _predictors(rows, columns)
    return table.with_columns(y=np.digitize(log_odds + rng.logistic(size=rows), [-2, -0.5, 0.5, 2]))


def matched(cases, rows, columns):
    """Sets of five."""
    table, log_odds, rng = _predictors(rows, columns)
    ranks = (log_odds + rng.gumbel(size=rows)).reshape(-1, 5).argsort(axis=1).argsort(axis=1)
    return table.with_columns(y=(ranks.ravel() >= 5 - cases).astype(int), set=np.arange(rows) // 5)


def grouped(rows, columns):
    """Groups of about a hundred in a large table, and of twenty in a small one, in no order."""
    table, log_odds, rng = _predictors(rows, columns)
    count = max(50, rows // 100)
    group = rng.integers(0, count, rows)
    return table.with_columns(y=rng.binomial(1, expit(log_odds + rng.normal(size=count)[group])), group=group)


def surveyed(rows, columns):
    table, weights = grouped(rows, columns), np.random.default_rng(0).uniform(1, 5, rows)
    return table.with_columns(stratum=pl.col("group") // 20, psu=pl.col("group") % 20, weight=weights).drop(
        "group"
    )


def _slopes(table, options):
    return oddsmith.fit(table, "y", **options).coefficients().filter(pl.col("term").str.starts_with("x"))


def ours(options, table, _):
    return lambda: _slopes(table, options)["estimate"].to_numpy()


def distance(options, table, slopes):
    exact = _slopes(table, options)
    return (np.abs(np.ravel(slopes) - exact["estimate"].to_numpy()) / exact["std_error"].to_numpy()).max()


def gpboost(table, _):
    """By Laplace's approximation, and without standard errors."""
    import gpboost

    x = np.column_stack([np.ones(len(table)), table.select(pl.selectors.starts_with("x")).to_numpy()])

    def call():
        model = gpboost.GPModel(
            group_data=table["group"].to_numpy(), likelihood="bernoulli_logit", num_parallel_threads=1
        )
        model.fit(y=table["y"].to_numpy(), X=x)
        return np.ravel(np.asarray(model.get_coef()))[1 : x.shape[1]]

    return call


def fastglm(table, tolerance):
    """By Cholesky's method, its fastest, on a matrix that is made beforehand."""
    return in_r(_FASTGLM.format(tolerance=tolerance), table, None)


def _r(package, call):
    return Contestant(partial(in_r, _TIMED.format(package=package, call=call)))


def _both_sizes(name, title, data, options, peers, must, goal, allowed=1e-3, small_peers=None):
    sizes = [
        (name, LARGE, peers, must, goal),
        (f"{name}-small", SMALL, peers | (small_peers or {}), None, None),
    ]
    return [
        Workload(
            label,
            f"{title}, {size[0]:,} x {size[1]}",
            partial(data, *size),
            Contestant(partial(ours, options)),
            rivals,
            partial(distance, options),
            allowed,
            *targets,
        )
        for label, size, rivals, *targets in sizes
    ]


_EXACT = {"clogit": _r("survival", _CLOGIT.format(method="exact"))}
# With one case in a set, this gives the exact answer sooner.
_EFRON = {"clogit": _r("survival", _CLOGIT.format(method="efron"))}
_SURVEY = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
WORKLOADS = [
    Workload(
        "binary",
        "Two classes, 200,000 x 20",
        partial(binary, *LARGE),
        Contestant(partial(ours, {})),
        {"R fastglm": Contestant(fastglm, (1e-2, 1e-3, 1e-4, 1e-6, 1e-8))},
        partial(distance, {}),
        must=6,
        goal=15,
    ),
    *_both_sizes(
        "ordinal", "Ordinal, 5 classes", graded, {"multiclass": "ordinal"}, {"rms": _r("rms", _RMS)}, 10, 25
    ),
    *_both_sizes(
        "matched", "Matched, 1 case in each set of 5", partial(matched, 1), {"matched": "set"}, _EFRON, 10, 30
    ),
    *_both_sizes(
        "matched-2",
        "Matched, 2 cases in each set of 5",
        partial(matched, 2),
        {"matched": "set"},
        _EXACT,
        10,
        30,
    ),
    *_both_sizes(
        "survey",
        "Survey, strata of 20 clusters",
        surveyed,
        _SURVEY,
        {"svyglm": _r("survey", _SVYGLM)},
        10,
        30,
    ),
    # The peers' approximation is allowed to be a tenth of a standard error off.
    *_both_sizes(
        "random-intercept",
        "Random intercept",
        grouped,
        {"random_intercept": "group"},
        {"GPBoost": Contestant(gpboost)},
        3,
        10,
        allowed=0.1,
        small_peers={"glmer": _r("lme4", _GLMER)},
    ),
]
