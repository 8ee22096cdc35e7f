"""A model typed in from published coefficients. Local rows give it all else: types, levels, ranges and averages."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace as with_fields
from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace

from oddsmith.arrays import Floats
from oddsmith.design.learning import learn_design
from oddsmith.design.sample import Sample
from oddsmith.design.terms import INTERCEPT, Design
from oddsmith.design.variables import Variable
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.findings import Finding
from oddsmith.fitting.model_matrix import Totals
from oddsmith.fitting.options import recipe_of
from oddsmith.fitting.prepare.training import Training
from oddsmith.fitting.storage import read_and_prepare
from oddsmith.messages import Message
from oddsmith.model.record import FORMAT, Record
from oddsmith.model.scoring.averages import design_averages
from oddsmith.tables.types import ReadOptions
from oddsmith.threads import single_threaded_blas
from oddsmith.updating.new_population import row_statistics, with_rows
from oddsmith.version import __version__

_NAME = re.compile(r"(?P<term>[^\[]+)(?:\[(?P<level>.*)\])?", re.DOTALL)
_FUNCTION = re.compile(r"(log|log2|log10|log1p|sqrt|exp|abs)\((.*)\)")
_INTERCEPT_NAMES = (INTERCEPT, "Intercept", "intercept")

# By term and then by level, which is None for a number.
_Given = dict[str, dict[str | None, float]]


def from_coefficients(
    coefficients: Mapping[str, float], data: Any, options: Mapping[str, Any], read: ReadOptions | None
) -> Record:
    """`options` are the keywords of the recipe that name the outcome and the rows' roles."""
    intercept, given = _parse(coefficients)
    categorical = [term for term, levels in given.items() if ":" not in term and None not in levels]
    formula = " + ".join(":".join(map(_quoted, term.split(":"))) for term in given)
    recipe = recipe_of({**options, "formula": formula, "categorical": categorical, "missing": "drop"})
    training = read_and_prepare(data, recipe, read, None, None)
    if not isinstance(sample := training.rows, Sample):
        raise OddsmithError("typed_model_needs_memory")
    with single_threaded_blas():
        design = _design(training, sample, given)
        values, zeros = _place(design, given)
        values[0] = intercept
        references = {name: column.levels[0] for name, column in design.variables.items() if column.levels}
        totals = Totals.of(sample, training.job.outcome.family)
        findings = [Finding("coefficients_zero", "warning", values={"names": zeros})] if zeros else []
        noted = [
            replace(note, variant="given") if note.code == "rows_dropped" else note
            for note in training.findings
            if note.code != "possible_codes"  # The names of the coefficients have settled that.
        ]
        record = Record(
            format=FORMAT,
            package_version=__version__,
            outcome=training.job.outcome,
            design=design,
            coefficients=values[None],
            aliased=[],
            centre=np.zeros(design.width),
            averages=np.eye(1, design.width)[0],
            uncertainty=None,
            statistics=row_statistics("given", totals, training.rows_read, design.width),
            findings=[Finding("coefficients_given", "info"), *findings, *noted],
            recipe=replace(training.job.recipe, reference=references, missing="auto"),
            repeats=training.repeats,
            source=replace(training.source, columns=list(design.variables)),
        )
        return with_rows(
            replace(record, averages=design_averages(record, sample)), sample, training.incomplete
        )


def _parse(coefficients: Mapping[str, float]) -> tuple[float, _Given]:
    if not isinstance(coefficients, Mapping):
        raise OddsmithError("coefficients_not_mapping")
    given: _Given = {}
    for name, value in coefficients.items():
        if isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value)):
            raise OddsmithError("coefficient_not_number", name=name, value=repr(value))
        if not (parts := _NAME.fullmatch(str(name).strip())):
            raise OddsmithError("coefficient_unreadable", Message("advice.coefficient_names"), name=name)
        given.setdefault(parts["term"].strip(), {})[parts["level"]] = float(value)
    intercepts = [given.pop(name).get(None) for name in _INTERCEPT_NAMES if name in given]
    if len(intercepts) != 1 or intercepts[0] is None or not given:
        raise OddsmithError("coefficients_lack_intercept")
    return intercepts[0], given


def _quoted(factor: str) -> str:
    call = _FUNCTION.fullmatch(factor := factor.strip())
    return f"{call[1]}(`{call[2]}`)" if call else f"`{factor}`"


def _design(training: Training, sample: Sample, given: _Given) -> Design:
    """Each category's reference is a level that has no coefficient, or one of zero."""
    plan, safeguards = training.job.plan, training.job.recipe.safeguards
    design, _ = learn_design(plan, sample, safeguards=safeguards)
    references = {
        name: _reference(variable, given) for name, variable in design.variables.items() if variable.levels
    }
    design, findings = learn_design(with_fields(plan, references=references), sample, safeguards=safeguards)
    if constant := [finding.columns[0] for finding in findings if finding.code == "aliased"]:
        raise OddsmithError("coefficient_of_constant", column=constant[0])
    return design


def _reference(variable: Variable, given: _Given) -> str:
    named = {
        part
        for term, levels in given.items()
        if variable.name in term.split(":")
        for level, value in levels.items()
        if level and value
        for part in ([level] if term == variable.name else level.split(":"))
    }
    free = [level for level in variable.levels if level not in named]
    if not free:
        raise OddsmithError("coefficients_lack_reference", column=variable.name, levels=variable.levels)
    return next((level for level in free if level in given.get(variable.name, {})), free[0])


def _place(design: Design, given: _Given) -> tuple[Floats, list[str]]:
    """The coefficients in the design's order, and the names of those that were not given and so are zero."""
    names = [term if level is None else f"{term}[{level}]" for term, level in design.coefficients]
    references = [f"{name}[{column.levels[0]}]" for name, column in design.variables.items() if column.levels]
    values = np.full(design.width, np.nan)
    for term, levels in given.items():
        term = ":".join(factor.strip() for factor in term.split(":"))
        for level, value in levels.items():
            name = term if level is None else f"{term}[{level}]"
            if name in names:
                values[names.index(name)] = value
            elif name not in references:
                advice = Message("advice.coefficient_names")
                raise unknown_name("coefficient", name, [*names[1:], *references], advice)
    absent = [place for place in np.flatnonzero(np.isnan(values)) if place]
    # Of several levels that were not named, which one became the reference is an accident.
    partly = {design.coefficients[place].term for place in absent} & design.variables.keys()
    firsts = [(name, level) for name in sorted(partly) for level in design.variables[name].levels[:1]]
    unnamed = [f"{name}[{level}]" for name, level in firsts if level not in given.get(name, {})]
    return np.nan_to_num(values), sorted(unnamed + [names[place] for place in absent])
