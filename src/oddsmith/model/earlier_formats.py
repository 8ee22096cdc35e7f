"""Brings the record of an earlier format up to the present one."""

from msgspec.structs import replace

from oddsmith.model.record import FORMAT, Record

_LEAST_SHARE_IN_FORMAT_1 = 0.05


def migrate(record: Record) -> Record:
    """Format 2 only added fields, but a recipe leaves its defaults unsaid, and two of those changed."""
    if record.format != 1:
        return record
    binning = record.recipe.binning
    if binning and binning.min_share is None:
        binning = replace(binning, min_share=_LEAST_SHARE_IN_FORMAT_1)
    return replace(record, format=FORMAT, recipe=replace(record.recipe, safeguards=False, binning=binning))
