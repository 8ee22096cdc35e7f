import numpy as np
import polars as pl
import pytest

from oddsmith.design.sampling import SamplingDesign
from oddsmith.measures.folds import (
    Cases,
    bootstrap_counts,
    stratified_folds,
    stratified_holdout,
)

OUTCOME = (np.arange(103) % 5 == 0).astype(float)


def held(folds):
    return np.array([folds.held_out_counts(fold) for fold in range(folds.count)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("heaviest", [None, 6])
def test_each_individual_is_held_out_once_and_classes_are_even(seed, heaviest):
    counts = heaviest and np.random.default_rng(seed).integers(1, heaviest, len(OUTCOME)).astype(float)
    cases = Cases.of(OUTCOME, counts)
    by_fold = held(stratified_folds(cases, 7, seed))
    assert (by_fold.sum(axis=0) == cases.individuals).all()
    assert all(np.ptp(by_fold @ in_class) <= 1 for in_class in (OUTCOME, 1 - OUTCOME, np.ones(len(OUTCOME))))


def test_the_seed_decides_the_folds():
    first, again, other = (stratified_folds(Cases.of(OUTCOME), 5, seed).assignment for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("size", [1000.0, 1e9])
def test_heavy_rows_are_divided_by_chance_and_not_evenly(size):
    by_fold = held(stratified_folds(Cases.of(OUTCOME, np.full(len(OUTCOME), size)), 5, 0))
    assert by_fold.var() == pytest.approx(size * 0.2 * 0.8, rel=0.2)


def test_trials_come_apart_into_individuals_and_together_again():
    shares, trials = np.array([0.0, 0.25, 1.0]), np.array([2.0, 8.0, 3.0])
    cases = Cases.of(shares, trials, shares=True)
    assert (cases.rows.tolist(), cases.classes.tolist()) == ([0, 1, 1, 2], [0, 0, 1, 1])
    assert cases.counts.tolist() == [2, 6, 2, 3]
    np.testing.assert_array_equal(cases.by_row(cases.counts, 3), [shares, trials])


def test_groups_stay_whole():
    groups, cases = np.arange(len(OUTCOME)) // 4 * 2, Cases.of(OUTCOME)
    folds, holdout = stratified_folds(cases, 5, 0, groups), stratified_holdout(cases, 0.3, 0, groups)
    for by_case in (folds.assignment, holdout.assignment, bootstrap_counts(cases, 0, groups)):
        assert len(set(zip(groups, by_case, strict=True))) == len(set(groups))
    assert np.ptp(held(folds) @ OUTCOME) <= 1
    assert stratified_folds(cases, 10, 0, groups % 3).count == 3


def test_a_holdout_takes_its_share_of_each_class():
    taken = stratified_holdout(Cases.of(OUTCOME), 0.3, 0).held_out_counts(0)
    assert abs(taken @ OUTCOME - 0.3 * 21) < 1 and abs(taken.sum() - 0.3 * 103) < 1


def test_the_bootstrap_draws_individuals():
    counts = bootstrap_counts(Cases.of(OUTCOME, np.full(len(OUTCOME), 100.0)), 0)
    assert counts.sum() == 10_300 and counts.std() == pytest.approx(10, rel=0.3)


def test_clusters_and_duplicate_texts_join_but_blank_texts_do_not():
    texts = [pl.Series(["a", "Late  fee", " late fee", None, ""])]
    groups = SamplingDesign(clusters=np.array([0, 0, 1, 2, 3])).units(texts)
    assert groups[0] == groups[1] == groups[2] and len(set(groups)) == 3
    assert SamplingDesign().units([pl.Series(["a", "b", None, None])]) is None
