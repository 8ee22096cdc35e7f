from oddsmith.api.core import FitCore, ModelCore


class ReportingModel(ModelCore):
    pass


class ReportingFit(FitCore):
    pass
