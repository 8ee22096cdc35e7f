"""The whole run with its report, beside what sets its budget. A ratio of 0.5x means twice as long."""

import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

from benchmarks import synthetic
from benchmarks.harness import Contestant, Workload

MOST_MEGABYTES = 3
MOST_PAPER_SECONDS = 10


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def whole_command(path, _):
    def run():
        with tempfile.TemporaryDirectory() as folder:
            python(
                "-m", "oddsmith", "fit", path, "--target", "creditability", "--event", "bad", "--out", folder
            )

    return run


def imports_alone(*_):
    return lambda: python("-c", "import sklearn, statsmodels, matplotlib.pyplot")


def fit_and_report(frame, _):
    import oddsmith

    def run():
        with tempfile.TemporaryDirectory() as folder:
            oddsmith.fit(frame, "y").report(path := Path(folder) / "report.html")
            megabytes = path.stat().st_size / 1e6
        print(f"    report.html: {megabytes:.2f} MB", file=sys.stderr)
        return megabytes

    return run


def bare_fit(frame, _):
    import oddsmith

    def run():
        oddsmith.fit(frame, "y")
        return 0.0

    return run


def million(name, shape, *columns):
    return Workload(
        name,
        f"Fit, validation and a report under {MOST_MEGABYTES} MB: 1M rows, {shape}",
        lambda: synthetic.table(1_000_000, *columns),
        Contestant(fit_and_report),
        {"the bare fit": Contestant(bare_fit)},
        error=lambda _, megabytes: megabytes,
        allowed=MOST_MEGABYTES,
        must=round(1 / 30, 3),
    )


def cohort(has_gaps):
    frame = synthetic.table(5_000, 8, [2, 3, 4, 5])
    for place, column in enumerate(["x1", "x2", "c1"] if has_gaps else []):
        frame[column] = frame[column].mask(frame.index % 10 == place)
    return frame


def word_file(**style):
    def prepare(frame, _):
        import oddsmith

        formula = "y ~ spline(x0, 3) + " + " + ".join(frame.columns.drop(["x0", "y"]))
        missing = {"missing": "impute"} if frame.isna().any(axis=None) else {}

        def run():
            start = time.perf_counter()
            with tempfile.TemporaryDirectory() as folder:
                oddsmith.fit(frame, formula=formula, **missing).report(Path(folder) / "a.docx", **style)
            return time.perf_counter() - start

        return run

    return Contestant(prepare)


def paper(name, kind, has_gaps, **exposure):
    return Workload(
        name,
        f"Fit and {kind} in under {MOST_PAPER_SECONDS} s: 5,000 rows, 12 predictors{', imputed' * has_gaps}",
        lambda: cohort(has_gaps),
        word_file(style="paper", **exposure),
        {"the ordinary report": word_file()},
        error=lambda _, seconds: seconds,
        allowed=MOST_PAPER_SECONDS,
        must=0.1,
    )


WORKLOADS = [
    Workload(
        "report-german",
        "Whole process: fit, validate and report on German credit",
        lambda: str(files("oddsmith") / "data" / "german_credit.csv"),
        Contestant(whole_command),
        {"importing the usual tools": Contestant(imports_alone)},
        must=0.5,
    ),
    million("report-numbers", "50 numbers", 50),
    million("report-categories", "10 numbers and 15 categories", 10, [5, 10, 20, 30, 42] * 3),
    paper("paper-risk", "a risk-factor paper", False, exposure="x1"),
    paper("paper-risk-imputed", "a risk-factor paper", True, exposure="x1"),
    paper("paper-prediction", "a prediction paper", False),
    paper("paper-prediction-imputed", "a prediction paper", True),
]
