"""The analyses of a journal article: who was studied, what one exposure does, and how a prediction model performs."""
