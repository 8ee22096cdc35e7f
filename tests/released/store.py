"""Makes the stored files of these tests. It is run against the release, never against later code.

    git worktree add --detach ../release 7cd1e38
    PYTHONPATH=../release/src python -m tests.released.store ../release

The files say what the release did, so a failing test is no reason to make them again.
"""

import io
import json
import pickle
import re
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import oddsmith
from tests.released import cases
from tests.synthetic import loans

SAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEW_ROWS = 20
# Under protocol 5, later versions of NumPy pickle some arrays in a way that earlier ones cannot read.
PROTOCOL = 4


def table(seed, gaps=False):
    """The vocabulary is small, because a model file holds a covariance for every pair of words."""
    data, rng = loans(900, seed), np.random.default_rng(seed)
    words = np.array(["paid on time", "called twice", "逾期 late again"])[
        rng.binomial(2, 0.4 + 0.2 * data["y"].to_numpy())
    ]
    fillers = rng.choice([" today", " earlier"], 900)
    # A word of a single row stays out of the vocabulary, and keeps all but the first texts distinct.
    tickets = [f" t{row}" if row >= 30 else "" for row in range(900)]
    data = data.with_columns(
        comment=np.char.add(np.char.add(words, fillers), tickets),
        branch=rng.integers(0, 150, 900),
    )
    return data.with_columns(age=pl.when(pl.Series(rng.random(900) > 0.15)).then("age")) if gaps else data


def parquet(rows):
    rows.write_parquet(stream := io.BytesIO())
    return stream.getvalue()


def model_files(folder, chosen):
    files = {}
    for suffix, gaps in (("", False), ("-gaps", True)):
        files[f"rows/training{suffix}.parquet"] = parquet(table(0, gaps))
        files[f"rows/new{suffix}.parquet"] = parquet(table(1, gaps).head(NEW_ROWS))
    for name, case in chosen.items():
        (folder / "rows.parquet").write_bytes(files[case.training_rows])
        fit, new = case.fit(folder / "rows.parquet"), pl.read_parquet(files[case.new_rows])
        fit.save(folder / "model.json")
        expected = {
            "predictions": fit.predict(new),
            "coefficients": fit.coefficients(),
            "statistics": fit.statistics(),
        }
        if case.interval:
            expected["intervals"] = fit.coefficients(interval=case.interval)
        files[f"{name}/model.json"] = (folder / "model.json").read_bytes()
        files[f"{name}/expected.json"] = json.dumps(cases.plain(expected))
    return files


def imputed_files(folder):
    chosen = {name: case for name, case in cases.MODEL_CASES.items() if "imputations" in case.options}
    with mock.patch.object(np, "argsort", partial(np.argsort, kind="stable")):
        return {name: file for name, file in model_files(folder, chosen).items() if name.endswith(".json")}


def pickle_files():
    columns = [*cases.NUMBERS, "y", "grade", "count", "survey"]
    training = loans(300, 0).select(*columns, is_old=pl.col("age") > 50)
    new = loans(NEW_ROWS, 1).select(cases.NUMBERS)
    files = {"rows/training.parquet": parquet(training), "rows/new.parquet": parquet(new)}
    for name, case in cases.ESTIMATOR_CASES.items():
        estimator = getattr(oddsmith, case.kind)(**case.parameters)
        if case.target:
            estimator.fit(*case.arguments(training))
        if case.is_sparsified:
            estimator.sparsify()
        files[f"{name}/estimator.pickle"] = pickle.dumps(estimator, PROTOCOL)
        expected = {
            "parameters": cases.plain(estimator.get_params()),
            "attributes": cases.fitted_attributes(estimator),
        }
        if case.target:
            expected["predictions"] = cases.estimator_predictions(estimator, case, new)
            expected["summary"] = cases.estimator_summary(estimator, case, training)
        files[f"{name}/expected.json"] = json.dumps(expected)
    return files


def samples(page):
    """Scripts that a page includes are not samples, and neither are commands of other programs."""
    for language, code in SAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "bash":
            lines = code.replace("\\\n", " ").splitlines()
            yield from ({"bash": line} for line in lines if line.startswith("oddsmith "))
        elif "--8<--" not in code:
            yield {"python": code}


def manual(checkout):
    pages = sorted([*checkout.glob("README*.md"), *checkout.glob("docs/**/*.md")])
    return {page.relative_to(checkout).as_posix(): found for page in pages if (found := list(samples(page)))}


def write_archive(path, files):
    """Members carry no date, so the same contents make the same archive."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def main(checkout):
    if oddsmith.__version__ != cases.RELEASE or checkout not in Path(oddsmith.__file__).resolve().parents:
        sys.exit(f"{oddsmith.__file__} is not release {cases.RELEASE} in {checkout}. Set PYTHONPATH.")
    with tempfile.TemporaryDirectory() as folder:
        write_archive(cases.MODELS, model_files(Path(folder), cases.MODEL_CASES))
        write_archive(cases.IMPUTED, imputed_files(Path(folder)))
    write_archive(cases.PICKLES, pickle_files())
    cases.MANUAL.write_text(json.dumps(manual(checkout), indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
