"""Cholesky factors straight from LAPACK, whose SciPy wrappers cost more than the work on a small matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from oddsmith.arrays import Floats


@dataclass(frozen=True)
class Cholesky:
    lower: Floats

    def solve(self, values: Floats) -> Floats:
        return np.asarray(lapack.dpotrs(self.lower, values, lower=1)[0])

    def inverse(self) -> Floats:
        lower = lapack.dpotri(self.lower, lower=1)[0]
        inverse = lower + lower.T
        np.fill_diagonal(inverse, lower.diagonal())
        return np.asarray(inverse)

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def smallest_pivot(self) -> float:
        """The least share of a column's squared length that the columns before it leave unexplained."""
        return float((self.lower.diagonal() ** 2 / np.einsum("ij,ij->i", self.lower, self.lower)).min())


def cholesky(matrix: Floats) -> Cholesky | None:
    """None where the matrix is not positive definite to working precision."""
    lower, failed = lapack.dpotrf(matrix, lower=1, clean=1)
    return None if failed else Cholesky(lower)
