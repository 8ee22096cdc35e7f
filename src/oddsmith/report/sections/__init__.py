"""The parts of the report and of the summary, as neutral blocks."""
