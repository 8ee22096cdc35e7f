"""A record applied to new rows."""
