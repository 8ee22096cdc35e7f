"""Solvers for a likelihood with ridge and lasso penalties, and the choice among them."""
