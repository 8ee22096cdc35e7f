def fit_scorecard(*arguments):
    raise NotImplementedError
