"""Rows that were sampled by outcome, weighted to stand for their population."""

import math
from dataclasses import replace

from oddsmith.design.sample import Sample
from oddsmith.design.sampling import Population, product


def in_population(sample: Sample, population: Population | None) -> Sample:
    """With its event rate and the same total weight. A row of trials gets the share of events that it has there."""
    if population is None:
        return sample
    rate, ratio = population.event_rate, math.exp(population.shift)
    factors = 1 + sample.outcome * (ratio - 1)
    weights = product(factors * (1 - rate + rate / ratio), sample.sampling.sampling_weights)
    weighted = sample.with_sampling(sampling_weights=weights, population=None)
    if sample.sampling.trials is None:
        return weighted
    return replace(weighted, outcome=sample.outcome * ratio / factors)
