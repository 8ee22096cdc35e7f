"""The description as PMML 4.4: a regression whose steps are derived fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

from oddsmith.errors import OddsmithError
from oddsmith.export.description import Description
from oddsmith.export.graph import HUGE, Names, Node, cases_of, named_steps
from oddsmith.export.input_columns import TRUTH, Input
from oddsmith.version import __version__

_BINARY = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_FUNCTIONS = {
    "maximum": "max",
    "minimum": "min",
    "log": "ln",
    "exp": "exp",
    "sqrt": "sqrt",
    "abs": "abs",
    "floor": "floor",
    "less": "lessThan",
    "at_most": "lessOrEqual",
    "equal": "equal",
    "is_missing": "isMissing",
}
_LABEL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "double"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def pmml_text(description: Description) -> str:
    inputs = {source.name: source for source in description.inputs}
    names = Names(inputs)
    outputs = {names.fresh(output.name): output for output in description.outputs}
    target = names.fresh("predicted_log_odds")
    writer = _Writer(named_steps(description.results, names, repeating=("within", "steps", "table")))
    fields = [_typed("DataField", name, _data_type(source)) for name, source in inputs.items()]
    schema = [_element("MiningField", name=name) for name in inputs]
    derived = [
        _typed("DerivedField", name, "string" if _is_text(step) else "double", writer.computed(step))
        for step, name in writer.steps.items()
    ]
    results = []
    for name, output in outputs.items():
        source, data_type = writer.steps[output.value], "double"
        if output.labels is not None:
            data_type = _LABEL_TYPES[type(output.labels[0])]
            label = _mapped(source, {float(at): own for at, own in enumerate(output.labels)}, data_type)
            derived.append(_typed("DerivedField", source := names.fresh("label"), data_type, label))
        value = _element("FieldRef", field=source)
        results.append(_typed("OutputField", name, data_type, value, feature="transformedValue"))
    log_odds = _element("NumericPredictor", name=writer.steps[description.log_odds[-1]], coefficient="1")
    model = _element(
        "RegressionModel",
        _element("MiningSchema", *schema, _element("MiningField", name=target, usageType="target")),
        _element("Output", *results),
        _element("RegressionTable", log_odds, intercept="0"),
        functionName="regression",
    )
    document = _element(
        "PMML",
        _element("Header", _element("Application", name="oddsmith", version=__version__)),
        _element("DataDictionary", *fields, _typed("DataField", target, "double")),
        _element("TransformationDictionary", *derived),
        model,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    indent(document)
    # A parser would turn a bare carriage return into a line feed.
    text = tostring(document, encoding="unicode").replace("\r", "&#13;")
    if found := _NOT_IN_XML.search(text):
        shown = re.split('[<>"]', text[: found.start()])[-1] + re.split('[<>"]', text[found.start() :])[0]
        raise OddsmithError(f"PMML cannot hold the control character in {shown!r}. Remove it and fit again.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _element(tag: str, /, *children: Element, text: str | None = None, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    element.text = text
    return element


def _typed(tag: str, name: str, data_type: str, *children: Element, **attributes: str) -> Element:
    optype = "continuous" if data_type == "double" else "categorical"
    return _element(tag, *children, name=name, optype=optype, dataType=data_type, **attributes)


def _data_type(source: Input) -> str:
    return "string" if source.kind in ("text", "boolean") else "double"


def _is_text(own: Node) -> bool:
    return own.operation == "input" and own.data.kind == "text"


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else repr(value)


def _constant(value: float | str) -> Element:
    return _element("Constant", text=_written(value), dataType=_LABEL_TYPES[type(value)])


def _apply(function: str, *operands: Element) -> Element:
    return _element("Apply", *operands, function=function)


def _mapped(name: str, table: Mapping[Any, Any], data_type: str = "double") -> Element:
    rows = (
        _element("row", _element("key", text=_written(key)), _element("value", text=_written(value)))
        for key, value in table.items()
    )
    pair = _element("FieldColumnPair", field=name, column="key")
    return _element(
        "MapValues", pair, _element("InlineTable", *rows), outputColumn="value", dataType=data_type
    )


def _discretized(name: str, cuts: list[float], values: list[float]) -> Element:
    bins = []
    for low, high, value in zip([None, *cuts], [*cuts, None], values, strict=True):
        margins = {"leftMargin": -HUGE if low is None and high is None else low, "rightMargin": high}
        given = {side: repr(edge) for side, edge in margins.items() if edge is not None}
        interval = Element("Interval", given, closure="openOpen" if low is None else "closedOpen")
        bins.append(_element("DiscretizeBin", interval, binValue=repr(value)))
    return _element("Discretize", *bins, field=name, dataType="double")


@dataclass(frozen=True)
class _Writer:
    steps: dict[Node, str]

    def value(self, own: Node) -> Element:
        return _element("FieldRef", field=self.steps[own]) if own in self.steps else self.computed(own)

    def computed(self, own: Node) -> Element:
        operation, values = own.operation, list(map(self.value, own.operands))
        if operation == "is_missing" and _is_text(own.operands[0]):
            return _is_blank(own.operands[0].data)
        if operation in _BINARY:
            return reduce(lambda left, right: _apply(_BINARY[operation], left, right), values)
        if operation in _FUNCTIONS:
            return _apply(_FUNCTIONS[operation], *values)
        match operation:
            case "constant":
                return (
                    _element("Constant", dataType="double", missing="true")
                    if own.is_null
                    else _constant(own.data)
                )
            case "input":
                return _input(own.data)
            case "choose":
                otherwise = [] if own.operands[-1].is_null else values[-1:]
                cases = reversed(cases_of(values))
                return reduce(lambda rest, case: [_apply("if", *case, *rest)], cases, otherwise)[0]
            case "within":
                return _apply(
                    "if", _apply("lessOrEqual", _apply("abs", *values), _constant(own.data)), *values
                )
            case "flush":
                return values[0]
            case "steps":
                return _discretized(self.steps[own.operands[0]], *own.data)
            case _:
                return self._table(own.operands[0], own.data)

    def _table(self, x: Node, values: Mapping[float, float]) -> Element:
        if not _is_text(x):
            return _mapped(self.steps[x], values)
        spellings = x.data.spellings(lowered=x.data.ignores_case)
        return _mapped(self.steps[x], {text: values[place] for text, place in spellings.items()})


def _input(source: Input) -> Element:
    value = _element("FieldRef", field=source.name)
    if _data_type(source) == "double":
        return value
    text = _apply("trimBlanks", value)
    lowered = _apply("lowercase", text)
    if source.kind == "text":
        return lowered if source.ignores_case else text
    truth = _constant(HUGE)
    for number in (0.0, 1.0):
        words = [_constant(word) for word, meaning in TRUTH.items() if meaning == number]
        truth = _apply("if", _apply("isIn", lowered, *words), _constant(number), truth)
    return _apply("if", _apply("not", _is_blank(source)), truth)


def _is_blank(source: Input) -> Element:
    """Asked of the field itself, because a scorer may turn derived text that is missing into an empty one."""
    value = _element("FieldRef", field=source.name)
    text = _apply("trimBlanks", value)
    is_word = _apply("equal", _apply("stringLength", text), _constant(0))
    if words := [_constant(word) for word in source.missing_words if word]:
        is_word = _apply("or", is_word, _apply("isIn", text, *words))
    return _apply("if", _apply("isMissing", value), _constant(True), is_word)
