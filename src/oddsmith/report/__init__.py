"""Results as one neutral document, its charts, and the formats that render it."""
