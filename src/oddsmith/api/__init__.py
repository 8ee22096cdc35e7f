"""The public classes and functions. They delegate, and compute nothing."""
