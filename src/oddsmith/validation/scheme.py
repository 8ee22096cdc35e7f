"""The way of validating that was asked for."""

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
        if len(options := self._option_by_method()) > 1:
            raise OddsmithError("several_validations", options=list(map(Option, options.values())))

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
