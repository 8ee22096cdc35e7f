"""Charts. Importing these modules does not load matplotlib; drawing does."""
