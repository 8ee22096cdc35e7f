"""From a table to the rows that are fitted: the columns' roles, the outcome, and the rows left out."""
