from oddsmith.api.core import FitCore, ModelCore


class ChecksModel(ModelCore):
    pass


class ChecksFit(FitCore):
    pass
