"""Ways to find the minimum of a `Problem`."""
