"""Logistic regression that its user can defend."""
