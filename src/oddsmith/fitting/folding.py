"""A pass over the parts of stored rows, as samples."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from oddsmith.design.sample import Sample, Summarisable
from oddsmith.engine.rows import add


@dataclass(frozen=True)
class _Folding:
    rows: Any

    def column_stats(self, variables: Any, terms: Any) -> Any:
        return self.rows.column_stats(variables, terms)

    def fold_samples(self, function: Any) -> Any:
        return self.rows.store.fold(partial(_on_sample, function), add)


def _on_sample(function: Any, part: Any) -> Any:
    return function(part.sample)


def summarisable(rows: Any) -> Summarisable:
    return rows if isinstance(rows, Sample) else _Folding(rows)
