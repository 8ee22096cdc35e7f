"""`oddsmith scorecard`."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from oddsmith.api import scorecard as building
from oddsmith.cli.check_flags import CheckFlags
from oddsmith.cli.delivery import OutputFlags, deliver
from oddsmith.cli.flags import DataFile, Many, ReadFlags, pairs
from oddsmith.cli.inference_flags import InferenceFlags
from oddsmith.cli.recipe_flags import DataFlags
from oddsmith.model.recipe import Binning, Covariance, Method, Scaling, Selection

_BINNING, _SCALING = Binning(), Scaling()


@Parameter(name="*", group=Group("Bins and points", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ScorecardFlags:
    """How columns are binned, fitted and turned into points.

    Attributes:
        min_share: The least share of the rows in a bin, other than those for missing and special values.
        max_bins: The most bins for one column, those aside.
        no_monotone: Let risk rise and fall across every number's bins.
        trends: COLUMN=rising, falling or free: how risk must move as that number grows.
        cuts: Your own cut points, such as age=25,35,50 or opened=2024-01-01. A bin includes its lower cut.
        specials: Values that get a bin of their own, such as income=-999,0.
        group: Levels that share a bin, such as "housing=own|for free". Give it once for each group.
        base_score: The score at the base odds.
        base_odds: Non-events to one event at the base score.
        pdo: The points that double the odds.
        pool_rare: Merge levels with fewer rows than this or, below 1, a smaller share of them.
        missing: auto gives missing values a bin, drop leaves their rows out, and error stops.
        method: auto turns to Firth's method under separation, where ml stops.
        select: Choose among the binned columns, backward by AIC or by the lasso.
        covariance: Model-based or sandwich standard errors.
    """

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
        groups = _by_column("--group", self.group, "housing=own|rent")
        binning = Binning(
            min_share=self.min_share,
            max_bins=self.max_bins,
            monotone=not self.no_monotone,
            trends=pairs("--trends", self.trends, "age=falling") or {},
            cuts=_lists("--cuts", self.cuts, "age=25,35,50"),
            specials=_lists("--specials", self.specials, "income=-999,0"),
            groups={column: [group.split("|") for group in own] for column, own in groups.items()},
        )
        plain = ("pool_rare", "missing", "method", "select", "covariance")
        return {
            "binning": binning,
            "scaling": Scaling(self.base_score, self.base_odds, self.pdo),
            **{name: getattr(self, name) for name in plain},
        }


def _by_column(flag: str, texts: list[str] | None, example: str) -> dict[str, list[str]]:
    """A column may be named more than once."""
    found: dict[str, list[str]] = {}
    for text in texts or ():
        for column, value in (pairs(flag, [text], example) or {}).items():
            found.setdefault(column, []).append(value)
    return found


def _lists(flag: str, texts: list[str] | None, example: str) -> dict[str, Any]:
    by_column = _by_column(flag, texts, example)
    return {column: re.split("[,，]", ",".join(values)) for column, values in by_column.items()}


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
    memory: Annotated[
        str | None, Parameter(help="Such as 8GB. Larger data is refused. By default, half of what is free.")
    ] = None,
) -> None:
    paths = output.destinations("oddsmith-scorecard", [file, *checks.inputs], points=True)
    read = reading.options()
    fitted = building.scorecard(file, **data.keywords(), **card.keywords(), read=read, memory=memory)
    deliver(fitted, paths, output, checks, inference, read)
