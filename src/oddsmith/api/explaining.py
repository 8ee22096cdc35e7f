from oddsmith.api.core import FitCore, ModelCore


class ExplainingModel(ModelCore):
    pass


class ExplainingFit(FitCore):
    pass
