"""How the rows were drawn: their weights, their strata and clusters, and the population that they stand for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Ints
from oddsmith.design.strata import Strata
from oddsmith.engine.symmetric import Symmetric, cross_products

_BY_ROW = ("frequency", "trials", "sampling_weights", "clusters", "stratum_keys")


class Population(NamedTuple):
    """For rows that were sampled by outcome. `shift` takes their log-odds of the event to the population's."""

    event_rate: float
    shift: float


@dataclass(frozen=True)
class SamplingDesign:
    """A value for each row, or None where all rows are alike in that respect."""

    frequency: Floats | None = None  # How many identical rows each row stands for.
    trials: Floats | None = None  # How many individuals each row holds.
    sampling_weights: Floats | None = None  # Scaled to mean 1 over the training rows.
    clusters: Ints | None = None
    stratum_keys: Ints | None = None
    strata: Strata | None = None  # Of a survey, once all its rows have been read.
    population: Population | None = None
    # The fitted model showed the trials to be independent, so a smaller one's misfit is no sign of more spread.
    has_binomial_trials: bool = False
    has_soft_labels: bool = False  # Each row is one trial, which is partly an event.

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: values for name in _BY_ROW if (values := getattr(self, name)) is not None}

    def __getitem__(self, rows: slice | Ints) -> "SamplingDesign":
        arrays = self._arrays
        return replace(self, **{name: values[rows] for name, values in arrays.items()}) if arrays else self

    @staticmethod
    def concatenate(parts: Sequence["SamplingDesign"]) -> "SamplingDesign":
        """Clusters must have the same codes in every part. They are coded afresh from 0."""
        arrays: dict[str, Any] = {}
        for name in parts[0]._arrays:
            joined = np.concatenate([getattr(part, name) for part in parts])
            arrays[name] = np.unique(joined, return_inverse=True)[1] if name == "clusters" else joined
        return replace(parts[0], **arrays)

    @property
    def individuals(self) -> Floats | None:
        """How many individuals each row stands for."""
        return product(self.frequency, self.trials)

    @property
    def weights(self) -> Floats | None:
        """Each row's weight in the likelihood."""
        return product(self.individuals, self.sampling_weights)

    @property
    def is_simple(self) -> bool:
        """Whether the individuals are a simple random sample, so that the model's own variances hold."""
        return self.sampling_weights is None and self.clusters is None and self.strata is None

    def normalise(self, mean_weight: float | None = None) -> "SamplingDesign":
        """With the sampling weights divided by their mean: by default that of these rows."""
        if (weights := self.sampling_weights) is None:
            return self
        return replace(self, sampling_weights=weights / (mean_weight or weights.mean()))

    def in_population(self, is_event: Ints) -> "SamplingDesign":
        """Weighted to the population's event rate, for rows of one outcome each."""
        if self.population is None:
            return self
        factors = np.array([1.0, math.exp(self.population.shift)])[is_event]
        return replace(self, sampling_weights=product(factors, self.sampling_weights), population=None)

    def per_repeat(self, scores: Floats) -> Floats:
        """(rows, k) scores that can be squared as they stand: repeats are independent, so their squares add."""
        if self.frequency is None:
            return scores
        return scores / np.sqrt(np.where(self.frequency > 0, self.frequency, 1.0))[:, None]

    def meat(self, scores: "Floats | SummableScores") -> "Meat":
        """The spread of the total of the rows' scores, which are already weighted. An array of them is (rows, k)."""
        scores = _ArrayScores(scores) if isinstance(scores, np.ndarray) else scores
        by_stratum = None
        if self.strata is not None and self.stratum_keys is not None:
            strata = Membership(self.stratum_keys)
            scales, to_correction = self.strata.scales(strata.codes)
            scores = scores.times(scales[strata.members])
            by_stratum = Meat(by_cluster=((strata.codes, scores.sums(strata) * to_correction[:, None]),))
        if self.clusters is not None:
            return Meat(
                by_cluster=((self._membership.codes, scores.sums(self._membership)),), strata=by_stratum
            )
        if self.frequency is not None:
            scores = scores.times(self.per_repeat(np.ones((len(self.frequency), 1)))[:, 0])
        return Meat(scores.squares(), strata=by_stratum)

    @property
    def df(self) -> int | None:
        """The degrees of freedom of a variance from `meat`; None where they are as good as infinite."""
        if self.clusters is None:
            return None
        keys = None if self.strata is None else self.stratum_keys
        return len(self._membership.codes) - (1 if keys is None else len(np.unique(keys)))

    @cached_property
    def _membership(self) -> "Membership":
        assert self.clusters is not None
        return Membership(self.clusters)

    def units(self, texts: Sequence[pl.Series] = ()) -> Ints | None:
        """What a fold keeps whole, as codes: rows of one cluster or with the same texts. None if no rows are joined."""
        if not texts:
            return self.clusters
        joined = pl.select(pl.concat_str([text.fill_null("") for text in texts], separator=" ")).to_series()
        documents = joined.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
        codes = documents.rank("dense").to_numpy().astype(np.int64) - 1
        # Having no text is not having the same text.
        blank = (documents == "").to_numpy()
        codes[blank] = codes.max() + 1 + np.arange(blank.sum())
        if np.bincount(codes).max() == 1:
            return self.clusters
        return codes if self.clusters is None else _connected_groups(self.clusters.astype(np.int64), codes)


class Membership:
    """The distinct `codes` of some rows, and each row's place among them."""

    def __init__(self, by_row: Ints) -> None:
        starts = np.append(0, np.flatnonzero(by_row[1:] != by_row[:-1]) + 1)[: len(by_row)]
        self.codes, places = np.unique(by_row[starts], return_inverse=True)
        self.members = np.repeat(places, np.diff(starts, append=len(by_row)))

    @cached_property
    def indicators(self) -> Any:
        from scipy import sparse

        count = len(self.members)
        return sparse.csc_array(
            (np.ones(count), self.members, np.arange(count + 1)), (len(self.codes), count)
        )


class SummableScores(Protocol):
    """k scores for each row, which need not be written out."""

    def times(self, by_row: Floats) -> "SummableScores": ...

    def sums(self, groups: Membership) -> Floats:
        """(groups, k)."""

    def squares(self) -> Symmetric:
        """The sum of the rows' outer products."""


class _ArrayScores(NamedTuple):
    values: Floats

    def times(self, by_row: Floats) -> "_ArrayScores":
        return _ArrayScores(self.values * by_row[:, None])

    def sums(self, groups: Membership) -> Floats:
        return np.asarray(groups.indicators @ self.values)

    def squares(self) -> Floats:
        return _cross_products(self.values)


@dataclass(frozen=True)
class Meat:
    """The middle of a sandwich, in a form that adds up over blocks of rows."""

    squares: Symmetric | float = 0.0  # The summed outer products of independent rows' scores.
    by_cluster: tuple[tuple[Ints, Floats], ...] = ()  # Pieces, each of cluster codes and their summed scores.
    strata: "Meat | None" = None  # In a survey, each stratum's sum, scaled so that its square is taken off.
    levels: Ints | None = None  # Where the summed scores are sparse, the places of an absorbed category's.

    def __add__(self, other: "Meat") -> "Meat":
        strata = self.strata + other.strata if self.strata and other.strata else self.strata or other.strata
        total = Meat(self.squares + other.squares, self.by_cluster + other.by_cluster, strata)
        sizes = [len(codes) for codes, _ in total.by_cluster]
        # Merging only once the pieces have doubled keeps the work linear.
        return (
            replace(total, by_cluster=(total._cluster_sums,))
            if sizes and sum(sizes) > 2 * sizes[0]
            else total
        )

    @cached_property
    def _cluster_sums(self) -> tuple[Ints, Floats]:
        if len(self.by_cluster) == 1:
            return self.by_cluster[0]
        every_code = np.unique(np.concatenate([codes for codes, _ in self.by_cluster]))
        if not isinstance(self.by_cluster[0][1], np.ndarray):
            from scipy import sparse

            pieces = Membership(np.concatenate([codes for codes, _ in self.by_cluster]))
            return every_code, pieces.indicators.tocsr() @ sparse.vstack(
                [sums for _, sums in self.by_cluster], "csr"
            )
        total = np.zeros((len(every_code), self.by_cluster[0][1].shape[1]))
        for codes, sums in self.by_cluster:
            total[np.searchsorted(every_code, codes)] += sums
        return every_code, total

    @property
    def clusters(self) -> int | None:
        return len(self._cluster_sums[0]) if self.by_cluster else None

    @property
    def cluster_scores(self) -> Floats:
        """A row for each cluster."""
        return self._cluster_sums[1]

    @property
    def matrix(self) -> Floats:
        return np.asarray(self.compact)

    @property
    def compact(self) -> Any:
        """A `Symmetric`, with G / (G - 1) for G clusters, so undefined for one. A survey's scores hold that factor."""
        if self.strata is not None:
            squares: Any = self._squares_of(self) if self.by_cluster else self.squares
            return squares - self._squares_of(self.strata)
        if (count := self.clusters) is None:
            return self.squares
        return self._squares_of(self) * (count / (count - 1) if count > 1 else np.nan)

    def _squares_of(self, meat: "Meat") -> Symmetric:
        scores = meat.cluster_scores
        return _cross_products(scores) if self.levels is None else cross_products(scores, self.levels)


def _cross_products(scores: Floats) -> Floats:
    # BLAS would share one column's sum among threads, and round it by their number.
    return np.asarray(np.einsum("ni,nj->ij", scores, scores) if scores.shape[1] == 1 else scores.T @ scores)


def _connected_groups(first: Ints, second: Ints) -> Ints:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    second = second + first.max() + 1
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(second.max() + 1,) * 2)
    return np.asarray(connected_components(links, directed=False)[1][first])


def product(first: Floats | None, second: Floats | None) -> Floats | None:
    """None stands for all ones."""
    if first is None or second is None:
        return second if first is None else first
    return first * second
