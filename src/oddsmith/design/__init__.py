"""Columns to numbers: a declarative design that is learnt once and replayed for scoring and export."""
