"""One category of very many levels, with standard errors, beside R's fixest."""

from functools import partial

import polars as pl

from benchmarks.harness import Contestant, Workload
from benchmarks.workloads.designs import LARGE, distance, grouped, ours
from benchmarks.workloads.inference import in_r

# fixest gives errors for the slopes alone, and takes the category as a factor that is made beforehand.
_FEGLM = """
suppressMessages(library(fixest))
d$level <- factor(d$level)
formula <- as.formula(paste("y ~", paste(grep("^x", names(d), value = TRUE), collapse = " + "), "| level"))
call <- function(threads) {{
  fit <- feglm(formula, d, binomial(), vcov = "iid", nthreads = threads, glm.tol = {tolerance}, notes = FALSE)
  errors <- se(fit)
  coef(fit)
}}
seconds <- sapply(c(1, 0), function(threads) system.time(slopes <<- call(threads))[["elapsed"]])
finish(slopes, min(seconds))
"""


def table():
    """2,000 levels as text, each with both outcomes, since fixest drops any other."""
    rows = grouped(*LARGE).with_columns(level=pl.format("level {}", "group")).drop("group")
    return rows.filter(pl.col("y").n_unique().over("level") == 2)


def fixest(rows, tolerance):
    """With one thread and with all."""
    return in_r(_FEGLM.format(tolerance=tolerance), rows, None)


WORKLOADS = [
    Workload(
        "category",
        "A category of 2,000 levels, 200,000 x 20",
        table,
        Contestant(partial(ours, {})),
        {"R fixest": Contestant(fixest, (1e-2, 1e-3, 1e-4, 1e-6, 1e-8))},
        partial(distance, {}),
        must=5,
        goal=15,
    )
]
