"""The description as a Python file that needs only the standard library."""

from dataclasses import dataclass, field
from importlib.resources import files
from pprint import pformat

from oddsmith.export.description import Description, Output
from oddsmith.export.graph import Names, Node, cases_of, named_steps
from oddsmith.export.input_columns import TRUTH, Input
from oddsmith.tables.spellings import MISSING_WORDS, PADDING
from oddsmith.version import __version__

_INFIX = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "less": "<",
    "at_most": "<=",
    "equal": "==",
}
_CALLS = {
    "maximum": "max",
    "minimum": "min",
    "abs": "abs",
    "floor": "floor",
    "log": "math.log",
    "exp": "math.exp",
    "sqrt": "math.sqrt",
    "is_missing": "math.isnan",
}
_FILE = '''"""A logistic model exported by oddsmith {version}. Call `predict` with one row."""
{reading}

read = Reader({padding!r}, {missing_words!r}, {truth!r})

{constants}


def predict(row: Mapping[str, Any]) -> "dict[str, Any]":
    """Score a mapping that has each of COLUMNS. Every result is None where the row cannot be scored."""
{steps}
    return {{
{results}
    }}
'''


def python_text(description: Description) -> str:
    writer = _Writer(named_steps(description.results, Names()))
    writer.constant("COLUMNS", [source.name for source in description.inputs])
    steps = [f"    {name} = {writer.computed(step)}" for step, name in writer.steps.items()]
    results = [f"        {own.name!r}: {writer.output(own)}," for own in description.outputs]
    return _FILE.format(
        version=__version__,
        reading=(files("oddsmith.export") / "standalone.py").read_text(encoding="utf-8").split("\n", 1)[1],
        padding=PADDING,
        missing_words=sorted(MISSING_WORDS),
        truth=TRUTH,
        constants="\n".join(writer.constants),
        steps="\n".join(steps),
        results="\n".join(results),
    )


@dataclass(frozen=True)
class _Writer:
    """Users' text enters the source only through `repr`."""

    steps: dict[Node, str]
    constants: list[str] = field(default_factory=list)
    names: Names = field(default_factory=Names)

    def constant(self, wanted: str, value: object) -> str:
        name = self.names.fresh(wanted)
        self.constants.append(f"{name} = {pformat(value, width=100, compact=True, sort_dicts=False)}")
        return name

    def output(self, output: Output) -> str:
        name = self.steps[output.value]
        value = f"int({name})" if output.is_whole or output.labels else name
        return f"None if math.isnan({name}) else " + (
            f"{output.labels!r}[{value}]" if output.labels else value
        )

    def value(self, own: Node) -> str:
        if own in self.steps:
            return self.steps[own]
        text = self.computed(own)
        return f"({text})" if own.operation in (*_INFIX, "choose") else text

    def computed(self, own: Node) -> str:
        operation, values = own.operation, list(map(self.value, own.operands))
        if operation in _INFIX:
            return f" {_INFIX[operation]} ".join(values)
        if operation in _CALLS:
            return f"{_CALLS[operation]}({', '.join(values)})"
        match operation:
            case "constant":
                return "math.nan" if own.is_null else repr(own.data)
            case "input":
                return self._input(own.data)
            case "choose":
                return "".join(f"{then} if {when} else " for when, then in cases_of(values)) + values[-1]
            case "within":
                return f"within({values[0]}, {own.data!r})"
            case "flush":
                return values[0]
            case "steps":
                return f"stepped({values[0]}, *{self.constant('STEPS', own.data)})"
            case _:
                return f"{self.constant('TABLE', own.data)}.get({values[0]}, math.nan)"

    def _input(self, source: Input) -> str:
        arguments, written = (
            [f"row[{source.name!r}]", repr(tuple(source.missing_words))],
            source.variable.type,
        )
        if source.kind == "text":
            arguments.append(self.constant("LEVELS", source.variable.level_index))
        elif source.kind == "number":
            arguments += map(
                repr, (written.decimal, written.unit, -2 if written.percent == "fraction" else 0)
            )
            arguments += ["as_printed=True"] * source.is_compared
        return f"read.{source.kind}({', '.join(arguments)})"
