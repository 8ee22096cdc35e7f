"""Recalibrates a model on another population's rows, by a regression of their outcomes on its log-odds.

The case-control shift would not do: part of a difference in event rates is case mix, which the model already predicts.
"""

from dataclasses import replace as with_fields

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from oddsmith.arrays import Floats
from oddsmith.design.factors import Number
from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.design.terms import Design, Term
from oddsmith.design.variables import Variable
from oddsmith.engine.symmetric import plus_low_rank, shear
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.estimate import SeparatedError
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import Totals
from oddsmith.fitting.pipeline import fit_design
from oddsmith.inference.coefficients import coefficient_table
from oddsmith.messages import Option
from oddsmith.model.recipe import Recipe
from oddsmith.model.record import Record, Source, Uncertainty
from oddsmith.model.rescaling import with_shift, with_slope, without_shifts
from oddsmith.model.scoring.averages import design_averages, with_averages
from oddsmith.model.scoring.known_outcomes import final_predictions
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.refit import sampling_findings
from oddsmith.tables.table import Table
from oddsmith.tables.types import ColumnType
from oddsmith.updating.new_population import row_statistics, with_rows
from oddsmith.validation.adjustment import Adjustment

_LOG_ODDS = "log-odds"
# With fewer of the rarer outcome, the new intercept is uncertain by more than a factor of 1.5 in the odds.
_FEW_EVENTS = 25
# Faults of the coefficients themselves, which a new intercept and slope leave as they were.
_LASTING = ("leakage", "separation", "few_events", "collinear", "nonlinear", "aliased", "coefficients_given")


def recalibrate(
    record: Record, sample: Sample, table: Table, remarks: list[Finding], *, has_slope: bool
) -> Record:
    """`sample` holds the usable rows of `table`. A new slope takes the place of any learnt curve."""
    totals = Totals.of(sample, record.family)
    if not totals.class_counts.all():
        absent = record.outcome.classes[int(totals.class_counts.argmin())]
        raise OddsmithError("update_one_class", column=record.outcome.column, name=absent)
    before = without_shifts(with_averages(record, design_averages(record, sample), sample))
    if has_slope:
        before = _with_line_alone(before)
    line = _regress(before, sample, has_slope=has_slope)
    intercept, slope = [*line.coefficients[0].tolist(), 1.0][:2]
    if slope <= 0:
        raise OddsmithError("update_reversed", slope=slope)
    after = with_shift(with_slope(before, slope) if has_slope else before, intercept)
    after = replace(after, uncertainty=_uncertainty(before, after, line, sample))
    adjustment = Adjustment(None, None, record.threshold)
    if adjustment.is_learnt:
        adjustment = adjustment.learn(final_predictions(after, sample))
    statistics = row_statistics("updated", totals, len(table.frame), record.statistics.parameters)
    statistics = replace(
        statistics, optimistic=record.statistics.optimistic, dispersion=line.statistics.dispersion
    )
    lasting = [finding for finding in record.findings if finding.code in _LASTING]
    after = replace(
        after,
        threshold=adjustment.threshold,
        statistics=statistics,
        findings=[
            *_findings(record, line, totals),
            *sampling_findings(record, statistics),
            *remarks,
            *lasting,
        ],
        source=Source(table.source, record.source.columns),
    )
    return with_rows(after, sample)


def _with_line_alone(record: Record) -> Record:
    """Platt's line goes into the coefficients, so that the slope is that of the model's own predictions."""
    curves, plain = record.calibration, replace(record, calibration=[])
    for curve in curves:
        if (slope := getattr(curve, "slope", 0.0)) and record.design.offset is None:
            plain = with_shift(with_slope(plain, slope), float(curve.apply(np.zeros(1))[0]))
            if uncertainty := plain.uncertainty:
                plain = replace(
                    plain, uncertainty=replace(uncertainty, covariance=slope**2 * uncertainty.covariance)
                )
    return plain


def _regress(record: Record, sample: Sample, *, has_slope: bool) -> Record:
    """The intercept, and perhaps the slope, with the errors that the rows' weights and clusters call for."""
    scorer, recipe, sampling = Scorer(record), record.recipe, sample.sampling
    design = Design({}, [])
    if has_slope:
        log_odds = scorer.scores(sample.columns, len(sample)).log_odds[0]
        variable = Variable(
            _LOG_ODDS, "number", ColumnType("number"), low=log_odds.min(), high=log_odds.max()
        )
        if variable.low == variable.high:
            raise OddsmithError("update_no_spread")
        design = Design({_LOG_ODDS: variable}, [Term(_LOG_ODDS, [Number(_LOG_ODDS)])])
        rows = with_fields(sample, columns={_LOG_ODDS: log_odds})
    else:
        log_odds = scorer.final_scores(scorer.scores(sample.columns, len(sample), sample.offset).log_odds)
        rows = with_fields(sample, columns={}, offset=log_odds)
    plain = Recipe(
        target=recipe.target,
        trials=recipe.trials,
        offset=None if rows.offset is None else _LOG_ODDS,
        weight_type=None if sampling.sampling_weights is None else "sampling",
        method="ml",
        safeguards=recipe.safeguards,
    )
    try:
        return fit_design(Job(plain, Plan(design.variables, []), record.outcome), design, rows).record
    except SeparatedError:
        raise OddsmithError("update_separated", instead=Option("update", "intercept")) from None


def _uncertainty(before: Record, after: Record, line: Record, sample: Sample) -> Uncertainty | None:
    """That of a two-step estimate: the new rows settle what the line can move, and the old ones all else.

    With the line's directions G among the coefficients and the new rows' information H, an error in the old
    coefficients survives only through the projection I - G (G'HG)⁻¹ G'H.
    """
    if (old := before.uncertainty) is None or (new := line.uncertainty) is None or before.recipe.penalty:
        return None
    width, size = before.design.width, line.design.width
    directions = np.array([np.eye(1, width)[0], before.centred_coefficients[0]][:size]).T
    scorer = Scorer(after)
    log_odds = scorer.scores(sample.columns, len(sample), sample.offset).log_odds
    probabilities = expit(scorer.final_scores(log_odds))
    variances = sample.row_weights * probabilities * (1 - probabilities)

    def information_times(values: Floats) -> Floats:
        """H v for the direction v whose log-odds are `values`, which are above zero."""
        weighted = sample.with_sampling(frequency=None, trials=None, sampling_weights=variances * values)
        return np.asarray((design_averages(after, weighted) - after.centre) * (variances @ values))

    # Any basis of the directions gives the same projection, so the second is moved to where it can be a weight.
    predicted = Scorer(before).scores(sample.columns, len(sample)).log_odds[0]
    basis = [np.ones(len(sample)), predicted - predicted.min() + 1][:size]
    crossed = np.array(list(map(information_times, basis)))
    projected = shear(old.covariance, directions, -np.linalg.solve(crossed @ directions, crossed).T)
    of_line = np.asarray(line.covariance())
    # The variance of a product also has the product of the variances, which counts where the slope is uncertain.
    stretch = line.coefficients[0, 1] ** 2 + of_line[1, 1] if size > 1 else 1.0
    covariance = plus_low_rank(projected * stretch, directions, of_line)
    finite = [float(np.nanmin(part.df)) for part in (old, new) if part.df is not None]
    df = np.full(width, min(finite)) if finite else None
    return Uncertainty(new.kind if old.kind == "model" else old.kind, covariance, df)


def _findings(original: Record, line: Record, totals: Totals) -> list[Finding]:
    limits = coefficient_table(line).select("estimate", "ci_low", "ci_high").rows()
    values = {"cases": round(totals.individuals), "events": round(totals.class_counts[1])}
    for name, figures in zip(("intercept", "slope"), limits, strict=False):
        values |= dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))
    findings = [Finding("updated", "info", [], values, "slope" if "slope" in values else "intercept")]
    if (rarer := round(totals.class_counts.min())) < _FEW_EVENTS:
        findings.append(Finding("update_few_events", "warning", values={"count": rarer}))
    if values.get("slope_low", 1.0) <= 0:
        findings.append(Finding("update_slope_unknown", "warning"))
    if original.recipe.scaling:
        findings.append(Finding("updated_scorecard", "info"))
    return findings + [
        finding for finding in line.findings if finding.code in ("few_clusters", "overdispersed")
    ]
