from oddsmith.api.core import FitCore, ModelCore


class ExportingModel(ModelCore):
    pass


class ExportingFit(FitCore):
    pass
