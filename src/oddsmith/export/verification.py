"""Checks another system's scored rows against the model, one by one."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.export.card_rules import points_name, reason_name
from oddsmith.messages import Option, say
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import stored_types, tables_for
from oddsmith.model.scoring.points import points_of
from oddsmith.model.scoring.points_lost import largest_losses, reason_groups
from oddsmith.model.scoring.predictor import Inputs, Predictor, accept_rows
from oddsmith.model.scoring.reasons import REASONS
from oddsmith.result_tables import holds_tables
from oddsmith.tables.levels import label_of, labels_of
from oddsmith.tables.table import Table, match_names
from oddsmith.tables.text_columns import TEXT
from oddsmith.tables.types import ReadOptions

_MISMATCHES: dict[str, Any] = {
    "row": pl.Int64,
    "column": pl.String,
    "expected": pl.String,
    "found": pl.String,
}
# A column is suspected only if it would account for nearly all the wrong scores.
_NEARLY_ALL = 0.9
_MOST_ROUNDING = 0.005  # Of a probability that is given to two decimals.


@holds_tables
@dataclass(frozen=True, repr=False)
class Verification:
    """How another system's results compare with the model's.

    Attributes:
        rows: How many were checked.
        compared: The results that the data had, each with the name of its column there.
        mismatches: Each `row` (from 1) and `column` that differs, with what was `expected` and `found`.
        suspect: A scorecard's one column whose being binned or scored otherwise would explain the wrong scores.
        largest_gap: How far the furthest of the probabilities that differ is off.

    Examples:
        >>> fit.score_file("heart_disease.csv", "scored.csv").rows
        303
        >>> fit.verify("scored.csv").agrees
        True
    """

    rows: int
    compared: dict[str, str]
    mismatches: pl.DataFrame
    suspect: str | None = None
    largest_gap: float = 0.0

    @property
    def agrees(self) -> bool:
        """Whether every row does, in every result that was compared."""
        return self.mismatches.is_empty()

    def __repr__(self) -> str:
        values = {"rows": self.rows, "columns": list(self.compared.values()), "column": self.suspect}
        if self.agrees:
            return say("verify.agrees", **values)
        counts = Counter(self.mismatches["column"])
        values |= {
            "wrong": self.mismatches["row"].n_unique(),
            "columns": [f"{n} ({c:,})" for n, c in counts.items()],
        }
        keys = ["verify.differs", "verify.suspect"] if self.suspect else ["verify.differs"]
        results = [name for name, header in self.compared.items() if header in counts]
        if 0 < self.largest_gap <= _MOST_ROUNDING and all(name.startswith("probability") for name in results):
            keys.append("verify.rounded")
        return say("sentence.separator").join(say(key, gap=self.largest_gap, **values) for key in keys)


def verify(
    predictor: Predictor, data: Any, columns: Mapping[str, str], tolerance: float, read: ReadOptions | None
) -> Verification:
    """Rows that the model cannot score are expected to be blank, as in the exports."""
    if isinstance(tolerance, bool) or not (isinstance(tolerance, Real) and 0 <= tolerance <= 1):
        raise OddsmithError(
            "invalid_limit", option=Option("tolerance"), least=0, most=1, value=repr(tolerance)
        )
    record = predictor.scorer.record
    worded = ["decision", *map(reason_name, range(REASONS))]
    as_text = dict.fromkeys({columns.get(name, name) for name in worded} - stored_types(record).keys(), TEXT)
    rows, compared, parts, score_errors = 0, dict[str, str](), [], []
    gaps = [0.0]
    for table in tables_for(record, data, read, types=as_text):
        inputs = accept_rows(predictor.scorer, table, "null")
        expected = _expected(predictor, inputs)
        compared = _headers(expected.columns, columns, table, set(stored_types(record)))
        for name, header in compared.items():
            found = table.column(header)
            differs = _differs(expected[name], found, tolerance)
            cells = {"row": table.places, "column": header, "expected": expected[name], "found": found}
            parts.append(pl.DataFrame(cells).filter(differs).cast(_MISMATCHES))
            if name.startswith("probability") and differs.any():
                # A blank in place of a probability is as far off as any can be.
                gaps.append(
                    (_numbers(found) - expected[name]).abs().fill_null(1.0).filter(differs).to_numpy().max()
                )
            if name == "score":
                score_errors += _errors_by_bin(record, inputs, _numbers(found) - expected[name])
        rows += inputs.count
    if not rows:
        raise OddsmithError("batch_empty")
    mismatches = pl.concat(parts).sort("row", maintain_order=True)
    wrong = len(mismatches.filter(column=compared.get("score", "")))
    suspect = _suspect(pl.concat(score_errors), wrong) if wrong else None
    return Verification(rows, compared, mismatches, suspect, float(max(gaps)))


def _expected(predictor: Predictor, inputs: Inputs) -> pl.DataFrame:
    results, record = predictor.table(inputs, None, "null", "en").drop("notes"), predictor.scorer.record
    if not record.recipe.scaling:
        return results
    parts = {
        points_name(column): column.earned(column.places(inputs.columns))
        for column in points_of(record).columns
    }
    groups = reason_groups(record)
    codes = pl.Series([*(group.code for group in groups), None])
    ranks = enumerate(largest_losses(groups, inputs.columns, inputs.count, REASONS)[0])
    further = pl.DataFrame(parts | {reason_name(rank): codes.gather(places) for rank, places in ranks})
    return results.hstack(further.select(pl.when(results["score"].is_not_null()).then(pl.all()).name.keep()))


def _headers(results: list[str], given: Mapping[str, str], table: Table, inputs: set[str]) -> dict[str, str]:
    if unknown := [name for name in given if name not in results]:
        raise unknown_name("result", unknown[0], results)
    found = match_names(results, [name for name in table.types if name not in {*inputs, *given.values()}])
    found |= {name: table.resolve(header) for name, header in given.items()}
    if not found:
        raise OddsmithError("nothing_to_verify", results=results)
    return {name: found[name] for name in results if name in found}


def _numbers(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64, strict=False).fill_nan(None)


def _differs(expected: pl.Series, found: pl.Series, tolerance: float) -> pl.Series:
    """Only probabilities have a tolerance. Labels are compared as the reader spells them, so 1.0 is 1."""
    if expected.name == "decision" or expected.dtype == pl.String:
        return _labels(expected).ne_missing(_labels(found))
    numbers = _numbers(found)
    is_far = (numbers - expected).abs() > (tolerance if expected.dtype.is_float() else 0.0)
    is_unreadable = numbers.is_null() & _labels(found).is_not_null()
    return is_far.fill_null(False) | (numbers.is_null() != expected.is_null()) | is_unreadable


def _labels(column: pl.Series) -> pl.Series:
    labels = labels_of(column)
    names = [(label_of(name) or "").casefold() for name in labels.names]
    return pl.Series([*names, None], dtype=pl.String).gather(labels.codes.astype(np.int64))


def _errors_by_bin(record: Record, inputs: Inputs, errors: pl.Series) -> Iterator[pl.DataFrame]:
    """For each column, the rows of each bin by how far their score is off, and whether another bin would do that."""
    for column in points_of(record).columns:
        places = column.places(inputs.columns).astype(np.int64)
        rows = pl.DataFrame({"bin": places, "points": column.earned(places), "error": errors})
        counts = rows.drop_nulls().group_by(pl.all()).len("rows")
        possible = [0.0, *map(float, column.points)]
        is_other_bin = (pl.col("points") + pl.col("error")).is_in(possible)
        yield counts.with_columns(column=pl.lit(column.variable.name), is_other_bin=is_other_bin)


def _suspect(errors: pl.DataFrame, wrong: int) -> str | None:
    """Mistyped points put a whole bin off by one amount. A misplaced limit gives some rows another bin's points."""
    rows = pl.col("rows").cast(pl.Int64).sum()
    is_whole_bin = rows.over("column", "bin", "error") >= _NEARLY_ALL * rows.over("column", "bin")
    for explanation in (is_whole_bin, pl.col("is_other_bin")):
        explained = errors.filter(explanation & (pl.col("error") != 0)).group_by("column").agg(rows)
        if len(suspects := explained.filter(pl.col("rows") >= _NEARLY_ALL * wrong)) == 1:
            return str(suspects["column"].item())
    return None
