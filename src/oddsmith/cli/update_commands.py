"""The commands that make a model for another population."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import oddsmith
from oddsmith.api.keywords import Unseen, UpdateMethod, WeightType
from oddsmith.cli.destinations import Destination, fresh_file, named_file
from oddsmith.cli.flags import MULTIPLE, DataFile, GeneralFlags, Many, ModelFile, ReadFlags, split_pairs
from oddsmith.cli.output import note_written, show, show_json
from oddsmith.errors import OddsmithError


def update(
    model: ModelFile,
    file: DataFile,
    /,
    *,
    method: UpdateMethod = "intercept",
    out: Path | None = None,
    unseen: Unseen = "error",
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    saved = oddsmith.load(model)
    beside = Path(model).with_name(f"{Path(model).stem}-updated.json")
    written = _model_file(out, general, [model, file]) if out else fresh_file(beside)
    updated = saved.update(file, method, unseen=unseen, **reading.keywords())
    if isinstance(updated, oddsmith.Fit):
        with suppress(OddsmithError):  # Rows too few to validate on still give a model, as they do for `fit`.
            updated.validate()
    _deliver(updated, written, general)


def from_coefficients(
    file: DataFile,
    /,
    *,
    coefficients: Annotated[list[str], MULTIPLE],
    target: str,
    event: Many = None,
    non_event: Many = None,
    weights: str | None = None,
    weight_type: WeightType | None = None,
    trials: str | None = None,
    cluster: str | None = None,
    no_safeguards: bool = False,
    out: Path | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    written = _model_file(out, general, [file]) if out else fresh_file("oddsmith-model.json")
    keywords: dict[str, Any] = {"event": event, "non_event": non_event, "trials": trials, "cluster": cluster}
    keywords |= {"weights": weights, "weight_type": weight_type, "safeguards": not no_safeguards}
    model = oddsmith.from_coefficients(_numbers(coefficients), file, target, **keywords, **reading.keywords())
    _deliver(model, written, general)


def _numbers(texts: list[str]) -> dict[str, float]:
    """A level such as >=65 holds the sign too, so the number is what follows the last one."""
    numbers = {}
    for first, rest in split_pairs("--coefficients", texts, "age=0.05"):
        name, _, value = f"{first}={rest}".rpartition("=")
        if name in numbers:
            raise OddsmithError("repeated_flag", flag=f"--coefficients {name}")
        try:
            numbers[name] = float(value.replace("−", "-"))  # As journals print a minus.
        except ValueError:
            raise OddsmithError("coefficient_not_number", name=name, value=f'"{value}"') from None
    return numbers


def _model_file(out: Path, general: GeneralFlags, inputs: list[str | None]) -> Destination:
    if out.suffix.lower() != ".json":
        raise OddsmithError("out_suffix", path=str(out), suffixes=[".json"])
    return named_file(out, force=general.force, inputs=inputs)


def _deliver(model: oddsmith.Model, written: Destination, general: GeneralFlags) -> None:
    with written.write() as path:
        model.save(path)
    if general.json:
        results = {"statistics": model.statistics(), "coefficients": model.coefficients()}
        show_json({**results, "findings": model.findings, "model": written.path})
    else:
        show(model.summary())
    note_written(written.path)
