"""Finds gaps that cannot be filled, because the column does not apply to some rows: pregnancies, for men."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import bdtr

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.design.sample import Sample
from oddsmith.design.variables import Values, is_missing
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.prepare.extraction import Extract
from oddsmith.model.recipe import Recipe
from oddsmith.tables.levels import Labels, is_compound, labels_of
from oddsmith.tables.table import Table

_GLANCE_ROWS = 5000
_MOST_LEVELS = 20
_LEAST_ROWS = 10
# A few strays may have a value: this share of the level's rows, and this many times fewer than elsewhere.
_MOST_STRAYS, _TIMES_FEWER = 0.02, 20
_MOST_STRAYS_SEEN = 3 * _MOST_STRAYS
# That a level has so few values at the rate of the other rows. It is small since every pair of columns is tried.
_MOST_CHANCE = 1e-6


def settle_structural_gaps(rows: Extract, table: Table, recipe: Recipe) -> tuple[Extract, list[Finding]]:
    """Gives an indicator to the gaps of each column that is blank in some level of any other."""
    if not rows.gaps or recipe.binning or recipe.missing not in ("auto", "impute"):
        return rows, []
    others = (table.frame[name] for name in table.types if name not in recipe.roles.values())
    if not (cases := _blank_levels(rows.gaps, others)):
        return rows, []
    values = {"cases": list(cases.values())}
    if not recipe.safeguards:
        return rows, [Finding("structural_gaps", "warning", list(cases), values, "ordinary")]
    gaps = {name: is_blank for name, is_blank in rows.gaps.items() if name not in cases}
    rows = replace(rows, gaps=gaps, indicated_gaps={name: rows.gaps[name] for name in cases})
    return rows, [Finding("structural_gaps", "info", list(cases), values)]


def refuse_lost_levels(complete: Sample, incomplete: Sample, recipe: Recipe) -> None:
    """For samples of stored rows, whose incomplete ones were set aside before all had been seen."""
    if not (recipe.safeguards and recipe.missing == "auto"):
        return
    columns = Sample.concatenate([complete, incomplete]).columns
    gaps = {name: is_missing(values) for name, values in columns.items() if name not in recipe.auxiliary}
    if cases := _blank_levels(gaps, map(_as_series, columns, columns.values())):
        raise OddsmithError("structural_gaps_need_choice", cases=list(cases.values()))


def _as_series(name: str, values: Values) -> pl.Series:
    if isinstance(values, Labels):
        return pl.Series(name, [*values.names, None], pl.String).gather(values.codes.astype(np.int64))
    return pl.Series(name, values, nan_to_null=True)


def _blank_levels(gaps: dict[str, Bools], others: Iterable[pl.Series]) -> dict[str, str]:
    """For each column that has one, the largest level in which it is blank, wholly if there is such."""
    blanks = {name: is_blank for name, is_blank in gaps.items() if np.count_nonzero(is_blank) >= _LEAST_ROWS}
    if not blanks:
        return {}
    step = len(next(iter(blanks.values()))) // _GLANCE_ROWS | 1
    names, has_value = list(blanks), ~np.array(list(blanks.values()))
    is_known, value_counts = has_value[:, ::step].astype(np.float32), np.count_nonzero(has_value, axis=1)
    found: dict[str, tuple[tuple[bool, int], str]] = {}
    for other in others:
        glance = other.gather_every(step)
        if is_compound(glance.dtype) or glance.n_unique() > _MOST_LEVELS:
            continue
        seen = labels_of(glance)
        is_member = (seen.codes[:, None] == np.arange(len(seen.names))).astype(np.float32)
        doubts = is_known @ is_member < _MOST_STRAYS_SEEN * is_member.sum(axis=0)
        labels = labels_of(other) if doubts.any() else seen
        for level in np.flatnonzero(doubts.any(axis=0)):
            rows = np.flatnonzero(labels.codes == labels.names.index(seen.names[level]))
            if not _LEAST_ROWS <= len(rows) < len(labels.codes):
                continue
            columns = np.flatnonzero(doubts[:, level])
            strays = np.count_nonzero(has_value[columns][:, rows], axis=1)
            known_elsewhere = (value_counts[columns] - strays) / (len(labels.codes) - len(rows))
            is_structural = _is_structural(strays, len(rows), known_elsewhere)
            for column, count in zip(columns[is_structural], strays[is_structural], strict=True):
                name, rank = names[column], (not count, len(rows))
                if name not in found or rank > found[name][0]:
                    found[name] = rank, f"{name} ({other.name} = {seen.names[level]})"
    return {name: found[name][1] for name in blanks if name in found}


def _is_structural(strays: Ints, rows: int, known_elsewhere: Floats) -> Bools:
    """For each column, from its values among a level's `rows` and its share of values in the other rows."""
    are_few = strays <= rows * np.minimum(_MOST_STRAYS, known_elsewhere / _TIMES_FEWER)
    return np.asarray(are_few & (bdtr(strays, rows, known_elsewhere) < _MOST_CHANCE))
