"""Seeded simulations behind the statistical figures in the docs. Each runs with `python -m`."""
