"""What a column's being blank says of the outcome, where the coefficients come from imputed or complete rows."""

import msgspec


class BlankShift(msgspec.Struct, frozen=True):
    """The log-odds that a blank adds to each equation, with their variances, and the training share of blanks."""

    log_odds: list[float]
    variances: list[float]
    share: float


class Blanks(msgspec.Struct, frozen=True):
    """Scoring adds to each equation its `intercept`, and each column's `log_odds` times (blank - `share`)."""

    intercept: list[float]
    columns: dict[str, BlankShift]

    @property
    def labels(self) -> list[str]:
        """Each column with its largest log-odds."""
        return [f"{name} ({max(shift.log_odds, key=abs):+.2f})" for name, shift in self.columns.items()]
