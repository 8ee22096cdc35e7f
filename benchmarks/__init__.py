"""Timings beside peers, and simulations. Run with `make bench`."""
