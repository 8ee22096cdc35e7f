"""The way of validating that was asked for, and the split that came of it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

from oddsmith.errors import OddsmithError
from oddsmith.messages import Option
from oddsmith.tables.types import ReadOptions
from oddsmith.validation.adjustment import check_share

SplitMethod: TypeAlias = Literal["cross_validation", "bootstrap", "holdout", "date", "test"]

# The least and the most of each count.
_COUNTS = {"folds": (2, 10_000), "repeats": (1, 1000), "bootstrap": (10, 100_000), "seed": (0, 2**63)}


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """The keywords of `Fit.validate`, which documents them."""

    folds: int | None = None
    repeats: int | None = None
    bootstrap: int | None = None
    test_size: float | None = None
    test: Any = None
    sampled_alike: Literal[True] | None = None
    date: str | None = None
    cutoff: Any = None
    by: str | None = None
    seed: int | None = None
    read: ReadOptions | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _COUNTS.items():
            value = getattr(self, name)
            is_whole = isinstance(value, Integral) and not isinstance(value, bool)
            if value is not None and not (is_whole and least <= value <= most):
                option = Option(name)
                raise OddsmithError("invalid_count", option=option, least=least, most=most, value=repr(value))
        if self.test_size is not None:
            check_share("test_size", self.test_size)
        if self.cutoff is not None and (self.date is None or self.test_size is not None):
            raise OddsmithError("cutoff_needs_date")
        if self.test is None and (unused := self._options_of_test()):
            raise OddsmithError("options_need_test", options=list(map(Option, unused)))
        if len(options := self._option_by_method()) > 1:
            raise OddsmithError("several_validations", options=list(map(Option, options.values())))

    def _options_of_test(self) -> list[str]:
        """Those given that say how a test set is read or was drawn."""
        plain = ReadOptions()
        read = self.read or plain
        changed = [name for name in plain.__struct_fields__ if getattr(read, name) != getattr(plain, name)]
        return [*changed, "sampled_alike"] if self.sampled_alike else changed

    def _option_by_method(self) -> dict[SplitMethod, str]:
        methods: dict[str, SplitMethod] = {
            "repeats": "cross_validation",
            "folds": "cross_validation",
            "bootstrap": "bootstrap",
            "test_size": "holdout" if self.date is None else "date",
            "date": "date",
            "test": "test",
        }
        return {method: name for name, method in methods.items() if getattr(self, name) is not None}

    @property
    def method(self) -> SplitMethod | None:
        """The one that the options imply. None leaves the choice open."""
        return next(iter(self._option_by_method()), None)


@dataclass(frozen=True)
class Split:
    """How the rows were held out.

    Attributes:
        folds: Of the cross-validation, which under the bootstrap gives only the curves and counts.
        grouped: Whether clusters or duplicate texts were kept together.
        cutoff: The first held-out value of the column `date`.
        source: The name of the test file.
        is_training: Whether that file holds the training rows, so that nothing was held out at all.
        subgroups: The values of the column `by`, with None for a blank.
        reweighted: Whether the rows were weighted to the population rate given to `calibrate`.
        by_cluster: Whether ranking and the calibration slope were measured within each cluster, and pooled.

    Examples:
        >>> fit.validation.split.folds
    """

    method: SplitMethod
    folds: int = 1
    repeats: int = 1
    grouped: bool = False
    date: str | None = None
    cutoff: str | None = None
    source: str | None = None
    is_training: bool = False
    by: str | None = None
    subgroups: tuple[str | None, ...] = ()
    reweighted: bool = False
    by_cluster: bool = False
