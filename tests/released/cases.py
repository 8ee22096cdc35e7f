"""What release 0.1.0 was asked to fit, and where its answers are kept. Only the public API is used."""

import io
import itertools
import json
import zipfile
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl
from scipy import sparse

import oddsmith
from tests.support import DATA

RELEASE = "0.1.0"
MODELS = DATA / "released" / RELEASE / "models.zip"
# The release broke ties among donors as the processor's sort did. These are its fits with ties in the rows' order.
IMPUTED = DATA / "released" / RELEASE / "imputed.zip"
MANUAL = DATA / "released" / RELEASE / "manual.json"
PICKLES = DATA / "models" / f"estimators-{RELEASE}.zip"

OPTIONS = {
    "weights": {"weights": "count", "weight_type": "frequency"},
    "survey": {"weights": "survey", "weight_type": "sampling"},
    "offset": {"offset": "prior"},
    "clusters": {"cluster": "branch"},
    "imputation": {"missing": "impute", "imputations": 3},
    "firth": {"method": "firth"},
    "penalty": {"penalty": oddsmith.Penalty("ridge", 0.01)},
    "multiclass": {"target": "grade", "multiclass": "softmax"},
    "text": {"text": "comment"},
    "scorecard": {},
    "calibration": {},
    "streaming": {"memory": "100kB"},
}
REFUSED = {
    ("weights", "survey"),
    ("offset", "multiclass"),
    ("imputation", "scorecard"),
    ("imputation", "streaming"),
    ("firth", "penalty"),
    ("firth", "multiclass"),
    ("firth", "text"),
    ("penalty", "scorecard"),
    ("multiclass", "scorecard"),
    ("multiclass", "calibration"),
    ("text", "scorecard"),
    ("text", "streaming"),
    ("scorecard", "streaming"),
}
NUMBERS = ["age", "income", "prior", "trials"]


@dataclass(frozen=True)
class ModelCase:
    """`calibration` holds the keywords of `calibrate`, and `interval` is that of `coefficients`."""

    options: dict = field(default_factory=dict)
    is_scorecard: bool = False
    calibration: dict | None = None
    interval: str | None = None

    @property
    def training_rows(self):
        return "rows/training-gaps.parquet" if "imputations" in self.options else "rows/training.parquet"

    @property
    def new_rows(self):
        return self.training_rows.replace("training", "new")

    def fit(self, path):
        options = {"target": "y", "features": ["age", "region", "plan"]} | self.options
        fit = (oddsmith.scorecard if self.is_scorecard else oddsmith.fit)(path, **options)
        return fit if self.calibration is None else fit.calibrate(**self.calibration)


WIDER = {"features": ["age", "income", "region", "plan", "survey", "count"]}
FORMULA = "y ~ spline(age, 4) + log(income) * plan + region + poly(prior, 2) + C(count)"
MODEL_CASES = {
    "+".join(pair): ModelCase(
        OPTIONS[pair[0]] | OPTIONS[pair[1]],
        is_scorecard="scorecard" in pair,
        calibration={"method": "platt"} if "calibration" in pair else None,
    )
    for pair in itertools.combinations(OPTIONS, 2)
    if pair not in REFUSED
} | {
    "plain": ModelCase(),
    "trials": ModelCase({"target": "events", "trials": "trials"}),
    "one-vs-rest": ModelCase({"target": "grade", "multiclass": "ovr"}),
    "class-weights": ModelCase({"class_weight": {0: 1, 1: 3}}),
    "prevalence": ModelCase(calibration={"prevalence": 0.05}),
    "isotonic": ModelCase(calibration={"method": "isotonic"}),
    "selection-aic": ModelCase(WIDER | {"select": "aic"}),
    "selection-lasso": ModelCase(WIDER | {"select": "lasso"}),
    "lasso-given": ModelCase(WIDER | {"penalty": oddsmith.Penalty("lasso", 0.02)}),
    "lasso-cross-validated": ModelCase(WIDER | {"penalty": "lasso"}),
    "robust": ModelCase({"covariance": "HC3"}),
    "profile": ModelCase(WIDER, interval="profile"),
    "formula": ModelCase({"features": None, "formula": FORMULA}),
}


@dataclass(frozen=True)
class EstimatorCase:
    """`container` is "array", "sparse" or "frame". Without a `target` the estimator is left unfitted."""

    parameters: dict
    kind: str = "LogisticRegression"
    target: str | None = "y"
    container: str = "array"
    weights: str | None = None
    weight_type: str = "frequency"
    is_sparsified: bool = False

    def inputs(self, rows):
        if self.container == "frame":
            return rows.select(NUMBERS).to_pandas()
        values = rows.select(NUMBERS).to_numpy() / [10, 10_000, 1, 1]
        return sparse.csr_array(values) if self.container == "sparse" else values

    def arguments(self, rows):
        """Of `fit` and of `summary`."""
        labels = np.array(rows[self.target].to_list())
        return self.inputs(rows), labels, rows[self.weights].to_numpy() if self.weights else None


NO_PENALTY = {"C": np.inf}
SEARCH = {"Cs": [0.01, 0.1, 1.0], "cv": 3, "scoring": "neg_log_loss"}
CV = "LogisticRegressionCV"
ESTIMATOR_CASES = {
    "unfitted": EstimatorCase({"C": 0.5, "solver": "saga", "l1_ratio": 0.3}, target=None),
    "ridge": EstimatorCase({}),
    "unpenalised": EstimatorCase(NO_PENALTY),
    "frequency-weights": EstimatorCase(NO_PENALTY, weights="count"),
    "sampling-weights": EstimatorCase(NO_PENALTY, weights="survey", weight_type="sampling"),
    "class-weights": EstimatorCase(NO_PENALTY | {"class_weight": "balanced"}),
    "separated": EstimatorCase(NO_PENALTY, target="is_old"),
    "lasso": EstimatorCase({"C": 0.02, "l1_ratio": 1}),
    "lasso-sparsified": EstimatorCase({"C": 0.02, "l1_ratio": 1}, container="sparse", is_sparsified=True),
    "liblinear": EstimatorCase({"solver": "liblinear"}),
    "sparse": EstimatorCase(NO_PENALTY, container="sparse"),
    "frame": EstimatorCase(NO_PENALTY, container="frame"),
    "softmax": EstimatorCase(NO_PENALTY, target="grade"),
    "softmax-ridge": EstimatorCase({}, target="grade"),
    "one-vs-rest": EstimatorCase(NO_PENALTY | {"multi_class": "ovr"}, target="grade"),
    "cv-unfitted": EstimatorCase(SEARCH, CV, target=None),
    "cv-frame": EstimatorCase(SEARCH, CV, container="frame"),
    "cv-weights": EstimatorCase(SEARCH, CV, weights="count"),
    "cv-softmax": EstimatorCase(SEARCH, CV, target="grade"),
    "cv-elasticnet-sparse": EstimatorCase(
        SEARCH | {"l1_ratios": [0.5, 1.0], "use_legacy_attributes": False}, CV, container="sparse"
    ),
    "cv-no-refit": EstimatorCase(SEARCH | {"refit": False}, CV),
}


def plain(value):
    """As JSON holds it. An array keeps its type and shape, and a table the order of its columns."""
    if isinstance(value, pl.DataFrame):
        return {"columns": value.columns, "values": value.to_dict(as_series=False)}
    if sparse.issparse(value):
        return {"sparse": plain(value.toarray())}
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": value.tolist()}
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    return value.item() if isinstance(value, np.generic) else value


def fitted_attributes(estimator):
    names = [name for name in dir(estimator) if name.endswith("_") and not name.startswith("_")]
    return plain({name: getattr(estimator, name) for name in names if hasattr(estimator, name)})


def estimator_predictions(estimator, case, rows):
    methods = ("predict_proba", "predict_log_proba", "decision_function", "predict")
    return plain({name: getattr(estimator, name)(case.inputs(rows)) for name in methods})


def estimator_summary(estimator, case, rows):
    """The table, or the reason that there is none."""
    try:
        return plain(estimator.summary(*case.arguments(rows), weight_type=case.weight_type))
    except oddsmith.OddsmithError as error:
        return str(error)


@cache
def members(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def stored_json(archive, name):
    return json.loads(members(archive)[name])


def stored_rows(archive, name):
    return pl.read_parquet(io.BytesIO(members(archive)[name]))


def assert_close(found, expected, rel, floor, where="value"):
    """Nested values must be equal, but for floats, which may differ by `rel` of their size plus `floor`."""
    if isinstance(expected, dict):
        assert isinstance(found, dict) and found.keys() == expected.keys(), where
        for key, part in expected.items():
            assert_close(found[key], part, rel, floor, f"{where}.{key}")
    elif isinstance(expected, list):
        assert isinstance(found, list) and len(found) == len(expected), where
        for index, part in enumerate(expected):
            assert_close(found[index], part, rel, floor, f"{where}[{index}]")
    elif isinstance(expected, float) and found is not None:
        assert np.isclose(found, expected, rel, floor, equal_nan=True), (
            f"{where}: {found!r}, not {expected!r}"
        )
    else:
        assert found == expected, f"{where}: {found!r}, not {expected!r}"


def in_format_2(content):
    """The recipe now states what were the defaults in format 1."""
    recipe = content["recipe"] | {"safeguards": False}
    if "binning" in recipe:
        recipe["binning"] = {"min_share": 0.05} | recipe["binning"]
    return content | {"format": 2, "recipe": recipe, "design": content["design"] | {"group": None}}
