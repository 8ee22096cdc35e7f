"""When the kernels are taken up, and that the two routes agree."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

import oddsmith
from oddsmith import threads
from oddsmith.engine import route
from oddsmith.engine.layout import measure_layout
from oddsmith.engine.matrices import tiles
from oddsmith.engine.matrices.array import ArrayMatrix, array_layout
from oddsmith.engine.matrices.by_column import Codes, assemble
from oddsmith.engine.matrices.dense import DenseMatrix
from oddsmith.engine.matrices.group_sums import group_sums

IS_REPAID = route._is_repaid  # Before the fixture that keeps every test on NumPy.
TENTH_OF_A_SECOND = {"cells": 10**11 // route._SAVINGS["cells"]}


@pytest.fixture
def new_process(monkeypatch):
    """One that has not loaded Numba, and whose cache is full."""
    monkeypatch.setattr(route, "_is_repaid", IS_REPAID)
    monkeypatch.setattr(route, "_forgone", Counter())
    monkeypatch.setattr(route, "_loaded", set())
    monkeypatch.setattr(route, "_compiling_seconds", lambda family: 0.0)
    monkeypatch.delitem(sys.modules, "oddsmith.engine.kernels.jit", raising=False)


@pytest.mark.usefixtures("new_process")
@pytest.mark.parametrize(("compiling", "on_numpy"), [(0.0, 3), (2.0, 23)])
def test_kernels_are_taken_up_once_the_time_lost_is_their_price(compiling, on_numpy, monkeypatch):
    monkeypatch.setattr(route, "_compiling_seconds", lambda family: compiling)
    routes = [route.use_kernels("column", **TENTH_OF_A_SECOND) for _ in range(30)]
    assert routes == [False] * on_numpy + [True] * (30 - on_numpy)
    assert not route.use_kernels("sparse", sparse_values=1)


@pytest.mark.usefixtures("new_process")
def test_expected_work_counts_only_if_it_repays_them_alone():
    for _ in range(10):
        route.expect_work("column", **TENTH_OF_A_SECOND)
    assert not route.use_kernels("column", cells=1)
    route.expect_work("column", cells=10 * TENTH_OF_A_SECOND["cells"])
    assert route.use_kernels("column", cells=1)


@pytest.mark.usefixtures("new_process")
@pytest.mark.parametrize("count", ["1", "2"])
def test_the_blocks_of_one_pass_take_one_route(count, monkeypatch):
    monkeypatch.setenv("ODDSMITH_THREADS", count)
    assert not any(threads.map_in_order(lambda _: route.use_kernels("array", **TENTH_OF_A_SECOND), range(9)))
    route.review_route()
    assert all(threads.map_in_order(lambda _: route.use_kernels("array", cells=1), range(9)))


FIRST_CALLS = """
import sys, numpy as np, oddsmith
from scipy import sparse
rng = np.random.default_rng(0)
X, y = rng.random((100_000, 20)), rng.random(100_000) < 0.3
table = {f"x{place}": column for place, column in enumerate(X.T)} | {"y": y}
table["level"] = rng.choice(list("abcde"), len(y))
oddsmith.fit(table, "y").predict(table)
for values in (X, np.asfortranarray(X), sparse.csr_array(X * (X < 0.3))):
    for l1_ratio in (0, 1):
        oddsmith.LogisticRegression(l1_ratio=l1_ratio).fit(values, y)
sys.exit("numba" in sys.modules)
"""
CACHED = """
import os
from pathlib import Path
from oddsmith.engine import route
from oddsmith.engine.kernels import coordinate
import numpy as np
before = route._compiling_seconds.__wrapped__("coordinate")
coordinate.sweep_gram(np.eye(1), *np.ones((6, 1)), 1)
for index in Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbi"):
    os.utime(index, (0, 0))  # As if the package had been installed again since.
assert before > 0 == route._compiling_seconds.__wrapped__("coordinate")
"""


@pytest.mark.parametrize(
    "script", [FIRST_CALLS, CACHED], ids=["first calls load nothing", "the cache is seen"]
)
def test_in_a_new_process(script, tmp_path):
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True
    )


def assert_products(matrix, dense, rng):
    count, width = dense.shape
    slopes, values, form = (
        rng.normal(size=(2, width)),
        rng.random((2, count)),
        np.cov(rng.random((width, 30))),
    )
    groups = rng.integers(20, size=count)
    for actual, expected in [
        (matrix.matvec(slopes), slopes @ dense.T),
        (matrix.matvec(slopes[0]), dense @ slopes[0]),
        (matrix.transpose_matvec(values), values @ dense),
        (matrix.gram(values[0]), dense.T * values[0] @ dense),
        (matrix.row_quadratic(form), (dense @ form * dense).sum(axis=1)),
        (group_sums(matrix, groups, 20, values), (values[:, None] * np.eye(20)[groups].T) @ dense),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("is_stacked", [True, False])
def test_a_table_of_several_tiles_gives_the_products_of_its_dummies(is_stacked, monkeypatch):
    monkeypatch.setitem(route.BREAK_EVEN, "cells", 0)
    monkeypatch.setattr(tiles, "_MOST_ROWS", 70)
    rng = np.random.default_rng(0)
    numbers, first, second = (
        rng.normal(1e9, 1, (4, 300)),
        rng.integers(3, size=300),
        rng.integers(4, size=300),
    )
    columns = [numbers[place] for place in ((0, 1, 2) if is_stacked else (0, 1, 3))]
    layout = measure_layout(9, (range(2, 4), range(6, 9)), columns)
    matrix = assemble(layout, 300, columns, [Codes(first, np.arange(3) - 1), Codes(second, np.arange(4) - 1)])
    assert (matrix.store.stacked is not None) == is_stacked
    dense = np.column_stack(
        [np.ones(300), columns[0], np.eye(3)[first, 1:], *columns[1:], np.eye(4)[second, 1:]]
    )
    assert_products(matrix[25:], (dense - layout.centre)[25:], rng)


def test_where_separate_columns_were_allocated_changes_no_digit(monkeypatch):
    monkeypatch.setitem(route.BREAK_EVEN, "cells", 0)
    rng, memory, products = np.random.default_rng(0), np.empty((3, 300)), []
    numbers, slopes = rng.normal(3, 1, (2, 300)), rng.normal(size=3)
    for columns in (memory[::2], memory[::-2]):
        columns[:] = numbers
        products.append(assemble(measure_layout(3, (), list(columns)), 300, list(columns), []).matvec(slopes))
    np.testing.assert_array_equal(*products)


@pytest.mark.usefixtures("both_routes")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("mean", [2.0, 1e9])
def test_an_array_keeps_its_digits_near_zero_and_far_from_it(order, mean, monkeypatch):
    monkeypatch.setattr(tiles, "_MOST_ROWS", 70)
    rng = np.random.default_rng(0)
    values = np.asarray(rng.normal(mean, 1, (300, 5)), order=order)
    layout = array_layout(values)
    assert_products(
        ArrayMatrix.of(values, layout), np.column_stack([np.ones(300), values]) - layout.centre, rng
    )


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
def test_the_routes_give_the_same_coefficients(form, l1_ratio, monkeypatch):
    monkeypatch.setitem(route.BREAK_EVEN, "cells", 0)
    monkeypatch.setitem(route.BREAK_EVEN, "sparse_values", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (20_000, 8)) * (rng.random((20_000, 8)) < 0.2)
    y, found = X[:, 0] - X[:, 1] > rng.logistic(size=len(X)), []
    for setting in ("never", "always"):
        monkeypatch.setenv("ODDSMITH_KERNELS", setting)
        found.append(oddsmith.LogisticRegression(C=0.1, l1_ratio=l1_ratio).fit(form(X), y).coef_)
    np.testing.assert_allclose(*found, rtol=0, atol=1e-10)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("count", "width"), [(4096, 1), (16_500, 25), (20_001, 70)])
def test_a_long_gram_matrix_is_whole_and_symmetric(count, width, order):
    rng = np.random.default_rng(0)
    values, weights = np.asarray(rng.random((count, width)), order=order), rng.random(count)
    gram = DenseMatrix(values).gram(weights)
    np.testing.assert_allclose(gram, values.T * weights @ values, rtol=1e-12)
    np.testing.assert_array_equal(gram, gram.T)
