"""`Model.update` from start to finish."""

from typing import Any, get_args

import numpy as np
from msgspec.structs import replace

from oddsmith.errors import OddsmithError, require_choice
from oddsmith.fitting.prepare.extraction import types_with_outcome
from oddsmith.fitting.prepare.roles import code_columns
from oddsmith.model.fitted import FitResult
from oddsmith.model.recipe import UpdateMethod
from oddsmith.model.record import Record
from oddsmith.model.scoring.inputs import Unseen, read_inputs
from oddsmith.model.scoring.scorer import Scorer
from oddsmith.monitor.reading import header_of
from oddsmith.monitor.refit import refit_recipe
from oddsmith.tables.load import load_table
from oddsmith.tables.text_columns import TEXT
from oddsmith.tables.types import ReadOptions
from oddsmith.threads import single_threaded_blas
from oddsmith.updating.logistic_recalibration import recalibrate
from oddsmith.validation.evaluation import labelled_rows


def update(
    record: Record, data: Any, method: UpdateMethod, unseen: Unseen, read: ReadOptions | None
) -> Record | FitResult:
    require_choice("method", method, get_args(UpdateMethod))
    require_choice("unseen", unseen, get_args(Unseen))
    if method != "refit" and (record.family.supports("groups") or not record.family.supports("calibration")):
        raise OddsmithError("update_needs_event")
    types = dict.fromkeys(code_columns(record.recipe), TEXT) | types_with_outcome(record)
    table = load_table(data, read, types=types)
    if not len(table.frame):
        raise OddsmithError("test_has_no_outcomes", column=record.outcome.column)
    cluster = header_of(table, record.recipe.cluster)
    if (
        cluster and table.column(cluster).n_unique() == 1
    ):  # Such as one new centre, whose rows are independent.
        record = replace(record, recipe=replace(record.recipe, cluster=None))
    if method == "refit":
        read_inputs(Scorer(record).design, table)  # The recipe alone would not miss a predictor.
        return refit_recipe(record, table, read)
    sample, remarks = labelled_rows(record, table, unseen)
    if (clusters := sample.sampling.clusters) is not None:
        codes = np.unique(clusters, return_inverse=True)[1]
        sample = sample.with_sampling(clusters=codes if codes.any() else None)
    sample = sample.with_sampling(sampling_weights=sample.sampling.normalise().sampling_weights)
    remarks = [replace(remark, code=remark.code.replace("test_", "update_")) for remark in remarks]
    with single_threaded_blas():
        return recalibrate(record, sample, table, remarks, has_slope=method == "slope")
