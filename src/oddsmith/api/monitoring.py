from oddsmith.api.core import FitCore, ModelCore


class MonitoringModel(ModelCore):
    pass


class MonitoringFit(FitCore):
    pass
