"""A small expression graph over doubles, in which a value may be missing.

Arithmetic on a missing value gives a missing value. Engines disagree on the rest, so no graph may depend on
it: a comparison with a missing value is false or missing, and `maximum` and `minimum` may skip one.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np

Condition: TypeAlias = Literal["less", "at_most", "equal", "is_missing"]
Ufunc: TypeAlias = Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"]
Special: TypeAlias = Literal[
    "constant",  # data: the number, NaN for missing
    "input",  # data: an `InputColumn`
    "choose",  # operands: condition, value, condition, value, ..., otherwise
    "lookup",  # data: the value for each key; missing for any other
    "step_function",  # data: (cuts, values), where a step includes its lower cut
    "within",  # data: the greatest size that is not made missing
    "flush",  # data: a size below which the value may be taken as 0, where underflow is an error
    "quadratic",  # data: the rows of a symmetric matrix, each up to its diagonal
]
Operation: TypeAlias = Ufunc | Condition | Special | Literal["log", "exp", "sqrt", "abs", "floor"]
Operand: TypeAlias = "Node | float"

SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
# What SQL and PMML can only write by repeating the operand.
REPEATING: tuple[Operation, ...] = ("within", "step_function", "lookup")
# Stands for infinity, which not every format can write, and so lies just above what counts as finite.
HUGE = 1.79e308
LARGEST_FINITE = 1.78e308
# EXP of anything lower underflows, which some databases treat as an error.
LOWEST_EXPONENT = -700.0
# Parsers limit the depth of an expression. Oracle limits a name to 30 characters, with any number after it.
LONGEST_SUM = 40
_LONGEST_NAME = 28


@dataclass(frozen=True, eq=False)
class Node:
    """An operation on its operands. `name` suggests what to call it where it is written out as a step."""

    operation: Operation
    operands: tuple["Node", ...] = ()
    data: Any = None
    name: str | None = None

    def with_name(self, name: str) -> "Node":
        return replace(self, name=name)

    @property
    def is_null(self) -> bool:
        return self.operation == "constant" and math.isnan(self.data)

    @property
    def is_text_input(self) -> bool:
        return self.operation == "input" and self.data.kind == "text"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Operand) -> Any:
        name = cast(Ufunc, ufunc.__name__)
        return apply(name, *operands) if name in get_args(Ufunc) else NotImplemented

    def __add__(self, other: Operand) -> "Node":
        return apply("add", self, other)

    def __radd__(self, other: float) -> "Node":
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> "Node":
        return self if other == 0 else apply("subtract", self, other)

    def __mul__(self, other: Operand) -> "Node":
        return self if other == 1 else apply("multiply", self, other)

    def __rmul__(self, other: float) -> "Node":
        return self if other == 1 else apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> "Node":
        return apply("divide", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return apply("divide", other, self)


def as_node(operand: Operand) -> Node:
    return operand if isinstance(operand, Node) else Node("constant", data=float(operand))


NULL = as_node(math.nan)


def apply(operation: Operation, *operands: Operand, data: Any = None) -> Node:
    return Node(operation, tuple(map(as_node, operands)), data)


def choose(cases: Sequence[tuple[Node, Operand]], otherwise: Operand = NULL) -> Node:
    """The value of the first case whose condition holds."""
    if not cases:
        return as_node(otherwise)
    return apply("choose", *(part for case in cases for part in case), otherwise)


def lookup(subject: Node, values: Mapping[float, float]) -> Node:
    return apply("lookup", subject, data={float(key): float(value) for key, value in values.items()})


def step_function(subject: Node, cuts: Iterable[float], values: Iterable[float]) -> Node:
    return apply("step_function", subject, data=(list(map(float, cuts)), list(map(float, values))))


def within(x: Node, size: float = LARGEST_FINITE) -> Node:
    """Missing beyond that size; by default, where it is infinite."""
    return apply("within", x, data=size)


def total(parts: Sequence[Operand]) -> Node:
    """The sum, taken in groups where it is long."""
    if len(parts) > LONGEST_SUM:
        return total([total(parts[at : at + LONGEST_SUM]) for at in range(0, len(parts), LONGEST_SUM)])
    return as_node(parts[0]) if len(parts) == 1 else apply("add", *parts)


def cases_of(operands: Sequence[Any]) -> list[tuple[Any, Any]]:
    """The (condition, value) pairs among the operands of a "choose"."""
    return list(zip(operands[:-1:2], operands[1::2], strict=True))


def topological_order(results: Iterable[Node]) -> list[Node]:
    """Every node that the results need, each after its operands."""
    ordered: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in ordered:
            for operand in node.operands:
                visit(operand)
            ordered[node] = None

    for result in results:
        visit(result)
    return list(ordered)


class Identifiers:
    """Hands out identifiers that differ from each other and from `taken`, even ignoring letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}
        self._counts: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        name = wanted
        while name.casefold() in self._taken:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted] + 1}"
        self._taken.add(name.casefold())
        return name


def name_steps(
    results: Sequence[Node], names: Identifiers, repeating: Sequence[Operation] = ()
) -> dict[Node, str]:
    """The values to compute once under a name, in order: those with a name, and those used more than once.

    `repeating` are the operations that a format can only write by repeating their operands.
    """
    nodes = topological_order(results)
    uses = Counter(results)
    for node in nodes:
        uses.update(node.operands * 2 if node.operation in repeating else node.operands)
    # A condition is not a value in every SQL dialect.
    shareable = {node for node in nodes if node.operands and node.operation not in get_args(Condition)}
    steps = [node for node in nodes if node.name or (uses[node] > 1 and node in shareable)]
    return {node: names.claim(identifier(node.name or "step")) for node in steps}


def identifier(name: str) -> str:
    """Plain and short enough for every language. Names have prefixes, so none is a keyword."""
    return re.sub("[^a-z0-9]+", "_", re.sub(r"[^\0-~]+", "col", name.lower()))[:_LONGEST_NAME]


def safe_call(function: str, x: Node) -> Node:
    """Missing outside the function's domain, where the function itself is never called."""
    match function:
        case "abs":
            return apply("abs", x)
        case "sqrt":
            return apply("sqrt", choose([(apply("at_most", 0.0, x), x)]))
        case "exp":
            too_low, usable = apply("less", x, LOWEST_EXPONENT), apply("less", x, math.log(HUGE))
            return apply("exp", choose([(too_low, LOWEST_EXPONENT), (usable, x)]))
        case "log1p":
            # The second part restores the digits of a small x that 1 + x rounds away.
            shifted = choose([(apply("less", -1.0, x), x + 1.0)])
            return apply("log", shifted) + (x - (shifted - 1.0)) / shifted
        case _:
            natural = apply("log", choose([(apply("less", 0.0, x), x)]))
            return natural if function == "log" else natural / math.log(int(function.removeprefix("log")))
