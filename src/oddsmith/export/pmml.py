"""The description as PMML 4.4: a regression whose steps are derived fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

from oddsmith.errors import OddsmithError
from oddsmith.export.description import Description
from oddsmith.export.graph import HUGE, REPEATING, SIGNS, Identifiers, Node, cases_of, name_steps
from oddsmith.export.input_columns import TRUTH, InputColumn
from oddsmith.version import __version__

# The other functions have the graph's names.
_FUNCTIONS = {"maximum": "max", "minimum": "min", "log": "ln"}
_FUNCTIONS |= {"less": "lessThan", "at_most": "lessOrEqual", "is_missing": "isMissing"}
_LABEL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "double"}
_INPUT_TYPES = {"text": "string", "boolean": "string", "number": "double", "date": "double"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def pmml_text(description: Description) -> str:
    inputs = {source.name: source for source in description.inputs}
    names = Identifiers(inputs)
    outputs = {names.claim(output.name): output for output in description.outputs}
    target = names.claim("predicted_log_odds")
    writer = _PmmlWriter(name_steps(description.results, names, REPEATING))
    fields = [_field("DataField", name, _INPUT_TYPES[source.kind]) for name, source in inputs.items()]
    schema = [_element("MiningField", name=name) for name in inputs]
    derived = [
        _field("DerivedField", name, "string" if step.is_text_input else "double", writer.expression(step))
        for step, name in writer.steps.items()
    ]
    results = []
    for name, output in outputs.items():
        source = writer.steps[output.value]
        data_type = "double"
        if output.labels is not None:
            data_type = _LABEL_TYPES[type(output.labels[0])]
            labels = {float(place): label for place, label in enumerate(output.labels)}
            decode = _map_values(source, labels, data_type)
            source = names.claim("label")
            derived.append(_field("DerivedField", source, data_type, decode))
        value = _element("FieldRef", field=source)
        results.append(_field("OutputField", name, data_type, value, feature="transformedValue"))
    log_odds = _element("NumericPredictor", name=writer.steps[description.log_odds[-1]], coefficient="1")
    schema.append(_element("MiningField", name=target, usageType="target"))
    model = _element("RegressionModel", _element("MiningSchema", *schema), functionName="regression")
    model.extend([_element("Output", *results), _element("RegressionTable", log_odds, intercept="0")])
    header = _element("Header", _element("Application", name="oddsmith", version=__version__))
    dictionary = _element("DataDictionary", *fields, _field("DataField", target, "double"))
    parts = header, dictionary, _element("TransformationDictionary", *derived), model
    document = _element("PMML", *parts, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    indent(document)
    # A parser would turn a bare carriage return into a line feed.
    text = tostring(document, encoding="unicode").replace("\r", "&#13;")
    if _NOT_IN_XML.search(text):
        culprit = next(filter(_NOT_IN_XML.search, re.split('[<>"]', text)))
        raise OddsmithError("pmml_control_character", text=culprit)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _element(tag: str, /, *children: Element, text: str | None = None, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    element.text = text
    return element


def _field(tag: str, name: str, data_type: str, *children: Element, **attributes: str) -> Element:
    optype = "continuous" if data_type == "double" else "categorical"
    return _element(tag, *children, name=name, optype=optype, dataType=data_type, **attributes)


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else repr(value)


def _constant(value: float | str) -> Element:
    return _element("Constant", text=_as_text(value), dataType=_LABEL_TYPES[type(value)])


def _apply(function: str, *operands: Element) -> Element:
    return _element("Apply", *operands, function=function)


def _map_values(name: str, table: Mapping[Any, Any], data_type: str = "double") -> Element:
    pairs = ((_as_text(key), _as_text(value)) for key, value in table.items())
    rows = (_element("row", _element("key", text=key), _element("value", text=value)) for key, value in pairs)
    children = _element("FieldColumnPair", field=name, column="key"), _element("InlineTable", *rows)
    return _element("MapValues", *children, outputColumn="value", dataType=data_type)


def _discretize(name: str, cuts: list[float], values: list[float]) -> Element:
    bins = []
    for low, high, value in zip([None, *cuts], [*cuts, None], values, strict=True):
        margins = {"leftMargin": -HUGE if low is None and high is None else low, "rightMargin": high}
        given = {side: repr(edge) for side, edge in margins.items() if edge is not None}
        interval = Element("Interval", given, closure="openOpen" if low is None else "closedOpen")
        bins.append(_element("DiscretizeBin", interval, binValue=repr(value)))
    return _element("Discretize", *bins, field=name, dataType="double")


@dataclass(frozen=True)
class _PmmlWriter:
    steps: dict[Node, str]

    def value(self, node: Node) -> Element:
        return _element("FieldRef", field=self.steps[node]) if node in self.steps else self.expression(node)

    def expression(self, node: Node) -> Element:
        operation, values = node.operation, list(map(self.value, node.operands))
        if operation == "is_missing" and node.operands[0].is_text_input:
            return _is_blank(node.operands[0].data)
        if operation in SIGNS:
            return reduce(lambda left, right: _apply(SIGNS[operation], left, right), values)
        match operation:
            case "constant" if node.is_null:
                return _element("Constant", dataType="double", missing="true")
            case "constant":
                return _constant(node.data)
            case "input":
                return _input(node.data)
            case "choose":
                otherwise = [] if node.operands[-1].is_null else values[-1:]
                cases = reversed(cases_of(values))
                return reduce(lambda rest, case: [_apply("if", *case, *rest)], cases, otherwise)[0]
            case "within":
                fits = _apply("lessOrEqual", _apply("abs", *values), _constant(node.data))
                return _apply("if", fits, *values)
            case "flush":
                return values[0]
            case "step_function":
                return _discretize(self.steps[node.operands[0]], *node.data)
            case "lookup":
                return self._lookup(node.operands[0], node.data)
        return _apply(_FUNCTIONS.get(operation, operation), *values)

    def _lookup(self, x: Node, values: Mapping[float, float]) -> Element:
        if not x.is_text_input:
            return _map_values(self.steps[x], values)
        spellings = x.data.spellings(lowered=x.data.ignores_case)
        return _map_values(self.steps[x], {text: values[place] for text, place in spellings.items()})


def _input(source: InputColumn) -> Element:
    value = _element("FieldRef", field=source.name)
    if _INPUT_TYPES[source.kind] == "double":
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


def _is_blank(source: InputColumn) -> Element:
    """Asked of the field itself, because a scorer may turn derived text that is missing into an empty one."""
    value = _element("FieldRef", field=source.name)
    text = _apply("trimBlanks", value)
    is_word = _apply("equal", _apply("stringLength", text), _constant(0))
    if words := [_constant(word) for word in source.missing_words if word]:
        is_word = _apply("or", is_word, _apply("isIn", text, *words))
    return _apply("if", _apply("isMissing", value), _constant(True), is_word)
