"""`oddsmith fit`."""

from contextlib import ExitStack
from typing import Annotated

from cyclopts import Parameter

from oddsmith.api.fit import fit as fit_model
from oddsmith.cli.check_flags import CheckFlags
from oddsmith.cli.delivery import OutputFlags, deliver
from oddsmith.cli.flags import DataFile, Memory, ReadFlags
from oddsmith.cli.inference_flags import InferenceFlags
from oddsmith.cli.recipe_flags import DataFlags, ModelFlags


def fit(
    file: DataFile,
    /,
    *,
    data: DataFlags = DataFlags(),
    model: ModelFlags = ModelFlags(),
    checks: CheckFlags = CheckFlags(),
    inference: InferenceFlags = InferenceFlags(),
    output: OutputFlags = OutputFlags(),
    reading: ReadFlags = ReadFlags(),
    memory: Memory = None,
    scheduler: Annotated[
        str | None, Parameter(help="The address of a Dask scheduler, to fit on its workers.")
    ] = None,
) -> None:
    paths, read = output.destinations("oddsmith-model", [file, *checks.inputs]), reading.options()
    with ExitStack() as open_until_delivered:
        client = None
        if scheduler:
            from oddsmith.fitting.large.cluster import connected

            client = open_until_delivered.enter_context(connected(scheduler))
        fitted = fit_model(
            file, **data.keywords(), **model.keywords(), read=read, memory=memory, client=client
        )
        deliver(fitted, paths, output, checks, inference, read)
