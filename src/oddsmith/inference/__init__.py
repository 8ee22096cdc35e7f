"""Covariances, tests, intervals and pooling."""
