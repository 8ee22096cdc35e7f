"""Compact summaries of the training rows, against which later batches are compared."""

import msgspec


class Baseline(msgspec.Struct, frozen=True):
    rows: float
