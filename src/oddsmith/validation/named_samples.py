"""Several test sets under their own names, such as a test sample and an out-of-time one."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from oddsmith.design.sample import Sample
from oddsmith.errors import OddsmithError
from oddsmith.measures.metrics import measure
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.known_outcomes import final_predictions
from oddsmith.tables.levels import labels_of
from oddsmith.validation.evaluation import evaluate
from oddsmith.validation.result import TRAINING, Split, Validation
from oddsmith.validation.scheme import Scheme
from oddsmith.validation.split_columns import (
    SubgroupCodes,
    subgroup_codes,
    training_column,
    with_dependent_trials,
)


def named_tests(test: Any, target: str) -> dict[str, Any]:
    """Each sample by its name. Empty for a single test set, which as a mapping of columns has the target."""
    if not isinstance(test, Mapping) or target in test or not all(map(_is_table, test.values())):
        return {}
    named = {str(name): data for name, data in test.items()}
    if TRAINING in named:
        raise OddsmithError("sample_name_taken", name=TRAINING)
    return named


def tests_by_name(fitted: FitResult, test: Any) -> dict[str, Any]:
    """As `named_tests`, with a name for a single test set too."""
    single = {} if test is None else {"external" if fitted.set_aside else "test": test}
    return named_tests(test, fitted.record.outcome.column) or single


def _is_table(data: Any) -> bool:
    return isinstance(data, str | PathLike | Mapping) or hasattr(type(data), "columns")


def validate_samples(fitted: FitResult, scheme: Scheme) -> Validation:
    """The last sample's result, with all of them in its `samples`: the training rows, any set aside, then the tests."""
    tests = tests_by_name(fitted, scheme.test)
    if taken := tests.keys() & fitted.set_aside.keys():
        raise OddsmithError("sample_name_taken", name=min(taken))
    by, alike = scheme.by, bool(scheme.sampled_alike)
    training = _measure_rows(fitted, fitted.complete.sample, None)
    samples = {TRAINING: replace(training, split=replace(training.split, is_training=True))}
    samples |= {name: _measure_rows(fitted, rows, by) for name, rows in fitted.set_aside.items()}
    for name, data in tests.items():
        try:
            samples[name] = evaluate(fitted.record, data, by, "average", scheme.read, sampled_alike=alike)
        except OddsmithError as error:
            raise OddsmithError("in_sample", name=name, cause=error) from None
    for name, result in samples.items():
        samples[name] = replace(result, split=replace(result.split, source=result.split.source or name))
    return replace(samples[next(reversed(samples))], samples=samples)


def _measure_rows(fitted: FitResult, sample: Sample, by: str | None) -> Validation:
    """Rows of the training table, which are weighted to any population as the training rows are."""
    record, population = fitted.record, fitted.sample.sampling.population
    sample = with_dependent_trials(record, sample).with_sampling(population=population)
    codes: SubgroupCodes = {}
    subgroups = None
    if by:
        subgroups = subgroup_codes(by, labels_of(training_column(replace(fitted, sample=sample), by)), codes)
    predictions = final_predictions(record, sample, subgroups).in_population()
    split = Split("test", by=by, subgroups=tuple(codes), reweighted=population is not None)
    return Validation(record, split, [predictions], measure(predictions))
