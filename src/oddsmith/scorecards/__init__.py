"""Scorecards: the search for bins, the fit to their weights of evidence, and the tables of points and cut-offs."""
