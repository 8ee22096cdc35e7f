"""The description as one SELECT, with a common table expression for each round of steps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from sqlglot import exp

from oddsmith.errors import OddsmithError
from oddsmith.export.description import Description, Output
from oddsmith.export.dialects import Dialect, dialect_named
from oddsmith.export.graph import HUGE, Names, Node, Operation, cases_of, named_steps
from oddsmith.export.input_columns import TRUTH, Input
from oddsmith.tables.spellings import MISSING_WORDS

_SOURCE = "source"
_ARITHMETIC = {"add": exp.Add, "subtract": exp.Sub, "multiply": exp.Mul, "divide": exp.Div}
_COMPARISONS = {"less": exp.LT, "at_most": exp.LTE, "equal": exp.EQ}
_FUNCTIONS = {"log": exp.Ln, "exp": exp.Exp, "sqrt": exp.Sqrt, "abs": exp.Abs, "floor": exp.Floor}
_EXTREMES = {"maximum": exp.Greatest, "minimum": exp.Least}
_MOST_ARGUMENTS = 100


def sql_text(description: Description, dialect: str, table: str | Sequence[str], keep: Sequence[str]) -> str:
    """`keep` are columns of the table to give beside the scores."""
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not (0 < len(parts) <= 3 and all(parts)):
        raise OddsmithError(f'table (--table) must be a name such as "loans" or "risk.loans", not {table!r}.')
    taken = {output.name.casefold() for output in description.outputs}
    if clashes := [name for name in keep if name.casefold() in taken]:
        raise OddsmithError(
            f'keep (--keep) cannot carry "{clashes[0]}": the query has a column of that name.'
        )
    names = Names(parts)
    kept = {name: names.fresh("kept") for name in dict.fromkeys(keep)}
    chosen = dialect_named(dialect)
    repeating: list[Operation] = ["within", "steps", "table"]
    repeating += ["flush"] if chosen.stops_at_underflow else []
    writer = _Writer(chosen, named_steps(description.results, names, repeating))
    path = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    source = exp.Table(**dict(zip(("this", "db", "catalog"), path, strict=False))).as_(_SOURCE, table=True)
    inner = _staged(writer, description.results, kept, source, names)
    columns = [exp.column(alias).as_(name, quoted=True) for name, alias in kept.items()]
    columns += [writer.output(own).as_(own.name, quoted=True, copy=False) for own in description.outputs]
    query = exp.Select(expressions=columns).from_(inner.subquery("scored", copy=False), copy=False)
    text = query.sql(writer.dialect.name, pretty=True, copy=False)
    if "\0" in text and (found := re.search(r"""[^'"\n]*\0[^'"\n]*""", text)):
        raise OddsmithError(f"SQL cannot hold the NUL character in {found[0]!r}. Remove it and fit again.")
    return text + "\n"


def _staged(writer: "_Writer", results: list[Node], kept: dict[str, str], source: Any, names: Names) -> Any:
    """Each step is computed in the first round that has what it needs, and carried on while it is wanted."""
    rounds: dict[Node, int] = {}
    last_use: dict[Node, int] = {}
    for step in writer.steps:
        needed = writer.needs(step)
        rounds[step] = max((rounds[own] + 1 for own in needed), default=0)
        last_use |= {own: max(last_use.get(own, 0), rounds[step]) for own in needed}
    count = max(rounds.values()) + 1
    last_use |= dict.fromkeys(results, count)
    tables = []
    for number in range(count):
        columns = [exp.column(alias) if number else _source(name).as_(alias) for name, alias in kept.items()]
        for step, name in writer.steps.items():
            if rounds[step] == number:
                columns.append(writer.computed(step).as_(name, copy=False))
            elif rounds[step] < number < last_use[step]:
                columns.append(exp.column(name))
        if len(columns) > writer.dialect.most_columns:
            raise OddsmithError(
                f"This model needs {len(columns):,} columns at once, and {writer.dialect.name} allows "
                f'{writer.dialect.most_columns:,}. Export it for dialect="duckdb", or as Python or ONNX.'
            )
        select = exp.Select(expressions=columns).from_(source, copy=False)
        if writer.dialect.needs_fence:
            select.offset(0, copy=False)
        source = exp.table_(names.fresh(f"round_{number + 1}"))
        tables.append(exp.CTE(this=select, alias=exp.TableAlias(this=exp.to_identifier(source.name))))
    return exp.Select(expressions=[exp.Star()], with_=exp.With(expressions=tables)).from_(source, copy=False)


def _source(name: str) -> Any:
    """With the table's name, or SQLite would take a column that is not there for a string."""
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(_SOURCE))


def _case(cases: Sequence[tuple[Any, Any]], otherwise: Any = None, subject: Any = None) -> Any:
    return exp.Case(
        this=subject, ifs=[exp.If(this=when, true=then) for when, then in cases], default=otherwise
    )


def _double(value: Any) -> Any:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def _extreme(kind: Any, values: list[Any]) -> Any:
    if len(values) > _MOST_ARGUMENTS:
        values = [_extreme(kind, values[:_MOST_ARGUMENTS]), *values[_MOST_ARGUMENTS:]]
        return _extreme(kind, values)
    return kind(this=values[0], expressions=values[1:], ignore_nulls=True)


@dataclass(frozen=True)
class _Writer:
    """Unlike other formats it keeps a level as text, so that each table shows the levels by name."""

    dialect: Dialect
    steps: dict[Node, str]

    def needs(self, own: Node) -> list[Node]:
        return [step for one in own.operands for step in ([one] if one in self.steps else self.needs(one))]

    def output(self, output: Output) -> Any:
        if output.is_whole:
            return exp.cast(self.value(output.value), "bigint")
        if output.labels is None:
            return _double(self.value(output.value))
        cases = [(exp.convert(at), self.dialect.label(own)) for at, own in enumerate(output.labels)]
        return _case(cases, subject=self.value(output.value))

    def value(self, own: Node) -> Any:
        return exp.column(self.steps[own]) if own in self.steps else self.computed(own)

    def computed(self, own: Node) -> Any:
        operation, operands = own.operation, own.operands
        if operation in _ARITHMETIC:
            kind, values = _ARITHMETIC[operation], list(map(self.value, operands))
            wrapped = (exp.Paren(this=one) if isinstance(one, exp.Binary) else one for one in values)
            options = {"typed": True} if operation == "divide" else {}
            return reduce(lambda left, right: kind(this=left, expression=right, **options), wrapped)
        if operation in _COMPARISONS:
            left, right = map(self._compared, operands)
            return _COMPARISONS[operation](this=left, expression=right)
        if operation in _FUNCTIONS:
            return _FUNCTIONS[operation](this=self.value(operands[0]))
        if operation in _EXTREMES:
            return _extreme(_EXTREMES[operation], list(map(self.value, operands)))
        match operation:
            case "constant":
                return exp.Null() if own.is_null else self.dialect.literal(own.data)
            case "input":
                return self._input(own.data)
            case "is_missing":
                return exp.Is(this=self._compared(operands[0]), expression=exp.Null())
            case "choose":
                values = list(map(self.value, operands))
                return _case(cases_of(values), None if operands[-1].is_null else values[-1])
            case "within":
                return _case([(self._is_within(operands[0], own.data), self.value(operands[0]))])
            case "flush" if self.dialect.stops_at_underflow:
                return _case(
                    [(self._is_within(operands[0], own.data), exp.convert(0))], self.value(operands[0])
                )
            case "flush":
                return self.value(operands[0])
            case "steps":
                return _double(self._steps(operands[0], *own.data))
            case _:
                return _double(self._table(operands[0], own.data))

    def _compared(self, own: Node) -> Any:
        value = self.dialect.edge(own.data) if own.operation == "constant" else self.value(own)
        return exp.Paren(this=value) if isinstance(value, exp.Binary) else value

    def _is_within(self, x: Node, size: float) -> Any:
        return exp.LTE(this=exp.Abs(this=self.value(x)), expression=self.dialect.literal(size))

    def _steps(self, x: Node, cuts: list[float], values: list[float]) -> Any:
        conditions = [exp.LT(this=self.value(x), expression=self.dialect.edge(cut)) for cut in cuts]
        conditions.append(self.value(x).is_(exp.Null()).not_())
        return _case(list(zip(conditions, map(self.dialect.literal, values), strict=True)))

    def _table(self, x: Node, values: dict[float, float]) -> Any:
        literal = self.dialect.literal
        if x.operation != "input" or x.data.kind != "text":
            cases = [(self.dialect.edge(key), literal(value)) for key, value in values.items()]
            return _case(cases, subject=self.value(x))
        by_place: dict[int, list[str]] = {}
        for text, place in x.data.spellings(lowered=x.data.ignores_case).items():
            by_place.setdefault(place, []).append(text)
        return _case([(self._among(self.value(x), own), literal(values[at])) for at, own in by_place.items()])

    def _among(self, value: Any, texts: Sequence[str]) -> Any:
        strings = list(map(self.dialect.string, texts))
        if len(strings) == 1:
            return exp.EQ(this=value, expression=strings[0])
        return exp.In(this=value, expressions=strings)

    def _input(self, source: Input) -> Any:
        if source.kind == "text":
            text = self._text(source)
            return exp.Lower(this=text) if source.ignores_case else text
        value = self._number(source)
        if not (source.allows_gaps and (self.dialect.holds_anything or source.kind == "boolean")):
            return value
        text, words = self._text(source), sorted(MISSING_WORDS)
        is_gap = (
            self._among(exp.Lower(this=text), words) if self.dialect.holds_anything else text.is_(exp.Null())
        )
        unreadable = _case([(is_gap.not_(), self.dialect.literal(HUGE))])
        return exp.Coalesce(this=value, expressions=[unreadable])

    def _number(self, source: Input) -> Any:
        dialect, column = self.dialect, _source(source.name)
        if source.kind == "boolean":
            cases = [(dialect.string(word), exp.convert(int(value))) for word, value in TRUTH.items()]
            return _double(_case(cases, subject=exp.Lower(this=self._text(source))))
        if source.kind == "number":
            column = exp.cast(column, "text") if source.is_compared and dialect.prints_exactly else column
            return dialect.written(dialect.number, column) if dialect.number else _double(column)
        if dialect.date is None:
            raise OddsmithError(
                f'The date column "{source.name}" cannot be exported for {dialect.name}. Fit on a number, '
                "such as the days since a fixed date, and compute that in the database."
            )
        return dialect.written(dialect.date, column)

    def _text(self, source: Input) -> Any:
        dialect, column = self.dialect, _source(source.name)
        text = (
            dialect.written(dialect.text, column) if dialect.text else exp.Trim(this=exp.cast(column, "text"))
        )
        for word in ("", *source.missing_words):
            text = exp.Nullif(this=text, expression=dialect.string(word))
        return text
