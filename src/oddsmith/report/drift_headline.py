"""The drift report's first sentences: the status, and what caused it."""

from collections.abc import Iterator

import numpy as np

from oddsmith.messages import Language, say
from oddsmith.monitor.drift import Assessment, Drift
from oddsmith.report.charts.drift_bins import column_shares
from oddsmith.report.formats import sentences, shorten

# Findings that say more of a column's change than its bins do.
_FEED_FAULTS = ("new_codes", "out_of_range", "code_rate_changed")
_TELLING = (*_FEED_FAULTS, "log_odds_moved")
# A smaller part of the change in mean log-odds is not worth a sentence.
_LEAST_CHANGE = 0.05
_LONGEST_LABEL = 40
_SHARE_DIGITS = 9


def headline(drift: Drift, language: Language) -> str:
    status, assessment = drift.status, drift.whole
    if status not in ("alarm", "warning"):
        return say(f"monitor.verdict.{status}", language)
    if assessment.status == status:
        return sentences(
            [say(f"monitor.verdict.{status}", language), *_causes(drift, assessment, language)], language
        )
    alarms = [name for name, period in drift.periods.items() if period.status == "alarm"]
    if not alarms:
        return sentences(
            [say(f"monitor.verdict.{status}", language), drift.findings[0].statement(language)], language
        )
    opening = say(
        "monitor.verdict.period", language, period=alarms[-1], count=len(alarms), of=len(drift.periods)
    )
    return sentences([opening, *_causes(drift, drift.periods[alarms[-1]], language)], language)


def _causes(drift: Drift, assessment: Assessment, language: Language) -> Iterator[str]:
    """Only what is severe enough to have set the status."""
    population, performance = assessment.population, assessment.performance
    severity = "serious" if assessment.status == "alarm" else "warning"
    findings = [finding for finding in population.findings if finding.severity == severity]
    cause = population.cause
    if cause is not None and population.columns.filter(column=cause)["status"].item() == assessment.status:
        telling = [finding for finding in findings if finding.code in _TELLING and finding.columns == [cause]]
        telling.sort(key=lambda finding: _TELLING.index(finding.code))
        yield telling[0].statement(language) if telling else _moved_bin(drift, assessment, cause, language)
        yield from _part_of_the_score(assessment, cause, language)
    elif findings:
        yield findings[0].statement(language)
    if performance is None:
        return
    faults = [finding for finding in performance.findings if finding.severity == "serious"]
    yield from (finding.statement(language) for finding in faults)
    # Beside a broken feed, this would be false comfort.
    if not faults and performance.is_tested and not any(finding.code in _FEED_FAULTS for finding in findings):
        yield say("monitor.cause.holds", language)


def _moved_bin(drift: Drift, assessment: Assessment, name: str, language: Language) -> str:
    """The bin whose share has changed most. Of two that changed alike, the rarer says more."""
    labels, _, shares, _ = column_shares(drift, assessment.tally, name, language)
    place = int(np.lexsort([shares[0], -np.abs(shares[1] - shares[0]).round(_SHARE_DIGITS)])[0])
    before, now = shares[:, place]
    label = shorten(labels[place], _LONGEST_LABEL)
    return say("monitor.cause.bin", language, column=name, bin=label, before=before, now=now)


def _part_of_the_score(assessment: Assessment, name: str, language: Language) -> Iterator[str]:
    score, row = assessment.population.score, assessment.population.columns.filter(column=name)
    if len(score) > 1 or abs(row["log_odds_change"].item()) < _LEAST_CHANGE:
        return
    unit = "points" if "points_change" in row else "log_odds"
    total, part = (table[f"{unit}_change"].item() for table in (score, row))
    yield say(f"monitor.cause.{unit}", language, total=total, part=part, column=name)
