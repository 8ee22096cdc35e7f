"""A model for another population: recalibrated on its rows, refitted to them, or typed in from a paper."""
