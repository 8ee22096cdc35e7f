"""How much work profile limits may take when nobody has asked for them. It is counted, so every machine agrees."""

import math
from dataclasses import dataclass

# In the arithmetic operations of `engine.firth.evaluation_work`. One core does about 4e10 in a second.
UNASKED_WORK = 1.6e11


class AllowanceSpentError(Exception):
    """Whoever set the allowance catches this."""


@dataclass
class Allowance:
    left: float = math.inf

    def require(self, work: float) -> None:
        """Gives up at once on a search that is expected to take more than is left."""
        if work > self.left:
            raise AllowanceSpentError

    def spend(self, work: float) -> None:
        self.require(work)
        self.left -= work
