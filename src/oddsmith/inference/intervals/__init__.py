"""Confidence limits for functions of the coefficients."""
