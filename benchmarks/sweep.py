"""Time and peak memory of every public call and command, on shapes that no workload uses.

python -m benchmarks.sweep [SHAPE ...]. Each cell is one warm run: seconds, and megabytes beyond the input.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial

import oddsmith
from benchmarks import synthetic
from benchmarks.harness import extra_memory

USUAL = partial(synthetic.table, numeric=17, levels=(2, 4, 7, 11, 23), seed=7)
SHAPES = {
    "3k": partial(USUAL, 3000),
    "70k": partial(USUAL, 70_000),
    "700k": partial(USUAL, 700_000),
    "rare": partial(USUAL, 700_000, event_rate=0.001),
    "levels": partial(USUAL, 300_000, levels=(4, 2000), event_rate=0.4),
    "wide": partial(USUAL, 12_000, numeric=400),
    "float32": lambda: (frame := USUAL(700_000)).astype(
        dict.fromkeys(frame.select_dtypes("float"), "float32")
    ),
}
COMMANDS = {
    "fit --no-report": "fit rows.csv --target y --no-report",
    "fit": "fit rows.csv --target y",
    "scorecard": "scorecard rows.csv --target y",
    "score --reasons": "score model.json rows.csv --reasons",
    "explain": "explain model.json rows.csv",
    "evaluate": "evaluate model.json rows.csv",
    "monitor": "monitor model.json rows.csv",
    "export": "export model.json --format sql",
    "screen": "screen rows.csv --target y",
    "table-one": "table-one rows.csv --by y",
    "update": "update model.json rows.csv --method slope",
}
# A process inherits its parent's peak, so a small one stands between this process and the command.
RELAY = (
    "import resource, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def calls(frame):
    fit = oddsmith.fit(frame, "y")
    gappy = frame.assign(x1=frame["x1"].mask(frame.index % 7 == 0))
    return {
        "read": lambda: oddsmith.read("rows.csv"),
        "fit": lambda: oddsmith.fit(frame, "y"),
        "fit, HC3": lambda: oddsmith.fit(frame, "y", covariance="HC3"),
        "fit, Firth": lambda: oddsmith.fit(frame, "y", method="firth"),
        "fit, splines": lambda: oddsmith.fit(frame, formula="y ~ . + spline(x0, 4) + x1:c0"),
        "fit, imputed": lambda: oddsmith.fit(gappy, "y"),
        "fit, lasso by CV": lambda: oddsmith.fit(frame, "y", penalty="lasso"),
        "fit, backward AIC": lambda: oddsmith.fit(frame, "y", select="aic"),
        "fit, softmax": lambda: oddsmith.fit(frame, "c0", multiclass="softmax"),
        "scorecard": lambda: oddsmith.scorecard(frame, "y").points(),
        "findings": lambda: fit.findings,
        "summary": lambda: str(fit.summary()),
        "profile intervals": lambda: fit.coefficients(interval="profile"),
        "term_tests": fit.term_tests,
        "crude_odds_ratios": fit.crude_odds_ratios,
        "marginal_effects": fit.marginal_effects,
        "risk_curve": lambda: fit.risk_curve("x0"),
        "diagnostics": fit.diagnostics,
        "influence": fit.influence,
        "validate": fit.validate,
        "report, HTML": lambda: fit.report("report.html"),
        "report, Word": lambda: fit.report("report.docx"),
        "report, Excel": lambda: fit.report("report.xlsx"),
        "save": lambda: fit.save("model.json"),
        "load": lambda: oddsmith.load("model.json"),
        "predict": lambda: fit.predict(frame),
        "explain": lambda: fit.explain(frame),
        "reasons": lambda: fit.reasons(frame),
        "evaluate": lambda: fit.evaluate(frame),
        "monitor": lambda: fit.monitor(frame),
        "export, all four": lambda: [fit.export(kind) for kind in ("sql", "python", "onnx", "pmml")],
        "update": lambda: fit.update(frame, "slope"),
        **study_calls(frame, fit),
        **design_calls(frame),
        **card_calls(frame),
        "calibrate": lambda: fit.calibrate("isotonic"),
    }


def study_calls(frame, fit):
    return {
        "table_one": lambda: oddsmith.table_one(frame, "y"),
        "regression_table": fit.regression_table,
        "adjusted": lambda: fit.adjusted("x0", [[], ["x1", "c0"], ["x1", "x2", "c0", "c1"]]),
        "trend": lambda: fit.trend("x0"),
        "subgroups": lambda: fit.subgroups("x0", ["c0", "c1"]),
        "dose_response": lambda: fit.dose_response("x0"),
        "risk_ratios": lambda: fit.risk_ratios("c1"),
        "paper, risk factor": lambda: fit.report("risk.docx", style="paper", exposure="x0"),
        "paper, prediction": lambda: fit.report("prediction.docx", style="paper"),
    }


def design_calls(frame):
    rows = frame.index.to_numpy()
    graded = frame.assign(y=frame["y"] + rows % 2 + (frame["x0"] > frame["x0"].median()) * (rows % 3 == 0))
    designs = {
        "ordinal": (graded, {"multiclass": "ordinal"}),
        "matched": (frame.assign(set=rows // 5), {"matched": "set"}),
        "survey": (frame.assign(layer=rows % 20, site=rows % 400), {"strata": "layer", "cluster": "site"}),
        "random intercept": (frame.assign(site=rows // 50), {"random_intercept": "site"}),
    }

    def report(data, options):
        oddsmith.fit(data, "y", **options).report("report.html")

    return {f"fit and report, {name}": partial(report, *design) for name, design in designs.items()}


def card_calls(frame):
    card = oddsmith.scorecard(frame, "y")
    return {
        "screen": lambda: oddsmith.screen(frame, "y"),
        "bands": lambda: card.bands(frame),
        "approval_by_group": lambda: card.approval_by_group(frame, "c1", cutoff=550),
        "scorecard's reasons": lambda: card.reasons(frame),
        "scorecard's monitor": lambda: card.monitor(frame),
        "scorecard's report": lambda: card.report("card.html"),
    }


def command(arguments):
    relayed = [sys.executable, "-c", RELAY, sys.executable, "-m", "oddsmith", *arguments.split()]
    return float(subprocess.run(relayed, capture_output=True, text=True, check=True).stdout)


def cell(call, *, is_command=False):
    started = time.perf_counter()
    try:
        with extra_memory() as megabytes:
            result = call()
    except (oddsmith.OddsmithError, subprocess.CalledProcessError):
        return "refused"
    return f"{time.perf_counter() - started:.2g} / {result if is_command else megabytes():.0f}"


def column(frame, *, commands=True):
    """Categories go in as pandas text columns."""
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        synthetic.as_polars(frame).write_csv("rows.csv")
        for name, call in calls(frame).items():
            yield name, cell(call)
        for name, arguments in COMMANDS.items() if commands else ():
            yield f"`oddsmith {name}`", cell(partial(command, arguments), is_command=True)


def main(shapes):
    dict(column(USUAL(30_000, seed=1), commands=False))  # Imports and compiled kernels, once.
    columns = []
    for shape in shapes:
        columns.append({})
        for name, measured in column(SHAPES[shape]()):
            print(shape, name, measured, file=sys.stderr, flush=True)
            columns[-1][name] = measured
    print(f"| Seconds / MB | {' | '.join(shapes)} |\n| --- |{' --- |' * len(shapes)}")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(times[name] for times in columns)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
