"""The flags and commands for a journal article."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter

import oddsmith
from oddsmith.api.articles import check_choices, sample_size_display, table_one_article
from oddsmith.api.keywords import WeightType
from oddsmith.cli.destinations import report_file
from oddsmith.cli.flags import (
    COMMAS,
    DataFile,
    GeneralFlags,
    Many,
    ModelFile,
    ReadFlags,
    flag_group,
    split_pairs,
)
from oddsmith.cli.output import note_written, show, show_bytes, show_json
from oddsmith.errors import OddsmithError


@flag_group("paper")
class PaperFlags:
    style: Literal["full", "paper"] | None = None
    exposure: str | None = None
    adjust: Annotated[list[str] | None, Parameter(consume_multiple=True, alias="--sets")] = None
    subgroups: Many = None
    quantiles: int = 4
    knots: Many = None
    reference_value: float | None = None
    rivals: Many = None
    risk_cuts: Many = None
    resamples: int | None = None
    table_by: str | None = None
    summaries: Many = None
    labels: Many = None
    decimals: int = 2

    def paper(self, per: list[str] | None) -> "oddsmith.Paper | None":
        """None for the usual report."""
        if self.style == "full" or not (self.style or self.exposure):
            if self != PaperFlags(style=self.style):
                raise OddsmithError("flags_need_paper")
            return None
        knots = _numbers("--knots", self.knots) or [4]
        paper = oddsmith.Paper(
            exposure=self.exposure,
            sets=self.adjust
            and [[], *([name.strip() for name in COMMAS.split(text)] for text in self.adjust)],
            subgroups=self.subgroups and dict(map(_subgroup, self.subgroups)),
            quantiles=self.quantiles,
            knots=int(knots[0]) if len(knots) == 1 and float(knots[0]).is_integer() else knots,
            reference_value=self.reference_value,
            rivals=self.rivals and dict(map(_rival, self.rivals)),
            risk_cuts=tuple(_numbers("--risk-cuts", self.risk_cuts)),
            resamples=self.resamples,
            table_by=self.table_by,
            summaries=dict(split_pairs("--summaries", self.summaries, "age=median")),
            per=dict(split_pairs("--per", per, "age=10")),
            labels=dict(map(_label, split_pairs("--labels", self.labels, "sbp='Systolic pressure'"))),
            decimals=self.decimals,
        )
        check_choices(paper)
        return paper


def _numbers(flag: str, texts: list[str] | None) -> list[float]:
    parts = [part.strip() for text in texts or () for part in COMMAS.split(text)]
    try:
        return msgspec.convert(parts, list[float], strict=False)
    except msgspec.ValidationError:
        raise OddsmithError("flag_takes_float", flag=flag, value=" ".join(texts or ())) from None


def _subgroup(text: str) -> tuple[str, list[float] | None]:
    column, _, cuts = text.partition("=")
    return column, _numbers("--subgroups", [cuts]) if cuts else None


def _rival(text: str) -> tuple[str, str]:
    """NAME=FORMULA, or a formula alone, whose own equals signs can only be within brackets."""
    named = re.fullmatch(r"([^=(]+)=(.+)", text)
    return (named[1], named[2]) if named else (text, text)


def _label(pair: tuple[str, str]) -> tuple[str, str]:
    """COLUMN=TEXT, or COLUMN=LEVEL=TEXT. The sign in ">=", in " = " or within brackets belongs to the text."""
    column, rest = pair
    of_level = re.fullmatch(r"(.*[^<>! ])=(?![^(（]*[)）])(.*)", rest)
    return (f"{column}={of_level[1]}", of_level[2]) if of_level else pair


def table_one(
    file: DataFile,
    /,
    *,
    by: str,
    features: Many = None,
    exclude: Many = None,
    categorical: Many = None,
    summaries: Many = None,
    weights: str | None = None,
    weight_type: WeightType | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    fpc: str | None = None,
    subpopulation: str | None = None,
    no_safeguards: bool = False,
    out: Path | None = None,
    reading: ReadFlags = ReadFlags(),
    general: GeneralFlags = GeneralFlags(),
) -> None:
    written = report_file(out, general, [file]) if out else None
    keywords: dict[str, Any] = {"features": features, "exclude": exclude, "categorical": categorical}
    keywords |= {
        "weights": weights,
        "weight_type": weight_type,
        "cluster": cluster,
        "safeguards": not no_safeguards,
    }
    keywords |= {"strata": strata, "fpc": fpc, "subpopulation": subpopulation}
    keywords["summaries"] = dict(split_pairs("--summaries", summaries, "age=median"))
    frame = oddsmith.table_one(file, by, **keywords, **reading.keywords())
    article = table_one_article(frame, by, is_weighted=weight_type == "sampling")
    if written:
        with written.write() as path:
            article.write_text(path)
    if general.json:
        show_json({"table_one": frame, "report": out})
    else:
        show(article.display())
    note_written(out)


def sample_size(
    *,
    coefficients: int,
    prevalence: float,
    auc: float | None = None,
    r2: Annotated[float | None, Parameter(name="--r2")] = None,
    shrinkage: float = 0.9,
    general: GeneralFlags = GeneralFlags(),
) -> None:
    frame = oddsmith.sample_size(
        coefficients=coefficients, prevalence=prevalence, auc=auc, r2=r2, shrinkage=shrinkage
    )
    if general.json:
        show_json({"sample_size": frame})
    else:
        show(sample_size_display(frame))


def equation(model: ModelFile, /, *, digits: int = 6, general: GeneralFlags = GeneralFlags()) -> None:
    text = oddsmith.load(model).equation(digits=digits)
    if general.json:
        show_json({"equation": text})
    else:
        show_bytes(f"{text}\n".encode())
