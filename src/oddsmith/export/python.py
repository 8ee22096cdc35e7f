"""The description as a Python file that needs only the standard library."""

from dataclasses import dataclass, field
from importlib.resources import files
from pprint import pformat

from oddsmith.export.description import Description, Output
from oddsmith.export.graph import SIGNS, Identifiers, Node, cases_of, name_steps
from oddsmith.export.input_columns import TRUTH, InputColumn, compared_codes
from oddsmith.tables.limits import is_lower, limit_number
from oddsmith.tables.spellings import MISSING_WORDS, PADDING
from oddsmith.version import __version__

_INFIX = SIGNS | {"less": "<", "at_most": "<=", "equal": "=="}
# The other functions are in `math` under the graph's names.
_FUNCTIONS = {"maximum": "max", "minimum": "min", "abs": "abs", "floor": "floor", "is_missing": "math.isnan"}


def python_text(description: Description) -> str:
    writer = _PythonWriter(name_steps(description.results, Identifiers()))
    writer.constant("COLUMNS", [source.name for source in description.inputs])
    steps = "\n".join(f"    {name} = {writer.expression(step)}" for step, name in writer.steps.items())
    results = "\n".join(f"        {writer.output(output)}," for output in description.outputs)
    constants = "\n".join(writer.constants)
    reading = (files("oddsmith.export") / "standalone.py").read_text(encoding="utf-8").split("\n", 1)[1]
    return f'''"""A logistic model exported by oddsmith {__version__}. Call `predict` with one row."""
{reading}

read = Reader({PADDING!r}, {sorted(MISSING_WORDS)!r}, {TRUTH!r})

{constants}


def predict(row: Mapping[str, Any]) -> "dict[str, Any]":
    """Score a mapping that has each of COLUMNS. Every result is None where the row cannot be scored."""
{steps}
    return {{
{results}
    }}
'''


@dataclass(frozen=True)
class _PythonWriter:
    """Users' text enters the source only through `repr`."""

    steps: dict[Node, str]
    constants: list[str] = field(default_factory=list)
    names: Identifiers = field(default_factory=Identifiers)

    def constant(self, wanted: str, value: object) -> str:
        name = self.names.claim(wanted)
        self.constants.append(f"{name} = {pformat(value, width=100, compact=True, sort_dicts=False)}")
        return name

    def output(self, output: Output) -> str:
        name = self.steps[output.value]
        value = f"int({name})" if output.is_whole else name
        if output.labels:
            value = f"{output.labels!r}[int({name})]"
        return f"{output.name!r}: None if math.isnan({name}) else {value}"

    def value(self, node: Node) -> str:
        if node in self.steps:
            return self.steps[node]
        text = self.expression(node)
        return f"({text})" if node.operation in (*_INFIX, "choose") else text

    def expression(self, node: Node) -> str:
        operation, values = node.operation, list(map(self.value, node.operands))
        if len(codes := compared_codes(node)) > 1:
            return f"{values[0]} in {tuple(codes)!r}"
        if operation in _INFIX:
            return f" {_INFIX[operation]} ".join(values)
        match operation:
            case "constant":
                return "math.nan" if node.is_null else repr(node.data)
            case "input":
                return self._input(node.data)
            case "choose":
                return "".join(f"{then} if {when} else " for when, then in cases_of(values)) + values[-1]
            case "within":
                return f"within({values[0]}, {node.data!r})"
            case "flush":
                return values[0]
            case "step_function":
                return f"step_value({values[0]}, *{self.constant('STEPS', node.data)})"
            case "lookup":
                return f"{self.constant('TABLE', node.data)}.get({values[0]}, math.nan)"
        return _FUNCTIONS.get(operation, f"math.{operation}") + f"({', '.join(values)})"

    def _input(self, source: InputColumn) -> str:
        arguments = [f"row[{source.name!r}]", repr(tuple(source.missing_words))]
        if source.kind == "text":
            arguments.append(self.constant("LEVELS", source.variable.level_index))
        elif source.kind == "number":
            spelling = source.variable.type
            exponent = -2 if spelling.percent == "fraction" else 0
            arguments += map(repr, (spelling.decimal, spelling.unit, exponent))
            if source.is_compared:
                arguments.append("as_printed=True")
            for side, is_below in (("below", True), ("above", False)):
                if limits := [
                    limit_number(limit) for limit in spelling.limits if is_lower(limit) == is_below
                ]:
                    arguments.append(f"{side}={limits!r}")
        return f"read.{source.kind}({', '.join(arguments)})"
