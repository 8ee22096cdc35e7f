def penalised_estimate(*arguments):
    raise NotImplementedError
