"""The flags of a scorecard: its limits, its bins, and all else. They mirror the keywords of `oddsmith.scorecard`."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter

from oddsmith import Binning, Model, Scaling, Screening
from oddsmith.api import keywords as choices
from oddsmith.cli.analysis_flags import CheckFlags
from oddsmith.cli.flags import COMMAS, Many, flag_group, in_panel, split_pairs
from oddsmith.errors import OddsmithError

_MAX_BINS = Binning().by_column("max_bins")[choices.EVERY_COLUMN]
_SCALING = Scaling()
_SCREENING = Screening()


@flag_group("screening")
class ScreenFlags:
    keep: Many = None
    min_iv: float = _SCREENING.min_iv
    max_missing: float = _SCREENING.max_missing
    max_psi: float = _SCREENING.max_psi
    max_correlation: float = _SCREENING.max_correlation

    def keywords(self, **further: float | None) -> dict[str, Any]:
        limits = asdict(self)
        return {"keep": limits.pop("keep"), "screening": limits | further}


@flag_group("bins")
class BinFlags:
    bins: str | None = None
    min_share: float | None = None
    min_share_by: Many = None
    max_bins: int = _MAX_BINS
    max_bins_by: Many = None
    no_monotone: bool = False
    trends: Many = None
    cuts: Many = None
    specials: Many = None
    group: Annotated[Many, Parameter(alias="--groups")] = None
    merges: Many = None

    def keywords(self) -> dict[str, Any]:
        groups: dict[str, list[list[str]]] = {}
        for column, levels in split_pairs("--group", self.group, "housing=own|rent"):
            groups.setdefault(column, []).append(levels.split("|"))
        specials = [text if "=" in text else f"{choices.EVERY_COLUMN}={text}" for text in self.specials or ()]
        merges = _values_by_column("--merges", self.merges, "income=missing=nearest")
        binning = {
            "min_share": _limit("--min-share-by", self.min_share, self.min_share_by, float, "age=0.1"),
            "max_bins": _limit("--max-bins-by", self.max_bins, self.max_bins_by, int, "age=4"),
            "monotone": not self.no_monotone,
            "trends": dict(split_pairs("--trends", self.trends, "age=falling")),
            "cuts": _values_by_column("--cuts", self.cuts, "age=25,35,50"),
            "specials": _values_by_column("--specials", specials, "income=-999,0"),
            "groups": groups,
            "merges": {
                column: dict(split_pairs("--merges", pairs, "income=missing=nearest"))
                for column, pairs in merges.items()
            },
        }
        return {"binning": binning | {"file": self.bins} if self.bins else binning}


@flag_group("scorecard")
class CardFlags:
    max_terms: int | None = None
    max_p: float | None = None
    max_vif: float = _SCREENING.max_vif
    select: choices.Selection | None = None
    out_of_time: str | None = None
    holdout: float | None = None
    base_score: float = _SCALING.base_score
    base_odds: float = _SCALING.base_odds
    pdo: float = _SCALING.pdo
    score_cutoff: int | None = None
    reason_codes: str | None = None
    missing: Annotated[Literal["auto", "drop", "error"], in_panel("bins")] = "auto"

    def keywords(self, limits: ScreenFlags, checks: CheckFlags) -> dict[str, Any]:
        """With a date, `--cutoff` and `--test-size` say where the out-of-time sample starts, as they do for a fit."""
        starts = [self.out_of_time, *((checks.cutoff, checks.test_size) if checks.date else ())]
        if len(given := [start for start in starts if start is not None]) > 1:
            raise OddsmithError("two_out_of_times")
        if self.score_cutoff is not None and checks.has_rule:
            raise OddsmithError("cutoff_and_threshold")
        plain = ("max_terms", "holdout", "missing", "select")
        keywords = {name: getattr(self, name) for name in plain}
        keywords |= {"date": checks.date, "out_of_time": given[0] if given else None}
        keywords["scaling"] = Scaling(self.base_score, self.base_odds, self.pdo)
        return keywords | limits.keywords(max_p=self.max_p, max_vif=self.max_vif)


def set_policy(card: Model, score_cutoff: int | None, reason_codes: str | None) -> None:
    if score_cutoff is not None:
        card.set_cutoff(score_cutoff)
    if reason_codes:
        card.set_reasons(reason_codes)


def _limit(flag: str, general: float | None, texts: list[str] | None, kind: type, example: str) -> Any:
    if not texts:
        return general
    by_column = {} if general is None else {choices.EVERY_COLUMN: general}
    for column, text in split_pairs(flag, texts, example):
        try:
            by_column[column] = msgspec.convert(text, kind, strict=False)
        except msgspec.ValidationError:
            raise OddsmithError(
                "flag_takes_pairs", flag=flag, example=example, value=f"{column}={text}"
            ) from None
    return by_column


def _values_by_column(flag: str, texts: list[str] | None, example: str) -> dict[str, list[str]]:
    """A column may be named more than once."""
    by_column: dict[str, list[str]] = {}
    for column, values in split_pairs(flag, texts, example):
        by_column.setdefault(column, []).extend(COMMAS.split(values))
    return by_column
