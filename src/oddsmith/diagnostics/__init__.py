"""What is wrong with a fit, as far as its own rows can tell."""
