"""Named samples beside the training rows."""

from oddsmith.messages import Language, phrases, say
from oddsmith.report.document import TableBlock, TableColumn
from oddsmith.report.formats import sentences
from oddsmith.validation.result import Validation

_MEASURES = ("auc", "ks", "calibration_slope", "brier", "log_loss", "macro_f1")


def sample_name(name: str, language: Language) -> str:
    """The usual names are put into the reader's language, and any other stands as it is."""
    key = f"sample.{name.lower()}"
    return say(key, language) if key in phrases() else name


def samples_table(result: Validation, language: Language) -> list[TableBlock]:
    """A row for each sample. Nothing where no samples were named."""
    if not (samples := result.samples):
        return []
    names = {name: sample_name(name, language) for name in samples}
    columns = [
        TableColumn(say("column.sample", language), list(names.values())),
        TableColumn(say("column.cases", language), [sample.rows for sample in samples.values()], "count"),
    ]
    for metric in (metric for metric in _MEASURES if metric in result.estimates):
        value, low, high, _ = zip(*(sample.estimates[metric] for sample in samples.values()), strict=True)
        columns.append(TableColumn(say(f"metric.{metric}", language), value, "decimal"))
        if metric == "auc":
            columns.append(
                TableColumn(say("report.interval", language, level=95), low, "decimal", high, True)
            )
    apparent = [names[name] for name, sample in samples.items() if sample.split.is_training]
    notes = [say("samples.apparent", language, names=apparent)]
    notes.append(say("samples.headline", language, name=list(names.values())[-1]))
    return [TableBlock(say("samples.title", language), columns, sentences(notes, language))]
