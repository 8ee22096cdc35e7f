"""`oddsmith fit`."""

from contextlib import nullcontext

import oddsmith
from oddsmith.cli.check_flags import CheckFlags
from oddsmith.cli.delivery import OutputFlags, deliver
from oddsmith.cli.flags import DataFile, GeneralFlags, ReadFlags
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
    general: GeneralFlags = GeneralFlags(),
    memory: str | None = None,
    scheduler: str | None = None,
) -> None:
    files = output.files("oddsmith-model", [file, checks.test], force=general.force)
    keywords = data.keywords() | model.keywords() | reading.keywords()
    with oddsmith.connect(scheduler) if scheduler else nullcontext() as client:
        result = oddsmith.fit(file, **keywords, memory=memory, client=client)
        deliver(result, files, checks, inference, reading, general)
