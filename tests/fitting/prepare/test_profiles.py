import numpy as np
import polars as pl
import pytest

from oddsmith.fitting.prepare.profiles import Watchlist, add_profiles


@pytest.mark.parametrize("batch", [30_000, 170_000])
def test_a_sample_of_many_values_is_the_same_in_any_batches(batch):
    person = np.random.default_rng(0).integers(0, 200_000, 300_000)
    frame = pl.DataFrame({"person": person, "household": person // 3, "rater": np.arange(len(person)) % 50})
    watchlist, total = Watchlist(units=frame.columns), None
    for part in frame.iter_slices(batch):
        profiles = watchlist.profile(part, total)
        total = add_profiles(total, profiles) if total else profiles
    people, whole = total["person"], watchlist.profile(frame)["person"]
    assert np.array_equal(people.values.keys, whole.values.keys)
    assert np.array_equal(people.values.counts, whole.values.counts)
    assert people.distinct == pytest.approx(len(np.unique(person)), rel=0.02)
    assert people.values.is_nested_in("household") and not people.values.is_nested_in("rater")


def test_long_columns_of_few_levels_are_counted_by_their_distinct_rows():
    ward = np.random.default_rng(0).integers(12, size=70_000)
    frame = pl.DataFrame({"ward": ward, "hospital": ward // 4}).cast(pl.String)
    profiles = Watchlist(units=frame.columns).profile(frame)
    wards, hospitals = profiles["ward"].values, profiles["hospital"].values
    assert sorted(wards.counts) == sorted(np.bincount(ward))
    assert sorted(hospitals.counts) == sorted(np.bincount(ward // 4))
    assert wards.is_nested_in("hospital")
    assert not hospitals.is_nested_in("ward")
