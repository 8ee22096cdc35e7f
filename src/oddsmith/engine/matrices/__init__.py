"""One protocol for a matrix, and a file for each kind."""
