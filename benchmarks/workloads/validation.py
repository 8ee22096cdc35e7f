"""The optimism bootstrap against `rms::validate`."""

from importlib.resources import files

from benchmarks.harness import Contestant, SelfTimed, Workload, run_r

RESAMPLES = 200
# The corrected AUC that rms::validate gives below. Other resamples give it to about 0.002.
RMS_AUC = 0.7929

_RMS = """
suppressMessages(library(rms))
arguments <- commandArgs(TRUE)
loans <- read.csv(arguments[1], stringsAsFactors = TRUE)
loans$creditability <- loans$creditability == "bad"
fit <- lrm(creditability ~ ., loans, x = TRUE, y = TRUE)
set.seed(1)
seconds <- system.time(capture.output(result <- validate(fit, B = as.integer(arguments[2]))))[["elapsed"]]
cat(jsonlite::toJSON(c(result["Dxy", "index.corrected"] / 2 + 0.5, seconds), digits = 8))
"""


def ours(path, _):
    import oddsmith

    fit = oddsmith.fit(path, "creditability", event="bad")
    return lambda: fit.validate(bootstrap=RESAMPLES).metrics.filter(metric="auc")["estimate"].item()


def rms(path, _):
    return lambda: SelfTimed(*run_r(_RMS, path, RESAMPLES))


WORKLOADS = [
    Workload(
        "12",
        f"{RESAMPLES} bootstrap validations, German credit",
        lambda: str(files("oddsmith") / "data" / "german_credit.csv"),
        Contestant(ours),
        {"R rms::validate": Contestant(rms)},
        error=lambda _, auc: abs(auc - RMS_AUC),
        allowed=0.005,
        must=4,
        goal=12,
    )
]
