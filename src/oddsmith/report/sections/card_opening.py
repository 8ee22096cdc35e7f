"""A scorecard's first screen, in a lender's measures."""

from oddsmith.messages import Language, say
from oddsmith.model.record import Record, ValidationRecord
from oddsmith.report.document import Card, Cards, ReportBlock
from oddsmith.report.formats import cell_text
from oddsmith.report.sections import opening
from oddsmith.report.table_blocks import span


def measure_card(name: str, value: float, low: float | None, high: float | None, language: Language) -> Card:
    limits = "" if low is None else say("card.interval", language, span=span(low, high, "decimal", language))
    return Card(say(f"lending.{name}", language), cell_text(value, "decimal"), limits)


def headline_cards(record: Record, validated: ValidationRecord, language: Language) -> list[ReportBlock]:
    """KS, Gini and AUC for a scorecard, and the usual ones for any other model."""
    if not record.recipe.scaling:
        return opening.cards(record, validated, language)
    found = {name: validated.metrics[name] for name in ("ks", "gini", "auc") if name in validated.metrics}
    cards = [measure_card(name, m.estimate, m.ci_low, m.ci_high, language) for name, m in found.items()]
    return [Cards(cards)] if cards else []
