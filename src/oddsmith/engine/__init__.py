"""Arrays only: matrices in blocks of rows, objectives as sums over the blocks, and solvers."""
