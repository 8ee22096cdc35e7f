"""Fits to rows that are kept in parts, on disk or on Dask workers, under the same solvers."""
