"""Scores for the baseline of a model that can learn its training rows by heart.

Such a model, typically one of free text, is far surer of those rows than of new ones. Against their scores,
every clean batch would look like drift.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from oddsmith.arrays import Floats, Ints
from oddsmith.errors import OddsmithError
from oddsmith.fitting.job import Job
from oddsmith.fitting.resample import Refitter
from oddsmith.measures.folds import stratified_folds
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.tally import RowScores, row_scores
from oddsmith.threads import single_threaded_blas

# With more individuals than this for each parameter, the training scores are near enough to new ones.
_ROWS_PER_PARAMETER = 10
_LEAST_FOLDS = 8
# Each fold costs a refit, so they stop once enough rows have been scored.
_ENOUGH_ROWS, _MOST_PER_FOLD = 2_500, 20_000


def held_out_scores(fitted: FitResult) -> RowScores | None:
    """Some or all of the training rows, each scored by a refit without it. None where that is not needed."""
    record, sample = fitted.record, fitted.sample
    has_many_rows = record.statistics.individuals > _ROWS_PER_PARAMETER * record.statistics.parameters
    if record.recipe.penalty is None or fitted.is_sampled or has_many_rows:
        return None
    refitter = Refitter(fitted, Job.resample_of(fitted).with_strength_of(fitted))
    case_rows = refitter.cases.by_case(np.arange(len(sample)))
    # Not `sample.units`: new rows repeat the training texts too, so repeats must be free to span folds.
    groups = case_rows if sample.sampling.clusters is None else sample.sampling.clusters[case_rows]
    count = max(_LEAST_FOLDS, len(sample) // _MOST_PER_FOLD)
    folds = stratified_folds(refitter.cases, count, record.recipe.seed, groups)
    final = Scorer(record)
    rows, log_odds = list[Ints](), list[Floats]()
    for fold in range(folds.count):
        # A fold may hold all of a rare class, and the others then serve.
        with suppress(OddsmithError), single_threaded_blas():
            refit = Scorer(refitter.refit(folds.training(fold))[0])
            rows.append(np.unique(case_rows[folds.held_out(fold) > 0]))
            scores = row_scores(refit, sample.take(rows[-1]))
            log_odds.append(scores.log_odds - _wordless_log_odds(refit) + _wordless_log_odds(final))
        if sum(map(len, rows)) >= _ENOUGH_ROWS:
            break
    if not rows:
        return None
    return replace(row_scores(final, sample.take(np.concatenate(rows))), log_odds=np.hstack(log_odds))


def _wordless_log_odds(scorer: Scorer) -> Floats:
    """The log-odds of an average row with no known word. Many rows may tie there, and must in every refit."""
    design = scorer.design
    words = [place for term in design.terms if term.is_text for place in design.spans[term.name]]
    return np.asarray(scorer.baseline - scorer.coefficients[:, words] @ scorer.averages[words])[:, None]
