"""The description as one SELECT, with a common table expression for each round of steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from sqlglot import exp

from oddsmith.errors import OddsmithError
from oddsmith.export.description import Description, Output
from oddsmith.export.dialects import SqlDialect, find_dialect
from oddsmith.export.graph import HUGE, REPEATING, Identifiers, Node, Operation, cases_of, name_steps
from oddsmith.export.input_columns import TRUTH, InputColumn, compared_codes
from oddsmith.tables.limits import limit_number, limit_spellings
from oddsmith.tables.spellings import MISSING_WORDS

_SOURCE = "source"
_ARITHMETIC = {"add": exp.Add, "subtract": exp.Sub, "multiply": exp.Mul, "divide": exp.Div}
_COMPARISONS = {"less": exp.LT, "at_most": exp.LTE, "equal": exp.EQ}
_FUNCTIONS = {"log": exp.Ln, "exp": exp.Exp, "sqrt": exp.Sqrt, "abs": exp.Abs, "floor": exp.Floor}
_EXTREMES = {"maximum": exp.Greatest, "minimum": exp.Least}
# SQLite allows a function 127.
_MOST_ARGUMENTS = 100


@dataclass(frozen=True)
class SqlQuery:
    """What every query has: the `parts` of its table's name, and an alias for each of the columns that are `kept`."""

    dialect: SqlDialect
    parts: list[str]
    names: Identifiers
    kept: dict[str, str]

    @staticmethod
    def of(dialect: str, table: str | Sequence[str], keep: Sequence[str], results: list[str]) -> "SqlQuery":
        parts = table.split(".") if isinstance(table, str) else list(table)
        if not (0 < len(parts) <= 3 and all(parts)):
            raise OddsmithError("sql_table_name", table=repr(table))
        taken = {name.casefold() for name in results}
        if clashes := [name for name in keep if name.casefold() in taken]:
            raise OddsmithError("sql_keep_clash", column=clashes[0])
        names = Identifiers(parts)
        kept = {name: names.claim("kept") for name in dict.fromkeys(keep)}
        return SqlQuery(find_dialect(dialect), parts, names, kept)

    @property
    def source(self) -> Any:
        path = (exp.to_identifier(part, quoted=True) for part in reversed(self.parts))
        return exp.Table(**dict(zip(("this", "db", "catalog"), path, strict=False))).as_(_SOURCE, table=True)

    def step(self, name: str, columns: list[Any], source: Any) -> Any:
        """A common table expression."""
        if len(columns) > (most := self.dialect.most_columns):
            raise OddsmithError("sql_too_wide", needed=len(columns), dialect=self.dialect.name, most=most)
        select = exp.Select(expressions=columns).from_(source, copy=False)
        self.dialect.add_fence(select)
        return exp.CTE(this=select, alias=exp.TableAlias(this=exp.to_identifier(self.names.claim(name))))

    def text(self, steps: list[Any], results: list[Any]) -> str:
        inner = exp.Select(expressions=[exp.Star()], with_=exp.With(expressions=steps))
        inner = inner.from_(exp.table_(steps[-1].alias), copy=False)
        columns = [exp.column(alias).as_(name, quoted=True) for name, alias in self.kept.items()]
        query = exp.Select(expressions=columns + results).from_(
            inner.subquery("scored", copy=False), copy=False
        )
        text = query.sql(self.dialect.name, pretty=True, copy=False)
        if "\0" in text and (found := re.search(r"""[^'"\n]*\0[^'"\n]*""", text)):
            raise OddsmithError("sql_nul_character", text=found[0])
        return text + "\n"


def sql_text(description: Description, dialect: str, table: str | Sequence[str], keep: Sequence[str]) -> str:
    """`keep` are columns of the table to give beside the scores."""
    query = SqlQuery.of(dialect, table, keep, [output.name for output in description.outputs])
    repeating: Sequence[Operation] = (*REPEATING, "flush") if query.dialect.stops_at_underflow else REPEATING
    writer = SqlWriter(query.dialect, query.parts, name_steps(description.results, query.names, repeating))
    return query.text(
        _rounds(writer, description.results, query), list(map(writer.output, description.outputs))
    )


def _rounds(writer: "SqlWriter", results: list[Node], query: SqlQuery) -> list[Any]:
    """Each step is computed in the first round that has what it needs, and carried on while it is wanted."""
    rounds: dict[Node, int] = {}
    last_use: dict[Node, int] = {}
    for step in writer.steps:
        needed = list(writer.needs(step))
        rounds[step] = max((rounds[earlier] + 1 for earlier in needed), default=0)
        last_use |= {earlier: max(last_use.get(earlier, 0), rounds[step]) for earlier in needed}
    count = max(rounds.values()) + 1
    last_use |= dict.fromkeys(results, count)
    kept, tables = query.kept, list[Any]()
    for number in range(count):
        columns = [
            exp.column(alias) if number else source_column(name).as_(alias) for name, alias in kept.items()
        ]
        for step, name in writer.steps.items():
            if rounds[step] == number:
                columns.append(writer.expression(step).as_(name, copy=False))
            elif rounds[step] < number < last_use[step]:
                columns.append(exp.column(name))
        source = exp.table_(tables[-1].alias) if tables else query.source
        tables.append(query.step(f"round_{number + 1}", columns, source))
    return tables


def source_column(name: str) -> Any:
    """With the table's name, or SQLite would take a column that is not there for a string."""
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(_SOURCE))


def case_of(cases: Sequence[tuple[Any, Any]], otherwise: Any = None, subject: Any = None) -> Any:
    branches = [exp.If(this=when, true=then) for when, then in cases]
    return exp.Case(this=subject, ifs=branches, default=otherwise)


def is_one_of(value: Any, literals: list[Any]) -> Any:
    if len(literals) == 1:
        return exp.EQ(this=value, expression=literals[0])
    return exp.In(this=value, expressions=literals)


def _parenthesise(value: Any) -> Any:
    return exp.Paren(this=value) if isinstance(value, exp.Binary) else value


def _double(value: Any) -> Any:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def extreme_of(kind: Any, values: list[Any]) -> Any:
    if len(values) > _MOST_ARGUMENTS:
        return extreme_of(kind, [extreme_of(kind, values[:_MOST_ARGUMENTS]), *values[_MOST_ARGUMENTS:]])
    return kind(this=values[0], expressions=values[1:], ignore_nulls=True)


@dataclass(frozen=True)
class SqlWriter:
    """Unlike other formats it keeps a level as text, so that each table shows the levels by name."""

    dialect: SqlDialect
    table: list[str]
    steps: dict[Node, str]

    def needs(self, node: Node) -> Iterator[Node]:
        """The steps that its expression names."""
        for operand in node.operands:
            yield from [operand] if operand in self.steps else self.needs(operand)

    def output(self, output: Output) -> Any:
        value = self.value(output.value)
        if output.labels:
            labels = enumerate(map(self.dialect.label, output.labels))
            value = case_of([(exp.convert(place), label) for place, label in labels], subject=value)
        else:
            value = exp.cast(value, "bigint") if output.is_whole else _double(value)
        return value.as_(output.name, quoted=True, copy=False)

    def value(self, node: Node) -> Any:
        return exp.column(self.steps[node]) if node in self.steps else self.expression(node)

    def expression(self, node: Node) -> Any:
        operation, operands = node.operation, node.operands
        if operation in _ARITHMETIC:
            kind = _ARITHMETIC[operation]
            values = [_parenthesise(self.value(operand)) for operand in operands]
            options = {"typed": True} if operation == "divide" else {}
            return reduce(lambda left, right: kind(this=left, expression=right, **options), values)
        if len(codes := compared_codes(node)) > 1:
            return exp.In(this=self._comparand(operands[0]), expressions=list(map(self.dialect.edge, codes)))
        if operation in _COMPARISONS:
            left, right = map(self._comparand, operands)
            return _COMPARISONS[operation](this=left, expression=right)
        if operation in _EXTREMES:
            return extreme_of(_EXTREMES[operation], list(map(self.value, operands)))
        match operation:
            case "constant":
                return exp.Null() if node.is_null else self.dialect.literal(node.data)
            case "input":
                return self.input(node.data)
            case "is_missing":
                return exp.Is(this=self._comparand(operands[0]), expression=exp.Null())
            case "choose":
                values = list(map(self.value, operands))
                return case_of(cases_of(values), None if operands[-1].is_null else values[-1])
            case "within":
                return case_of([(self._is_within(operands[0], node.data), self.value(operands[0]))])
            case "flush" if self.dialect.stops_at_underflow:
                is_negligible = self._is_within(operands[0], node.data)
                return case_of([(is_negligible, exp.convert(0))], self.value(operands[0]))
            case "flush":
                return self.value(operands[0])
            case "step_function":
                return _double(self._step_function(operands[0], *node.data))
            case "lookup":
                return _double(self._lookup(operands[0], node.data))
        return _FUNCTIONS[operation](this=self.value(operands[0]))

    def _comparand(self, node: Node) -> Any:
        is_constant = node.operation == "constant"
        return _parenthesise(self.dialect.edge(node.data) if is_constant else self.value(node))

    def _is_within(self, x: Node, size: float) -> Any:
        return exp.LTE(this=exp.Abs(this=self.value(x)), expression=self.dialect.literal(size))

    def _step_function(self, x: Node, cuts: list[float], values: list[float]) -> Any:
        conditions = [exp.LT(this=self.value(x), expression=self.dialect.edge(cut)) for cut in cuts]
        conditions.append(self.value(x).is_(exp.Null()).not_())
        return case_of(list(zip(conditions, map(self.dialect.literal, values), strict=True)))

    def _lookup(self, x: Node, values: dict[float, float]) -> Any:
        literal = self.dialect.literal
        if not x.is_text_input:
            cases = [(self.dialect.edge(key), literal(value)) for key, value in values.items()]
            return case_of(cases, subject=self.value(x))
        by_place = x.data.spellings_by_place
        conditions = {place: self._among(self.value(x), texts) for place, texts in by_place.items()}
        return case_of([(condition, literal(values[place])) for place, condition in conditions.items()])

    def _among(self, value: Any, texts: Sequence[str]) -> Any:
        return is_one_of(value, list(map(self.dialect.string, texts)))

    def input(self, source: InputColumn) -> Any:
        if source.kind == "text":
            return self._lowered(source) if source.ignores_case else self._text(source)
        value = self._number(source)
        if not (source.allows_gaps and (self.dialect.holds_anything or source.kind == "boolean")):
            return value
        text = self._text(source)
        is_gap = text.is_(exp.Null())
        if self.dialect.holds_anything:
            is_gap = self._among(exp.Lower(this=text), sorted(MISSING_WORDS))
        unreadable = case_of([(is_gap.not_(), self.dialect.literal(HUGE))])
        return exp.Coalesce(this=value, expressions=[unreadable])

    def _lowered(self, source: InputColumn) -> Any:
        lowered = exp.Lower(this=self._text(source))
        if not source.unlowered:
            return lowered
        return case_of(
            [(self._among(self._text(source), list(source.unlowered)), self._text(source))], lowered
        )

    def _number(self, source: InputColumn) -> Any:
        dialect, column = self.dialect, source_column(source.name)
        if source.kind == "boolean":
            cases = [(dialect.string(word), exp.convert(int(value))) for word, value in TRUTH.items()]
            return _double(case_of(cases, subject=exp.Lower(this=self._text(source))))
        if source.kind == "number":
            template = dialect.printed if source.is_compared and dialect.printed else dialect.number
            number = dialect.fill(template, column) if template else _double(column)
            limits = [
                (
                    self._among(self._text(source), limit_spellings(limit)),
                    dialect.literal(limit_number(limit)),
                )
                for limit in source.variable.type.limits
            ]
            return case_of(limits, number) if limits else number
        if dialect.date is None:
            raise OddsmithError("sql_date_column", column=source.name, dialect=dialect.name)
        schema = dialect.string(self.table[-2]) if len(self.table) > 1 else exp.Null()
        names = dialect.string(source.name), dialect.string(self.table[-1]), schema
        return dialect.fill(dialect.date, column, *names)

    def _text(self, source: InputColumn) -> Any:
        dialect, column = self.dialect, source_column(source.name)
        text = dialect.fill(dialect.text, column) if dialect.text else exp.Trim(this=exp.cast(column, "text"))
        for word in ("", *source.missing_words):
            text = exp.Nullif(this=text, expression=dialect.string(word))
        return text
