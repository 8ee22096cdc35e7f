"""The frozen record of a fitted model, its file, and scoring with it."""
