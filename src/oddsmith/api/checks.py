"""What can be told of a call's options and paths without its data, so that a slip is refused before long work."""

from pathlib import Path
from typing import Any

from oddsmith.errors import warn_ignored
from oddsmith.export import ExportFormat as ExportFormat
from oddsmith.files import DASH, FilePath, real_path
from oddsmith.memory import Memory
from oddsmith.tables.paths import TABLE_SUFFIXES as TABLE_SUFFIXES
from oddsmith.tables.paths import part_paths
from oddsmith.tables.write import TABLE_FORMATS as TABLE_FORMATS


def data_files(data: FilePath) -> list[Path]:
    """Returns the files of a path, a glob or a folder, in reading order. Only "-", standard input, may have none.

    Examples:
        >>> from oddsmith.api.checks import data_files
        >>> [path.name for path in data_files("heart_*.csv")]
        ['heart_disease.csv', 'heart_disease_zh.csv']
    """
    return part_paths(data)


def input_files(data: object) -> list[Path]:
    """Returns the files that no output may replace once `data` is read: none for a table, and "-" as it is.

    Examples:
        >>> from oddsmith.api.checks import input_files
        >>> [path.name for path in input_files("heart_disease.csv")]
        ['heart_disease.csv']
    """
    return [DASH] if isinstance(data, str) and data == "-" else list(map(real_path, part_paths(data)))


def check_memory(data: object, memory: Memory) -> None:
    """Warn of a limit on memory for standard input, which is read whole.

    Examples:
        >>> from oddsmith.api.checks import check_memory
        >>> check_memory("heart_disease.csv", "2GB")
    """
    if memory is not None and isinstance(data, str) and data == "-":
        warn_ignored("memory")


def check_validation(**options: Any) -> None:
    """Refuse the keywords that `Fit.validate` would refuse whatever the fit.

    Examples:
        >>> from oddsmith.api.checks import check_validation
        >>> check_validation(folds=5, repeats=2)
    """
    from oddsmith.validation.scheme import Scheme

    part_paths(Scheme(**options).test)


def check_prevalence(prevalence: float) -> None:
    """Refuse a prevalence that `Fit.calibrate` would refuse.

    Examples:
        >>> from oddsmith.api.checks import check_prevalence
        >>> check_prevalence(0.02)
    """
    from oddsmith.validation.adjustment import check_share

    check_share("prevalence", prevalence)


def check_threshold(**rule: Any) -> None:
    """Refuse the keywords that `Fit.set_threshold` would refuse whatever the fit.

    Examples:
        >>> from oddsmith.api.checks import check_threshold
        >>> check_threshold(costs=(1, 5))
    """
    from oddsmith.validation.adjustment import threshold_rule

    threshold_rule(**rule)


def check_report_path(path: FilePath) -> None:
    """Refuse a name whose extension is not that of a report.

    Examples:
        >>> from oddsmith.api.checks import check_report_path
        >>> check_report_path("report.docx")
    """
    from oddsmith.report.display import report_format

    report_format(path)


def export_formats() -> dict[str, ExportFormat]:
    """Returns the format of `Model.export` that each extension stands for.

    Examples:
        >>> from oddsmith.api.checks import export_formats
        >>> export_formats()[".py"]
        'python'
    """
    from oddsmith.export.writers import EXTENSIONS

    return dict(EXTENSIONS)
