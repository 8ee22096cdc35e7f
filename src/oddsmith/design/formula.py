"""Turns a formula into the terms that it asks for. formulaic does the algebra; no text is ever evaluated."""

import ast
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

from oddsmith.design.factors import Function
from oddsmith.design.full_width import PLAIN_SIGNS, with_plain_signs
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.errors import OddsmithError, unknown_name
from oddsmith.messages import Message

_MOST_CURVE_COLUMNS = 20
_MOST_TERMS = 20_000
_FUNCTIONS = ("C", "spline", "poly", *get_args(Function))
# Functions of R's formulas, and the advice that says what to write in their place.
_INSTEAD = {"I": "power", "factor": "category", "offset": "offset", "cbind": "trials"}
_INSTEAD |= dict.fromkeys(("ns", "bs", "rcs"), "spline") | dict.fromkeys(
    ("Treatment", "relevel"), "reference"
)
_ENDS_NAME = r"""\s~+\-*/:^(),=\[\]`|{}"'"""
_WORD = re.compile(
    rf"`(?P<quoted>[^`]+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![^{_ENDS_NAME}])"
    rf"|(?P<bare>[^{_ENDS_NAME}]+)(?P<after>\s*[(=])?"
)
_OUTCOME = re.compile(r"\s*(?:`([^`]+)`|([^~`]*?))\s*~")
# A full-width tilde between digits, or after another term, is part of a name such as 1～3年.
_FULL_WIDTH_OUTCOME = re.compile(
    r"\s*(?:`([^`]+)`|(?![.．。]\s*[-－−])([^`+＋]*?))\s*(?!(?<=\d)[～〜]\d)[～〜]"
)
_HIGHLIGHT = re.compile(r"\x1b\[[\d;]*m|[⧛⧚]")  # formulaic's, around a token.
_STAND_IN = re.compile(r"\bv(\d+)_\b")


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `spelled` are the columns named in its text, as against those that the dot brought in."""

    terms: list[TermSpec]
    categorical: set[str]
    spelled: set[str]
    has_intercept: bool


def _left_side(formula: str) -> re.Match[str] | None:
    return _OUTCOME.match(formula) or _FULL_WIDTH_OUTCOME.match(formula)


def plain_formula(formula: str, resolve: Callable[[str], str]) -> str:
    """With its full-width operators as plain ones, each in the same place."""
    left = _left_side(formula)
    right = with_plain_signs(formula[left.end() if left else 0 :], resolve, (*_FUNCTIONS, *_INSTEAD))
    return f"{left[0][:-1]}~{right}" if left else right


def outcome_of(formula: str) -> str | None:
    """The name to the left of the tilde."""
    found = _left_side(formula)
    name = (found[1] or found[2] or None) if found else None
    if found and name and not found[1] and "(" in name:
        pointer = _pointer(formula, found.span(2))
        raise OddsmithError("formula_outcome", Message("advice.formula.trials"), pointer)
    return name


def has_dot(formula: str) -> bool:
    return any(word["bare"] == "." for word in _WORD.finditer(formula.translate(PLAIN_SIGNS)))


def parse_formula(
    formula: str,
    resolve: Callable[[str], str],
    dot: Sequence[str],
    most_terms: int = _MOST_TERMS,
    *,
    has_intercept: bool = True,
) -> Formula:
    """`resolve` gives the header for a name, and `dot` the columns that a dot stands for.

    `has_intercept` holds unless the formula says otherwise.
    """
    from oddsmith.design.formula_algebra import expand  # formulaic is slow to import.

    names = list(dot)
    right, spelled = _with_stand_ins(formula, resolve, names)
    right = right if has_intercept else f"0 + {right}"
    categorical: set[str] = set()
    terms = []

    @cache
    def factor(text: str) -> FactorSpec:
        return _factor(ast.parse(text, mode="eval").body, names, categorical)

    try:
        for factors in expand(right, [f"v{index}_" for index in range(len(dot))], most_terms):
            terms.append(tuple(dict.fromkeys(map(factor, factors))))
    except (SyntaxError, TypeError, ValueError, RecursionError) as error:
        raise OddsmithError("formula_unreadable", formula=formula, reason=_reason(error, names)) from None
    return Formula(_distinct(list(filter(None, terms))), categorical, spelled, () in terms)


def _reason(error: Exception, names: list[str]) -> object:
    """Our error, or the words of Python or formulaic, with the columns' names in place of their stand-ins."""

    def restore(value: Any) -> Any:
        return _STAND_IN.sub(lambda found: names[int(found[1])], value) if isinstance(value, str) else value

    if isinstance(error, OddsmithError):
        return OddsmithError(error.code, **{key: restore(value) for key, value in error.values.items()})
    return restore(error.msg if isinstance(error, SyntaxError) else _HIGHLIGHT.sub("", str(error)))


def _with_stand_ins(formula: str, resolve: Callable[[str], str], names: list[str]) -> tuple[str, set[str]]:
    """Each column becomes a plain identifier, so that any name works anywhere and `. - typo` is an error."""
    spelled = set()
    left = _left_side(formula)
    start = left.end() if left else 0

    def stand_in(found: re.Match[str]) -> str:
        word = found["quoted"] or found["bare"]
        span = (start + found.start(), start + found.start() + len(found["bare"] or found[0]))
        if found["number"]:
            return unicodedata.normalize("NFKC", found[0])
        if found["bare"] == "." or (found["after"] or "").endswith("="):
            return found[0]
        if found["after"] and word not in _FUNCTIONS:
            advice = Message(f"advice.formula.{_INSTEAD.get(word, 'brackets')}")
            raise unknown_name("function", word, _FUNCTIONS, advice, _pointer(formula, span))
        if found["after"]:
            return found[0]
        try:
            column = resolve(word)
        except OddsmithError as error:
            raise OddsmithError("formula_column", _pointer(formula, span), cause=error) from None
        spelled.add(column)
        if column not in names:
            names.append(column)
        return f"v{names.index(column)}_"

    return _WORD.sub(stand_in, plain_formula(formula, resolve)[start:]), spelled


def _pointer(formula: str, span: tuple[int, int]) -> Message:
    """The formula, with carets under a part of it."""
    from rich.cells import cell_len

    carets = " " * cell_len(formula[: span[0]]) + "^" * cell_len(formula[span[0] : span[1]])
    return Message("formula.pointer", formula=formula, carets=carets)


def _factor(node: ast.expr, names: list[str], categorical: set[str]) -> FactorSpec:
    if isinstance(node, ast.Name) and (found := _STAND_IN.fullmatch(node.id)):
        return FactorSpec(names[int(found[1])])
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args):
        raise OddsmithError("formula_not_a_factor", part=ast.unparse(node), functions=_FUNCTIONS)
    inner = _factor(node.args[0], names, categorical)
    function = node.func.id
    if inner.shape != "plain" or (inner.function and function not in ("spline", "poly")):
        raise OddsmithError("formula_too_deep", part=ast.unparse(node))
    if function in ("spline", "poly"):
        return _curve(replace(inner, shape="spline" if function == "spline" else "poly"), node)
    if len(node.args) > 1 or node.keywords:
        raise OddsmithError("formula_one_column", function=function)
    if function == "C":
        categorical.add(inner.column)
        return inner
    return replace(inner, function=function)  # type: ignore[arg-type]


def _curve(spec: FactorSpec, call: ast.Call) -> FactorSpec:
    size_name = "df" if spec.shape == "spline" else "degree"
    allowed = (size_name, "knots", "boundary") if spec.shape == "spline" else (size_name,)
    given = dict(zip(allowed, call.args[1:], strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    if len(call.args) > 2 or not set(given) <= set(allowed) or (size_name in given) == ("knots" in given):
        raise OddsmithError(f"formula_{spec.shape}_usage", part=ast.unparse(call))
    values = {name: ast.literal_eval(node) for name, node in given.items()}
    size = values.pop(size_name, None)
    if size is not None and not (isinstance(size, int) and 1 <= size <= _MOST_CURVE_COLUMNS):
        raise OddsmithError("formula_curve_size", part=ast.unparse(call), most=_MOST_CURVE_COLUMNS)
    listed = {name: value if isinstance(value, list | tuple) else [value] for name, value in values.items()}
    points = {name: tuple(sorted(map(float, numbers))) for name, numbers in listed.items()}
    if len(points.get("boundary", (0, 1))) != 2:
        raise OddsmithError("formula_boundary", part=ast.unparse(call))
    return replace(spec, size=size, knots=points.get("knots"), boundary=points.get("boundary"))


def _distinct(terms: list[TermSpec]) -> list[TermSpec]:
    """In `. + spline(x, 4)` the curve takes the place of the straight line, which it contains."""
    by_factors: dict[frozenset[tuple[str, Function | None]], TermSpec] = {}
    for term in terms:
        key = frozenset((factor.column, factor.function) for factor in term)
        earlier = by_factors.setdefault(key, term)
        if all(factor.shape == "plain" for factor in earlier):
            by_factors[key] = term
        elif set(term) != set(earlier) and any(factor.shape != "plain" for factor in term):
            raise OddsmithError("formula_two_curves", term=term_name(term))
    return list(by_factors.values())
