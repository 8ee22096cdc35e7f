"""What a model with a random intercept knows of its groups."""

import msgspec

from oddsmith.arrays import Floats


class GroupSpread(msgspec.Struct, frozen=True):
    """The 95% profile limits of the intercepts' standard deviation, and the likelihood ratio against none."""

    low: float
    high: float | None  # None where the groups are too few to set one.
    statistic: float


class GroupEffects(msgspec.Struct, frozen=True, omit_defaults=True):
    """In the order of the levels of `Design.group`.

    Attributes:
        effects: Each group's likeliest intercept, in log-odds.
        errors: Its standard deviation, given the coefficients.
        sizes: The group's individuals.
        spread: Found when it is first needed, since it takes refits.
        are_few: Whether intervals and tests allow for how few the groups are.
    """

    effects: Floats
    errors: Floats
    sizes: Floats
    spread: GroupSpread | None = None
    are_few: bool = False
