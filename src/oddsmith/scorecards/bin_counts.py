"""The cases in each bin as counted, where sampling weights make its own figures something else."""

import numpy as np
from msgspec.structs import replace

from oddsmith.design.bins import Bins
from oddsmith.design.terms import Term
from oddsmith.model.fitted import FitResult


def with_unweighted_counts(fitted: FitResult) -> FitResult:
    design, sample = fitted.record.design, fitted.sample
    if sample.sampling.sampling_weights is None:
        return fitted
    individuals = 1.0 if sample.individuals is None else sample.individuals
    by_class = fitted.record.family.class_shares(sample.outcome) * individuals

    def count(term: Term) -> Term:
        (bins,) = term.factors
        assert isinstance(bins, Bins)
        places = bins.places(sample.columns[bins.column], design.variables[bins.column])
        non_events, events = (np.bincount(places, side, len(bins.bins)).round().tolist() for side in by_class)
        pairs = zip(bins.bins, zip(non_events, events, strict=True), strict=True)
        return replace(
            term, factors=[replace(bins, bins=[replace(cell, unweighted=pair) for cell, pair in pairs])]
        )

    return fitted.with_record(design=replace(design, terms=list(map(count, design.terms))))
