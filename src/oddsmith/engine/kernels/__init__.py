"""Compiled loops. Importing any file here loads Numba, so ask `engine.route` first."""
