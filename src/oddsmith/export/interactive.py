"""The description as JSON, with the contributions and the interval that a calculator shows."""

from typing import Any

import numpy as np

from oddsmith.export.description import Description, calibrate, expit
from oddsmith.export.graph import Node, apply, in_order
from oddsmith.model.scoring.predictor import Predictor, critical_value


def interval(description: Description, level: float) -> list[Node]:
    """The confidence limits of a binary model's probability."""
    scorer = description.scorer
    assert scorer.covariance is not None
    columns = [
        column
        for name, traced in description.terms.items()
        for column in traced.columns(scorer.averages[scorer.design.spans[name]])
    ]
    centred = [column - centre for column, centre in zip(columns, scorer.centre[1:].tolist(), strict=True)]
    triangle = [row[: place + 1] for place, row in enumerate(np.asarray(scorer.covariance).tolist())]
    variance = apply("maximum", apply("quadratic", 1.0, *centred, data=triangle), 0.0)
    critical = float(critical_value(level, Predictor(scorer).df))
    reach, log_odds = critical * apply("sqrt", variance), description.log_odds[0]
    return [expit(calibrate(own, scorer.record.calibration)) for own in (log_odds - reach, log_odds + reach)]


def encoded(description: Description, results: list[Node]) -> tuple[list[Any], dict[Node, int]]:
    """[operation, places of the operands, data] for each node, or a constant's number; and each one's place.

    The data of an input is its place among the description's inputs.
    """
    inputs = {source.name: place for place, source in enumerate(description.inputs)}
    places = {own: place for place, own in enumerate(in_order(results))}

    def entry(own: Node) -> Any:
        operation, operands = own.operation, [places[operand] for operand in own.operands]
        match operation:
            case "constant":
                return None if own.is_null else own.data
            case "input":
                return [operation, operands, inputs[own.data.name]]
            case "table":
                return [operation, operands, [list(own.data), list(own.data.values())]]
            case "steps" | "within" | "quadratic":
                return [operation, operands, own.data]
            case _:
                return [operation, operands]

    return list(map(entry, places)), places
