"""The description as PMML 4.4: a regression or a scorecard, whose other steps are derived fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, get_args
from xml.etree.ElementTree import Element, indent, tostring

from oddsmith.errors import OddsmithError
from oddsmith.export.card_rules import BinRule, bin_rules_of, points_at, reason_name
from oddsmith.export.description import Description
from oddsmith.export.graph import (
    HUGE,
    REPEATING,
    SIGNS,
    Condition,
    Identifiers,
    Node,
    Operation,
    apply,
    cases_of,
    choose,
    name_steps,
    total,
)
from oddsmith.export.input_columns import TRUTH, InputColumn, compared_codes, finite_numbers
from oddsmith.model.scoring.points import ColumnPoints, points_of
from oddsmith.model.scoring.points_lost import reason_groups
from oddsmith.model.scoring.reasons import REASONS
from oddsmith.tables.spellings import PADDING
from oddsmith.version import __version__

# The other functions have the graph's names.
_FUNCTIONS = {"maximum": "max", "minimum": "min", "log": "ln"}
_FUNCTIONS |= {"less": "lessThan", "at_most": "lessOrEqual", "is_missing": "isMissing"}
# JPMML throws where these meet a missing value, so each is asked only once its operands are known to be there.
_STRICT: tuple[Operation, ...] = ("less", "at_most", "equal", "log", "exp", "sqrt", "abs", "floor")
_LABEL_TYPES = {str: "string", bool: "boolean", int: "integer", float: "double"}
_INPUT_TYPES = {"text": "string", "boolean": "string", "number": "double", "date": "double"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def pmml_text(description: Description) -> str:
    inputs = {source.name: source for source in description.inputs}
    names = Identifiers(inputs)
    outputs = {names.claim(output.name): output for output in description.outputs}
    is_card = description.scorer.record.recipe.scaling is not None
    target = names.claim("predicted_points" if is_card else "predicted_log_odds")
    losses = [_count_losses(description)] if is_card else []
    writer = _PmmlWriter(name_steps([*description.results, *losses], names, (*REPEATING, *_STRICT)))
    fields = list(map(_data_field, description.inputs))
    schema = list(map(_mining_field, description.inputs))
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
    schema.append(_element("MiningField", name=target, usageType="target"))
    opening = _element("MiningSchema", *schema), _element("Output", *results)
    if is_card:
        model = _CardWriter(description, writer, names, derived).model(*opening, writer.steps[losses[0]])
    else:
        log_odds = _element("NumericPredictor", name=writer.steps[description.log_odds[-1]], coefficient="1")
        table = _element("RegressionTable", log_odds, intercept="0")
        model = _element("RegressionModel", *opening, table, functionName="regression")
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


def _data_field(source: InputColumn) -> Element:
    """A scorer must know the words that stand for a gap among numbers, or it takes them for faults."""
    data_type = _INPUT_TYPES[source.kind]
    words = ["NaN", *(word for word in source.missing_words if word and not finite_numbers([word]))]
    gaps = [_element("Value", value=word, property="missing") for word in dict.fromkeys(words)]
    return _field("DataField", source.name, data_type, *(gaps if data_type == "double" else []))


def _mining_field(source: InputColumn) -> Element:
    """An unreadable number becomes one that no term can use, so that its row is null and not an error."""
    unusable = {"invalidValueTreatment": "asValue", "invalidValueReplacement": repr(HUGE)}
    return _element(
        "MiningField", name=source.name, **(unusable if _INPUT_TYPES[source.kind] == "double" else {})
    )


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else repr(value)


def _constant(value: float | str) -> Element:
    return _element("Constant", text=_as_text(value), dataType=_LABEL_TYPES[type(value)])


def _apply(function: str, *operands: Element) -> Element:
    return _element("Apply", *operands, function=function)


def _unless_missing(operands: list[Element], value: Element, *otherwise: Element) -> Element:
    fields = [operand for operand in operands if operand.tag != "Constant" or operand.get("missing")]
    for field in fields:
        value = _apply("if", _apply("isNotMissing", field), value, *otherwise)
    return value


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
                return _unless_missing(values, _apply("if", fits, *values))
            case "flush":
                return values[0]
            case "step_function":
                return _discretize(self.steps[node.operands[0]], *node.data)
            case "lookup":
                return self._lookup(node.operands[0], node.data)
        call = _apply(_FUNCTIONS.get(operation, operation), *values)
        if len(codes := compared_codes(node)) > 1:
            call = _apply("isIn", values[0], *map(_constant, codes))
        elif operation == "floor":  # JPMML's own gives a 32-bit integer.
            call = _apply("-", *values, _apply("modulo", *values, _constant(1.0)))
        if operation not in _STRICT:
            return call
        is_condition = operation in get_args(Condition)
        return _unless_missing(values, call, *([_constant(False)] if is_condition else []))

    def _lookup(self, x: Node, values: Mapping[float, float]) -> Element:
        if not x.is_text_input:
            return _map_values(self.steps[x], values)
        spellings = x.data.spellings(lowered=x.data.ignores_case)
        return _map_values(self.steps[x], {text: values[place] for text, place in spellings.items()})


def _count_losses(description: Description) -> Node:
    """How many of a scorecard's reasons lose any points. None does in a row without a score."""
    flags = []
    for group in reason_groups(description.scorer.record):
        earned = total([description.points[column.variable.name] for column in group.columns])
        flags.append(choose([(apply("less", earned, group.best), 1.0)], 0.0))
    return choose([(apply("is_missing", description.results[-1]), 0.0)], total(flags)).with_name("losses")


@dataclass(frozen=True)
class _CardWriter:
    """A Scorecard element. It adds to `derived` the fields that its predicates need."""

    description: Description
    writer: _PmmlWriter
    names: Identifiers
    derived: list[Element]

    def model(self, schema: Element, output: Element, losses: str) -> Element:
        """Scorers fill every rank, even with a reason that lost nothing, so the field `losses` says how many count."""
        record = self.description.scorer.record
        groups = reason_groups(record)
        for rank in range(REASONS):
            ranked, name = self.names.claim(f"ranked_{rank + 1}"), self.names.claim(reason_name(rank))
            output.append(_field("OutputField", ranked, "string", feature="reasonCode", rank=str(rank + 1)))
            counts = _apply("greaterThan", _element("FieldRef", field=losses), _constant(float(rank)))
            reason = _apply("if", counts, _element("FieldRef", field=ranked))
            output.append(_field("OutputField", name, "string", reason, feature="transformedValue"))
        parts = [self._characteristic(column, group.code) for group in groups for column in group.columns]
        reasons = {"useReasonCodes": "true", "reasonCodeAlgorithm": "pointsBelow", "baselineMethod": "max"}
        settings = {"functionName": "regression", "initialScore": str(points_of(record).base), **reasons}
        return _element("Scorecard", schema, output, _element("Characteristics", *parts), **settings)

    def _characteristic(self, column: ColumnPoints, code: str) -> Element:
        name = column.variable.name
        source = next(source for source in self.description.inputs if source.name == name)
        rules, attributes = bin_rules_of(column, source), []
        for rule in rules if rules[-1].test == "other" else [*rules, BinRule("other", None)]:
            # A scorer fails on a row that earns nothing. So it earns the unknown points, and `score` alone is missing.
            points = column.unknown if rule.place is None else points_at(column, rule.place)
            attributes.append(_element("Attribute", self._predicate(rule, source), partialScore=str(points)))
        return _element(
            "Characteristic", *attributes, name=name, reasonCode=code, baselineScore=str(column.best)
        )

    def _predicate(self, rule: BinRule, source: InputColumn) -> Element:
        field = source.name
        if _INPUT_TYPES[source.kind] == "string":
            steps = self.writer.steps.items()
            field = next(name for node, name in steps if node.operation == "input" and node.data == source)

        def compare(operator: str, value: Any) -> Element:
            return _element("SimplePredicate", field=field, operator=operator, value=_as_text(value))

        def any_of(*predicates: Element) -> Element:
            is_one = len(predicates) == 1
            return (
                predicates[0] if is_one else _element("CompoundPredicate", *predicates, booleanOperator="or")
            )

        equals = [compare("equal", value) for value in rule.values]
        match rule.test:
            case "blank" if source.kind == "text":
                field = self.names.claim(f"blank_{field}")
                is_blank = _apply("if", _is_blank(source), _constant(1.0), _constant(0.0))
                self.derived.append(_field("DerivedField", field, "double", is_blank))
                return compare("equal", 1)
            case "blank":
                return any_of(_element("SimplePredicate", field=field, operator="isMissing"), *equals)
            case "among" if len(equals) > 1 and source.kind != "text":
                numbers = _element("Array", text=" ".join(map(_as_text, rule.values)), type="real")
                return _element("SimpleSetPredicate", numbers, field=field, booleanOperator="isIn")
            case "among":
                return any_of(*equals)
            case "infinite":
                return any_of(compare("lessThan", -rule.values[0]), compare("greaterThan", rule.values[0]))
            case "other":
                return _element("True")
        return compare("lessThan" if rule.test == "below" else "greaterThan", rule.values[0])


def _input(source: InputColumn) -> Element:
    value = _element("FieldRef", field=source.name)
    if _INPUT_TYPES[source.kind] == "double":
        return value
    text = _trimmed(value)
    lowered = _apply("lowercase", text)
    if source.kind == "text":
        return _unless_missing([value], lowered if source.ignores_case else text)
    truth = _constant(HUGE)
    for number in (0.0, 1.0):
        words = [_constant(word) for word, meaning in TRUTH.items() if meaning == number]
        truth = _apply("if", _apply("isIn", lowered, *words), _constant(number), truth)
    return _apply("if", _apply("not", _is_blank(source)), truth)


def _trimmed(text: Element) -> Element:
    """`trimBlanks` would leave the no-break and ideographic spaces."""
    blanks = "".join(f"\\x{{{ord(blank):x}}}" for blank in PADDING)
    return _apply(
        "replace", _apply("trimBlanks", text), _constant(f"^[{blanks}]+|[{blanks}]+$"), _constant("")
    )


def _is_blank(source: InputColumn) -> Element:
    """Asked of the field itself, because a scorer may turn derived text that is missing into an empty one."""
    value = _element("FieldRef", field=source.name)
    text = _trimmed(value)
    is_word = _apply("equal", _apply("stringLength", text), _constant(0))
    if words := [_constant(word) for word in source.missing_words if word]:
        is_word = _apply("or", is_word, _apply("isIn", text, *words))
    return _apply("if", _apply("isMissing", value), _constant(True), is_word)
