"""The description as an ONNX graph in float64, with an input of shape (rows,) for each column."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from oddsmith.errors import OddsmithError
from oddsmith.export.description import Description, Output
from oddsmith.export.graph import Names, Node, cases_of, in_order
from oddsmith.export.input_columns import NO_SUCH_LEVEL, Input
from oddsmith.version import __version__

_ML = "ai.onnx.ml"
# The first versions in which LabelEncoder takes doubles.
_OPSETS, _IR_VERSION = {"": 20, _ML: 4}, 9
_BINARY = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
_DIRECT = {
    "maximum": "Max",
    "minimum": "Min",
    "log": "Log",
    "exp": "Exp",
    "sqrt": "Sqrt",
    "abs": "Abs",
    "floor": "Floor",
    "less": "Less",
    "at_most": "LessOrEqual",
    "equal": "Equal",
    "is_missing": "IsNaN",
}


def onnx_bytes(description: Description) -> bytes:
    if not description.inputs:
        raise OddsmithError(
            "A model with only an intercept cannot be exported as ONNX, which needs an input."
        )
    inputs = {own.name: _declared(own.name, is_text=own.kind == "text") for own in description.inputs}
    writer = _Writer(Names(inputs))
    for own in in_order(description.results):
        writer.values[own] = writer.computed(own)
    outputs = [writer.output(own) for own in description.outputs]
    graph = helper.make_graph(writer.nodes, "oddsmith", list(inputs.values()), outputs, writer.constants)
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid(*own) for own in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="oddsmith",
        producer_version=__version__,
    )
    return bytes(model.SerializeToString())


def _declared(name: str, *, is_text: bool) -> Any:
    return helper.make_tensor_value_info(
        name, TensorProto.STRING if is_text else TensorProto.DOUBLE, ["rows"]
    )


def _tensor(values: list[Any]) -> Any:
    return numpy_helper.from_array(np.array(values, object if isinstance(values[0], str) else np.float64))


class _Writer:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.values: dict[Node, str] = {}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def output(self, output: Output) -> Any:
        value, labels = self.values[output.value], output.labels
        is_text = labels is not None and isinstance(labels[0], str)
        if labels is not None:
            value = self._looked_up(value, dict(enumerate(labels)), "" if is_text else math.nan)
        name = self.names.fresh(output.name)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        return _declared(name, is_text=is_text)

    def computed(self, own: Node) -> str:
        operation, values = own.operation, [self.values[operand] for operand in own.operands]
        if operation in _BINARY:
            return reduce(lambda left, right: self._call(_BINARY[operation], left, right), values)
        if operation in _DIRECT:
            return self._call(_DIRECT[operation], *values)
        match operation:
            case "constant":
                return self._constant(own.data)
            case "input":
                return self._input(own.data)
            case "choose":
                cases = reversed(cases_of(values))
                return reduce(lambda rest, case: self._call("Where", *case, rest), cases, values[-1])
            case "within":
                fits = self._call("LessOrEqual", self._call("Abs", *values), self._constant(own.data))
                return self._call("Where", fits, *values, self._constant(math.nan))
            case "flush":
                return values[0]
            case "steps":
                return self._steps(values[0], *own.data)
            case _:
                return self._looked_up(values[0], own.data, math.nan)

    def _input(self, source: Input) -> str:
        if source.kind != "text":
            return source.name
        # ONNX cannot trim, so the commonest padding is listed.
        places = source.spellings(lowered=False) | dict.fromkeys(["", *source.missing_words], math.nan)
        padded = {
            form.format(text): at for text, at in places.items() for form in ("{}", " {}", "{} ", " {} ")
        }
        return self._looked_up(source.name, padded, NO_SUCH_LEVEL)

    def _steps(self, x: str, cuts: list[float], values: list[float]) -> str:
        value = self._call("Where", self._call("IsNaN", x), x, self._constant(values[0]))
        for cut, above in zip(cuts, values[1:], strict=True):
            reached = self._call("GreaterOrEqual", x, self._constant(cut))
            value = self._call("Where", reached, self._constant(above), value)
        return value

    def _looked_up(self, key: str, table: Mapping[Any, Any], default: Any) -> str:
        keys, values = _tensor(list(table)), _tensor(list(table.values()))
        return self._call(
            "LabelEncoder",
            key,
            domain=_ML,
            keys_tensor=keys,
            values_tensor=values,
            default_tensor=_tensor([default]),
        )

    def _constant(self, value: float) -> str:
        self.constants.append(numpy_helper.from_array(np.array(value), self.names.fresh("constant")))
        return str(self.constants[-1].name)

    def _call(self, operator: str, *operands: str, **attributes: Any) -> str:
        name = self.names.fresh(f"{operator}_result")
        self.nodes.append(helper.make_node(operator, operands, [name], **attributes))
        return name
