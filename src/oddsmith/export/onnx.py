"""The description as an ONNX graph in float64, with an input of shape (rows,) for each column."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from oddsmith.errors import OddsmithError
from oddsmith.export.description import Description, Output
from oddsmith.export.graph import Identifiers, Node, cases_of, topological_order
from oddsmith.export.input_columns import NO_SUCH_LEVEL, InputColumn, compared_codes
from oddsmith.version import __version__

_ML = "ai.onnx.ml"
# The first versions in which LabelEncoder takes doubles.
_OPSETS = {"": 20, _ML: 4}
_IR_VERSION = 9
_BINARY = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
# The other functions have the graph's names, capitalised.
_FUNCTIONS = {"maximum": "Max", "minimum": "Min", "at_most": "LessOrEqual", "is_missing": "IsNaN"}


def onnx_bytes(description: Description) -> bytes:
    if not description.inputs:
        raise OddsmithError("onnx_no_inputs")
    inputs = [_declare(source.name, is_text=source.kind == "text") for source in description.inputs]
    writer = _OnnxWriter(Identifiers(source.name for source in description.inputs))
    for node in topological_order(description.results):
        writer.values[node] = writer.expression(node)
    outputs = list(map(writer.output, description.outputs))
    graph = helper.make_graph(writer.nodes, "oddsmith", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    producer = {"producer_name": "oddsmith", "producer_version": __version__}
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, **producer)
    return bytes(model.SerializeToString())


def _declare(name: str, *, is_text: bool) -> Any:
    element = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, element, ["rows"])


def _tensor(values: list[Any]) -> Any:
    return numpy_helper.from_array(np.array(values, object if isinstance(values[0], str) else np.float64))


class _OnnxWriter:
    """Collects ONNX operators and constants. `values` has the name of each node's tensor."""

    def __init__(self, names: Identifiers) -> None:
        self.names = names
        self.values: dict[Node, str] = {}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def output(self, output: Output) -> Any:
        value, labels = self.values[output.value], output.labels
        is_text = labels is not None and isinstance(labels[0], str)
        if labels is not None:
            value = self._lookup(value, dict(enumerate(labels)), "" if is_text else math.nan)
        name = self.names.claim(output.name)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        return _declare(name, is_text=is_text)

    def expression(self, node: Node) -> str:
        operation, values = node.operation, [self.values[operand] for operand in node.operands]
        if operation in _BINARY:
            return reduce(lambda left, right: self._call(_BINARY[operation], left, right), values)
        if codes := compared_codes(node):
            matches = [self._call("Equal", values[0], self._constant(code)) for code in codes]
            return reduce(lambda left, right: self._call("Or", left, right), matches)
        match operation:
            case "constant":
                return self._constant(node.data)
            case "input":
                return self._input(node.data)
            case "choose":
                cases = reversed(cases_of(values))
                return reduce(lambda rest, case: self._call("Where", *case, rest), cases, values[-1])
            case "within":
                fits = self._call("LessOrEqual", self._call("Abs", *values), self._constant(node.data))
                return self._call("Where", fits, *values, self._constant(math.nan))
            case "flush":
                return values[0]
            case "step_function":
                return self._step_function(values[0], *node.data)
            case "lookup":
                return self._lookup(values[0], node.data, math.nan)
        return self._call(_FUNCTIONS.get(operation, operation.title()), *values)

    def _input(self, source: InputColumn) -> str:
        if source.kind != "text":
            return source.name
        # ONNX cannot trim, so the commonest padding is listed.
        places = source.spellings(lowered=False) | dict.fromkeys(["", *source.missing_words], math.nan)
        paddings = ("{}", " {}", "{} ", " {} ")
        padded = {padding.format(text): place for text, place in places.items() for padding in paddings}
        return self._lookup(source.name, padded, NO_SUCH_LEVEL)

    def _step_function(self, x: str, cuts: list[float], values: list[float]) -> str:
        value = self._call("Where", self._call("IsNaN", x), x, self._constant(values[0]))
        for cut, above in zip(cuts, values[1:], strict=True):
            reached = self._call("GreaterOrEqual", x, self._constant(cut))
            value = self._call("Where", reached, self._constant(above), value)
        return value

    def _lookup(self, key: str, table: Mapping[Any, Any], default: Any) -> str:
        lists = {"keys": list(table), "values": list(table.values()), "default": [default]}
        tensors = {f"{role}_tensor": _tensor(values) for role, values in lists.items()}
        return self._call("LabelEncoder", key, domain=_ML, **tensors)

    def _constant(self, value: float) -> str:
        self.constants.append(numpy_helper.from_array(np.array(value), self.names.claim("constant")))
        return str(self.constants[-1].name)

    def _call(self, operator: str, *operands: str, **attributes: Any) -> str:
        name = self.names.claim(f"{operator}_result")
        self.nodes.append(helper.make_node(operator, operands, [name], **attributes))
        return name
