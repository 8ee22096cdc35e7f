"""What a record says of its rows, for a model whose coefficients did not come from them."""

from typing import Literal

from msgspec.structs import replace

from oddsmith.design.learning import Plan
from oddsmith.design.sample import Sample
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.fitting.model_matrix import Totals
from oddsmith.model.fitted import FitResult
from oddsmith.model.record import FORMAT, Record, Statistics
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.training_baseline import baseline_of
from oddsmith.version import __version__


def row_statistics(
    method: Literal["updated", "given"], totals: Totals, rows_read: int, parameters: int
) -> Statistics:
    """Its log-likelihoods are for `with_rows` to fill in. They are no maximum, so they give no AIC."""
    return Statistics(
        method=method,
        rows_read=rows_read,
        rows_used=totals.rows,
        observations=totals.observations,
        class_counts=totals.class_counts.tolist(),
        parameters=parameters,
        log_likelihood=0.0,
        null_log_likelihood=0.0,
        has_likelihood=False,
    )


def with_rows(record: Record, sample: Sample, incomplete: Sample | None = None) -> Record:
    """With its log-likelihoods on these rows. They and any `incomplete` ones are its baseline for monitoring."""
    scorer, family = Scorer(record), record.family
    totals = Totals.of(sample, family)
    log_odds = scorer.final_scores(scorer.scores(sample.columns, len(sample), sample.offset).log_odds)
    loss = float(sample.row_weights @ bernoulli(log_odds, sample.outcome).loss)
    statistics = replace(
        record.statistics,
        log_likelihood=totals.constant - loss,
        null_log_likelihood=totals.constant - family.null_loss(totals.class_weights),
    )
    record = replace(
        record, format=FORMAT, package_version=__version__, statistics=statistics, validated=None
    )
    # The coefficients never saw these rows, so even a penalised model needs no refits to score them as new.
    unpenalised = replace(record, recipe=replace(record.recipe, penalty=None))
    baseline = baseline_of(
        FitResult(unpenalised, Plan(record.design.variables, []), sample, incomplete=incomplete)
    )
    return replace(record, baseline=replace(baseline, held_out=True))
