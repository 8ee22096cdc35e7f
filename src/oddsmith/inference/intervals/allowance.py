"""How much work profile limits may take when nobody has asked for them. It is counted, so every machine agrees."""

import math
from dataclasses import dataclass

# In the arithmetic operations of `engine.firth.evaluation_work`. One core does about 4e10 in a second.
UNASKED_WORK = 1.8e11
_MARGIN = 1.4  # Over the expected work, so that few searches are begun and then given up.


class AllowanceSpentError(Exception):
    """Whoever set the allowance catches this."""


@dataclass
class Allowance:
    left: float = math.inf

    def expect(self, work: float) -> None:
        """Gives up at once on a search that is unlikely to end within what is left."""
        if _MARGIN * work > self.left:
            raise AllowanceSpentError

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise AllowanceSpentError
