def fit_selected(*arguments):
    raise NotImplementedError
