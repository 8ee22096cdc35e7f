"""A scorecard as tables: its bins, its points, and what each cut-off would approve."""
