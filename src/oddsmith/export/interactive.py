"""What a calculator needs beyond the description: the confidence limits, and the graph as JSON."""

from typing import Any

from oddsmith.arrays import Floats
from oddsmith.export.description import Description
from oddsmith.export.graph import Node, apply, topological_order
from oddsmith.export.probabilities import trace_probabilities
from oddsmith.model.scoring.predictor import Predictor, critical_value


def trace_interval(description: Description, covariance: Floats, level: float) -> list[Node]:
    """The confidence limits of the event's probability."""
    scorer = description.scorer
    columns = [
        column
        for name, term in description.terms.items()
        for column in term.columns(scorer.averages[scorer.design.spans[name]])
    ]
    centred = [column - centre for column, centre in zip(columns, scorer.centre[1:].tolist(), strict=True)]
    triangle = [row[: place + 1] for place, row in enumerate(covariance.tolist())]
    variance = apply("maximum", apply("quadratic", 1.0, *centred, data=triangle), 0.0)
    margin = float(critical_value(level, Predictor(scorer).df)) * apply("sqrt", variance)
    (log_odds,) = description.log_odds
    return [trace_probabilities(scorer.record, [end])[0] for end in (log_odds - margin, log_odds + margin)]


def encode_graph(description: Description, results: list[Node]) -> tuple[list[Any], dict[Node, int]]:
    """[operation, places of the operands, data] for each node, or a constant's number; and each one's place.

    The data of an input is its place among the description's inputs.
    """
    inputs = {source.name: place for place, source in enumerate(description.inputs)}
    places = {node: place for place, node in enumerate(topological_order(results))}

    def encode(node: Node) -> Any:
        call = [node.operation, [places[operand] for operand in node.operands]]
        match node.operation:
            case "constant":
                return None if node.is_null else node.data
            case "input":
                return [*call, inputs[node.data.name]]
            case "lookup":
                return [*call, [list(node.data), list(node.data.values())]]
        return call if node.data is None else [*call, node.data]

    return list(map(encode, places)), places
