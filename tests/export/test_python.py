import runpy

import numpy as np
import pandas as pd
import polars as pl

import oddsmith
from tests.export.cases import case, training


def exported_predict(model, folder):
    model.export("python", folder / "exported.py")
    return runpy.run_path(str(folder / "exported.py"))["predict"]


def test_python_reads_numbers_as_the_training_file_spelled_them(tmp_path):
    frame = training()
    spelled = pl.DataFrame(
        {
            "rate": [f"{rate:.2f}%".replace(".", ",") for rate in frame["x"]],
            "sum": [
                f"{amount * 2000:,.2f} €".translate(str.maketrans(".,", ",.")) for amount in frame["amount"]
            ],
            "y": frame["y"],
        }
    )
    spelled.write_csv(tmp_path / "spelled.csv", separator=";")
    fit = oddsmith.fit(tmp_path / "spelled.csv", "y")
    predict = exported_predict(fit, tmp_path)
    probabilities = [predict(row)["probability"] for row in spelled.to_dicts()]
    np.testing.assert_allclose(probabilities, fit.predict(tmp_path / "spelled.csv")["probability"], atol=1e-9)
    assert predict({"rate": "high", "sum": "1"}) == {"probability": None, "decision": None}


def test_python_takes_pandas_values(tmp_path):
    model, rows = case("interactions_and_gaps")
    predict, frame = exported_predict(model, tmp_path), rows.head(12).to_pandas().convert_dtypes()
    assert frame["colour"][1] is pd.NA
    probabilities = [predict(row)["probability"] for _, row in frame.iterrows()]
    np.testing.assert_allclose(probabilities, model.predict(rows.head(12))["probability"], atol=1e-9)


def test_python_reads_the_detection_limits_of_the_training_file(tmp_path):
    amount = pl.col("amount")
    text = pl.when(amount < 0.4).then(pl.lit("<0.4")).when(amount > 3).then(pl.lit("≥3"))
    frame = training().select("y", crp=text.otherwise(amount.round(2).cast(pl.String)))
    fit = oddsmith.fit(frame, "y")
    rows = pl.DataFrame({"crp": ["<0.4", "＜ 0.40", ">=3", "1.5"]})
    predict = exported_predict(fit, tmp_path)
    probabilities = [predict(row)["probability"] for row in rows.to_dicts()]
    np.testing.assert_allclose(probabilities, fit.predict(rows)["probability"], atol=1e-9)
