"""Turns a formula into wanted terms. formulaic does the algebra; no text is ever evaluated."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from oddsmith.design.factors import Function
from oddsmith.design.specification import FactorSpec, TermSpec, term_name
from oddsmith.errors import OddsmithError, list_text, unknown_name

MOST_COLUMNS_IN_A_CURVE = 20
_MOST_TERMS = 20_000
_FUNCTIONS = ("C", "spline", "poly", *get_args(Function))
_INSTEAD = {
    "I": "For powers use poly(x, 2); compute any other column before fitting.",
    "ns": "Use spline(x, 4).",
    "bs": "Use spline(x, 4).",
    "rcs": "Use spline(x, 4).",
    "factor": "Use C(x).",
    "offset": 'Pass offset="column" (--offset).',
    "cbind": 'Give the count of events as the outcome and pass trials="column" (--trials).',
}
_ENDS_NAME = r"""\s~+\-*/:^(),=\[\]`|{}"'"""
_WORD = re.compile(
    rf"`(?P<quoted>[^`]+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![^{_ENDS_NAME}])"
    rf"|(?P<bare>[^{_ENDS_NAME}]+)(?P<after>\s*[(=])?"
)
_STAND_IN = re.compile(r"\bv(\d+)_\b")


@dataclass(frozen=True)
class Formula:
    """`spelled` are the columns named in the text, as against those that came in through the dot."""

    terms: list[TermSpec]
    categorical: set[str]
    spelled: set[str]


def outcome_of(formula: str) -> str | None:
    """The name to the left of the tilde."""
    found = re.match(r"\s*(?:`([^`]+)`|([^~`]*?))\s*~", formula)
    name = (found[1] or found[2] or None) if found else None
    if found and name and not found[1] and "(" in name:
        raise _pointed(formula, found.span(2), f"The outcome must be a column's name. {_INSTEAD['cbind']}")
    return name


def has_dot(formula: str) -> bool:
    return any(word["bare"] == "." for word in _WORD.finditer(formula))


def parse_formula(formula: str, resolve: Callable[[str], str], dot: Sequence[str]) -> Formula:
    """`resolve` gives the header for a name, and `dot` the columns that a dot stands for."""
    names = list(dot)
    right, spelled = _with_stand_ins(formula, resolve, names)
    categorical: set[str] = set()
    terms = []
    try:
        for factors in _expanded(right, len(dot)):
            wanted = (_factor(ast.parse(text, mode="eval").body, names, categorical) for text in factors)
            terms.append(tuple(dict.fromkeys(wanted)))
    except (SyntaxError, TypeError, ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else re.sub(r"\x1b\[[\d;]*m", "", str(error))
        reason = _STAND_IN.sub(lambda found: names[int(found[1])], reason)
        raise OddsmithError(f'The formula "{formula}" could not be read: {reason}') from None
    return Formula(_distinct(terms), categorical, spelled)


def _with_stand_ins(formula: str, resolve: Callable[[str], str], names: list[str]) -> tuple[str, set[str]]:
    """Each column becomes a plain identifier, so that any name works anywhere and `. - typo` is an error."""
    spelled = set()
    left = re.match(r"\s*(`[^`]+`|[^~`]*)\s*~", formula)
    start = left.end() if left else 0

    def stand_in(found: re.Match[str]) -> str:
        word = found["quoted"] or found["bare"]
        span = (start + found.start(), start + found.start() + len(found["bare"] or found[0]))
        if found["number"] or found["bare"] == "." or (found["after"] or "").endswith("="):
            return found[0]
        if found["after"] and word not in _FUNCTIONS:
            advice = _INSTEAD.get(word, "A column name with brackets in it goes in backticks.")
            raise _pointed(formula, span, f"{unknown_name('function', word, _FUNCTIONS)} {advice}")
        if found["after"]:
            return found[0]
        try:
            column = resolve(word)
        except OddsmithError as error:
            raise _pointed(formula, span, f"{error} A name with spaces or signs goes in backticks.") from None
        spelled.add(column)
        if column not in names:
            names.append(column)
        return f"v{names.index(column)}_"

    return _WORD.sub(stand_in, formula[start:]), spelled


def _pointed(formula: str, span: tuple[int, int], message: str) -> OddsmithError:
    from rich.cells import cell_len

    carets = " " * cell_len(formula[: span[0]]) + "^" * cell_len(formula[span[0] : span[1]])
    return OddsmithError(f"{message}\n    {formula}\n    {carets}")


def _expanded(right: str, dot_columns: int) -> list[list[str]]:
    """The factors of each term, main effects first."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if right.count("*") - 2 * right.count("**") > 14 and "+" not in right:
        raise ValueError(f"it has more than {_MOST_TERMS:,} terms.")
    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.TWOSIDED)
    context = {"__formulaic_variables_available__": [f"v{index}_" for index in range(dot_columns)]}
    try:
        parsed: Any = parser.get_terms(f"outcome ~ {right}", context=context)
    except FormulaicError as error:
        raise ValueError(str(error).replace("outcome ~ ", "")) from None
    terms = [[factor.expr for factor in term.factors] for term in parsed.rhs]
    if ["1"] not in terms:
        raise ValueError("the model always has an intercept, so take out the - 1 or 0.")
    return sorted((term for term in terms if term != ["1"]), key=len)


def _factor(node: ast.expr, names: list[str], categorical: set[str]) -> FactorSpec:
    if isinstance(node, ast.Name) and (found := _STAND_IN.fullmatch(node.id)):
        return FactorSpec(names[int(found[1])])
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args):
        raise ValueError(
            f"{ast.unparse(node)} is neither a column nor one of {list_text(_FUNCTIONS)} applied to one."
        )
    inner, function = _factor(node.args[0], names, categorical), node.func.id
    if inner.shape != "plain" or (inner.function and function not in ("spline", "poly")):
        raise ValueError(f"{ast.unparse(node)} nests too deeply; compute that column before fitting.")
    if function in ("spline", "poly"):
        return _curve(replace(inner, shape="spline" if function == "spline" else "poly"), node)
    if len(node.args) > 1 or node.keywords:
        raise ValueError(
            f"{function}() takes one column. To choose a reference level, pass reference= (--reference)."
        )
    if function == "C":
        categorical.add(inner.column)
        return inner
    return replace(inner, function=function)  # type: ignore[arg-type]


def _curve(wanted: FactorSpec, call: ast.Call) -> FactorSpec:
    size_name = "df" if wanted.shape == "spline" else "degree"
    allowed = (size_name, "knots", "boundary") if wanted.shape == "spline" else (size_name,)
    given = dict(zip(allowed, call.args[1:], strict=False)) | {
        str(own.arg): own.value for own in call.keywords
    }
    if len(call.args) > 2 or not set(given) <= set(allowed) or (size_name in given) == ("knots" in given):
        example = (
            "spline(x, 4) or spline(x, knots=[2, 5], boundary=[0, 9])" if len(allowed) > 1 else "poly(x, 2)"
        )
        raise ValueError(f"write {ast.unparse(call)} like {example}.")
    values = {name: ast.literal_eval(node) for name, node in given.items()}
    size = values.pop(size_name, None)
    if size is not None and not (isinstance(size, int) and 1 <= size <= MOST_COLUMNS_IN_A_CURVE):
        raise ValueError(f"{ast.unparse(call)} needs a whole number from 1 to {MOST_COLUMNS_IN_A_CURVE}.")
    points = {
        name: tuple(sorted(map(float, value if isinstance(value, list | tuple) else [value])))
        for name, value in values.items()
    }
    if len(points.get("boundary", (0, 1))) != 2:
        raise ValueError(f"the boundary in {ast.unparse(call)} needs two numbers.")
    return replace(wanted, size=size, knots=points.get("knots"), boundary=points.get("boundary"))


def _distinct(terms: list[TermSpec]) -> list[TermSpec]:
    """In `. + spline(x, 4)` the curve takes the place of the straight line, which it contains."""
    by_factors: dict[frozenset[str], TermSpec] = {}
    for term in terms:
        key = frozenset(factor.name for factor in term)
        earlier = by_factors.setdefault(key, term)
        if all(factor.shape == "plain" for factor in earlier):
            by_factors[key] = term
        elif set(term) != set(earlier) and any(factor.shape != "plain" for factor in term):
            raise OddsmithError(f'The formula gives "{term_name(term)}" two different curves. Keep one.')
    return list(by_factors.values())
