"""A prediction model's results in development, in internal validation and in other samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from oddsmith.arrays import Ints
from oddsmith.design.sample import Sample
from oddsmith.design.sampling import SamplingDesign
from oddsmith.design.variables import Values, Variable, as_numbers
from oddsmith.fitting.prepare.extraction import types_with_outcome
from oddsmith.inference.coefficients import result_table
from oddsmith.measures.clinical import CalibrationCurve, exponentiate, log_ratios
from oddsmith.measures.metrics import (
    Estimates,
    MetricKey,
    allow_for_refits,
    mean_estimates,
    measure,
    point_values,
    subtract_optimism,
)
from oddsmith.measures.predictions import Predictions
from oddsmith.measures.uncertainty import Estimate
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import tables_for
from oddsmith.model.scoring.known_outcomes import intrinsic_predictions
from oddsmith.model.scoring.unseen import mask_numbers
from oddsmith.studies.standardisation import require_risks
from oddsmith.threads import single_threaded_blas
from oddsmith.validation.adjustment import Adjustment
from oddsmith.validation.evaluation import labelled_rows
from oddsmith.validation.named_samples import named_tests
from oddsmith.validation.resampling import Resampler
from oddsmith.validation.result import TRAINING, Validation
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.validate import bootstrap_predictions, validate

RESAMPLES = 200
# The name of a test set that was given none.
EXTERNAL = "external"
# The bootstrap is the default for a recipe that fits one model, up to so many rows.
_MOST_BOOTSTRAPPED = 10_000
# A resample's curve only adds to a mean, so a coarse one serves.
_RESAMPLE_BINS = 100
_METRICS = (
    *("auc", "brier", "calibration_slope", "calibration_intercept", "oe_ratio", "ici"),
    *("recall", "specificity", "precision", "npv", "positive_lr", "negative_lr"),
)


@dataclass(frozen=True)
class SampleResult:
    """One column of the table. `validation` is None for the training rows and for the bootstrap."""

    name: str
    kind: Literal["development", "internal", "external"]
    predictions: Predictions
    estimates: Estimates
    curve: CalibrationCurve
    validation: Validation | None = None
    resamples: int = 0

    @property
    def counts(self) -> tuple[int, int]:
        """Events and individuals, unweighted."""
        events = np.bincount(self.predictions.classes, self.predictions.counts, 2)[1]
        return round(events), round(self.predictions.individuals)


def results_by_sample(
    fitted: FitResult, scheme: Scheme | None, bootstrap: int | None = None
) -> list[SampleResult]:
    """`scheme` is the validation that the user chose. An internal one stands unless `bootstrap` is given."""
    require_risks(fitted)
    Scheme(bootstrap=bootstrap)  # Refuses a count that is out of range.
    scheme, adjustment = scheme or Scheme(), Adjustment.of(fitted)
    inside = internal_scheme(scheme)
    with single_threaded_blas():
        on_training = adjustment.apply(intrinsic_predictions(fitted.record, fitted.sample))
        development = _measured("development", "development", on_training, measure(on_training))
        if (
            count := bootstrap
            or inside.bootstrap
            or (RESAMPLES if not inside.method and _is_cheap(fitted) else 0)
        ):
            seed = fitted.record.recipe.seed if scheme.seed is None else scheme.seed
            internal = _bootstrap(Resampler(fitted, adjustment, seed), development, count)
        else:
            held = validate(fitted, inside)
            internal = _measured("internal", "internal", held.held_out, held.estimates, held)
        tests = external_samples(validate(fitted, scheme)) if scheme.method == "test" else {}
        external = [
            _measured(name, "external", test.held_out, test.estimates, test) for name, test in tests.items()
        ]
    return [development, internal, *external]


def internal_scheme(scheme: Scheme) -> Scheme:
    return Scheme(seed=scheme.seed) if scheme.method == "test" else scheme


def external_samples(result: Validation) -> dict[str, Validation]:
    """Each test set by its name. One that has the training rows is no validation, whatever it is called."""
    return {name: sample for name, sample in tests_of(result).items() if not sample.split.is_training}


def tests_of(result: Validation) -> dict[str, Validation]:
    samples = result.samples or {EXTERNAL: result}
    return {name: sample for name, sample in samples.items() if name != TRAINING}


def external_rows(record: Record, scheme: Scheme, name: str) -> Sample:
    """Those that were measured, of one of the `external_samples`."""
    data = named_tests(scheme.test, record.outcome.column).get(name, scheme.test)
    tables = tables_for(record, data, scheme.read, types=types_with_outcome(record))
    return Sample.concatenate([labelled_rows(record, table, "average")[0] for table in tables])


def stack_samples(samples: Sequence[Sample], variables: Mapping[str, Variable]) -> tuple[Sample, Ints]:
    """Simple samples as one, and which of them each row is from. A code that training never saw is a gap."""

    def known(variable: Variable, values: Values) -> Values:
        if variable.role != "number":
            return values
        numbers = mask_numbers(variable, as_numbers(values))
        return np.where(np.isinf(numbers), np.nan, numbers)

    has_trials = samples[0].sampling.trials is not None
    parts = [
        Sample(
            {name: known(variable, sample.columns[name]) for name, variable in variables.items()},
            sample.outcome,
            SamplingDesign(trials=sample.row_weights) if has_trials else SamplingDesign(sample.row_weights),
        )
        for sample in samples
    ]
    return Sample.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))


def _is_cheap(fitted: FitResult) -> bool:
    recipe = fitted.record.recipe
    searches = recipe.penalty or recipe.select or fitted.imputed or Adjustment.of(fitted).is_learnt
    return not searches and len(fitted.sample) <= _MOST_BOOTSTRAPPED


def _measured(
    name: str,
    kind: Literal["development", "internal", "external"],
    predictions: Predictions,
    estimates: Estimates,
    validation: Validation | None = None,
) -> SampleResult:
    runs = validation.runs if validation else [predictions]
    by_run: list[Estimates] = [
        {key: ratio.estimate(run) for key, ratio in log_ratios(run).items()} for run in runs
    ]
    ratios = {key: exponentiate(estimate) for key, estimate in mean_estimates(by_run).items()}
    curve = CalibrationCurve.of(predictions)
    estimates = estimates | ratios | {"ici": Estimate(curve.ici(predictions))}
    return SampleResult(name, kind, predictions, estimates, curve, validation)


def _bootstrap(resampler: Resampler, development: SampleResult, count: int) -> SampleResult:
    """Harrell's correction of the measures and of the whole calibration curve, from one set of resamples."""
    apparent, grid = development.predictions, development.curve.predicted
    ratios = {key: ratio.estimate(apparent) for key, ratio in log_ratios(apparent).items()}
    optimisms, gaps = [], []
    for on_resample, on_original in bootstrap_predictions(resampler, count):
        inside, outside = _values(on_resample), _values(on_original)
        optimisms.append({key: inside[key] - outside[key] for key in inside})
        inner, outer = (
            CalibrationCurve.of(run, _RESAMPLE_BINS).at(grid) for run in (on_resample, on_original)
        )
        gaps.append(inner - outer)
    measured = measure(apparent)
    corrected = allow_for_refits(subtract_optimism(measured, optimisms), point_values(apparent))
    for key, estimate in ratios.items():
        known = [optimism[key] for optimism in optimisms if np.isfinite(optimism[key])]
        corrected[key] = exponentiate(Estimate(*np.subtract(estimate, np.mean(known) if known else np.nan)))
    curve = CalibrationCurve(grid, development.curve.observed - np.mean(gaps, axis=0))
    corrected["ici"] = Estimate(curve.ici(apparent))
    return SampleResult("internal", "internal", apparent, corrected, curve, resamples=len(optimisms))


def _values(predictions: Predictions) -> dict[MetricKey, float]:
    return point_values(predictions) | {key: ratio.value for key, ratio in log_ratios(predictions).items()}


def performance_table(results: list[SampleResult]) -> pl.DataFrame:
    rows = [(result, metric) for result in results for metric in _METRICS]
    value, low, high, _ = np.array([result.estimates[metric] for result, metric in rows]).T
    events, individuals = np.array([result.counts for result, _ in rows]).T
    texts = {"sample": [result.name for result, _ in rows], "metric": [metric for _, metric in rows]}
    figures = {"estimate": value, "ci_low": low, "ci_high": high, "events": events, "rows": individuals}
    return result_table(texts, figures)
