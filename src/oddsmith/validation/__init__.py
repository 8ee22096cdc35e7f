"""How a recipe or a saved model does on rows that it has not seen."""
