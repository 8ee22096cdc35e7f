"""`oddsmith demo`: puts an example's data in a folder, and runs `oddsmith fit` on it."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from oddsmith import data
from oddsmith.cli.destinations import Destination, named_file
from oddsmith.cli.fit_commands import OutputFlags, fit
from oddsmith.cli.flags import GeneralFlags
from oddsmith.cli.output import note
from oddsmith.cli.parsing import new_app
from oddsmith.messages import say

DemoName: TypeAlias = Literal["credit", "heart", "breast-cancer", "spam", "digits", "digits-ovr"]


class _Example(NamedTuple):
    """The flags are kept as a user would type them, so the command that is shown is the one that was run."""

    source: Path | Callable[[], pl.DataFrame]
    flags: str

    @property
    def file_name(self) -> str:
        return self.source.name if isinstance(self.source, Path) else f"{self.source.__name__}.csv"

    def write(self, file: Destination) -> None:
        with file.write() as scratch:
            if isinstance(self.source, Path):
                shutil.copyfile(self.source, scratch)
            else:
                self.source().write_csv(scratch)


_EXAMPLES: dict[DemoName, _Example] = {
    "credit": _Example(data.GERMAN_CREDIT, "--target creditability --event bad --costs fp=1 fn=5"),
    "heart": _Example(
        data.HEART_DISEASE_ZH,
        "--target 是否患有心脏病 --categorical 胸痛类型 静息心电图结果 峰值ST段的斜率 地中海贫血",
    ),
    "breast-cancer": _Example(
        data.breast_cancer, "--target diagnosis --event malignant --penalty ridge --recall 0.98"
    ),
    "spam": _Example(data.SPAMBASE, "--target type --event spam --penalty lasso --costs fp=9 fn=1"),
    "digits": _Example(data.digits, "--target digit --multiclass softmax --penalty ridge --strength 0.002"),
    "digits-ovr": _Example(data.digits, "--target digit --multiclass ovr --penalty ridge --strength 0.002"),
}


def demo(
    name: DemoName = "credit",
    /,
    *,
    output: OutputFlags = OutputFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    example = _EXAMPLES[name]
    with output.files("oddsmith-demo", [], force=general.force).claim() as files:
        folder, file = files.folder, files.folder / example.file_name
        copy = named_file(file, force=general.force, inputs=[])
        note(say(f"demo.{name}"))
        example.write(copy)
    # A leading hyphen in the folder's name would be taken for a flag.
    path = str(file.absolute() if str(file).startswith("-") else file)
    _, arguments, _ = new_app(default_command=fit).parse_args([path, *example.flags.split()])
    fit(path, **arguments.kwargs, output=replace(output, out=folder), general=general)
    note(say("demo.command", command=f"oddsmith fit {shlex.quote(path)} {example.flags}"))
