"""Files and frames in, typed columns out; and tables written back."""
