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
from oddsmith.model.fitted import FitResult
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.tally import RowScores, row_scores
from oddsmith.threads import single_threaded_blas

_ROWS_PER_PARAMETER = 10
_FOLDS = 8
_ENOUGH_ROWS, _MOST_HELD = 2_500, 20_000


def held_out_scores(fitted: FitResult) -> RowScores | None:
    """Some or all of the training rows, each scored by a refit without it. None where that is not needed."""
    record, sample = fitted.record, fitted.sample
    penalty, statistics = record.recipe.penalty, record.statistics
    if (
        penalty is None
        or fitted.is_sampled
        or _ROWS_PER_PARAMETER * statistics.parameters < statistics.individuals
    ):
        return None
    refitter = Refitter(fitted, Job.resample_of(fitted).with_strength_of(fitted))
    units = np.arange(len(sample)) if sample.sampling.clusters is None else sample.sampling.clusters
    count = max(_FOLDS, len(sample) // _MOST_HELD)
    folds = np.random.default_rng(record.recipe.seed).permutation(int(units.max()) + 1)[units] % count
    final, rows, log_odds = Scorer(record), list[Ints](), list[Floats]()
    for fold in np.unique(folds):
        # A fold may hold all of a rare class, and the others then serve.
        with suppress(OddsmithError), single_threaded_blas():
            counts = np.where(refitter.cases.by_case(folds) == fold, 0.0, refitter.cases.individuals)
            refit = Scorer(refitter.refit(counts)[0])
            rows.append(np.flatnonzero(folds == fold))
            log_odds.append(row_scores(refit, sample.take(rows[-1])).log_odds - _blank(refit) + _blank(final))
        if sum(map(len, rows)) >= _ENOUGH_ROWS:
            break
    if not rows:
        return None
    return replace(row_scores(final, sample.take(np.concatenate(rows))), log_odds=np.hstack(log_odds))


def _blank(scorer: Scorer) -> Floats:
    """The log-odds of an average row with no known word. Many rows may tie there, and must in every refit."""
    words = [
        place for term in scorer.design.terms if term.is_text for place in scorer.design.spans[term.name]
    ]
    return np.asarray(scorer.baseline - scorer.coefficients[:, words] @ scorer.averages[words])[:, None]
