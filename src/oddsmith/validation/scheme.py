"""The way of validating that was asked for."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

from oddsmith.errors import OddsmithError
from oddsmith.tables.types import ReadOptions
from oddsmith.validation.adjustment import check_share

Method: TypeAlias = Literal["cross_validation", "bootstrap", "holdout", "date", "test"]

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
            whole = isinstance(value, Integral) and not isinstance(value, bool)
            if value is not None and not (whole and least <= value <= most):
                raise OddsmithError(
                    f"{name} (--{name}) must be a whole number from {least} to {most:,}, not {value!r}."
                )
        if self.test_size is not None:
            check_share("test_size", self.test_size)
        if self.cutoff is not None and (self.date is None or self.test_size is not None):
            raise OddsmithError("cutoff (--cutoff) needs date= (--date), and takes the place of test_size.")
        if len(asked := self._asked()) > 1:
            named = " and ".join(f"{name} (--{name.replace('_', '-')})" for name in asked.values())
            raise OddsmithError(f"{named} are different ways to validate. Choose one.")

    def _asked(self) -> dict[Method, str]:
        methods: dict[str, Method] = {
            "repeats": "cross_validation",
            "folds": "cross_validation",
            "bootstrap": "bootstrap",
            "test_size": "holdout" if self.date is None else "date",
            "date": "date",
            "test": "test",
        }
        return {method: name for name, method in methods.items() if getattr(self, name) is not None}

    @property
    def method(self) -> Method | None:
        """None leaves the choice open."""
        return next(iter(self._asked()), None)
