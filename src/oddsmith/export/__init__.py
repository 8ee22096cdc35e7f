"""A model's scoring expression, described once and written in other languages."""
