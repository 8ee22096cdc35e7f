def fit_imputed(*arguments):
    raise NotImplementedError
