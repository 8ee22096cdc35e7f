"""`oddsmith scorecard`."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import oddsmith
from oddsmith import Binning, Scaling
from oddsmith.api.keywords import Covariance, Method, Selection
from oddsmith.cli.check_flags import CheckFlags
from oddsmith.cli.delivery import OutputFlags, deliver
from oddsmith.cli.flags import DataFile, GeneralFlags, Many, ReadFlags, split_pairs
from oddsmith.cli.inference_flags import InferenceFlags
from oddsmith.cli.recipe_flags import DataFlags

_BINNING = Binning()
_SCALING = Scaling()


@Parameter(name="*", group=Group("scorecard", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ScorecardFlags:
    """How columns are binned, fitted and turned into points."""

    min_share: float = _BINNING.min_share
    max_bins: int = _BINNING.max_bins
    no_monotone: bool = False
    trends: Many = None
    cuts: Many = None
    specials: Many = None
    group: Annotated[Many, Parameter(alias="--groups")] = None
    base_score: float = _SCALING.base_score
    base_odds: float = _SCALING.base_odds
    pdo: float = _SCALING.pdo
    pool_rare: float | None = None
    missing: Literal["auto", "drop", "error"] = "auto"
    method: Method = "auto"
    select: Selection | None = None
    covariance: Covariance = "auto"

    def keywords(self) -> dict[str, Any]:
        groups: dict[str, list[list[str]]] = {}
        for column, levels in split_pairs("--group", self.group, "housing=own|rent"):
            groups.setdefault(column, []).append(levels.split("|"))
        binning = {
            "min_share": self.min_share,
            "max_bins": self.max_bins,
            "monotone": not self.no_monotone,
            "trends": dict(split_pairs("--trends", self.trends, "age=falling")),
            "cuts": _values_by_column("--cuts", self.cuts, "age=25,35,50"),
            "specials": _values_by_column("--specials", self.specials, "income=-999,0"),
            "groups": groups,
        }
        plain = ("pool_rare", "missing", "method", "select", "covariance")
        return {
            "binning": binning,
            "scaling": Scaling(self.base_score, self.base_odds, self.pdo),
            **{name: getattr(self, name) for name in plain},
        }


def _values_by_column(flag: str, texts: list[str] | None, example: str) -> dict[str, list[str]]:
    """A column may be named more than once."""
    by_column: dict[str, list[str]] = {}
    for column, values in split_pairs(flag, texts, example):
        by_column.setdefault(column, []).extend(re.split("[,，]", values))
    return by_column


def scorecard(
    file: DataFile,
    /,
    *,
    data: DataFlags = DataFlags(),
    card: ScorecardFlags = ScorecardFlags(),
    checks: CheckFlags = CheckFlags(),
    inference: InferenceFlags = InferenceFlags(),
    output: OutputFlags = OutputFlags(),
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
    memory: str | None = None,
) -> None:
    files = output.files("oddsmith-scorecard", [file, checks.test], force=general.force, points=True)
    keywords = data.keywords() | card.keywords() | reading.keywords()
    deliver(oddsmith.scorecard(file, **keywords, memory=memory), files, checks, inference, reading, general)
