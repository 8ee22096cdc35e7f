"""From a recipe and a table to a fitted record."""
