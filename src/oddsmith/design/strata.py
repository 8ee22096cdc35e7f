"""The strata of a survey, with how many units each one sampled, whether or not their rows are fitted."""

from dataclasses import dataclass

import numpy as np

from oddsmith.arrays import Floats, Ints


@dataclass(frozen=True)
class Strata:
    """By ascending key: the clusters, or else rows, that were sampled, and their share of the population."""

    keys: Ints
    units: Floats
    fractions: Floats

    def scales(self, keys: Ints) -> tuple[Floats, Floats]:
        """For these strata, the factor on each unit's score, and that which makes their sum into its correction.

        A lone unit is measured from the mean of all units, which is zero, as R's `survey.lonely.psu = "adjust"` does.
        """
        places = self.keys.searchsorted(keys)
        units, unsampled = self.units[places], 1 - self.fractions[places]
        return np.sqrt(unsampled * units / np.maximum(units - 1, 1)), np.where(units > 1, units**-0.5, 0.0)
