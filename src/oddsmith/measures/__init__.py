"""Array-level measures: folds, metrics, calibrators and summaries."""
