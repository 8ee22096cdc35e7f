"""The report as a journal article: methods, results, numbered tables and figures."""
